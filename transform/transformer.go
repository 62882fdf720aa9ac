// Package transform maps the values of an indexed column to coordinates
// between 0 and 1.
//
// A [Transformer] is the user's choice for a column. It gathers the statistics
// that it needs from some [Values], and says whether they outgrow the current
// revision. A [Transformation] is the mapping that results, which a revision stores.
// Both are written as JSON in the form that qbeast-spark reads.
package transform

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// Kind names a way to index a column. The zero Kind leaves it to the column's type.
type Kind string

// The kinds, as columnsToIndex spells them.
const (
	Linear    Kind = "linear"
	Hashing   Kind = "hashing"
	Histogram Kind = "histogram"
	Quantiles Kind = "quantiles"
)

// ParseKind reads a kind in any letter case.
func ParseKind(name string) (Kind, error) {
	switch kind := Kind(strings.ToLower(name)); kind {
	case Linear, Hashing, Histogram, Quantiles:
		return kind, nil
	case "hash":
		return Hashing, nil
	default:
		return "", fmt.Errorf("%q is not an index type; use linear, hashing, histogram or quantiles", name)
	}
}

// Transformer is how one column is indexed. The staging area's have only a Column.
type Transformer struct {
	Column string
	Type   Type
	Kind   Kind
}

// NewTransformer checks that kind suits the column's type. If kind is zero, it picks Hashing for a String, and otherwise Linear.
func NewTransformer(column string, columnType Type, kind Kind) (Transformer, error) {
	t, suitable := Transformer{column, columnType, kind}, columnType.kinds()
	switch {
	case len(suitable) == 0:
		return t, fmt.Errorf("column %q is %s, which cannot be indexed; choose an integer, long, float, double, decimal, string, date or timestamp",
			column, columnType)
	case kind == "":
		t.Kind = suitable[0]
	case !slices.Contains(suitable, kind):
		return t, fmt.Errorf("column %q is %s, which cannot be indexed by %s; use one of %q", column, columnType, kind, suitable)
	}
	return t, nil
}

// Revise returns the transformation for values with these statistics, and whether they or the hint
// have outgrown current. Even if they have not, next is the one to use if another column starts a revision.
// The statistics are from [Transformer.Stats] with the same current, and the hint is valid.
func (t Transformer) Revise(current Transformation, stats Stats, hint Hint) (next Transformation, outgrown bool) {
	if current.Kind() != t.Kind {
		current = Transformation{}
	}
	switch {
	case t.Kind == Linear:
		old, _ := current.mapping.(*linear)
		next.mapping, outgrown = reviseLinear(t.Type, old, stats, hint)
	case t.Kind == Hashing && current.mapping == nil:
		next.mapping, outgrown = &hashing{}, true
	case t.Kind == Hashing:
		next = current
	case t.Type == String:
		old, _ := current.mapping.(*stringBins)
		next.mapping, outgrown = reviseStringBins(t.Kind, old, stats, hint)
	default:
		old, _ := current.mapping.(*numberBins)
		next.mapping, outgrown = reviseNumberBins(t.Type, old, stats, hint)
	}
	return next, outgrown
}

const classPrefix = "io.qbeast.core.transform."

type transformerJSON struct {
	Class           string `json:"className"`
	Column          string `json:"columnName"`
	DataType        string `json:"dataType,omitempty"`
	OrderedDataType string `json:"orderedDataType,omitempty"`
}

// MarshalJSON implements [json.Marshaler].
func (t Transformer) MarshalJSON() ([]byte, error) {
	out := transformerJSON{Column: t.Column}
	switch {
	case t.Kind == Linear:
		out.Class, out.DataType = "LinearTransformer", t.Type.storedName()
	case t.Kind == Hashing:
		out.Class, out.DataType = "HashTransformer", t.Type.storedName()
	case t.Kind == Histogram:
		out.Class, out.DataType = "StringHistogramTransformer", t.Type.storedName()
	case t.Kind == Quantiles && t.Type == String:
		out.Class = "CDFStringQuantilesTransformer"
	case t.Kind == Quantiles:
		out.Class, out.OrderedDataType = "CDFNumericQuantilesTransformer", t.Type.storedName()
	default:
		out.Class = "EmptyTransformer"
	}
	out.Class = classPrefix + out.Class
	return json.Marshal(out)
}

// UnmarshalJSON implements [json.Unmarshaler].
func (t *Transformer) UnmarshalJSON(text []byte) error {
	var in transformerJSON
	if err := json.Unmarshal(text, &in); err != nil {
		return err
	}
	*t = Transformer{Column: in.Column, Type: storedType(in.DataType)}
	switch strings.TrimPrefix(in.Class, classPrefix) {
	case "LinearTransformer":
		t.Kind = Linear
	case "HashTransformer":
		t.Kind = Hashing
	case "StringHistogramTransformer":
		t.Kind = Histogram
	case "CDFStringQuantilesTransformer":
		t.Kind, t.Type = Quantiles, String
	case "CDFNumericQuantilesTransformer":
		t.Kind, t.Type = Quantiles, storedType(in.OrderedDataType)
	case "EmptyTransformer":
	default:
		return fmt.Errorf("the transformer %q is not supported", in.Class)
	}
	return nil
}
