package transform

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// Transformation maps the values of one column to coordinates. It is immutable.
// The zero Transformation puts every value at 0, and any values outgrow it.
type Transformation struct{ mapping mapping }

// mapping is what each kind of transformation implements.
type mapping interface {
	kind() Kind
	coordinates(dst []float64, v *Values)
	json.Marshaler
}

func (t Transformation) orEmpty() mapping {
	if t.mapping == nil {
		return origin(`{"className":"` + classPrefix + `EmptyTransformation"}`)
	}
	return t.mapping
}

// Kind returns the kind of transformer that made t. It is zero if t puts every value at 0.
func (t Transformation) Kind() Kind { return t.orEmpty().kind() }

// Coordinates fills dst, which has a place for each row. A value that the
// transformation has no room for gets NaN, or a coordinate below 0 or above 1.
func (t Transformation) Coordinates(dst []float64, v *Values) { t.orEmpty().coordinates(dst, v) }

// MarshalJSON implements [json.Marshaler].
func (t Transformation) MarshalJSON() ([]byte, error) { return t.orEmpty().MarshalJSON() }

// UnmarshalJSON implements [json.Unmarshaler].
func (t *Transformation) UnmarshalJSON(text []byte) error {
	m, err := parseMapping(text)
	if err == nil {
		t.mapping = m
	}
	return err
}

// transformationJSON is the union of every class's fields.
type transformationJSON struct {
	Class           string          `json:"className"`
	Min             json.Number     `json:"minNumber,omitempty"`
	Max             json.Number     `json:"maxNumber,omitempty"`
	Null            json.Number     `json:"nullValue,omitempty"`
	OrderedDataType string          `json:"orderedDataType,omitempty"`
	Histogram       []string        `json:"histogram,omitempty"`
	Quantiles       json.RawMessage `json:"quantiles,omitempty"`
	DataType        string          `json:"dataType,omitempty"`
}

func parseMapping(text []byte) (mapping, error) {
	var in transformationJSON
	if err := json.Unmarshal(text, &in); err != nil {
		return nil, err
	}
	switch strings.TrimPrefix(in.Class, classPrefix) {
	case "LinearTransformation":
		return parseLinear(in)
	case "HashTransformation":
		null, err := in.Null.Int64()
		if err != nil {
			return nil, errors.New("a hashing transformation has no nullValue")
		}
		return &hashing{null: null}, nil
	case "StringHistogramTransformation":
		return &stringBins{as: Histogram, edges: in.Histogram}, checkBins(len(in.Histogram))
	case "CDFStringQuantilesTransformation":
		t := &stringBins{as: Quantiles}
		err := json.Unmarshal(in.Quantiles, &t.edges)
		return t, errors.Join(err, checkBins(len(t.edges)))
	case "CDFNumericQuantilesTransformation":
		t := &numberBins{dataType: storedType(in.DataType)}
		err := json.Unmarshal(in.Quantiles, &t.edges)
		return t, errors.Join(err, checkBins(len(t.edges)))
	case "EmptyTransformation", "IdentityTransformation", "IdentityToZeroTransformation", "NullToZeroTransformation$":
		return origin(text), nil
	default:
		return nil, fmt.Errorf("the transformation %q is not supported", in.Class)
	}
}

// origin puts every value at 0. Several classes do that, so it keeps the JSON that it was read from.
type origin string

func (origin) coordinates(dst []float64, _ *Values) { clear(dst) }
func (o origin) MarshalJSON() ([]byte, error)       { return []byte(o), nil }
func (origin) kind() Kind                           { return "" }
