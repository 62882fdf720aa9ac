package testcontainers

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
)

const (
	pageText    = "document.body.innerText"
	summaryText = "document.getElementById('summary').innerText"
	// refreshNow is what coming back to the tab does.
	refreshNow = "document.dispatchEvent(new Event('visibilitychange'))"
)

func sectionText(pipeline string) string {
	return fmt.Sprintf("document.getElementById('pipeline-%s').innerText", pipeline)
}

// checkLayout looks at the page on a phone, a tablet, the narrowest screen that has two columns, and a desktop.
func (b *browser) checkLayout(name string) {
	b.tb.Helper()
	for _, width := range []int{360, 601, 1001, 1200} {
		b.resize(width, 700)
		if faults := b.eval(string(readFile(b.tb, "testdata/layout.js"))); faults != "" {
			b.tb.Errorf("%s, %d pixels wide: %s", name, width, faults)
		}
		b.photograph(fmt.Sprint(name, "-", width))
	}
}

// writeLock makes the lake's programs go through a proxy, which refuses all writes while the flag is set.
func (l *lake) writeLock() *atomic.Bool {
	isLocked, forward := new(atomic.Bool), httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: l.cloud.address})
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isLocked.Load() && r.Method != http.MethodGet && r.Method != http.MethodHead {
			http.Error(w, "<Error><Code>AccessDenied</Code><Message>Access Denied.</Message></Error>", http.StatusForbidden)
		} else {
			forward.ServeHTTP(w, r)
		}
	}))
	l.tb.Cleanup(front.Close)
	l.reachThrough(front.Listener.Addr().String())
	return isLocked
}

// serve starts a daemon on a config file at an address, and returns once it is ready.
func (l *lake) serve(file, address string) *daemon {
	l.tb.Helper()
	d := startDaemon(l.tb, l.cli("run", "--config", file, "--brokers", l.kafka.address, "--listen", address,
		"--set", "log.format=json", "--set", "kafka.metadata_interval=500ms"))
	d.await(d.url + "/readyz")
	return d
}

// pipelineYAML is an entry of a config's pipelines, whose topic and table have its name.
func pipelineYAML(name, table, columns, onError string) string {
	return fmt.Sprintf("  - {name: %s, topics: [%[1]s], table: %q, index: {columns: [%s], cube_size: 500}, on_error: %s, staging: {flush_interval: 100ms, size: 0}}\n",
		name, table, columns, onError)
}

func TestThePageNamesEachCauseAndRecovers(t *testing.T) {
	t.Parallel()
	b, l, dir, address := startBrowser(t), newLake(t), t.TempDir(), freeAddress(t)
	isReadOnly := l.writeLock()
	configure := func(onError string) string {
		return writeFile(t, dir, "ingest.yaml", []byte("pipelines:\n"+
			pipelineYAML("events", location("events"), "price, event_time", "dead_letter")+pipelineYAML("orders", location("orders"), "price, user_id", onError)))
	}
	for _, topic := range []string{"events", "orders"} {
		l.createTopic(topic, 2)
		check(t, l.produce(topic, events(0, 100)...))
	}
	d := l.serve(configure("stop"), address)
	l.awaitRows("events", 100)
	l.awaitRows("orders", 100)
	b.open(d.url)
	b.await(refreshNow+", "+sectionText("events"), "running", "Lag 0 records", "Table 100 rows")
	b.eval("window.isFirstLoad = true")

	check(t, l.produce("orders", misfit(0)))
	d.awaitEntry("the pipeline has stopped")
	isReadOnly.Store(true)
	check(t, l.produce("events", events(100, 400)...))
	eventually(t, func() error {
		if _, err := get(t, d.url+"/readyz"); !strings.Contains(fmt.Sprint(err), "the store failed") {
			return fmt.Errorf("the store has not refused a write: %w", err)
		}
		return nil
	})
	l.kafka.stop()
	b.await(summaryText, "1 stopped, 1 stuck", "does not fit", "the store failed", "rights to it", "cannot consume from Kafka")
	b.await(sectionText("events"), "Lag unknown", "not measured since", "Table last seen 100 rows")
	b.await(sectionText("orders"), "stopped", "does not fit", "cannot consume from Kafka", "Lag unknown")
	b.checkLayout("faults")

	l.kafka.start()
	isReadOnly.Store(false)
	configure("dead_letter")
	b.await(summaryText, "2 pipelines: 2 running")
	b.await(sectionText("events"), "Lag 0 records", "Table 400 rows")
	b.await(sectionText("orders"), "Lag 0 records", "Dead letters 1", "dead-letters list s3://lake/orders")
	b.await("`${document.querySelectorAll('.problem').length} problems`", "0 problems")

	d.kill()
	b.eval(refreshNow)
	b.await(pageText, "This replica does not answer")
	b.photograph("silent")
	l.serve(configure("dead_letter"), address)
	b.eval(refreshNow)
	b.await("document.getElementById('silence').hidden && window.isFirstLoad", "true")
}

func TestThePageKeepsItsReadersPlaceAmongFiftyPipelines(t *testing.T) {
	t.Parallel()
	b, dir := startBrowser(t), t.TempDir()
	l := newLakeOn(t, cloud{envAt: func(string) []string { return nil }}, startKafka(t))
	config := "pipelines:\n"
	for i := range 50 {
		name := fmt.Sprint("p", i)
		l.createTopic(name, 1)
		config += pipelineYAML(name, dir+"/"+name, "event_time, price, place", map[bool]string{false: "dead_letter", true: "stop"}[i == 49])
	}
	var visits [][]byte
	for seq := range 4000 {
		e := eventAt(seq)
		visits = append(visits, fmt.Appendf(nil, `{"event_time":%q,"price":%v,"place":"%c%s"}`,
			e.Time.AddDate(0, 0, seq/100).Format("2006-01-02T15:04:05.000Z"), e.Price, 'あ'+rune(e.User%80), strings.Repeat("長い名前", 10)))
	}
	for _, topic := range []string{"p1", "p2"} {
		check(t, l.produce(topic, append(visits, []byte("{"))...))
	}
	d := l.serve(writeFile(t, dir, "ingest.yaml", []byte(config)), freeAddress(t))
	check(t, l.produce("p49", visits[0], []byte("{")))
	d.awaitEntry("the pipeline has stopped")

	b.open(d.url + "/?pipeline=p1&x=place&y=&pipeline=p2&x=gone&y=")
	b.await(summaryText, "50 pipelines: 1 stopped, 49 running", "Dead letters p49 stopped")
	b.await(refreshNow+", "+sectionText("p1"), "4,000 indexed")
	b.await(refreshNow+", "+sectionText("p2"), "4,000 indexed", `"gone" is not an indexed column`, "Across:", "not linear")
	b.checkLayout("fifty")

	const place = "`${document.activeElement.id} at ${Math.round(document.activeElement.getBoundingClientRect().top)}`"
	b.eval("document.getElementById('pipeline-p1:y:2').focus()")
	before := b.eval(place)
	b.pressEnter()
	b.await("[...document.querySelectorAll('svg')].map(svg => svg.ariaLabel).join()", "over event_time and place,Files as boxes over event_time and price")
	b.await(place, before)
	b.checkLayout("fifty-swapped")

	b.eval("document.getElementById('pipeline-p2:x:1').focus()")
	b.pressEnter()
	b.await("[...document.querySelectorAll('svg')].map(svg => svg.ariaLabel).join()", "over event_time and place,Files as boxes over price and event_time")

	b.eval("document.getElementById('pipeline-p2:y:2').focus()")
	before = b.eval(place)
	check(t, l.produce("p2", visits[0]))
	b.await(refreshNow+", "+sectionText("p2"), "Table 4,001 rows")
	b.await(place, before)
}
