package record

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/keyed"
)

// forkRowBytes is the largest row that a fork makes. The writer's limit allows for one row at a time.
const forkRowBytes = 1 << 20

// errNotApart ends a fork at a truncate, whose check asks the broker and must see what came before it.
var errNotApart = errors.New("the record is for the writer")

// Fork is rows that were made beside a [Writer]'s, on another goroutine. Nothing of them is counted until they are added.
type Fork struct {
	// Taken are the records that were written. They end before one that the writer has to look at itself.
	Taken []*kgo.Record
	Rows  *column.Batch

	parent, writer   *Writer
	counts           Counts
	changes          *keyed.Changes
	ignored, untyped int
	origins          []*kgo.Record
}

// WriteApart writes the first records into a fork, as far as they have room there. It may be called at any time, concurrently.
// With origins, the fork knows the record of each row.
func (w *Writer) WriteApart(records []*kgo.Record, observed bool, room int64, origins bool) *Fork {
	f, isUsed := w.forks.Get().(*Fork)
	if !isUsed {
		f = w.newFork()
	}
	var err error
	for f.writer != nil && len(f.Taken) < len(records) && err == nil && f.Footprint() < room {
		var taken int
		rest := records[len(f.Taken):]
		taken, err = f.writer.Write(rest, observed, room-f.Footprint(), &f.counts, f.changes)
		if origins {
			f.origins = append(f.origins, f.writer.Origins(rest[:taken])...)
		}
		f.Taken = records[:len(f.Taken)+taken]
	}
	return f
}

func (w *Writer) newFork() *Fork {
	f, l, p := &Fork{parent: w, Rows: column.NewBatch(w.plan.rows)}, w.layout, w.plan
	l.Format = l.Format.With(func(o *decode.Options) {
		o.MaxRowBytes = min(o.WithDefaults().MaxRowBytes, forkRowBytes)
		o.OnIgnored, o.OnUntyped = func(n int) { f.ignored += n }, func(n int) { f.untyped += n }
	})
	l = l.WithTruncateCheck(func(*kgo.Record) error { return errNotApart })
	if l.IsKeyed() {
		f.changes = &keyed.Changes{}
	}
	if p.binding != nil { // A binding has memory of its own to work in.
		var err error
		if p, err = l.bind(p.table, p.seen); err != nil {
			return f // It takes no record.
		}
		p.inferred, p.unneeded, p.conflict = w.plan.inferred, w.plan.unneeded, w.plan.conflict
	}
	f.writer = l.newWriter(p, f.Rows)
	return f
}

// Origins returns the record of each row.
func (f *Fork) Origins() []*kgo.Record { return f.origins }

// Footprint is the memory that the fork adds to a batch.
func (f *Fork) Footprint() int64 { return f.Rows.Footprint() + f.changes.Footprint() }

// Join adds the fork to the batch of its writer, whose counts and changes are given.
func (f *Fork) Join(counts *Counts, changes *keyed.Changes) {
	rows, options := f.parent.rows, f.parent.layout.Format.Options()
	if changes != nil {
		changes.Append(f.changes, uint32(rows.Rows()), uint32(counts.Total()))
	}
	rows.AppendSame(f.Rows)
	counts.add(f.counts)
	options.Count(f.ignored, f.untyped)
}

// Release gives up the fork.
func (f *Fork) Release() {
	f.Rows.Truncate(0)
	clear(f.origins)
	f.Taken, f.origins, f.counts, f.ignored, f.untyped = nil, f.origins[:0], Counts{}, 0, 0
	if c := f.changes; c != nil {
		c.List, c.Unchanged = c.List[:0], c.Unchanged[:0]
	}
	f.parent.forks.Put(f)
}
