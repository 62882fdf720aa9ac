package record

import (
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/shape"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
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
	plan plan
	rows *column.Batch
	// decoder fills rows, or with shaping a chunk.
	decoder     *decoder
	rescuedLeaf int

	pieceBytes int64
	// chunkRecords shrinks at a misfit, after which the rest of its chunk is decoded again.
	chunkRecords int
	// shaped has, for each row of the last Write with shaping, the place of its record among those with a value.
	shaped []uint32
}

func (l Layout) newWriter(p plan, rows *column.Batch) *Writer {
	decoded := rows
	if l.Shapes() {
		decoded = column.NewBatch(p.decoded)
	}
	return &Writer{
		plan: p, rows: rows, decoder: l.newDecoder(p, decoded), rescuedLeaf: l.rescuedLeaf(p.decoded),
		pieceBytes: l.pieceBytes(), chunkRecords: chunkRecords,
	}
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
func (w *Writer) Write(records []*kgo.Record, observed bool, room int64, counts *Counts) (taken int, err error) {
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
	}
	origins := make([]*kgo.Record, len(w.shaped))
	for row, i := range w.shaped {
		origins[row] = decoded[i]
	}
	return origins
}

func (w *Writer) writeShaped(records []*kgo.Record, observed bool, room int64, counts *Counts) (taken int, err error) {
	chunk := w.decoder.rows
	w.shaped = w.shaped[:0]
	taken, err = w.decoder.decode(records[:min(len(records), w.chunkRecords)], observed, min(room, chunkBytes))
	if observed && w.plan.conflict != nil && errors.Is(err, decode.ErrNoColumn) {
		err = &decode.Error{Reason: fmt.Errorf("it has a field that cannot be shaped, or that has no column: %w", w.plan.conflict)}
	}
	shaped, shapeErr := w.shape(chunk, room, counts)
	if shaped < chunk.Rows() {
		taken, err, w.chunkRecords = indexOfRow(records, shaped), shapeErr, shaped+1
	} else {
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
		if cause != nil || w.rows.Footprint() >= limit {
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
	return end, cause
}

// indexOfRow returns the place among records of the nth that has a value.
func indexOfRow(records []*kgo.Record, n int) int {
	return slices.IndexFunc(records, func(r *kgo.Record) bool {
		if IsRow(r) {
			n--
		}
		return n < 0
	})
}
