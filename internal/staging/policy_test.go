package staging_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/staging"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/datafile"
)

var noon = time.Date(2026, time.January, 31, 12, 0, 0, 0, time.UTC)

// file is a staged file of so many bytes, written so many minutes before noon.
type file [2]int64

func (f file) Bytes() int64       { return f[0] }
func (f file) Written() time.Time { return noon.Add(-time.Duration(f[1]) * time.Minute) }

func TestRounds(t *testing.T) {
	files := []file{{6, 30}, {5, 25}, {10, 20}, {3, 15}, {3, 1}}
	for policy, want := range map[staging.Policy]string{
		{Size: 10}:                           "[[[6 30] [5 25]] [[10 20]]]",
		{Size: 10, MaxAge: 16 * time.Minute}: "[[[6 30] [5 25]] [[10 20]]]",
		{Size: 10, MaxAge: 15 * time.Minute}: "[[[6 30] [5 25]] [[10 20]] [[3 15] [3 1]]]",
		{Size: 28}:                           "[]",
		{Size: 0}:                            fmt.Sprint([][]file{files}),
	} {
		if got := fmt.Sprint(staging.Rounds(policy, files, noon)); got != want {
			t.Errorf("%+v gave %s, want %s", policy, got, want)
		}
	}
}

func TestAnEmptyStagingAreaIsNeverDue(t *testing.T) {
	if (staging.Policy{MaxAge: time.Nanosecond}).IsDue(0, time.Time{}, noon) {
		t.Error("nothing is due to be indexed")
	}
}

func TestTheFlushIntervalRunsFromTheFirstRecord(t *testing.T) {
	policy, f := staging.Policy{FlushInterval: time.Hour}, newFeed(t, evolving, "a:long")
	if _, holding := policy.FlushAt(f.Buffer); holding {
		t.Error("an empty buffer is to be flushed")
	}
	before := time.Now()
	f.mustAdd(first, "{}")
	between := time.Now()
	f.mustAdd(first, "{}")
	if at, holding := policy.FlushAt(f.Buffer); !holding || at.Before(before.Add(time.Hour)) || at.After(between.Add(time.Hour)) {
		t.Errorf("the flush is %s after the first record", at.Sub(before))
	}
}

// fill adds random rows until the buffer is full, and seals it.
func fill(t *testing.T, policy staging.Policy, fields string) *column.Batch {
	t.Helper()
	f, random := newFeed(t, evolving, fields), rand.New(rand.NewPCG(1, 1))
	for !policy.IsFull(f.Buffer) {
		f.mustAdd(first, fmt.Sprintf(`{"id":%d,"kind":"a text that is always the same"}`, random.Int64()))
	}
	if !policy.IsDirect(f.Buffer) {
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

func TestHeldRecordsCountAsTheWideRowsThatTheyBecome(t *testing.T) {
	const size, columns = 4 << 20, 500
	for _, fields := range []string{"id:long", ""} {
		f, policy := newFeed(t, evolving, fields), staging.Policy{BufferSize: size}
		for i := 0; !policy.IsFull(f.Buffer); i++ {
			f.mustAdd(first, fmt.Sprintf(`{"id":%d,"field%d":1}`, i, i%columns))
		}
		batch, err := f.Seal(nil)
		if err != nil {
			t.Fatal(err)
		}
		if got := batch.Rows.Footprint(); got < size*3/4 || got > size*5/4 {
			t.Errorf("with the schema %q, the rows take %d bytes of %d", fields, got, size)
		}
	}
}
