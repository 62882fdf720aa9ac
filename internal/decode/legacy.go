package decode

import (
	"github.com/qbeast-ingest/qbeast-ingest/internal/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/schema"
)

// NewJSON returns a decoder for rows of s, with the default options.
func NewJSON(s *schema.Schema) *JSON { return &JSON{legacy: JSON{}.NewDecoder(s)} }

// Decode implements [Decoder] for the result of [NewJSON].
func (j *JSON) Decode(batch *column.Batch, record []byte) error {
	return j.legacy.Decode(batch, record)
}

// JSONInference is an [Inference] with the default options and no base.
type JSONInference struct{ inner Inference }

func (in *JSONInference) started() Inference {
	if in.inner == nil {
		in.inner = JSON{}.NewInference(nil)
	}
	return in.inner
}

// Observe implements [Inference].
func (in *JSONInference) Observe(record []byte) error { return in.started().Observe(record) }

// Schema implements [Inference].
func (in *JSONInference) Schema() (*schema.Schema, error) { return in.started().Schema() }
