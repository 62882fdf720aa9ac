package staging

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
)

// recordOverhead is the memory of a record beside its key and value.
const recordOverhead = 200

// Reject is told of each record that does not fit, and must copy what it
// keeps. If it returns an error, the buffer ends before that record.
type Reject func(r *kgo.Record, cause error) error

// Buffer collects records between two flushes, as typed columns. When there is
// no schema yet, or a record needs a new column, it holds that record and the
// later ones as they came, so that they all have a say in the types. It is not
// safe for concurrent use.
type Buffer struct {
	layout Layout
	reject Reject
	// writer is nil until there is a schema.
	writer *rowWriter
	batch  Batch
	// since is when the first record arrived, or zero.
	since    time.Time
	estimate estimate

	held        []run
	heldRecords int64
	// refusals say why held records added no column. The decoder could only say that one is missing.
	refusals map[*kgo.Record]error
	// heldBytes and rejectedBytes are the memory of the records that are not rows.
	heldBytes, rejectedBytes int64
}

// run is consecutive records of one partition, and the last offset that they account for.
type run struct {
	partition offsets.Partition
	records   []*kgo.Record
	last      int64
}

// Batch is a sealed buffer. Each record up to Last is one of its rows, or is counted.
type Batch struct {
	Rows *column.Batch
	// Last has the last offset consumed from each partition.
	Last map[offsets.Partition]int64
	// Markers end transactions, and Tombstones have a null value.
	Rejected, Markers, Tombstones int64
	// Gaps counts the offsets that had no record to read. Only the consumer can tell.
	Gaps int64
}

// NewBuffer returns an empty buffer for rows of s, which is nil or comes from [Layout.Complete].
func NewBuffer(layout Layout, s *schema.Schema, reject Reject) *Buffer {
	b := &Buffer{layout: layout, reject: reject, batch: Batch{Last: map[offsets.Partition]int64{}}}
	if s != nil {
		b.writer = layout.newWriter(column.NewBatch(s))
	}
	return b
}

// Add takes over records of one partition, which account for its offsets up to last.
func (b *Buffer) Add(partition offsets.Partition, records []*kgo.Record, last int64) (err error) {
	if b.since.IsZero() {
		b.since = time.Now()
	}
	for _, r := range records {
		b.estimate.input += int64(len(r.Value))
	}
	if b.writer != nil && len(b.held) == 0 {
		if records, err = b.decode(run{partition, records, last}, b.layout.Evolves); len(records) == 0 {
			return err
		}
	}
	b.held = append(b.held, run{partition, records, last})
	b.heldRecords += int64(len(records))
	for _, r := range records {
		b.heldBytes += memoryOf(r)
		b.estimate.held += int64(len(r.Value))
	}
	return nil
}

func memoryOf(r *kgo.Record) int64 {
	size := len(r.Key) + len(r.Value) + recordOverhead
	for _, header := range r.Headers {
		size += len(header.Key) + len(header.Value)
	}
	return int64(size)
}

// IsRow reports whether r has a value to decode.
func IsRow(r *kgo.Record) bool { return r.Value != nil && !r.Attrs.IsControl() }

// decode returns the records from the first that needs a new column on, if it may hold them.
func (b *Buffer) decode(run run, mayHold bool) (rest []*kgo.Record, err error) {
	for i, r := range run.records {
		switch {
		case r.Attrs.IsControl():
			b.batch.Markers++
		case r.Value == nil:
			b.batch.Tombstones++
		default:
			cause := b.writer.write(r)
			if cause == nil {
				break
			}
			if i > 0 {
				b.batch.Last[run.partition] = r.Offset - 1
			}
			if errors.Is(cause, decode.ErrNoColumn) {
				if mayHold {
					return run.records[i:], nil
				}
				cause = cmp.Or(b.refusals[r], cause)
			}
			if err := b.reject(r, cause); err != nil {
				return nil, err
			}
			b.batch.Rejected++
			b.rejectedBytes += memoryOf(r)
		}
		r.Recycle()
	}
	b.batch.Last[run.partition] = run.last
	return nil, nil
}

// heldRows yields the held records that have a value.
func (b *Buffer) heldRows() iter.Seq[*kgo.Record] {
	return func(yield func(*kgo.Record) bool) {
		for _, run := range b.held {
			for _, r := range run.records {
				if IsRow(r) && !yield(r) {
					return
				}
			}
		}
	}
}

// Seal empties the buffer into a batch, or returns nil if it has nothing.
// Held records add their columns to table, the table's schema if it has one.
//
// If they give no schema at all, the error wraps [decode.ErrNoColumns], and they
// stay for another interval. With an error from [Reject], the batch has what came before.
func (b *Buffer) Seal(table *schema.Schema) (*Batch, error) {
	var err error
	if len(b.held) > 0 {
		b.refusals = map[*kgo.Record]error{}
		defer func() { b.refusals = nil }()
		if err := b.settleSchema(table); err != nil {
			b.since = time.Now()
			return nil, err
		}
		err = b.decodeHeld()
	}
	sealed := b.batch
	b.batch, b.since, b.estimate, b.rejectedBytes = Batch{Last: map[offsets.Partition]int64{}}, time.Time{}, estimate{}, 0
	if len(sealed.Last) == 0 {
		return nil, err
	}
	sealed.Rows = b.writer.rows
	b.writer.use(column.NewBatch(sealed.Rows.Schema))
	return &sealed, err
}

// ErrDiverged means that another writer has given a column another type than the buffered rows have.
var ErrDiverged = errors.New("the buffered rows no longer fit the table")

func (b *Buffer) settleSchema(table *schema.Schema) (err error) {
	s := table
	if b.writer != nil { // Its newest columns may not have reached the table yet.
		if s, err = schema.Merge(cmp.Or(table, b.writer.rows.Schema), b.writer.rows.Schema); err != nil {
			return fmt.Errorf("%w: %w", ErrDiverged, err)
		}
	}
	if s == nil || b.layout.Evolves {
		s, err = b.layout.infer(s, b.heldRows(), func(r *kgo.Record, cause error) { b.refusals[r] = cause })
	} else {
		s, err = b.layout.Complete(s)
	}
	if err != nil || b.writer != nil && s.Equal(b.writer.rows.Schema) {
		return err
	}
	rows := column.NewBatch(s)
	if b.writer != nil {
		if err := rows.Append(b.writer.rows); err != nil {
			return fmt.Errorf("%w: %w", ErrDiverged, err)
		}
	}
	b.writer = b.layout.newWriter(rows)
	return nil
}

func (b *Buffer) decodeHeld() error {
	held := b.held
	b.held, b.heldRecords, b.heldBytes = nil, 0, 0
	for i, run := range held {
		if _, err := b.decode(run, false); err != nil {
			return err
		}
		held[i].records = nil
	}
	return nil
}

// Forget drops the records that are held for want of a schema, of one partition.
func (b *Buffer) Forget(p offsets.Partition) {
	b.held = slices.DeleteFunc(b.held, func(run run) bool {
		if run.partition != p {
			return false
		}
		b.heldRecords -= int64(len(run.records))
		for _, r := range run.records {
			b.heldBytes -= memoryOf(r)
		}
		return true
	})
}

// HoldsRows reports whether any record with a value still waits for a schema.
func (b *Buffer) HoldsRows() bool {
	for range b.heldRows() {
		return true
	}
	return false
}

// Expect makes room for as many rows again as were just sealed. It takes over the memory of spent, if that is not nil.
func (b *Buffer) Expect(sealed, spent *Batch) {
	if spent != nil && spent.Rows.Schema == sealed.Rows.Schema {
		spent.Rows.Truncate(0)
		b.writer.use(spent.Rows)
	} else {
		b.writer.use(sealed.Rows.NewLike())
	}
}
