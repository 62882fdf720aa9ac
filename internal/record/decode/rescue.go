package decode

import (
	"errors"
	"fmt"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// RescuedColumn holds the values of a record that did not fit, as a JSON object
// in which each has the place that it had in the record.
const RescuedColumn = "_rescued_data"

// Rescuer is a decoder that can set values aside.
type Rescuer interface {
	Decoder
	// Rescue is Decode without the values that the options say to rescue. It returns those, valid until the next call.
	Rescue(batch *column.Batch, topic string, record []byte) (rescued []byte, err error)
}

// Rescues reports whether rows have a [RescuedColumn].
func (o Options) Rescues() bool { return o.RescueMisfits || o.RescueUnknown }

// RescuesFrom reports whether a value that gave err is to be rescued.
func (o Options) RescuesFrom(err error) bool {
	if errors.Is(err, ErrNoColumn) {
		return o.RescueUnknown
	}
	_, isPastLimit := errors.AsType[limitError](err)
	return err != nil && o.RescueMisfits && !isPastLimit
}

// WithRescuedColumn returns s with a [RescuedColumn], if the options need one.
func (o Options) WithRescuedColumn(s *schema.Schema) (*schema.Schema, error) {
	if !o.Rescues() {
		return s, nil
	}
	switch n := s.Root.Child(RescuedColumn); {
	case n == nil:
		return schema.New(append(slices.Clone(s.Root.Type.Fields), schema.Field{Name: RescuedColumn, Type: stringType, Nullable: true}))
	case n.Type.Kind != schema.String || !n.Nullable:
		return nil, fmt.Errorf("column %q is to hold rescued values, so it must be a nullable string, and it is %s", n.Name, n.Type)
	case len(s.Root.Children) == 1:
		return nil, fmt.Errorf("the schema has no column beside %q", n.Name)
	default:
		return s, nil
	}
}

func isNotRescued(n *schema.Node) bool { return schema.Fold(n.Name) != RescuedColumn }

// NewDecoder returns a format's own decoder for s, which also fills the [RescuedColumn] if there is one to fill.
func (o Options) NewDecoder(s *schema.Schema, own func(*schema.Schema) Rescuer) Decoder {
	n := s.Root.Child(RescuedColumn)
	if !o.Rescues() || n == nil || len(s.Root.Children) == 1 {
		return own(s)
	}
	others := s.Select(isNotRescued)
	return &rescuingDecoder{own: own(others), leaf: n.FirstLeaf, others: column.Batch{Schema: others}, options: o}
}

type rescuingDecoder struct {
	own     Rescuer
	options Options
	leaf    int
	// others shares all columns of the batch at hand but the rescued one.
	others  column.Batch
	rescued []byte
}

func (d *rescuingDecoder) Decode(batch *column.Batch, topic string, record []byte) (err error) {
	d.rescued, d.others.Columns = nil, append(append(d.others.Columns[:0], batch.Columns[:d.leaf]...), batch.Columns[d.leaf+1:]...)
	err = d.own.Decode(&d.others, topic, record)
	if err != nil && d.options.RescuesFrom(err) {
		d.rescued, err = d.own.Rescue(&d.others, topic, record)
	}
	switch {
	case err != nil:
	case len(d.rescued) == 0:
		batch.Columns[d.leaf].AppendNull(0, 0)
	default:
		batch.Columns[d.leaf].AppendBytes(d.rescued, 0)
	}
	return err
}

func (d *rescuingDecoder) RowSize() int {
	const entrySize = 5
	return d.own.RowSize() + entrySize + len(d.rescued)
}

// NewInference returns a format's own inference, whose schema also has the [RescuedColumn] if the options need one.
func (o Options) NewInference(base *schema.Schema, own func(*schema.Schema) Inference) Inference {
	if !o.Rescues() {
		return own(base)
	}
	if base == nil {
		return rescuingInference{own(nil), o, nil}
	}
	return rescuingInference{own(base.Select(isNotRescued)), o, base}
}

type rescuingInference struct {
	Inference
	options Options
	base    *schema.Schema
}

func (in rescuingInference) Schema() (*schema.Schema, error) {
	s, err := in.Inference.Schema()
	if err != nil {
		return nil, err
	}
	s = s.Select(isNotRescued) // A record's own field of that name gets no column.
	switch {
	case s == nil:
		return nil, ErrNoColumns
	case in.base != nil:
		s, err = schema.Merge(in.base, s)
	}
	if err != nil {
		return nil, err
	}
	return in.options.WithRescuedColumn(s)
}
