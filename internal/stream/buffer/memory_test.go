package buffer_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/json"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/buffer"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/datafile"
	"github.com/qbeast-ingest/qbeast-ingest/staging"
)

func TestTheFlushIntervalRunsFromTheFirstRecord(t *testing.T) {
	policy, f := staging.Policy{FlushInterval: time.Hour}, newFeed(t, evolving, "a:long")
	if _, holding := policy.FlushAt(f.Measure(policy.Size)); holding {
		t.Error("an empty buffer is to be flushed")
	}
	before := time.Now()
	f.mustAdd(first, "{}")
	between := time.Now()
	f.mustAdd(first, "{}")
	if at, holding := policy.FlushAt(f.Measure(policy.Size)); !holding || at.Before(before.Add(time.Hour)) || at.After(between.Add(time.Hour)) {
		t.Errorf("the flush is %s after the first record", at.Sub(before))
	}
}

// fill adds random rows until the buffer is full, and seals it.
func fill(t *testing.T, policy staging.Policy, fields string) *column.Batch {
	t.Helper()
	f, random := feedOf(t, buffer.Options{Layout: evolving, Memory: policy.BufferSize}, fields), rand.New(rand.NewPCG(1, 1))
	for !policy.IsFull(f.Measure(policy.Size)) {
		f.mustAdd(first, fmt.Sprintf(`{"id":%d,"kind":"a text that is always the same"}`, random.Int64()))
	}
	if !policy.IsDirect(f.Measure(policy.Size)) {
		t.Error("a full buffer would be staged")
	}
	batch, err := f.Seal(nil)
	if err != nil {
		t.Fatal(err)
	}
	return batch.Rows
}

func TestABufferIsFullAtAboutTheStagingSizeInParquet(t *testing.T) {
	const size = 128 << 10
	for _, fields := range []string{"id:long,kind:string", ""} {
		rows := fill(t, staging.Policy{Size: size, BufferSize: 1 << 30}, fields)
		file, err := new(datafile.Encoder).Encode(rows, [][]uint32{column.Sequence(rows.Rows())})
		if err != nil || len(file.Data) < size*3/4 || len(file.Data) > size*5/4 {
			t.Errorf("with the schema %q, the file has %d bytes: %v", fields, len(file.Data), err)
		}
	}
}

func TestABufferIsFullAtItsMemory(t *testing.T) {
	const size = 64 << 10
	for _, fields := range []string{"id:long,kind:string", ""} {
		if rows := fill(t, staging.Policy{Size: 1 << 30, BufferSize: size}, fields); rows.Size() > size+100 {
			t.Errorf("with the schema %q, the rows take %d bytes", fields, rows.Size())
		}
	}
}

// drain seals all that f holds, checks each batch's memory, and returns how many rows and misfits there were.
func drain(t *testing.T, f *feed, memory int64) (rows, misfits int) {
	t.Helper()
	for more := true; more; {
		batch, err := f.Seal(nil)
		if err != nil {
			t.Fatal(err)
		}
		if size := batch.Rows.Footprint(); size > memory*3/2 {
			t.Fatalf("a batch takes %d bytes of %d", size, memory)
		}
		rows, misfits, more = rows+batch.Rows.Rows(), misfits+len(batch.Misfits), batch.More
		if last := batch.Last[first]; last != int64(rows+misfits-1) {
			t.Fatalf("after %d records, the last offset is %d", rows+misfits, last)
		}
	}
	return rows, misfits
}

// object has so many fields.
func object(fields int) string {
	var members []string
	for i := range fields {
		members = append(members, fmt.Sprintf(`"f%d":1`, i))
	}
	return "{" + strings.Join(members, ",") + "}"
}

func TestNoBatchOutgrowsItsMemory(t *testing.T) {
	const memory = 1 << 20
	emptyObjects := func(n int) string { return `{"a":[{}` + strings.Repeat(",{}", n) + "]}" }
	var sparse []string
	for i := range 5000 {
		sparse = append(sparse, fmt.Sprintf(`{"id":1,"f%d":1}`, i%500))
	}
	for name, c := range map[string]struct {
		records []string
		misfits int
	}{
		"sparse records":             {records: sparse},
		"columns after many rows":    {records: append(slices.Repeat([]string{`{"id":1}`}, 5000), object(500))},
		"columns under a long array": {records: slices.Concat([]string{`{"a":[{"f0":1}]}`}, slices.Repeat([]string{emptyObjects(50)}, 500), []string{`{"a":[` + object(500) + `]}`})},
		"arrays of empty objects": {
			records: slices.Concat([]string{`{"a":[` + object(500) + `]}`}, slices.Repeat([]string{emptyObjects(50), emptyObjects(5000)}, 20)),
			misfits: 20,
		},
	} {
		t.Run(name, func(t *testing.T) {
			layout := record.Layout{Format: json.Format{MaxRowBytes: memory / 2}, Evolves: true}
			for _, fields := range []string{"", "id:long"} {
				f := feedOf(t, buffer.Options{Layout: layout, Memory: memory}, fields)
				f.mustAdd(first, c.records[0])
				drain(t, f, memory)
				f.next[first] = 0
				f.mustAdd(first, c.records...)
				if rows, misfits := drain(t, f, memory); rows != len(c.records)-c.misfits || misfits != c.misfits {
					t.Errorf("%d records gave %d rows and %d misfits", len(c.records), rows, misfits)
				}
			}
		})
	}
}

func TestQueuedRecordsAndMisfitsFillABufferSooner(t *testing.T) {
	const memory = 1 << 20
	value := strings.Repeat("x", 10<<10)
	for fields, share := range map[string]int{"": 2, "a:long": 3} {
		f, added := feedOf(t, buffer.Options{Layout: evolving, Memory: memory}, fields), 0
		for ; f.Measure(0).Memory < memory; added += len(value) {
			f.mustAdd(first, value)
		}
		if added > memory/share+len(value) || added < memory/(share+1) {
			t.Errorf("with the schema %q, the buffer took %d bytes", fields, added)
		}
	}
}
