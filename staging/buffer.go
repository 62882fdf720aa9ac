package staging

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/schema"
)

// heldOverhead is the memory of a held record beside its value.
const heldOverhead = 200

// Buffer collects records between two flushes, as typed columns. Until there
// is a schema it holds them as they came, and infers one from them all. It is
// not safe for concurrent use.
type Buffer struct {
	// decoder and batch.Rows are nil while there is no schema.
	decoder *decode.JSON
	batch   Batch
	// since is when the first record arrived, or zero.
	since    time.Time
	estimate estimate

	held      []run
	heldBytes int64
	inference decode.JSONInference

	// spare has the memory of batches that were committed.
	spare sync.Pool
}

// run is consecutive records of one partition, and the last offset that they account for.
type run struct {
	partition offsets.Partition
	records   []*kgo.Record
	last      int64
}

// Batch is a sealed buffer. Each offset up to Last is one of its rows, or a counted skip.
type Batch struct {
	Rows *column.Batch
	// Last has the last offset consumed from each partition.
	Last map[offsets.Partition]int64
	// Markers counts transaction markers, and Tombstones records with a null value.
	Markers, Tombstones int64
}

// MisfitError is a record that does not fit the table.
type MisfitError struct {
	Partition offsets.Partition
	Offset    int64
	Cause     error
}

func (m *MisfitError) Error() string {
	return fmt.Sprintf("the record at topic %s, partition %d, offset %d does not fit: %v", m.Partition.Topic, m.Partition.Number, m.Offset, m.Cause)
}

// NewBuffer returns an empty buffer for rows of s, which may be nil.
func NewBuffer(s *schema.Schema) *Buffer {
	b := &Buffer{batch: Batch{Last: map[offsets.Partition]int64{}}}
	if s != nil {
		b.decoder, b.batch.Rows = decode.NewJSON(s), column.NewBatch(s)
	}
	return b
}

// Add takes over records of one partition, which account for its offsets up
// to last. If one is a [MisfitError], the buffer ends before it.
func (b *Buffer) Add(partition offsets.Partition, records []*kgo.Record, last int64) error {
	if b.since.IsZero() {
		b.since = time.Now()
	}
	for _, r := range records {
		b.estimate.input += int64(len(r.Value))
	}
	if b.decoder != nil {
		return b.decode(run{partition, records, last})
	}
	b.held = append(b.held, run{partition, records, last})
	for _, r := range records {
		b.heldBytes += int64(len(r.Key)+len(r.Value)) + heldOverhead
		if isRow(r) {
			_ = b.inference.Observe(r.Value) // The decoder will refuse it for the same cause.
		}
	}
	return nil
}

func isRow(r *kgo.Record) bool { return r.Value != nil && !r.Attrs.IsControl() }

func (b *Buffer) decode(run run) error {
	for i, r := range run.records {
		switch {
		case r.Attrs.IsControl():
			b.batch.Markers++
		case r.Value == nil:
			b.batch.Tombstones++
		default:
			if err := b.decoder.Decode(b.batch.Rows, r.Value); err != nil {
				if i > 0 {
					b.batch.Last[run.partition] = r.Offset - 1
				}
				return &MisfitError{run.partition, r.Offset, err}
			}
		}
		r.Recycle()
	}
	b.batch.Last[run.partition] = run.last
	return nil
}

// Seal empties the buffer into a batch, or returns nil if it has nothing to
// commit yet. Held records get the table's schema, or if that is nil the
// inferred one. With a [MisfitError] error, the batch has what came before it.
func (b *Buffer) Seal(table *schema.Schema) (*Batch, error) {
	var err error
	if b.decoder == nil {
		err = b.decodeHeld(table)
	}
	if len(b.batch.Last) == 0 {
		return nil, err
	}
	sealed := b.batch
	rows, _ := b.spare.Get().(*column.Batch)
	if rows == nil || rows.Schema != sealed.Rows.Schema {
		rows = column.NewBatch(sealed.Rows.Schema)
	}
	b.batch, b.since, b.estimate = Batch{Rows: rows, Last: map[offsets.Partition]int64{}}, time.Time{}, estimate{}
	return &sealed, err
}

func (b *Buffer) decodeHeld(s *schema.Schema) (err error) {
	if s == nil {
		if s, err = b.inference.Schema(); errors.Is(err, decode.ErrNoColumns) {
			return b.keepHolding()
		} else if err != nil {
			return err
		}
	}
	held := b.held
	b.held, b.heldBytes, b.inference = nil, 0, decode.JSONInference{}
	b.decoder, b.batch.Rows = decode.NewJSON(s), column.NewBatch(s)
	for i, run := range held {
		if err := b.decode(run); err != nil {
			return err
		}
		held[i].records = nil
	}
	return nil
}

// keepHolding waits another interval for a record with a value, unless one so far can never fit.
func (b *Buffer) keepHolding() error {
	for _, run := range b.held {
		for _, r := range run.records {
			if !isRow(r) {
				continue
			}
			if err := b.inference.Observe(r.Value); err != nil {
				return &MisfitError{run.partition, r.Offset, err}
			}
		}
	}
	if len(b.held) > 0 {
		b.since = time.Now()
	}
	return nil
}

// Reuse gives the buffer the memory of a batch that is no longer needed. It may be called concurrently.
func (b *Buffer) Reuse(batch *Batch) {
	batch.Rows.Truncate(0)
	b.spare.Put(batch.Rows)
}

func (b *Buffer) memory() int64 {
	if b.batch.Rows == nil {
		return b.heldBytes
	}
	return b.batch.Rows.Size()
}
