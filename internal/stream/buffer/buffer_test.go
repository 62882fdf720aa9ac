package buffer_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/json"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/kafkacolumn"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/buffer"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
)

var (
	evolving      = record.Layout{Format: json.Format{}, Evolves: true}
	first, second = offsets.Partition{Topic: "t"}, offsets.Partition{Topic: "t", Number: 1}
)

// feed numbers the records that it gives a buffer.
type feed struct {
	*buffer.Buffer
	t    *testing.T
	next map[offsets.Partition]int64
}

// newFeed takes "" for no schema.
func newFeed(t *testing.T, layout record.Layout, fields string) *feed {
	t.Helper()
	return feedOf(t, buffer.Options{Layout: layout}, fields)
}

func feedOf(t *testing.T, options buffer.Options, fields string) *feed {
	t.Helper()
	var s *schema.Schema
	if fields != "" {
		s = rowtest.Schema(t, fields)
	}
	b, err := buffer.New(options, s)
	if err != nil {
		t.Fatal(err)
	}
	return &feed{Buffer: b, t: t, next: map[offsets.Partition]int64{}}
}

// add takes "" for a tombstone.
func (f *feed) add(p offsets.Partition, values ...string) error {
	var records []*kgo.Record
	for _, value := range values {
		r := &kgo.Record{Topic: p.Topic, Partition: p.Number, Offset: f.next[p]}
		if f.next[p]++; value != "" {
			r.Value = []byte(value)
		}
		records = append(records, r)
	}
	return f.Add(p, records, f.next[p]-1)
}

func (f *feed) mustAdd(p offsets.Partition, values ...string) {
	f.t.Helper()
	if err := f.add(p, values...); err != nil {
		f.t.Fatal(err)
	}
}

func (f *feed) seal(table *schema.Schema, rows ...string) *buffer.Batch {
	f.t.Helper()
	batch, err := f.Seal(table)
	if err != nil || batch == nil {
		f.t.Fatalf("sealing gave %v and %v", batch, err)
	}
	if got := rowtest.JSON(batch.Rows); !slices.Equal(got, rows) {
		f.t.Errorf("the rows are %s, want %s", got, rows)
	}
	return batch
}

func TestEachRecordIsARowOrIsCounted(t *testing.T) {
	f := newFeed(t, evolving, "a:long")
	f.mustAdd(first, `{"a":1}`, "", `{"a":"x"}`)
	f.mustAdd(second, `{"a":2}`)
	batch := f.seal(nil, `{"a":1}`, `{"a":2}`)
	if len(batch.Misfits) != 1 || batch.Read() != 4 || batch.Tombstones != 1 || !maps.Equal(batch.Last, map[offsets.Partition]int64{first: 2, second: 0}) {
		t.Errorf("the batch is %+v", batch)
	}
	if batch, err := f.Seal(nil); batch != nil || err != nil {
		t.Errorf("an empty buffer gave %v and %v", batch, err)
	}
}

func TestAllHeldRecordsHaveASayInANewColumn(t *testing.T) {
	f := newFeed(t, evolving, "a:long")
	f.mustAdd(first, `{"a":1}`, `{"a":2,"b":1}`)
	f.mustAdd(second, `{"b":1.5}`)
	f.seal(nil, `{"a":1,"b":null}`, `{"a":2,"b":1}`, `{"a":null,"b":1.5}`)
}

func TestTheTablesTypeForANewColumnWins(t *testing.T) {
	f := newFeed(t, evolving, "a:long")
	f.mustAdd(first, `{"a":1,"b":1}`)
	f.seal(rowtest.Schema(t, "a:long,b:string"), `{"a":1,"b":"1"}`)

	f.mustAdd(first, `{"b":2,"c":1}`)
	if _, err := f.Seal(rowtest.Schema(t, "a:long,b:long")); !errors.Is(err, buffer.ErrDiverged) {
		t.Errorf("a table with another type gave %v", err)
	}
}

func TestARecordThatAddsNoColumnIsToldWhy(t *testing.T) {
	f := newFeed(t, record.Layout{Format: json.Format{MaxColumns: 2}, Evolves: true}, "a:long")
	f.mustAdd(first, `{"b":1,"c":1}`, `{"d":1,"a":"x"}`, `{"a":1}`)
	misfits := f.seal(nil, `{"a":1}`).Misfits
	if len(misfits) != 2 || !strings.Contains(misfits[0].Cause.Error(), "limits.columns") || !strings.Contains(misfits[1].Cause.Error(), `field "a"`) {
		t.Errorf("the rejections are %v", misfits)
	}
}

func TestRecordsWithoutAValueWaitForASchema(t *testing.T) {
	f := newFeed(t, evolving, "")
	f.mustAdd(first, `{"a":null}`)
	f.mustAdd(second, "junk")
	if _, err := f.Seal(nil); !errors.Is(err, decode.ErrNoColumns) || !f.HoldsRows() {
		t.Fatalf("sealing gave %v", err)
	}
	f.Forget(second)
	f.mustAdd(first, `{"a":true}`)
	if batch := f.seal(nil, `{"a":null}`, `{"a":true}`); len(batch.Last) != 1 || len(batch.Misfits) != 0 {
		t.Errorf("a forgotten partition is in %+v", batch)
	}
}

func TestAStopEndsTheBatchBeforeTheMisfit(t *testing.T) {
	for _, fields := range []string{"a:long", ""} {
		f := feedOf(t, buffer.Options{Layout: evolving, StopOnMisfit: true}, fields)
		addErr := f.add(first, `{"a":1}`, "junk", `{"a":2}`)
		batch, sealErr := f.Seal(nil)
		if stop, ok := errors.AsType[*buffer.MisfitError](sealErr); !ok || stop.Offset != 1 || f.add(first, "{}") == nil || batch.Rows.Rows() != 1 || batch.Last[first] != 0 {
			t.Errorf("with the schema %q, got %+v, %v and %v", fields, batch, addErr, sealErr)
		}
	}
}

func TestReusedMemoryHoldsNoOldRows(t *testing.T) {
	f := newFeed(t, evolving, "a:string")
	var spent *buffer.Batch
	for i := range 4 {
		row := fmt.Sprintf(`{"a":"%d"}`, i)
		f.mustAdd(first, row)
		sealed := f.seal(nil, row)
		f.Expect(sealed, spent)
		spent = sealed
	}
}

func TestKafkasColumnsAreNotTheRecordsToFill(t *testing.T) {
	layout := evolving
	layout.Parts = []kafkacolumn.Part{kafkacolumn.Offset}
	f := newFeed(t, layout, "")
	f.mustAdd(first, `{"a":1,"KAFKA_OFFSET":9}`, `{"a":2}`)
	f.seal(nil, `{"a":2,"kafka_offset":1}`)

	for _, fields := range []string{"a:long,kafka_offset:string", "kafka_offset:long"} {
		if _, err := layout.Complete(rowtest.Schema(t, fields)); err == nil {
			t.Errorf("the schema %s was accepted", fields)
		}
	}
}

func TestARescuedRecordStillAddsTheColumnsThatItMay(t *testing.T) {
	f := newFeed(t, record.Layout{Format: json.Format{RescueMisfits: true, RescueUnknown: true, MaxColumns: 2}, Evolves: true}, "a:long")
	f.mustAdd(first, `{"a":"x","b":1}`, `{"a":2,"c":1}`, `{"a":3}`, "junk")
	batch := f.seal(nil, `{"a":null,"_rescued_data":"{\"a\":\"x\"}","b":1}`, `{"a":2,"_rescued_data":"{\"c\":1}","b":null}`, `{"a":3,"_rescued_data":null,"b":null}`)
	if batch.Counts != (record.Counts{Written: 3, Rescued: 2}) || batch.Read() != 4 {
		t.Errorf("the batch is %+v", batch)
	}
}
