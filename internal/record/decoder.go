package record

import (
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
	payload   *column.Batch
	isPayload []bool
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

// formatsFor returns those of a decoder's early and final.
func (l Layout) formatsFor(p plan) (early, final decode.Format) {
	final = l.Format
	if l.Shapes() {
		final = final.With(func(o *decode.Options) { o.Rules = p.rules(*o) })
	}
	if o := final.Options(); (l.Evolves || l.Shapes()) && (o.RescueUnknown || o.IgnoreUnknown) {
		return final.With(func(o *decode.Options) { o.RescueUnknown, o.IgnoreUnknown = false, false }), final
	}
	return final, final
}

// rules returns those of the options, with what follows from the binding.
func (b *binding) rules(o decode.Options) *decode.Rule {
	rules := o.Rules.Clone()
	if o.IgnoreUnknown { // These need not wait for another inference.
		for _, path := range b.unneeded {
			rules.At(path).Skip = true
		}
	}
	if b.key != nil { // With a null in place of one of these, the row would change the wrong thing.
		for _, n := range b.shaper.Sources(b.key.decisive...) {
			rules.At(n.FieldPath()).Essential = true
		}
	}
	return rules
}

func (l Layout) newDecoder(p plan, rows *column.Batch) *decoder {
	d := &decoder{payload: &column.Batch{Schema: rows.Schema.Select(l.isPayload)}}
	if l.envelope == nil {
		early, final := l.formatsFor(p)
		d.early, d.final = early.NewDecoder(d.payload.Schema), final.NewDecoder(d.payload.Schema)
	}
	for _, n := range rows.Schema.Root.Children {
		d.isPayload = append(d.isPayload, l.isPayload(n))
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
	for i, n := range rows.Schema.Root.Children {
		if d.isPayload[i] {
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
	return d.finishRow(r, values.RowSize())
}

// finishRow takes the size of the last row's payload, and returns the room that the whole row takes.
func (d *decoder) finishRow(r *kgo.Record, payloadSize int) (size int64, err error) {
	if d.parts != nil {
		size, err = d.addParts(r)
	}
	return size + int64(payloadSize) + column.WorkingBytes, err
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
