package schema

import (
	"encoding/json"
	"maps"
)

// defaultKey is Delta's. Being metadata, a default follows its field into each schema that is made of the table's.
const defaultKey = "CURRENT_DEFAULT"

// Default returns the expression that fills the column where a record lacks its field, or "".
func (f Field) Default() string {
	text := f.Metadata[defaultKey]
	if text == nil {
		return ""
	}
	var expression string
	if json.Unmarshal(text, &expression) != nil { // A writer has left a number or a boolean out of quotes.
		return string(text)
	}
	return expression
}

// WithoutDefault returns f with no default.
func (f Field) WithoutDefault() Field {
	f.Metadata = maps.Clone(f.Metadata)
	delete(f.Metadata, defaultKey)
	return f
}
