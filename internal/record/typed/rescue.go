package typed

import (
	"errors"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// maxSplits bounds the splits that a decoder remembers.
const maxSplits = 64

// split reads a writer's records in two parts: some fields in the writer's own
// types, to be printed, and the others into the table's columns. A field under
// an array is set aside in all the elements of a record, if it is in one.
type split struct {
	// rules are the decoder's with the fields set aside skipped, and aside has those alone.
	rules, aside *decode.Rule
	kept         Reader
	// next has the splits with more fields set aside, by the first of those.
	next map[*Target]*split

	rescued Reader
	row     *column.Batch
	printer *scalar.Printer
}

// valueError is about a value that was read whole, and so can be rescued.
type valueError struct {
	error
	target *Target
}

func (e valueError) Unwrap() error { return e.error }

// Rescue implements [decode.Rescuer]. It sets aside one field after another, until the rest fits.
func (d *decoder) Rescue(batch *column.Batch, topic string, record []byte) ([]byte, error) {
	w, payload, err := d.format.Open(topic, record)
	if err != nil {
		return nil, err
	}
	if d.splits == nil || d.splitCount > maxSplits {
		d.splits, d.splitCount = map[*Writer]*split{}, 0
	}
	if d.splits[w] == nil {
		d.splits[w] = &split{rules: d.sink.options.Rules, kept: d.readers[w], next: map[*Target]*split{}}
	}
	for s := d.splits[w]; ; {
		var rescued []byte
		if s.rescued != nil {
			rescued, err = d.print(s, payload)
			if err != nil {
				return nil, err
			}
		}
		err := d.read(batch, s.kept, payload)
		fault, ok := errors.AsType[valueError](err)
		if !ok {
			return rescued, err
		}
		if s.next[fault.target] == nil {
			s.next[fault.target] = d.newSplit(w, s, fault.target)
		}
		s = s.next[fault.target]
		if s == nil {
			return nil, err
		}
	}
}

func (d *decoder) print(s *split, payload []byte) ([]byte, error) {
	options := d.sink.options
	defer func() { d.sink.options = options }()
	defer s.row.Undo(0)
	d.sink.options, d.sink.options.IgnoreUnknown = options.Uncounted(), true
	if err := d.read(s.row, s.rescued, payload); err != nil {
		return nil, err
	}
	return []byte(s.printer.At(0).Text), nil
}

// newSplit sets t aside, beside what s does. It returns nil if t may not be rescued.
func (d *decoder) newSplit(w *Writer, s *split, t *Target) *split {
	unknown := t.node == nil
	t = t.outermost()
	if unknown && !d.sink.options.RescueUnknown || !unknown && !d.sink.options.RescueMisfits || t.rule.BarsRescue() || t.parent == nil {
		return nil
	}
	next := &split{rules: s.rules.Clone(), aside: s.aside.Clone(), next: map[*Target]*split{}}
	targets := []*Target{t}
	if unknown { // A new version of a schema may add many fields.
		targets = slices.DeleteFunc(slices.Clone(t.parent.Children), func(sibling *Target) bool {
			return sibling != t && (sibling.node != nil || sibling.dropped || sibling.rule.BarsRescue())
		})
	}
	for _, t := range targets {
		next.rules.At(t.names()).Skip, next.aside.At(t.names()).Skip = true, true
	}
	own, _ := w.Root.columnType(0, nil)
	ownSchema, err := schema.New(onlySkipped(own, next.aside).Fields)
	if err != nil || t.dropped {
		return nil
	}
	root := bind(w.Root, ownSchema.Root, nil, nil)
	countNames(root)
	next.kept, next.rescued, next.row = newReader(w, d.schema, next.rules, &d.sink), w.NewReader(root, &d.sink), column.NewBatch(ownSchema)
	next.printer = scalar.NewPrinter(next.row, ownSchema.Root, scalar.Text)
	d.splitCount++
	return next
}

// outermost returns the field that is set aside for a fault in t: the nearest that a path can name, and whose parent has its column.
func (t *Target) outermost() *Target {
	for above := t.parent; above != nil; above = above.parent {
		if above.kind != above.field.Kind || above.kind == schema.Map || above.field.Union {
			t = above
		}
	}
	for t.parent != nil && t.parent.kind == schema.Array {
		t = t.parent
	}
	return t
}

// names is the path of t's rule.
func (t *Target) names() []string {
	switch {
	case t.parent == nil:
		return nil
	case t.parent.field.Kind == schema.Array:
		return t.parent.names()
	default:
		return append(t.parent.names(), t.field.Name)
	}
}

// onlySkipped returns the part of t that rule skips.
func onlySkipped(t schema.Type, rule *decode.Rule) schema.Type {
	if t.Kind == schema.Array {
		return schema.ArrayOf(onlySkipped(t.Fields[0].Type, rule), true)
	}
	part := schema.Type{Kind: schema.Struct}
	for _, f := range t.Fields {
		inner := rule.Child(f.Name)
		if inner != nil && !inner.Skip {
			f.Type = onlySkipped(f.Type, inner)
		}
		if inner != nil {
			part.Fields = append(part.Fields, f)
		}
	}
	return part
}
