package ingest_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/qbeast-ingest/qbeast-ingest/internal/job/alter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/registry/registrytest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/tabletest"
)

func (s *site) alter(changes ...alter.Change) {
	s.t.Helper()
	_, err := alter.Job{Changes: changes}.Run(s.t.Context(), tabletest.Open(s.t, s.table))
	s.Must(err)
}

func TestARunningReplicaTakesUpAnAlteredSchema(t *testing.T) {
	t.Parallel()
	for _, onError := range []string{"dead_letter", "stop"} {
		t.Run(onError, func(t *testing.T) {
			s := newSite(t, 1)
			s.Send(`{"seq":0,"price":1,"email":"a"}`)
			r := s.start("on_error=" + onError)
			s.await(`{"seq":0,"price":1,"email":"a"}`)

			s.alter(alter.Change{Column: "price", Type: &schema.Type{Kind: schema.Double}})
			s.Send(`{"seq":1,"price":1.5,"email":"b"}`)
			s.await(`{"seq":0,"price":1,"email":"a"}`, `{"seq":1,"price":1.5,"email":"b"}`)

			s.alter(alter.Change{Column: "seq", Name: "id"}, alter.Change{Column: "email"})
			s.Send(`{"seq":2,"price":2.5,"email":"c"}`)
			want := []string{`{"id":0,"price":1}`, `{"id":1,"price":1.5}`, `{"id":2,"price":2.5}`}
			s.await(want...)
			r.awaitMetric(0, "commit_failures_total")
			s.Must(r.stop())

			s.Send(`{"id":3,"price":3}`)
			s.Must(s.catchUp()) // Its settings still index seq.
			s.expect(append(want, `{"id":3,"price":3}`)...)
			tabletest.Expect(t, s.letters(), nil)
		})
	}
}

// A record with a new field is held until the flush, and only then found not to fit.
func TestARecordThatWaitedForAColumnIsTriedOnTheAlteredSchema(t *testing.T) {
	s := newSite(t, 1)
	s.Send(`{"seq":0,"price":1}`)
	s.start("on_error=stop")
	s.await(`{"seq":0,"price":1}`)
	s.alter(alter.Change{Column: "price", Type: &schema.Type{Kind: schema.Double}})
	s.Send(`{"seq":1,"coupon":"a","price":1.5}`)
	s.await(`{"seq":0,"price":1,"coupon":null}`, `{"seq":1,"price":1.5,"coupon":"a"}`)
}

func TestAvroFieldsFollowTheirAlteredColumns(t *testing.T) {
	s, registry := newSite(t, 1), registrytest.New(t)
	writer := registry.Add(sr.TypeAvro, `{"type":"record","name":"e","fields":[{"name":"seq","type":"long"},{"name":"zip","type":"long"},{"name":"ok","type":"boolean"}]}`)
	s.Send(string(writer.Frame(0, 14, 1)))
	s.start("format=avro", "schema_registry.url="+registry.URL())
	s.await(`{"seq":0,"zip":7,"ok":true}`)
	s.alter(alter.Change{Column: "zip", Name: "code", Type: &schema.Type{Kind: schema.String}}, alter.Change{Column: "ok"})
	s.Send(string(writer.Frame(2, 16, 1)))
	s.await(`{"seq":0,"code":"7"}`, `{"seq":1,"code":"8"}`)
}

func stamped(seq int, age time.Duration) string {
	return fmt.Sprintf(`{"seq":%d,"at":%q}`, seq, time.Now().Add(-age).UTC().Format(time.RFC3339))
}

func TestRowsAndDeadLettersExpireInTheBackground(t *testing.T) {
	s, future := newSite(t, 1), stamped(1, -time.Hour)
	s.Send(stamped(0, 0), future, "junk")
	r := s.start("retention.column=at", "retention.max_age=1s", "dead_letters.max_age=1s")
	r.awaitMetric(1, "commits_total", "delete")
	s.expect(future)
	s.eventually("the letter has expired", func() bool {
		state := tabletest.Open(t, s.letters()).Snapshot()
		return state.Exists() && state.Staged.Files+state.Indexed.Files == 0
	})
}

func TestARunUntilCaughtUpExpiresRowsAtItsEnd(t *testing.T) {
	s, old, recent := newSite(t, 1), stamped(0, 40*24*time.Hour), stamped(1, 29*24*time.Hour)
	s.Send(old, recent, "junk")
	s.Must(s.catchUp())
	s.expect(old, recent)
	s.expectError(s.catchUp("retention.column=seq", "retention.max_age=30d"), "retention", "must be a timestamp or a date")
	s.Must(s.catchUp("retention.column=at", "retention.max_age=30d"))
	s.expect(recent)
	tabletest.Expect(t, s.letters(), []string{`{"offset":2}`}, "offset")
}
