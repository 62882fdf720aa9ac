package typed

import (
	"errors"
	"fmt"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
)

var (
	errNull       = errors.New("it is null or missing, and its column is not nullable")
	errUndeclared = errors.New("the record has a field that its own schema does not declare; register the schema that it was written with")
	errNoNTZ      = errors.New("it is a time without a zone, and the table lacks Delta's timestampNtz feature; " +
		"add that with ALTER TABLE … SET TBLPROPERTIES ('delta.feature.timestampNtz' = 'supported') and replay, or set unknown_fields to ignore")
	errBinary = errors.New("binary data cannot be taken for another type, nor another for it")
)

// Refuse returns the error for a fault in t's value. No error here quotes a value: after
// one damaged length, or under the wrong schema, its bytes are those of other fields.
func (t *Target) Refuse(reason string) error {
	return &decode.Error{Field: t.path(), Reason: errors.New(reason)}
}

func (t *Target) misfit(cause error) error {
	err := decode.Misfit(t.node, nil, cause)
	err.Field, err.Excerpt = t.path(), "it is of type "+t.field.Kind.String()
	return valueError{err, t}
}

func (t *Target) wrongKind() error {
	err := decode.Misfit(t.node, nil, fmt.Errorf("it is of type %s", t.field.Kind))
	err.Field = t.path()
	return valueError{err, t}
}

func (s *Sink) tooManyValues(t *Target) error {
	return t.Refuse(fmt.Sprintf("the record expands past the limit of %d values; raise limits.record_size to take it", maxValues(s.options)))
}

func maxValues(o decode.Options) int64 {
	return int64(max(o.MaxRecordBytes, decode.DefaultMaxRecordBytes))
}

func tooDeep(limit int) error {
	return fmt.Errorf("it is nested deeper than the limit of %d levels; raise limits.nesting to take it", limit)
}

func tooWide(limit int) error {
	return fmt.Errorf("the record's fields take the table past the limit of %d columns; raise limits.columns to take it", limit)
}
