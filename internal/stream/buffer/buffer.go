// Package buffer collects records between two flushes, as typed columns and within a limit of memory.
//
// Nothing here survives a restart, and nothing needs to: a flushed buffer is
// in the table, and the rest is read from Kafka again.
package buffer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/keyed"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
)

// ErrDiverged means that another writer has given a column another type than the buffered rows have.
var ErrDiverged = errors.New("the buffered rows no longer fit the table")

// Options are fixed for the life of a buffer, but for its memory.
type Options struct {
	Layout record.Layout
	// Memory is the bytes that a batch may take. Its last record can pass that.
	Memory int64
	// StopOnMisfit ends the buffer before the first record that does not fit, with a [*MisfitError].
	StopOnMisfit bool
	// CheckRoute is set if rows go to several tables.
	CheckRoute RouteCheck
}

// Buffer decodes records as they are added. It queues them as they came in two
// cases. One is that its batch has no room. The other is that there is no schema
// yet, or a record needs a new column: then the later records all have a say in the types.
//
// The queue counts toward [Buffer.Measure], so a caller that seals for as long as
// the buffer is full keeps it bounded. A Buffer is not safe for concurrent use.
type Buffer struct {
	options Options
	// writer is nil until there is a schema.
	writer *record.Writer
	batch  Batch
	queue  queue
	// lacksColumn is set while the first record of the queue waits for an inference.
	lacksColumn bool
	// refusals say why records added no column. The decoder could only say that one is missing.
	refusals map[*kgo.Record]error
	stopped  error

	// since is when the oldest record arrived, or zero.
	since        time.Time
	misfitMemory int64
	estimate     estimate
	// routedRecords is how many are decoded before their tables are checked.
	routedRecords int
}

// Batch is a sealed buffer. Each record up to Last is in its counts, or is one of its misfits.
type Batch struct {
	Rows *column.Batch
	// Changes are nil unless the layout is keyed. There may be some without any row.
	Changes *keyed.Changes
	Misfits []Misfit
	record.Counts
	// Last has the last offset consumed from each partition.
	Last map[offsets.Partition]int64
	// Origins say which record each row came from, in the order of the rows. Only a buffer that routes keeps them.
	Origins []Origin
	// Gaps counts the offsets that had no record to read. Only the consumer can tell.
	Gaps int64
	// Warnings are about the new columns, for the log.
	Warnings []string
	// More says that the buffer kept records for which this batch had no room.
	More bool
}

// Read counts all the records of the batch.
func (b *Batch) Read() int64 {
	return b.Total() + int64(len(b.Misfits))
}

// New returns an empty buffer for a table's schema, which is nil if there is no table yet.
func New(options Options, table *schema.Schema) (*Buffer, error) {
	options.Memory = cmp.Or(options.Memory, column.MaxSize)
	writer, err := options.Layout.NewWriter(table)
	return &Buffer{options: options, writer: writer, lacksColumn: options.Layout.Shapes(), batch: newBatch(options.Layout)}, err
}

func newBatch(layout record.Layout) Batch {
	b := Batch{Last: map[offsets.Partition]int64{}}
	if layout.IsKeyed() {
		b.Changes = &keyed.Changes{}
	}
	return b
}

// Schema is that of the rows at hand, or nil if there is none yet.
func (b *Buffer) Schema() *schema.Schema {
	if b.writer == nil {
		return nil
	}
	return b.writer.Rows().Schema
}

// Add takes over records of one partition, which account for its offsets up to last.
// Its only errors are a [*MisfitError] and a [*record.HaltError], after which [Buffer.Seal] returns what came before.
func (b *Buffer) Add(partition offsets.Partition, records []*kgo.Record, last int64) error {
	if b.stopped != nil {
		return b.stopped
	}
	if b.since.IsZero() {
		b.since = time.Now()
	}
	b.queue.push(run{partition: partition, records: records, last: last})
	return b.fill()
}

// used is the memory of the batch at hand.
func (b *Buffer) used() int64 {
	if b.writer == nil {
		return 0
	}
	return b.writer.Rows().Footprint() + b.batch.Changes.Footprint() + b.misfitMemory
}

// fill decodes queued records until the batch has no room, or one of them needs a new column.
func (b *Buffer) fill() error {
	for len(b.queue.runs) > 0 && b.writer == nil {
		taken := b.options.Layout.SkipNotices(b.queue.runs[0].records, &b.batch.Counts)
		if taken == 0 {
			break
		}
		b.advance(taken)
	}
	for b.canWrite() {
		b.fillPieces()
	}
	return b.stopped
}

// room is the memory that the batch at hand may still take.
func (b *Buffer) room() int64 {
	return b.options.Memory - b.used() - min(b.queue.memory, b.options.Memory/2)
}

func (b *Buffer) canWrite() bool {
	return len(b.queue.runs) > 0 && b.writer != nil && !b.lacksColumn && b.room() > 0
}

// writeNext takes up to n records from the first run, and counts them.
func (b *Buffer) writeNext(n int) int {
	run := &b.queue.runs[0]
	taken, cause := b.write(run.records[:n], run.observed)
	b.advance(taken)
	switch {
	case cause == nil:
		return taken
	case errors.Is(cause, decode.ErrNoColumn) && !run.observed && (b.options.Layout.Evolves || b.options.Layout.Shapes()):
		b.lacksColumn = true
		return taken
	default:
		b.reject(run.records[0], cause)
		return taken + 1
	}
}

// advance accounts for the first n records of the queue.
func (b *Buffer) advance(n int) {
	switch run := b.queue.runs[0]; {
	case n == len(run.records):
		b.batch.Last[run.partition] = run.last
	case n > 0:
		b.batch.Last[run.partition] = run.records[n].Offset - 1
	}
	b.estimate.decoded += b.queue.pop(n)
}

func (b *Buffer) reject(r *kgo.Record, cause error) {
	if errors.Is(cause, decode.ErrNoColumn) {
		cause = cmp.Or(b.refusals[r], cause)
	}
	if _, halts := errors.AsType[*record.HaltError](cause); halts {
		b.stopped, b.queue = cause, queue{}
		return
	}
	if b.options.StopOnMisfit {
		b.stopped, b.queue = Misfit{Record: r, Cause: cause}.Err(), queue{}
		return
	}
	m := newMisfit(r, cause, b.options.Layout.OmitRecord)
	b.batch.Misfits, b.misfitMemory = append(b.batch.Misfits, m), b.misfitMemory+misfitCopies*memoryOf(m.Record)
	b.advance(1)
}

// Seal returns a batch of as many records as have room in one, or nil if there are none.
// Queued records add their columns to table, the table's schema if it has one.
//
// If they give no schema at all, the error wraps [decode.ErrNoColumns], and they stay
// for another interval. With an error of [Buffer.Add], the batch has what came before that record.
func (b *Buffer) Seal(table *schema.Schema) (*Batch, error) {
	var wider *record.Writer
	if len(b.queue.runs) > 0 && b.writer != nil {
		_ = b.fill() // Its error is returned below.
	}
	if len(b.queue.runs) > 0 && (b.writer == nil || b.lacksColumn) {
		var err error
		wider, err = b.evolve(table)
		if err != nil {
			b.since = time.Now()
			return nil, err
		}
	}
	if b.writer == nil { // What was skipped so far goes with the first batch.
		b.since = time.Time{}
		return nil, b.stopped
	}
	if wider == nil {
		_ = b.fill() // Its error is returned below.
	}

	sealed := b.batch
	sealed.More = len(b.queue.runs) > 0
	b.batch, b.estimate, b.misfitMemory = newBatch(b.options.Layout), estimate{}, 0
	if !sealed.More {
		b.since, b.refusals = time.Time{}, nil
	}
	if len(sealed.Last) == 0 {
		return nil, b.stopped
	}
	sealed.Rows = b.writer.Rows()
	if sealed.Changes != nil {
		sealed.Changes.Key = b.writer.Key()
	}
	b.writer = cmp.Or(wider, b.writer)
	b.writer.Use(column.NewBatch(b.Schema()))
	return &sealed, b.stopped
}

// evolve gives the queued records their columns. If the rows at hand have no room
// for those too, it leaves them as they are, and returns the writer of the next batch.
func (b *Buffer) evolve(table *schema.Schema) (next *record.Writer, err error) {
	s := table
	if b.writer != nil { // Its newest columns may not have reached the table yet.
		s, err = schema.Merge(cmp.Or(table, b.Schema()), b.Schema())
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrDiverged, err)
		}
	}
	next, found, err := b.options.Layout.Evolve(s, b.writer, b.queue.sent())
	if err != nil {
		return nil, err
	}
	b.queue.markObserved()
	b.lacksColumn, b.refusals, b.batch.Warnings = false, found.Refusals, append(b.batch.Warnings, found.Warnings...)
	switch {
	case b.writer == nil || b.writer.Rows() == next.Rows():
	case b.writer.Rows().Rows() > 0 && b.used()+b.queue.memory+b.writer.Rows().SizeAs(next.Rows().Schema) > b.options.Memory:
		return next, nil
	default:
		if err := next.Rows().Append(b.writer.Rows()); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrDiverged, err)
		}
	}
	b.writer = next
	return nil, nil
}

// Forget drops the records of one partition that wait for a schema.
func (b *Buffer) Forget(p offsets.Partition) {
	b.queue.forget(p)
	if b.writer == nil {
		delete(b.batch.Last, p)
	}
}

// TakeSkipped is about the notices that were skipped while there was no schema, and so no table to keep their offsets.
// It returns the last such offset of each partition, or nil, and the counts since it was last called. No batch has those.
func (b *Buffer) TakeSkipped() (last map[offsets.Partition]int64, counts record.Counts) {
	if b.writer != nil || len(b.batch.Last) == 0 {
		return nil, counts
	}
	counts, b.batch.Counts = b.batch.Counts, counts
	return maps.Clone(b.batch.Last), counts
}

// HoldsRows reports whether any record with a value is still queued.
func (b *Buffer) HoldsRows() bool {
	for range b.queue.rows() {
		return true
	}
	return false
}

// Expect makes room for as many rows again as were just sealed. It takes over the memory of spent, if that is not nil.
func (b *Buffer) Expect(sealed, spent *Batch) {
	if sealed.Changes != nil {
		b.batch.Changes.List = slices.Grow(b.batch.Changes.List, len(sealed.Changes.List)*17/16)
	}
	switch {
	case sealed.Rows.Schema != b.Schema():
	case spent != nil && spent.Rows.Schema == b.Schema() && spent.Rows.Capacity() <= b.options.Memory*5/4:
		spent.Rows.Truncate(0)
		b.writer.Use(spent.Rows)
	default:
		b.writer.Use(sealed.Rows.NewLike())
	}
}
