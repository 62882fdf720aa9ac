package typed

import (
	"errors"
	"fmt"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// inference lays the schema of each writer that it meets over those before it.
type inference struct {
	format       *Format
	base, schema *schema.Schema
	trials       map[*Writer]*trial
}

// trial decodes a writer's records into its own columns, so that a damaged record adds none to the table.
type trial struct {
	decoder *decoder
	row     *column.Batch
	merged  bool
	// err is why no record of the writer can be taken.
	err error
}

// NewInference implements [decode.Format].
func (f *Format) NewInference(base *schema.Schema) decode.Inference {
	return f.options.NewInference(base, func(base *schema.Schema) decode.Inference {
		return &inference{format: f, base: base, schema: base, trials: map[*Writer]*trial{}}
	})
}

// Warnings has none, since a writer's schema has a fixed set of fields.
func (*inference) Warnings() []string { return nil }

func (in *inference) Observe(topic string, record []byte) error {
	w, _, err := in.format.Open(topic, record)
	if err != nil {
		return err
	}
	t := in.trials[w]
	if t == nil {
		t = in.newTrial(w)
		in.trials[w] = t
	}
	if t.err != nil || t.decoder == nil {
		return t.err
	}
	defer t.row.Undo(0)
	if err := t.decoder.Decode(t.row, topic, record); err != nil || t.merged {
		return err
	}
	t.merged, t.err = true, in.add(w)
	return t.err
}

func (in *inference) newTrial(w *Writer) *trial {
	row, ok := w.Root.columnType(0, nil)
	if !ok {
		return &trial{}
	}
	own, err := schema.New(row.Fields)
	if err != nil {
		return &trial{err: &decode.Error{Reason: err}}
	}
	options := in.format.options.Uncounted()
	options.Rules = nil
	return &trial{decoder: in.format.newDecoder(own, options), row: column.NewBatch(own)}
}

// add gives columns to those of a writer's fields that the table can take.
func (in *inference) add(w *Writer) error {
	var leaveOut schema.Kind
	if in.format.options.NoTimestampNTZ {
		leaveOut = schema.TimestampNTZ
	}
	own, ok := w.Root.columnType(leaveOut, in.format.options.Rules)
	if !ok {
		return nil
	}
	next, err := schema.New(own.Fields)
	if err != nil {
		return &decode.Error{Reason: err}
	}
	columns := 0
	if in.schema != nil {
		var base *schema.Node
		if in.base != nil {
			base = in.base.Root
		}
		row, err := overlay(in.schema.Root, next.Root, base)
		if err != nil || row.Equal(in.schema.Root.Type) {
			return err
		}
		next, err = schema.New(row.Fields)
		if err != nil {
			return &decode.Error{Reason: err}
		}
		columns = len(in.schema.Leaves)
	}
	if limit := in.format.options.MaxColumns; len(next.Leaves) > max(limit, columns) {
		return &decode.Error{Reason: tooWide(limit)}
	}
	in.schema = next
	return nil
}

func (in *inference) Schema() (*schema.Schema, error) {
	if in.schema == nil {
		return nil, decode.ErrNoColumns
	}
	return in.schema, nil
}

// overlay returns a's type with room for b's values. Base is a's column in the
// table, if it has one: that type stays, and each value is judged as it is decoded.
func overlay(a, b, base *schema.Node) (schema.Type, error) {
	t := a.Type
	if !t.IsNested() || t.Kind != b.Type.Kind {
		switch {
		case base != nil:
			return t, nil
		case t.IsNested() || b.Type.IsNested():
			reason := fmt.Sprintf("it is %s in this version of the schema and %s in another", b.Type.Kind, t.Kind)
			return t, &decode.Error{Field: a.Path(), Reason: errors.New(reason)}
		default:
			return widen(t, b.Type), nil
		}
	}
	t.Fields = slices.Clone(t.Fields)
	positions := make(map[string]int, len(t.Fields))
	for i, f := range t.Fields {
		for _, name := range f.Names() {
			positions[name] = i
		}
	}
	dropped := t.Dropped()
	for _, child := range b.Children {
		i, shared := positions[schema.Fold(child.Name)]
		if !shared {
			if !slices.Contains(dropped, schema.Fold(child.Name)) {
				t.Fields = append(t.Fields, child.Field)
			}
			continue
		}
		var inBase *schema.Node
		if base != nil && i < len(base.Children) {
			inBase = base.Children[i]
		}
		var err error
		t.Fields[i].Type, err = overlay(a.Children[i], child, inBase)
		if err != nil {
			return t, err
		}
	}
	return t, nil
}

// widen returns a primitive type for the values of two.
func widen(a, b schema.Type) schema.Type {
	if a.Kind > b.Kind {
		a, b = b, a
	}
	const longDigits = 19
	if a.Kind == schema.Long && b.Kind == schema.Decimal {
		a = schema.Type{Kind: schema.Decimal, Precision: longDigits}
	}
	scale := max(a.Scale, b.Scale)
	precision := max(a.Precision-a.Scale, b.Precision-b.Scale) + scale
	switch {
	case a.Equal(b), a.Kind == schema.String && b.Kind == schema.Binary:
		return b
	case a.Kind >= schema.Long && b.IsFloating():
		return schema.Type{Kind: schema.Double}
	case a.Kind == schema.Decimal && b.Kind == schema.Decimal && precision <= schema.MaxDecimalDigits:
		return schema.Type{Kind: schema.Decimal, Precision: precision, Scale: scale}
	default:
		return schema.Type{Kind: schema.String}
	}
}
