package staging

import (
	"iter"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/datafile"
)

const (
	// trialBytes of records are enough to tell how well the others will compress.
	trialBytes = 2 << 20
	// glanceBytes of records are enough to show their common fields.
	glanceBytes = 256 << 10
)

// estimate predicts a buffer's size, as Parquet and in memory, from a few of its records.
type estimate struct {
	// input counts the bytes of the records' values, and held those of them that are not decoded yet.
	input, held int64
	// ratio is Parquet bytes to input bytes, as measured when the input was triedAt.
	ratio   float64
	triedAt int64

	// glanced has the columns found when the held records took glancedAt bytes, and emptyRow the memory of a row of nulls in them.
	glanced             *schema.Schema
	glancedAt, emptyRow int64
}

// reachesMemory counts held records as the rows that they will be, if that is more.
// A null takes as much room as a number, so sparse records grow many times over.
func (b *Buffer) reachesMemory(size int64) bool {
	e := &b.estimate
	if b.heldBytes > max(size/256, 2*e.glancedAt) {
		b.glanceAtHeld()
	}
	used := b.rejectedBytes + max(b.heldBytes, b.heldRecords*e.emptyRow)
	if b.writer != nil {
		used += b.writer.rows.Footprint()
	}
	return used >= size
}

// glanceAtHeld adds the columns of the latest held records to those found before.
func (b *Buffer) glanceAtHeld() {
	e := &b.estimate
	if e.glancedAt = b.heldBytes; e.glanced == nil && b.writer != nil {
		e.glanced = b.writer.rows.Schema
	}
	s, err := b.layout.Infer(e.glanced, slices.Values(firstOf(b.heldRowsBackward(), glanceBytes)))
	if err != nil {
		return
	}
	row := column.NewBatch(s)
	none := row.Footprint()
	row.AppendNull(s.Root, 0, 0)
	e.glanced, e.emptyRow = s, row.Footprint()-none
}

func (b *Buffer) heldRowsBackward() iter.Seq[*kgo.Record] {
	return func(yield func(*kgo.Record) bool) {
		for _, run := range slices.Backward(b.held) {
			for _, r := range slices.Backward(run.records) {
				if IsRow(r) && !yield(r) {
					return
				}
			}
		}
	}
}

// firstOf returns records until their values reach size bytes.
func firstOf(records iter.Seq[*kgo.Record], size int) (first []*kgo.Record) {
	for r := range records {
		first = append(first, r)
		if size -= len(r.Value); size <= 0 {
			break
		}
	}
	return first
}

func (b *Buffer) reachesParquetSize(size int64) bool {
	e := &b.estimate
	// A trial that found no row to measure is repeated at twice the input.
	if e.ratio == 0 && e.input >= max(min(size, trialBytes), 2*e.triedAt) {
		if e.triedAt = e.input; 2*e.held < e.input {
			e.ratio = float64(datafile.EstimateSize(b.writer.rows)) / float64(e.input-e.held)
		} else {
			e.ratio = b.heldRatio()
		}
	}
	return e.ratio*float64(e.input) >= float64(size)
}

// heldRatio decodes the first held records with a schema of their own.
func (b *Buffer) heldRatio() float64 {
	trial := firstOf(b.heldRows(), trialBytes)
	s, err := b.layout.Infer(nil, slices.Values(trial))
	if err != nil {
		return 0
	}
	layout := b.layout
	layout.Format = layout.Format.Uncounted()
	w := layout.newWriter(column.NewBatch(s))
	var input int
	for _, r := range trial {
		input += len(r.Value)
		_ = w.write(r) // What does not fit takes no room.
	}
	return float64(datafile.EstimateSize(w.rows)) / float64(input)
}
