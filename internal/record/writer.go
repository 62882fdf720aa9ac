package record

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/shape"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/keyed"
)

// IsRow reports whether r has a value to decode.
func IsRow(r *kgo.Record) bool { return r.Value != nil && !r.Attrs.IsControl() }

// Size is the bytes of r's key, value and headers.
func Size(r *kgo.Record) int64 {
	const perHeader = 40
	size := len(r.Key) + len(r.Value)
	for _, header := range r.Headers {
		size += len(header.Key) + len(header.Value) + perHeader
	}
	return int64(size)
}

// A chunk is the records that are decoded to be shaped together. It is small enough to stay in a processor's cache.
const (
	chunkRecords = 4096
	chunkBytes   = 512 << 10
)

// pieceBytes is what shaping may copy at a time, and compute again.
func (l Layout) pieceBytes() int64 { return int64(l.Format.Options().WithDefaults().MaxRowBytes) / 2 }

// Writer adds the rows of records to a batch. It is not safe for concurrent use.
type Writer struct {
	layout Layout
	plan   plan
	rows   *column.Batch
	// decoder fills rows, or with shaping a chunk.
	decoder     *decoder
	rescuedLeaf int

	pieceBytes int64
	// chunkRecords shrinks at a misfit, after which the rest of its chunk is decoded again.
	chunkRecords int
	// shaped has, for each row of the last Write with shaping, the place of its record among those with a value.
	shaped []uint32

	// changes is nil unless records are more than rows. ofRows has the change that each row of the last Write makes.
	changes *changeReader
	ofRows  []keyed.Change

	// forks are those that are not in use.
	forks sync.Pool
}

func (l Layout) newWriter(p plan, rows *column.Batch) *Writer {
	decoded := rows
	if l.Shapes() {
		decoded = column.NewBatch(p.decoded)
	}
	w := &Writer{
		layout: l, plan: p, rows: rows, decoder: l.newDecoder(p, decoded), rescuedLeaf: l.rescuedLeaf(p.decoded),
		pieceBytes: l.pieceBytes(), chunkRecords: chunkRecords,
	}
	if l.IsKeyed() || l.envelope != nil {
		w.changes = l.newChangeReader(p, w.decoder)
	}
	return w
}

// Key is that of the changes. It has no columns before the writer has come from [Layout.Evolve].
func (w *Writer) Key() keyed.Key {
	if w.plan.binding == nil || w.plan.key == nil {
		return keyed.Key{}
	}
	return w.plan.key.key
}

// Rows returns the batch that is being filled.
func (w *Writer) Rows() *column.Batch { return w.rows }

// Use turns to another batch of the same schema.
func (w *Writer) Use(rows *column.Batch) {
	w.rows = rows
	if w.plan.binding == nil {
		w.decoder.use(rows)
	}
}

// Write takes the first records: at least one, and no more once their rows have used up room bytes
// of [column.Batch.Footprint]. An error says why the record after them does not fit.
// observed says that an inference has seen the records, so they will get no more columns.
// counts and changes are those of the batch, and changes is nil unless the layout is keyed.
func (w *Writer) Write(records []*kgo.Record, observed bool, room int64, counts *Counts, changes *keyed.Changes) (taken int, err error) {
	if w.changes != nil {
		first := uint32(counts.Total())
		taken, err = w.writeShaped(records, observed, room, counts)
		w.changes.count(taken, counts)
		if changes != nil {
			w.changes.appendTo(changes, taken, first, w.ofRows, w.shaped)
		}
		return taken, err
	}
	if w.plan.binding != nil {
		taken, err = w.writeShaped(records, observed, room, counts)
	} else {
		before := w.rows.Rows()
		taken, err = w.decoder.decode(records, observed, room)
		counts.addWritten(w.rows, w.rescuedLeaf, before)
	}
	for _, r := range records[:taken] {
		if r.Attrs.IsControl() {
			counts.Markers++
		} else if r.Value == nil {
			counts.Tombstones++
		}
	}
	return taken, err
}

// Origins returns the record of each row that the last Write added, given the records that it took.
func (w *Writer) Origins(taken []*kgo.Record) []*kgo.Record {
	decoded := slices.DeleteFunc(slices.Clone(taken), func(r *kgo.Record) bool { return !IsRow(r) })
	if w.plan.binding == nil {
		return decoded
	} else if w.changes != nil {
		decoded = w.changes.withRows(taken)
	}
	origins := make([]*kgo.Record, len(w.shaped))
	for row, i := range w.shaped {
		origins[row] = decoded[i]
	}
	return origins
}

func (w *Writer) writeShaped(records []*kgo.Record, observed bool, room int64, counts *Counts) (taken int, err error) {
	chunk := w.decoder.rows
	w.shaped, w.ofRows, records = w.shaped[:0], w.ofRows[:0], records[:min(len(records), w.chunkRecords)]
	if w.changes != nil {
		taken, err = w.changes.read(records, observed, min(room, chunkBytes), w.pieceBytes)
	} else {
		taken, err = w.decoder.decode(records, observed, min(room, chunkBytes))
	}
	if observed && w.plan.conflict != nil && errors.Is(err, decode.ErrNoColumn) {
		err = &decode.Error{Reason: fmt.Errorf("it has a field that cannot be shaped, or that has no column: %w", w.plan.conflict)}
	}
	shaped, shapeErr := w.shape(chunk, room, counts)
	switch {
	case shaped < chunk.Rows():
		taken, err, w.chunkRecords = w.indexOfRow(records, shaped), shapeErr, shaped+1
	case w.changes != nil && taken < len(w.changes.events):
		w.chunkRecords = taken + 1
	default:
		w.chunkRecords = min(2*w.chunkRecords, chunkRecords)
	}
	if chunk.Size() > 2*chunkBytes {
		chunk.Undo(0)
	}
	chunk.Truncate(0)
	return taken, err
}

// shape returns how many records of the chunk it has taken, and if the next is a misfit, why.
func (w *Writer) shape(chunk *column.Batch, room int64, counts *Counts) (taken int, _ error) {
	limit := w.rows.Footprint() + room
	for piece := range w.plan.shaper.Apply(chunk, w.pieceBytes) {
		end, cause := w.appendPiece(piece)
		kept, _ := slices.BinarySearch(piece.Records, uint32(end))
		w.shaped = append(w.shaped, piece.Records[:kept]...)
		counts.addShaped(chunk, w.rescuedLeaf, piece.Records[:kept], end-piece.First)
		if cause != nil || w.rows.Footprint()+keyed.ChangeBytes*int64(len(w.ofRows)) >= limit {
			return end, cause
		}
	}
	return chunk.Rows(), nil
}

// appendPiece adds the rows of a piece's records up to end, which is its first misfit if it has one.
func (w *Writer) appendPiece(piece shape.Piece) (end int, cause error) {
	end = piece.End
	if len(piece.Failed) > 0 {
		end, cause = piece.Failed[0].Record, piece.Failed[0].Err
	}
	before := w.rows.Rows()
	if w.plan.appendTo(w.rows, piece.Rows) != nil { // Some row has a null that its column forbids, or breaks a constraint.
		row := column.NewBatch(piece.Rows.Schema)
		for i := 0; i < len(piece.Records) && int(piece.Records[i]) < end; i++ {
			row.Truncate(0)
			row.AppendRow(piece.Rows, i)
			if err := w.plan.appendTo(w.rows, row); err != nil {
				end, cause = int(piece.Records[i]), &decode.Error{Reason: err}
			}
		}
	}
	kept, _ := slices.BinarySearch(piece.Records, uint32(end))
	w.rows.Truncate(before + kept)
	if w.plan.key == nil {
		return end, cause
	}
	earlier := len(w.ofRows)
	changes, err := w.plan.key.appendChanges(w.ofRows, w.rows, before, piece, w.pieceBytes)
	if err != nil {
		end, cause = int(piece.Records[len(changes)-earlier]), err
		kept, _ = slices.BinarySearch(piece.Records, uint32(end))
		w.rows.Truncate(before + kept)
	}
	w.ofRows = changes[:earlier+kept]
	return end, cause
}

// indexOfRow returns the place among records of the nth that has a row in the chunk.
func (w *Writer) indexOfRow(records []*kgo.Record, n int) int {
	if w.changes != nil {
		return w.changes.indexOfRow(n)
	}
	return slices.IndexFunc(records, func(r *kgo.Record) bool {
		if IsRow(r) {
			n--
		}
		return n < 0
	})
}
