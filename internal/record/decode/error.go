package decode

import (
	"fmt"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Error is why a record was refused. Only Excerpt holds anything of the record.
type Error struct {
	// Field is the path of the column at fault, if the schema has one.
	Field  string
	Reason error
	// Excerpt is the single value, name or position at fault, ready to print. It
	// may be empty, and never holds anything of another field.
	Excerpt string
}

// Kind is the message without the excerpt. Records with the same fault share
// it, and it can be shown to someone who may not read them.
func (e *Error) Kind() string {
	if e.Field == "" {
		return e.Reason.Error()
	}
	return fmt.Sprintf("field %q: %v", e.Field, e.Reason)
}

func (e *Error) Error() string {
	if e.Excerpt == "" {
		return e.Kind()
	}
	return e.Kind() + " (" + e.Excerpt + ")"
}

func (e *Error) Unwrap() error { return e.Reason }

// TooLarge returns the error for a record of more than MaxRecordBytes.
func (o Options) TooLarge() error {
	return pastLimit("the record is larger than", o.WithDefaults().MaxRecordBytes, "bytes", "limits.record_size")
}

// TooWide returns the error for fields that would make more than MaxColumns.
func (o Options) TooWide() error {
	return pastLimit("new fields would take the table past", o.WithDefaults().MaxColumns, "columns", "limits.columns")
}

// RowTooLarge returns the error for a record whose columns would take more than MaxRowBytes.
func (o Options) RowTooLarge() error {
	return pastLimit("with a null for each field that it lacks, the record's row would take more than", o.WithDefaults().MaxRowBytes, "bytes of memory", "memory_limit")
}

// TooDeep returns the error for a record of more than MaxNesting levels.
func (o Options) TooDeep() error {
	return pastLimit("the record is nested deeper than", o.WithDefaults().MaxNesting, "levels", "limits.nesting")
}

func pastLimit(what string, limit int, unit, key string) error {
	return &Error{Reason: limitError(fmt.Sprintf("%s the limit of %d %s; raise %s to take it", what, limit, unit, key))}
}

// limitError is about a record as a whole, so there is no value to rescue.
type limitError string

func (e limitError) Error() string { return string(e) }

// Misfit returns the error for a value that the type of column n cannot hold. Text is that one value, or nil.
func Misfit(n *schema.Node, text []byte, cause error) *Error {
	name := n.Type.Kind.String()
	if !n.Type.IsNested() {
		name = n.Type.String()
	}
	return &Error{Field: n.Path(), Reason: fmt.Errorf("the value does not fit type %s: %w", name, cause), Excerpt: Excerpt(text)}
}

// Excerpt quotes the start of one value or name for a message.
func Excerpt(text []byte) string {
	const limit = 48
	if text == nil {
		return ""
	}
	if len(text) > limit {
		return fmt.Sprintf("%q…", text[:limit])
	}
	return fmt.Sprintf("%q", text)
}
