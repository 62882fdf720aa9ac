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
		for _, p := range d.parts {
			if err := p.part.Append(d.rows, p.node, r); err != nil {
				d.rows.Truncate(d.payload.Rows() - 1)
				return taken, err
			}
		}
		room -= d.partsSize + Size(r) + int64(len(r.Topic)-len(r.Value))
	}
	return taken, nil
}
