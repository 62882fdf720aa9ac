package ingest_test

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/brokertest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/tabletest"
)

// awaitStuck waits until the log, the page, /readyz and the metrics all name a cause.
func (r *replica) awaitStuck(cause string, texts ...string) {
	r.site.t.Helper()
	r.awaitMetric(1, "pipeline_stuck", `cause="`+cause+`"`)
	for _, text := range texts {
		r.awaitReadiness(http.StatusServiceUnavailable, text)
		r.awaitPage("", "stuck</span>", text)
		r.awaitLog(text)
	}
	r.awaitMetric(0, "pipeline_ready")
}

func TestDeadLettersThatCannotBeWrittenAreShown(t *testing.T) {
	s := newSite(t, 1)
	var granted atomic.Bool
	r := s.start(s.onS3(func(w http.ResponseWriter, r *http.Request, bucket http.Handler) {
		if !granted.Load() && r.Method == http.MethodPut && strings.Contains(r.URL.Path, "_dead_letters") {
			w.WriteHeader(http.StatusForbidden)
		} else {
			bucket.ServeHTTP(w, r)
		}
	})...)
	s.Fill(0, 5)
	r.awaitRows(5)
	s.Send("not JSON", `{"seq":5}`)
	r.awaitStuck("store", "_dead_letters", "rights to it")
	granted.Store(true)
	r.awaitRows(6)
	r.awaitReadiness(http.StatusOK, "ok")
}

func TestADamagedStagedFileIsShownUntilItIsPutBack(t *testing.T) {
	s := newSite(t, 1)
	s.Fill(0, 5)
	s.Must(s.catchUp())
	path := filepath.Join(s.table, s.state().Files()[0].Path)
	whole, err := os.ReadFile(path)
	s.Must(errors.Join(err, os.Truncate(path, 10)))

	r := s.start("staging.max_age=1ms", "stuck_after=1s")
	r.awaitStuck("indexing", filepath.Base(path), "verify")
	s.Fill(5, 10)
	r.awaitMetric(5, "records_total", `"row"`)
	s.Must(os.WriteFile(path, whole, 0o600))
	r.awaitReadiness(http.StatusOK, "ok")
	s.expect(numbered(0, 10)...)
}

func TestAnOutageThatLastsCountsAsStuck(t *testing.T) {
	s := newSite(t, 1)
	s.Down.Store(true)
	r := s.start("stuck_after=300ms")
	r.awaitMetric(1, "pipeline_waiting", `cause="kafka"`)
	r.awaitStuck("kafka", "check the brokers")
	s.Down.Store(false)
	r.awaitReadiness(http.StatusOK, "ok")
}

func TestAPartitionThatStandsStillForNoKnownReasonIsShown(t *testing.T) {
	s := newSite(t, 1)
	r := s.start("stuck_after=300ms")
	s.Fill(0, 1)
	s.await(numbered(0, 1)...)
	fault := s.failFetches()
	s.Fill(1, 2)
	r.awaitStuck("progress", "events/0 stands at offset 1")
	fault.Remove()
	r.awaitReadiness(http.StatusOK, "ok")
}

func TestRecordsBehindAnOpenTransactionAreLag(t *testing.T) {
	s := newSite(t, 1)
	producer := s.Client(kgo.TransactionalID("producer"), kgo.TransactionTimeout(time.Minute))
	s.Must(producer.BeginTransaction())
	s.Must(producer.ProduceSync(t.Context(), s.Numbered(brokertest.Topic, 0, 1)...).FirstErr())
	s.Fill(1, 10)
	r := s.start("stuck_after=300ms")
	r.awaitStuck("open_transaction", "events/0 stands at offset 0", "commit or abort")
	r.awaitMetric(10, "lag_records")
	r.awaitMetric(10, "open_transaction_records")
	if age := r.metric("open_transaction_seconds"); age < 0.3 {
		t.Errorf("the transaction is %v seconds old", age)
	}
	s.Must(producer.EndTransaction(t.Context(), kgo.TryCommit))
	s.await(numbered(0, 10)...)
	r.awaitReadiness(http.StatusOK, "ok")
}

func TestABatchThatCannotBeDecompressedStopsThePipeline(t *testing.T) {
	s := newSite(t, 1)
	s.Fill(0, 1)
	producer := s.Client(kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.ProducerBatchMaxBytes(64<<20))
	s.Must(producer.ProduceSync(t.Context(), kgo.SliceRecord(make([]byte, 33<<20))).FirstErr())
	r := s.start("memory_limit=64MiB")
	r.awaitReadiness(http.StatusServiceUnavailable, "offset 1 of events/0 decompresses to more than 32 MiB, which is all that memory_limit allows")
	r.awaitMetric(1, "pipeline_stopped")
	s.expect(numbered(0, 1)...)
}

func TestRowsThatArriveExpiredAreCounted(t *testing.T) {
	s := newSite(t, 1)
	s.Send(`{"seq":0,"at":"1970-01-21T00:00:00Z"}`, `{"seq":1,"at":"2999-01-01T00:00:00Z"}`, `{"seq":2}`)
	r := s.start("retention.column=at", "retention.max_age=30d")
	r.awaitMetric(1, "expired_on_arrival_total")
	r.awaitLog("were past retention.max_age when they arrived")
}

func TestAnIdleReplicaFollowsAResetOfItsOffsets(t *testing.T) {
	s := newSite(t, 1)
	s.Fill(0, 3)
	s.start()
	s.await(numbered(0, 3)...)
	rewind := change.Fixed{{AppID: "qbeast-ingest/events/0", From: 2, To: 1}}
	_, err := tabletest.Open(t, s.table).Commit(t.Context(), change.Amend{Operation: "RESET OFFSETS", Progress: change.Progress{rewind}})
	s.Must(err)
	s.await(append(numbered(0, 3), `{"seq":2}`)...)
}

func TestReplicasFollowTheRulesOfTheLastToStart(t *testing.T) {
	s := newSite(t, 1)
	s.Fill(0, 1)
	old := s.start("unknown_fields=add")
	s.await(numbered(0, 1)...)
	s.Must(s.catchUp("unknown_fields=ignore", "group=other"))
	s.Send(`{"seq":1,"email":"private"}`)
	old.awaitMetric(2, "records_total", `"row"`)
	s.Must(old.stop())
	s.Send(`{"seq":2,"email":"private"}`)
	s.Must(s.catchUp())
	s.expect(numbered(0, 3)...)
}
