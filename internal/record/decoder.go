package record

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/kafkacolumn"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// decoder makes one row of each record: its value, and its parts.
type decoder struct {
	rows *column.Batch
	// payload shares those columns of rows that are filled from the values.
	payload *column.Batch
	// early refuses a record that lacks a column which an inference may yet add. final is for after the inference.
	early, final decode.Decoder

	parts []partColumn
	// partsSize is what the parts take in every row.
	partsSize int64
}

type partColumn struct {
	part kafkacolumn.Part
	node *schema.Node
}

func (l Layout) newDecoder(p plan, rows *column.Batch) *decoder {
	d, format := &decoder{payload: &column.Batch{Schema: rows.Schema.Select(l.isPayload)}}, l.Format
	if l.Shapes() && format.Options().IgnoreUnknown { // These need not wait for another inference.
		format = format.With(func(o *decode.Options) {
			o.Rules = o.Rules.Clone()
			for _, path := range p.unneeded {
				o.Rules.At(path).Skip = true
			}
		})
	}
	if l.IsKeyed() && p.key != nil { // With a null in place of one of these, the row would change the wrong thing.
		format = format.With(func(o *decode.Options) {
			o.Rules = o.Rules.Clone()
			for _, n := range p.shaper.Sources(p.key.decisive...) {
				o.Rules.At(n.FieldPath()).Essential = true
			}
		})
	}
	d.final = format.NewDecoder(d.payload.Schema)
	d.early = d.final
	if o := format.Options(); (l.Evolves || l.Shapes()) && (o.RescueUnknown || o.IgnoreUnknown) {
		d.early = format.With(func(o *decode.Options) { o.RescueUnknown, o.IgnoreUnknown = false, false }).NewDecoder(d.payload.Schema)
	}
	for _, part := range l.Parts {
		node := rows.Schema.Root.Child(part.ColumnName())
		d.parts, d.partsSize = append(d.parts, partColumn{part, node}), d.partsSize+int64(column.EntrySize(node))
	}
	d.use(rows)
	return d
}

// use turns to another batch of the same schema.
func (d *decoder) use(rows *column.Batch) {
	d.rows, d.payload.Columns = rows, d.payload.Columns[:0]
	for _, n := range rows.Schema.Root.Children {
		if !slices.ContainsFunc(d.parts, func(p partColumn) bool { return p.node == n }) {
			d.payload.Columns = append(d.payload.Columns, rows.Columns[n.FirstLeaf:n.EndLeaf]...)
		}
	}
}

// decode is [Writer.Write] without shaping, and without counting.
func (d *decoder) decode(records []*kgo.Record, observed bool, room int64) (taken int, _ error) {
	values := d.early
	if observed {
		values = d.final
	}
	for ; taken < len(records) && room > 0; taken++ {
		r := records[taken]
		if !IsRow(r) {
			continue
		}
		if err := values.Decode(d.payload, r.Topic, r.Value); err != nil {
			return taken, err
		}
		room -= int64(values.RowSize()) + column.WorkingBytes
		if d.parts == nil {
			continue
		}
		size, err := d.addParts(r)
		if err != nil {
			return taken, err
		}
		room -= size
	}
	return taken, nil
}

// decodeOne adds the row of a record that has a value, and returns the room that it takes.
func (d *decoder) decodeOne(r *kgo.Record, observed bool) (size int64, err error) {
	values := d.early
	if observed {
		values = d.final
	}
	if err := values.Decode(d.payload, r.Topic, r.Value); err != nil {
		return 0, err
	}
	if d.parts != nil {
		size, err = d.addParts(r)
	}
	return size + int64(values.RowSize()) + column.WorkingBytes, err
}

// addParts completes the last row, or takes it back.
func (d *decoder) addParts(r *kgo.Record) (size int64, _ error) {
	for _, p := range d.parts {
		if err := p.part.Append(d.rows, p.node, r); err != nil {
			d.rows.Truncate(d.payload.Rows() - 1)
			return 0, err
		}
	}
	return d.partsSize + Size(r) + int64(len(r.Topic)-len(r.Value)), nil
}
