// Package schema describes a table's columns: Delta's types, their JSON form,
// and the Parquet leaves that they flatten to.
package schema

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Kind is a Delta data type without its parameters.
type Kind uint8

// The kinds, primitives first.
const (
	Boolean Kind = iota + 1
	Byte
	Short
	Integer
	Long
	Float
	Double
	Decimal
	Date
	Timestamp
	TimestampNTZ
	String
	Binary
	Struct
	Array
	Map
)

var kindNames = [...]string{
	Boolean: "boolean", Byte: "byte", Short: "short", Integer: "integer", Long: "long",
	Float: "float", Double: "double", Decimal: "decimal",
	Date: "date", Timestamp: "timestamp", TimestampNTZ: "timestamp_ntz",
	String: "string", Binary: "binary", Struct: "struct", Array: "array", Map: "map",
}

func (k Kind) String() string { return kindNames[k] }

// Decimal precisions at which the representation changes.
const (
	MaxInt32Digits   = 9
	MaxInt64Digits   = 18
	MaxDecimalDigits = 38
)

// Type is a Delta data type.
type Type struct {
	Kind             Kind
	Precision, Scale int
	// Fields are a struct's fields, an array's element, or a map's key and value.
	Fields []Field
}

// Field is a named, typed position in a row.
type Field struct {
	Name     string
	Type     Type
	Nullable bool
	Metadata map[string]json.RawMessage
}

// setMetadata removes the key if value is nil. It copies the map, which copies of f share.
func (f *Field) setMetadata(key string, value json.RawMessage) {
	metadata := map[string]json.RawMessage{}
	maps.Copy(metadata, f.Metadata)
	metadata[key] = value
	if value == nil {
		delete(metadata, key)
	}
	f.Metadata = metadata
}

// ArrayOf returns the type of arrays of element.
func ArrayOf(element Type, containsNull bool) Type {
	return Type{Kind: Array, Fields: []Field{{Name: "element", Type: element, Nullable: containsNull}}}
}

// MapOf returns the type of maps from key to value.
func MapOf(key, value Type, valueContainsNull bool) Type {
	return Type{Kind: Map, Fields: []Field{
		{Name: "key", Type: key},
		{Name: "value", Type: value, Nullable: valueContainsNull},
	}}
}

// IsNested reports whether values of t hold other values.
func (t Type) IsNested() bool { return t.Kind >= Struct }

// IsRepeated reports whether t is an array or a map.
func (t Type) IsRepeated() bool { return t.Kind == Array || t.Kind == Map }

// IsFloating reports whether t is a float or a double.
func (t Type) IsFloating() bool { return t.Kind == Float || t.Kind == Double }

// IsWide reports whether t is a decimal too long for an int64.
func (t Type) IsWide() bool { return t.Kind == Decimal && t.Precision > MaxInt64Digits }

// IsBytes reports whether a value of t is held as bytes rather than as one word.
func (t Type) IsBytes() bool { return t.Kind == String || t.Kind == Binary || t.IsWide() }

// Equal reports whether t and u describe the same values. Of the metadata, only what decides how records and files are read counts.
func (t Type) Equal(u Type) bool {
	return t.Kind == u.Kind && t.Precision == u.Precision && t.Scale == u.Scale &&
		slices.EqualFunc(t.Fields, u.Fields, func(f, g Field) bool {
			return f.Name == g.Name && f.Nullable == g.Nullable && f.Type.Equal(g.Type) &&
				f.hasSameOldNames(g) && f.HasSameMapping(g) && f.TakesJSON() == g.TakesJSON() && f.Default() == g.Default()
		})
}

func (t Type) String() string {
	switch {
	case t.Kind == Decimal:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case t.IsNested():
		parts := make([]string, len(t.Fields))
		for i, f := range t.Fields {
			parts[i] = f.Type.String()
			if t.Kind == Struct {
				parts[i] = f.Name + ":" + parts[i]
			}
		}
		return fmt.Sprintf("%s<%s>", t.Kind, strings.Join(parts, ","))
	default:
		return t.Kind.String()
	}
}
