package typed

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
)

var (
	errNull       = errors.New("it is null or missing, and its column is not nullable")
	errUndeclared = errors.New("the record has a field that its own schema does not declare; register the schema that it was written with")
	errBinary     = errors.New("binary data cannot be taken for another type, nor another for it")
)

// Refuse returns the error for a fault in t's value. What comes from the
// record goes in numbers, so that like faults have the same reason.
func (t *Target) Refuse(reason string, numbers ...int64) error {
	parts := make([]string, len(numbers))
	for i, n := range numbers {
		parts[i] = strconv.FormatInt(n, 10)
	}
	return &decode.Error{Field: t.path(), Reason: errors.New(reason), Excerpt: strings.Join(parts, ", ")}
}

func (t *Target) misfit(value string, cause error) error {
	name := t.kind.String()
	if !t.node.Type.IsNested() {
		name = t.node.Type.String()
	}
	if value != "" {
		value = fmt.Sprintf("%.48q", value)
	}
	return &decode.Error{Field: t.path(), Reason: fmt.Errorf("the value does not fit type %s: %w", name, cause), Excerpt: value}
}

func (t *Target) misshapen() error { return t.misfit("", fmt.Errorf("it is of type %s", t.field.Kind)) }

func (s *Sink) overspent(t *Target) error {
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
