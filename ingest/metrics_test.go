package ingest_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/brokertest"
)

func TestHealthAndMetricsAreServed(t *testing.T) {
	s := newSite(t, 2)
	s.Fill(0, 10)
	r := s.start()
	r.awaitMetric(10, "records_total", `outcome="row"`, `pipeline="events"`)
	r.awaitReadiness(http.StatusOK, "ok")
	r.awaitMetric(1, "pipeline_ready")
	r.awaitMetric(2, "assigned_partitions")
	r.awaitMetric(0, "lag_records")
	r.awaitMetric(0, "lag_seconds")
	r.awaitMetric(float64(s.state().Staged.Bytes), "staged_bytes")
	if status, _ := r.get("/healthz"); status != http.StatusOK {
		t.Errorf("/healthz gave %d", status)
	}
}

func (r *replica) series() []string {
	_, body := r.get("/metrics")
	return regexp.MustCompile(`(?m)^qbeast_ingest_\S+`).FindAllString(body, -1)
}

func TestEverySeriesIsDocumentedAndExistsBeforeABrokerAnswers(t *testing.T) {
	s := newSite(t, 1)
	s.Fill(0, 10)
	s.Send("not JSON")
	s.Down.Store(true)
	gate := newGate(t)
	gate.open()
	r := s.start("staging.max_age=1ms", "hooks.gate.url="+gate.URL)
	r.awaitMetric(0, "pipeline_ready")
	atStart := strings.Join(r.series(), "\n")
	manual, err := os.ReadFile("../docs/operations.md")
	s.Must(err)
	for _, match := range regexp.MustCompile(`(?m)^qbeast_ingest_(\w+?)(_bucket|_sum|_count)?\{`).FindAllStringSubmatch(atStart, -1) {
		if !strings.Contains(string(manual), "`"+match[1]+"`") {
			t.Errorf("docs/operations.md does not have the metric %s", match[1])
		}
	}
	s.Down.Store(false)
	s.eventually("an indexing is counted", func() bool { return r.metric("commits_total", "index") > 0 })
	if later := strings.Join(r.series(), "\n"); later != atStart {
		t.Errorf("the series at start were\n%s\nand are now\n%s", atStart, later)
	}
}

func TestLagCountsWhatIsNotCommitted(t *testing.T) {
	s := newSite(t, 2)
	r := s.start("staging.flush_interval=1h", "kafka.metadata_interval=1h") // What is fetched counts before a survey sees it.
	r.awaitMetric(2, "assigned_partitions")
	records := s.Numbered(brokertest.Topic, 0, 10)
	records[1].Timestamp = time.Now().Add(-time.Hour)
	s.Produce(records...)
	r.awaitMetric(10, "lag_records")
	s.eventually("the lag is the oldest record's age", func() bool { return r.metric("lag_seconds") >= 3600 })
	if lag := r.metric("lag_seconds"); lag > 3600+2*patience.Seconds() {
		t.Errorf("the lag is %v seconds", lag)
	}
}

func TestTheLagOfAStoppedPipelineGrows(t *testing.T) {
	s := newSite(t, 1)
	s.Send(`{"seq":0}`, "not JSON")
	r := s.start("on_error=stop")
	r.awaitMetric(1, "pipeline_stopped")
	s.Fill(1, 10)
	r.awaitMetric(10, "lag_records")
	if r.metric("lag_seconds") <= 0 {
		t.Error("records wait, and there is no lag in seconds")
	}
}

func TestAFailingHookIsCountedAndOutlasted(t *testing.T) {
	s := newSite(t, 1)
	var calls atomic.Int64
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if calls.Add(1) <= 2 {
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	t.Cleanup(hook.Close)
	s.Fill(0, 10)
	r := s.start("hooks.audit.url=" + hook.URL)
	s.await(numbered(0, 10)...)
	r.awaitMetric(2, "hook_failures_total", `hook="audit"`)
	r.awaitMetric(2, "commit_failures_total")
	r.awaitMetric(3, "hook_duration_seconds_count")
}

func TestProfilesAreServedOnlyOnRequest(t *testing.T) {
	s := newSite(t, 1)
	if status, _ := s.start().get("/debug/pprof/heap"); status != http.StatusNotFound {
		t.Errorf("by default, a profile gave %d", status)
	}
	r := s.start("profiling=true")
	for path, want := range map[string]int{"heap": http.StatusOK, "cmdline": http.StatusNotFound} {
		if status, _ := r.get("/debug/pprof/" + path); status != want {
			t.Errorf("%s gave %d, want %d", path, status, want)
		}
	}
}
