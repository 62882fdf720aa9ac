// Package json is the format in which a record is one JSON object.
package json

import (
	"context"
	"errors"
	"fmt"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

var (
	errSyntax      = errors.New("the record is not valid JSON")
	errNotObject   = errors.New("the record is not a JSON object")
	errFramed      = errors.New("the record is framed for a schema registry, and is not a JSON object; set format to avro or protobuf, and schema_registry.url")
	errUnknown     = fmt.Errorf("a field is unknown: %w", decode.ErrNoColumn)
	errNameless    = errors.New("a field has an empty name, which no column can have")
	errSameColumn  = errors.New("two fields of the record belong in one column")
	errRepeatedKey = errors.New("the map has a key twice")
	errNull        = errors.New("it is null or missing, and its column is not nullable")
)

// Format is the [decode.Format] of JSON objects: Format(options). An object may be
// framed for a schema registry, but it describes itself, so no registry is asked.
type Format decode.Options

// Prepare has nothing to fetch.
func (Format) Prepare(context.Context, string, []byte) error { return nil }

// NewDecoder implements [decode.Format].
func (f Format) NewDecoder(s *schema.Schema) decode.Decoder {
	return f.Options().NewDecoder(s, func(s *schema.Schema) decode.Rescuer { return newDecoder(f.Options(), s) })
}

// NewInference implements [decode.Format].
func (f Format) NewInference(base *schema.Schema) decode.Inference {
	return f.Options().NewInference(base, func(base *schema.Schema) decode.Inference { return newInference(f.Options(), base) })
}

// Options implements [decode.Format].
func (f Format) Options() decode.Options { return decode.Options(f) }

// With implements [decode.Format].
func (f Format) With(change func(*decode.Options)) decode.Format {
	change((*decode.Options)(&f))
	return f
}
