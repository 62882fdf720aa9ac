package record

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/kafkacolumn"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Counts say what became of the records that were not misfits.
type Counts struct {
	// Written records gave one row or more. Rescued counts those of them with a value in _rescued_data.
	Written, Rescued int64
	// Filtered records gave no row, by the rules of shape.
	Filtered int64
	// Markers end transactions, and Tombstones have a null value. Both are skipped.
	Markers, Tombstones int64
}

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

// Writer adds records to a batch. It is not safe for concurrent use.
type Writer struct {
	rows *column.Batch
	// decoder refuses a record that lacks a column, if an inference may yet add that. final is for after the inference.
	decoder, final decode.Decoder
	// rescued is nil unless values are rescued.
	rescued *schema.Node
	// payload shares those columns of rows that the decoder fills.
	payload *column.Batch
	parts   []partColumn
	// partsSize is what the parts take in every row.
	partsSize int64
}

type partColumn struct {
	part kafkacolumn.Part
	node *schema.Node
}

// NewWriter takes a batch whose schema comes from [Layout.Complete] or [Layout.Infer].
func (l Layout) NewWriter(rows *column.Batch) *Writer {
	w := &Writer{payload: &column.Batch{Schema: rows.Schema.Select(l.isPayload)}}
	w.final = l.format().NewDecoder(w.payload.Schema)
	w.decoder = w.final
	if options := l.Format.Options(); options.Rescues() {
		w.rescued = rows.Schema.Root.Child(decode.RescuedColumn)
		if l.Evolves {
			w.decoder = l.format().With(func(o *decode.Options) { o.RescueUnknown = false }).NewDecoder(w.payload.Schema)
		}
	}
	for _, p := range l.Parts {
		node := rows.Schema.Root.Child(p.ColumnName())
		w.parts, w.partsSize = append(w.parts, partColumn{p, node}), w.partsSize+int64(column.EntrySize(node))
	}
	w.Use(rows)
	return w
}

// Rows returns the batch that is being filled.
func (w *Writer) Rows() *column.Batch { return w.rows }

// Use turns to another batch of the same schema.
func (w *Writer) Use(rows *column.Batch) {
	w.rows, w.payload.Columns = rows, w.payload.Columns[:0]
	for _, n := range rows.Schema.Root.Children {
		if !slices.ContainsFunc(w.parts, func(p partColumn) bool { return p.node == n }) {
			w.payload.Columns = append(w.payload.Columns, rows.Columns[n.FirstLeaf:n.EndLeaf]...)
		}
	}
}

// Write takes the first records, until their rows have used up room bytes of
// [column.Batch.Footprint]. An error says why the record after them does not fit.
// observed says that an inference has seen the records, so they will get no more columns.
func (w *Writer) Write(records []*kgo.Record, observed bool, room int64, counts *Counts) (taken int, _ error) {
	decoder := w.decoder
	if observed {
		decoder = w.final
	}
	for ; taken < len(records) && room > 0; taken++ {
		switch r := records[taken]; {
		case r.Attrs.IsControl():
			counts.Markers++
		case r.Value == nil:
			counts.Tombstones++
		default:
			size, err := w.write(decoder, r)
			if err != nil {
				return taken, err
			}
			counts.Written++
			room -= size
			if w.rescued != nil && !w.rows.Columns[w.rescued.FirstLeaf].IsNull(w.rows.Rows()-1) {
				counts.Rescued++
			}
		}
	}
	return taken, nil
}

func (w *Writer) write(decoder decode.Decoder, r *kgo.Record) (size int64, _ error) {
	if err := decoder.Decode(w.payload, r.Topic, r.Value); err != nil {
		return 0, err
	}
	size = int64(decoder.RowSize()) + column.WorkingBytes
	if w.parts == nil {
		return size, nil
	}
	for _, p := range w.parts {
		if err := p.part.Append(w.rows, p.node, r); err != nil {
			w.rows.Truncate(w.payload.Rows() - 1)
			return 0, err
		}
	}
	return size + w.partsSize + Size(r) + int64(len(r.Topic)-len(r.Value)), nil
}
