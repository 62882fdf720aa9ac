// Package transform maps the values of an indexed column to coordinates
// between 0 and 1.
//
// A [Transformer] is the user's choice for a column. It says which statistics
// it needs from a batch, and whether they outgrow the current revision. A
// [Transformation] is the mapping that results, and is what a revision stores.
// Both are written as JSON in the form that qbeast-spark reads.
package transform

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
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

// Transformer is how one column is indexed. With no Kind, it is the staging area's.
type Transformer struct {
	Column string
	Kind   Kind

	dataType dataType
}

// NewTransformer checks that kind suits the column, and picks one if it is zero.
func NewTransformer(column *schema.Node, kind Kind) (Transformer, error) {
	t := Transformer{Column: column.Name, Kind: kind, dataType: dataTypes[column.Type.Kind]}
	suitable := t.dataType.kinds()
	if len(suitable) == 0 {
		return t, fmt.Errorf("column %q is %s, which cannot be indexed; choose an integer, long, float, double, decimal, string, date or timestamp",
			column.Name, column.Type)
	}
	for _, candidate := range suitable {
		if kind == "" || kind == candidate {
			t.Kind = candidate
			return t, nil
		}
	}
	return t, fmt.Errorf("column %q is %s, which cannot be indexed by %s; use one of %q", column.Name, column.Type, kind, suitable)
}

// Needs names the statistic that Revise wants of a batch. current is the
// newest revision's transformation, or nil.
func (t Transformer) Needs(current Transformation) Statistic {
	switch {
	case t.Kind == Linear:
		return Range
	case t.Kind == Quantiles && (current == nil || current.kind() != Quantiles):
		return Distribution
	default:
		return Nothing
	}
}

// Revise returns the transformation for a batch with these statistics, under
// the user's hint, and whether it takes a new revision. Even when it does not,
// the result is the one to use if another column starts a revision.
func (t Transformer) Revise(current Transformation, stats Stats, hint Hint) (next Transformation, outgrown bool) {
	if current != nil && current.kind() != t.Kind {
		current = nil
	}
	switch t.Kind {
	case Linear:
		old, _ := current.(*linear)
		return reviseLinear(t.dataType, old, stats, hint)
	case Hashing:
		if current == nil {
			return &hashing{}, true
		}
		return current, false
	default:
		return t.reviseBins(current, stats, hint)
	}
}

const classPrefix = "io.qbeast.core.transform."

type transformerJSON struct {
	Class           string   `json:"className"`
	Column          string   `json:"columnName"`
	DataType        dataType `json:"dataType,omitempty"`
	OrderedDataType dataType `json:"orderedDataType,omitempty"`
}

// MarshalJSON implements [json.Marshaler].
func (t Transformer) MarshalJSON() ([]byte, error) {
	out := transformerJSON{Column: t.Column}
	switch {
	case t.Kind == Linear:
		out.Class, out.DataType = "LinearTransformer", t.dataType
	case t.Kind == Hashing:
		out.Class, out.DataType = "HashTransformer", t.dataType
	case t.Kind == Histogram:
		out.Class, out.DataType = "StringHistogramTransformer", t.dataType
	case t.Kind == Quantiles && t.dataType == stringType:
		out.Class = "CDFStringQuantilesTransformer"
	case t.Kind == Quantiles:
		out.Class, out.OrderedDataType = "CDFNumericQuantilesTransformer", t.dataType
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
	*t = Transformer{Column: in.Column, dataType: in.DataType}
	switch strings.TrimPrefix(in.Class, classPrefix) {
	case "LinearTransformer":
		t.Kind = Linear
	case "HashTransformer":
		t.Kind = Hashing
	case "StringHistogramTransformer":
		t.Kind = Histogram
	case "CDFStringQuantilesTransformer":
		t.Kind, t.dataType = Quantiles, stringType
	case "CDFNumericQuantilesTransformer":
		t.Kind, t.dataType = Quantiles, in.OrderedDataType
	case "EmptyTransformer":
	default:
		return fmt.Errorf("the transformer %q is not supported", in.Class)
	}
	return nil
}
