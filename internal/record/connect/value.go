package connect

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/json"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/typed"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
)

// Field is one of a record's value. Data is nil if it is null. Of a field that is no struct, only a string is of use: it may be in quotes.
type Field struct {
	Name []byte
	Object
}

// ErrNull is the error for a value that is a null beside a schema, and so stands for a tombstone.
var ErrNull = errors.New("the record's payload is null")

var errDamaged = &decode.Error{Reason: errors.New("the record is cut short, damaged or not a struct")}

// Value cuts a record's value into its fields, without decoding them.
func (o *Opener) Value(topic string, value []byte) ([]Field, error) {
	if len(value) > o.options.MaxRecordBytes {
		return nil, o.options.TooLarge()
	}
	if o.registered == nil {
		return o.jsonValue(value)
	}
	w, payload, err := o.registered.Open(topic, value)
	if err != nil {
		return nil, err
	}
	if o.cut != w {
		o.cut, o.fields, o.parts = w, o.fields[:0], make([][]byte, len(w.Members))
		for i, member := range w.Members {
			o.fields = append(o.fields, Field{[]byte(w.Root.Fields[i].Name), Object{Writer: member}})
		}
	}
	if w.Cut == nil || !w.Cut(payload, o.parts) {
		return nil, errDamaged
	}
	for i, part := range o.parts {
		o.fields[i].Data = part
	}
	return o.fields, nil
}

func (o *Opener) jsonValue(value []byte) (_ []Field, err error) {
	members, err := o.values.cutter.Members(value)
	var w *typed.Writer
	if description, payload, ok := unwrap(members); ok {
		if isNull(payload) {
			return nil, ErrNull
		}
		w, err = o.values.writer(description, o.options)
		if err == nil {
			members, err = o.values.cutter.Members(payload)
		}
	}
	o.fields = o.fields[:0]
	for _, m := range members {
		f := Field{Name: m.Name}
		if !isNull(m.Value) {
			f.Data = m.Value
		}
		if w != nil && isObject(f.Data) {
			if i := slices.IndexFunc(w.Root.Fields, func(f *typed.Field) bool { return f.Name == string(m.Name) }); i >= 0 {
				f.Writer = w.Members[i]
			}
		}
		o.fields = append(o.fields, f)
	}
	return o.fields, err
}

// Struct returns a field's value, or a null if that is no struct.
func (o *Opener) Struct(f *Field) Object {
	if f.Writer != nil || o.registered == nil && isObject(f.Data) {
		return f.Object
	}
	return Object{}
}

// printing has a row in a writer's own types.
type printing struct {
	writer  *typed.Writer
	decoder *Decoder
	row     *column.Batch
	printer *scalar.Printer
}

// JSON returns a part of a value as JSON text. If it came as that, it is not checked.
func (o *Opener) JSON(part Object) ([]byte, error) {
	if o.registered == nil {
		return part.Data, nil
	}
	if o.printing == nil || o.printing.writer != part.Writer {
		s, err := part.Writer.Schema()
		if err != nil {
			return nil, err
		}
		row := column.NewBatch(s)
		o.printing = &printing{part.Writer, NewDecoder(decode.Options{IgnoreUnknown: true}, s), row, scalar.NewPrinter(row, s.Root, scalar.Text)}
	}
	p := o.printing
	defer p.row.Undo(0)
	if err := p.decoder.Decode(p.row, part); err != nil {
		return nil, err
	}
	return []byte(p.printer.At(0).Text), nil
}

// descriptions compiles the schemas that JSON keys, or values, bring with them.
type descriptions struct {
	// cutter steps over the last schema, which is nearly always the next one too.
	cutter json.Cutter
	last   compiled
	known  map[string]compiled
}

type compiled struct {
	writer *typed.Writer
	err    error
}

// writer returns nil for a null schema.
func (d *descriptions) writer(text []byte, options decode.Options) (*typed.Writer, error) {
	if isNull(text) || !options.LogicalTypes {
		return nil, nil
	}
	if bytes.Equal(text, d.cutter.Likely) {
		return d.last.writer, d.last.err
	}
	c, ok := d.known[string(text)]
	if !ok {
		if d.known == nil || len(d.known) == maxSchemas {
			d.known = map[string]compiled{}
		}
		c.writer, c.err = json.Describe(text, BareField, typed.NewBounds(options))
		if c.err != nil {
			c.err = &decode.Error{Reason: fmt.Errorf("the schema beside the payload cannot be read: %w", c.err)}
		}
		d.known[string(text)] = c
	}
	d.cutter.Likely, d.last = append(d.cutter.Likely[:0], text...), c
	return c.writer, c.err
}
