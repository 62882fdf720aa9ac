package connect

import (
	"errors"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/json"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/typed"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Inference is a [decode.Inference] of objects. Where some came with a schema and some without, the schema's type wins.
type Inference struct {
	plain, described decode.Inference
	writer           *typed.Writer
}

// NewInference starts from base, which may be nil.
func NewInference(options decode.Options, base *schema.Schema) *Inference {
	in := &Inference{plain: json.Format(options).NewInference(base)}
	in.described = typed.FormatOf(options, func() *typed.Writer { return in.writer }).NewInference(base)
	return in
}

// Observe is [decode.Inference.Observe].
func (in *Inference) Observe(o Object) error {
	if o.Writer == nil {
		return in.plain.Observe("", o.Data)
	}
	in.writer = o.Writer
	return in.described.Observe("", o.Data)
}

// Warnings is [decode.Inference.Warnings].
func (in *Inference) Warnings() []string { return in.plain.Warnings() }

// Schema is [decode.Inference.Schema].
func (in *Inference) Schema() (*schema.Schema, error) {
	described, err := in.described.Schema()
	if in.writer == nil || errors.Is(err, decode.ErrNoColumns) {
		return in.plain.Schema()
	} else if err != nil {
		return nil, err
	}
	plain, err := in.plain.Schema()
	if errors.Is(err, decode.ErrNoColumns) {
		return described, nil
	} else if err != nil {
		return nil, err
	}
	fields := slices.Clone(described.Root.Type.Fields)
	for _, n := range plain.Root.Children {
		if described.Root.Child(n.Name) == nil {
			fields = append(fields, n.Field)
		}
	}
	return schema.New(fields)
}
