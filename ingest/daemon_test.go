package ingest_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/brokertest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/tabletest"
)

var numbered = brokertest.Rows

func TestRowsAreStagedAndThenIndexed(t *testing.T) {
	s := newSite(t, 2)
	s.Fill(0, 10)
	r := s.start("staging.size=2KiB", "staging.max_age=0")
	s.await(numbered(0, 10)...)
	if state := s.state(); state.Staged.Rows != 10 {
		t.Fatalf("%d of the first 10 rows are staged", state.Staged.Rows)
	}
	for end := 20; s.state().Indexed.Rows == 0; end += 10 {
		s.Fill(end-10, end)
		s.await(numbered(0, end)...)
	}
	s.eventually("an indexing is counted", func() bool { return r.metric("commits_total", "index") > 0 })
	r.awaitMetric(0, "commits_total", "direct")
}

func TestStagedRowsAreIndexedAtTheirMaximumAge(t *testing.T) {
	s := newSite(t, 1)
	s.Fill(0, 10)
	r := s.start("staging.max_age=200ms")
	s.eventually("all rows are indexed", func() bool { return s.state().Indexed.Rows == 10 })
	r.awaitMetric(0, "commits_total", "direct")
	s.expect(numbered(0, 10)...)
}

func TestRowsSkipTheStagingArea(t *testing.T) {
	t.Parallel()
	for name, size := range map[string]string{"with size 0": "0", "on a backlog": "1KiB"} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, 1)
			s.Fill(0, 3000)
			r := s.start("staging.size="+size, "staging.flush_interval=1h", "until_caught_up=true")
			s.Must(r.end())
			s.expect(numbered(0, 3000)...)
			if r.metric("commits_total", "direct") < 1 || r.metric("commits_total", "index") != 0 || s.state().Indexed.Rows == 0 {
				t.Error("the rows were not indexed as they were first written")
			}
		})
	}
}

func TestABacklogIsReadFromAllPartitionsAlike(t *testing.T) {
	const partitions = 4
	s := newSite(t, partitions)
	producer := s.Client(kgo.ProducerBatchCompression(kgo.NoCompression()))
	for seq := range 60 * partitions { // Each record fills a fetch, and about 25 fill the buffer.
		value := fmt.Appendf(nil, `{"seq":%d,"padding":"%s"}`, seq, strings.Repeat("x", 160<<10))
		s.Must(producer.ProduceSync(t.Context(), &kgo.Record{Topic: brokertest.Topic, Partition: int32(seq % partitions), Value: value}).FirstErr())
	}
	s.Must(s.catchUp("memory_limit=16MiB", "staging.flush_interval=1h"))
	first, err := os.ReadFile(filepath.Join(s.table, "_delta_log", "00000000000000000000.json"))
	s.Must(err)
	for partition := range partitions {
		if !strings.Contains(string(first), fmt.Sprintf(`/%s/%d"`, brokertest.Topic, partition)) {
			t.Errorf("the first batch has nothing from partition %d", partition)
		}
	}
}

func TestARestartResumesFromTheTableAlone(t *testing.T) {
	s := newSite(t, 3)
	s.Fill(0, 10)
	s.Must(s.catchUp())
	s.Fill(10, 20)
	s.Must(s.catchUp("group=another", "index.columns=", "start=latest"))
	s.expect(numbered(0, 20)...)
}

func TestCatchingUpWithNothingMakesNoCommit(t *testing.T) {
	s := newSite(t, 2)
	if s.Must(s.catchUp()); s.state().Exists() {
		t.Error("an empty topic made a table")
	}
	s.Fill(0, 1)
	s.Must(s.catchUp())
	if s.Must(s.catchUp()); s.state().Version != 0 {
		t.Errorf("one record made %d commits", s.state().Version+1)
	}
}

func TestShutdownCommitsWhatIsHeld(t *testing.T) {
	s := newSite(t, 1)
	s.Fill(0, 10)
	polled := s.watchFetches(10)
	r := s.start("staging.flush_interval=1h")
	s.eventually("the records are polled", polled)
	if s.state().Exists() {
		t.Fatal("the rows were not held")
	}
	s.Must(r.stop())
	s.expect(numbered(0, 10)...)
}

func TestAnUnreachableBrokerIsReportedAndRetried(t *testing.T) {
	s := newSite(t, 1)
	s.Fill(0, 10)
	s.Down.Store(true)
	r := s.start()
	r.awaitLog("cannot consume from Kafka; trying again")
	r.awaitReadiness(http.StatusServiceUnavailable, "cannot consume from Kafka")
	if status, _ := r.get("/healthz"); status != http.StatusOK {
		t.Errorf("/healthz gave %d, though a restart would not help", status)
	}
	s.Down.Store(false)
	s.await(numbered(0, 10)...)
	r.awaitReadiness(http.StatusOK, "ok")
}

func TestShutdownNeedsNoBroker(t *testing.T) {
	s := newSite(t, 1)
	s.Fill(0, 10)
	polled := s.watchFetches(10)
	r := s.start("staging.flush_interval=1h")
	s.eventually("the records are polled", polled)
	s.Down.Store(true)
	s.Close()
	s.Must(r.stop())
	s.expect(numbered(0, 10)...)
}

func TestSeveralTopicsShareATable(t *testing.T) {
	s := newSite(t, 2)
	s.Must(s.CreateTopic("more", 3, nil))
	s.Fill(0, 10)
	s.Produce(s.Numbered("more", 10, 20)...)
	s.Must(s.catchUp("topics=events,more"))
	s.expect(numbered(0, 20)...)
}

func TestAPatternTakesInNewTopicsFromTheirStart(t *testing.T) {
	s := newSite(t, 1)
	s.Must(s.CreateTopic("other-events", 1, nil))
	s.Fill(100, 110)
	r := s.start("topics=", "topic_pattern=events.*", "start=latest", "kafka.session_timeout=2s")
	r.awaitLog("msg=consuming")
	s.Produce(s.Numbered("other-events", 200, 210)...)
	s.Fill(0, 10)
	s.await(numbered(0, 10)...)
	s.Must(s.CreateTopic("events-2", 2, nil))
	s.Produce(s.Numbered("events-2", 10, 20)...)
	s.await(numbered(0, 20)...)
}

// pair starts two pipelines: the site's own, and "other", of a topic and a table of that name.
func (s *site) pair(settings ...string) (r *replica, otherTable string) {
	s.t.Helper()
	otherTable = filepath.Join(s.t.TempDir(), "other")
	file := s.file(fmt.Sprintf(`pipelines:
  - &events {topics: events, table: %q, index.columns: seq, staging.flush_interval: 20ms}
  - {<<: *events, topics: other, table: %q}`, s.table, otherTable))
	return s.embed(s.load(file, settings...)), otherTable
}

func TestAPipelineThatCannotStartLeavesTheOthersRunning(t *testing.T) {
	s := newSite(t, 1)
	r, _ := s.pair()
	r.awaitReadiness(http.StatusServiceUnavailable, `other: stopped: cannot consume topic "other"`)
	s.Fill(0, 10)
	s.await(numbered(0, 10)...)
}

func TestAStuckPipelineHoldsUpNoOther(t *testing.T) {
	s := newSite(t, 1)
	s.Must(s.CreateTopic("other", 1, nil))
	s.Produce(s.Numbered("other", 0, 5)...)
	gate := newGate(t)
	r, other := s.pair("pipelines.other.hooks.gate.url=" + gate.URL)
	s.eventually("the commit is stuck", gate.isReached)
	s.Fill(0, 10)
	s.await(numbered(0, 10)...)
	tabletest.Expect(t, other, nil)
	gate.open()
	r.awaitMetric(5, "records_total", `"row"`, `"other"`)
	tabletest.Expect(t, other, numbered(0, 5))
}

func TestUntypedFieldsAreCountedOnce(t *testing.T) {
	s := newSite(t, 1)
	var records []*kgo.Record
	for _, row := range numbered(0, 500) {
		records = append(records, kgo.StringRecord(strings.Replace(row, "}", `,"tags":[]}`, 1)))
	}
	s.Produce(records...)
	r := s.start("staging.size=1KiB", "until_caught_up=true") // So small that the buffer tries out its rows' size.
	s.Must(r.end())
	r.awaitMetric(500, "untyped_fields_total")
}
