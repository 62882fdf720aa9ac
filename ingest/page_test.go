package ingest_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// awaitPage returns the status page once it has all the texts.
func (r *replica) awaitPage(query string, texts ...string) (page string) {
	r.site.t.Helper()
	for _, text := range texts {
		r.site.eventually("the page says "+text, func() bool {
			_, page = r.get("/" + query)
			return strings.Contains(page, text)
		})
	}
	return page
}

func TestTheStatusPageShowsThePipelineAndNoRecord(t *testing.T) {
	s := newSite(t, 1)
	r := s.start("topics=", "topic_pattern=events|<i>", "index.columns=seq,<img>", "staging.size=0")
	r.awaitPage("", "events|&lt;i&gt;", "running", "no indexed columns yet")
	s.Send(`{"seq":0,"<img>":1,"note":"private"}`)
	r.awaitPage("", `<rect class="indexed"`, "over seq and &lt;img&gt;", ">direct<")
	s.Send(`{"seq":1,"<img>":"private"}`)
	page := r.awaitPage("", "field &#34;&lt;img&gt;&#34;: the value does not fit")
	page += r.awaitPage("?pipeline=events&x=%3Cimg%3E", "over &lt;img&gt; and seq")
	page += r.awaitPage("?pipeline=events&x=note", "is not an indexed column", "over seq and &lt;img&gt;")
	if strings.Contains(page, "private") || strings.Contains(page, "<img>") {
		t.Errorf("a record or markup is in %s", page)
	}
	if status, _ := r.get("/nothing"); status != http.StatusNotFound {
		t.Errorf("an unknown path gave %d", status)
	}
}

func TestOnlyTheLogQuotesTheRecordThatStoppedAPipeline(t *testing.T) {
	s := newSite(t, 1)
	s.Send(`{"seq":0}`, `{"seq":0,"private":1,"PRIVATE":2}`)
	r := s.start("on_error=stop")
	page := r.awaitPage("", "stopped</span>", "offset 1 does not fit: two fields of the record belong in one column", "on 1 partition<")
	r.awaitLog("private")
	if _, readiness := r.get("/readyz"); strings.Contains(page+readiness, "private") {
		t.Errorf("the record is in %s or %s", readiness, page)
	}
}

func TestTheStatusPageAnswersThroughAStoreOutage(t *testing.T) {
	s := newSite(t, 1)
	var down atomic.Bool
	r := s.start(s.onS3(func(w http.ResponseWriter, r *http.Request, bucket http.Handler) {
		if down.Load() && strings.Contains(r.URL.Path, "_delta_log") {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else {
			bucket.ServeHTTP(w, r)
		}
	})...)
	s.Fill(0, 1)
	r.awaitPage("", `<rect class="staged"`, "oldest</span>")
	down.Store(true)
	defer down.Store(false)
	s.Fill(1, 2)
	r.awaitReadiness(http.StatusServiceUnavailable, "_delta_log")
	r.awaitPage("", "the store failed", `<rect class="staged"`, "last seen")
}

func TestLagThatIsNotMeasuredIsUnknown(t *testing.T) {
	s := newSite(t, 2)
	r := s.start()
	r.awaitPage("", "<b>0</b> records", "on 2 partitions")
	refusal := s.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.ListOffsets}, Err: kerr.BrokerNotAvailable, Count: -1})
	if page := r.awaitPage("", "not measured since"); strings.Contains(page, "<b>0</b> records") {
		t.Errorf("the page gives a lag: %s", page)
	}
	refusal.Remove()
	r.awaitPage("", "<b>0</b> records")
}
