package transform

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
)

// Transformation maps the values of one column to coordinates. It is immutable.
type Transformation interface {
	// Coordinates fills dst, one for each row of c. A value that has no place
	// in the revision gets NaN, or a coordinate below 0 or above 1.
	Coordinates(dst []float64, c *column.Column)
	json.Marshaler

	kind() Kind
}

// transformationJSON is the union of every class's fields.
type transformationJSON struct {
	Class           string          `json:"className"`
	Min             json.Number     `json:"minNumber,omitempty"`
	Max             json.Number     `json:"maxNumber,omitempty"`
	Null            json.Number     `json:"nullValue,omitempty"`
	OrderedDataType dataType        `json:"orderedDataType,omitempty"`
	Histogram       []string        `json:"histogram,omitempty"`
	Quantiles       json.RawMessage `json:"quantiles,omitempty"`
	DataType        dataType        `json:"dataType,omitempty"`
}

// ParseTransformation reads one entry of a revision's transformations.
func ParseTransformation(text []byte) (Transformation, error) {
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
		t := &numberBins{dataType: in.DataType}
		err := json.Unmarshal(in.Quantiles, &t.edges)
		return t, errors.Join(err, checkBins(len(t.edges)))
	case "EmptyTransformation", "IdentityTransformation", "IdentityToZeroTransformation", "NullToZeroTransformation$":
		return origin(text), nil
	default:
		return nil, fmt.Errorf("the transformation %q is not supported", in.Class)
	}
}

// Empty returns the transformation of revisions that do not cluster.
func Empty() Transformation { return origin(`{"className":"` + classPrefix + `EmptyTransformation"}`) }

// origin, which is its own JSON, puts every value at 0. Any batch outgrows it.
type origin string

func (origin) Coordinates(dst []float64, _ *column.Column) { clear(dst) }
func (o origin) MarshalJSON() ([]byte, error)              { return []byte(o), nil }
func (origin) kind() Kind                                  { return "" }
