package transform_test

import (
	"encoding/json"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/reference"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
	"github.com/qbeast-ingest/qbeast-ingest/transform"
)

type transformVectors struct {
	Cases []struct {
		Name, Type, Transformer, Transformation string
		Inputs                                  []struct {
			Value      *string
			Coordinate reference.Float
			Error      string
		}
	}
	Parsing []struct {
		Transformation, Rewritten string
		Accepted                  bool
	}
}

func parse(text string) (t transform.Transformation, err error) {
	err = json.Unmarshal([]byte(text), &t)
	return t, err
}

func TestCoordinatesAreThoseOfQbeastSpark(t *testing.T) {
	for _, c := range reference.Vectors[transformVectors](t, "transforms").Cases {
		t.Run(c.Name, func(t *testing.T) {
			transformation, err := parse(c.Transformation)
			must(t, err)
			for _, in := range c.Inputs {
				if in.Error != "" {
					continue
				}
				got, want := make([]float64, 1), float64(in.Coordinate)
				transformation.Coordinates(got, new(qbeast.Values(reference.Column(t, c.Type, in.Value))))
				if in.Value != nil && (c.Name == "hash/float" || c.Name == "hash/double") {
					want = math.NaN() // Their text depends on the JVM, so we give them no place.
				}
				if got[0] != want && (!math.IsNaN(got[0]) || !math.IsNaN(want)) {
					t.Errorf("%s: got %v, want %v", marshal(t, in.Value), got[0], want)
				}
			}
		})
	}
}

func TestRevisionsAreWrittenAsQbeastSparkWritesThem(t *testing.T) {
	for _, c := range reference.Vectors[transformVectors](t, "transforms").Cases {
		var transformer transform.Transformer
		must(t, json.Unmarshal([]byte(c.Transformer), &transformer))
		if got := marshal(t, transformer); got != c.Transformer {
			t.Errorf("%s: got %s, want %s", c.Name, got, c.Transformer)
		}
		transformation, err := parse(c.Transformation)
		must(t, err)
		if got := marshal(t, transformation); !reflect.DeepEqual(meaning(t, got), meaning(t, c.Transformation)) {
			t.Errorf("%s: got %s, want %s", c.Name, got, c.Transformation)
		}
	}
}

func TestWhatQbeastSparkAcceptsIsRead(t *testing.T) {
	for _, c := range reference.Vectors[transformVectors](t, "transforms").Parsing {
		transformation, err := parse(c.Transformation)
		switch {
		case !c.Accepted:
		case strings.Contains(c.Rewritten, "nullValue") && !strings.Contains(c.Transformation, "nullValue"):
			wantError(t, err, "nullValue") // qbeast-spark makes one up, so nobody can know where its nulls are.
		case err != nil:
			t.Errorf("%s: %v", c.Transformation, err)
		case !reflect.DeepEqual(meaning(t, marshal(t, transformation)), meaning(t, c.Rewritten)):
			t.Errorf("got %s, want %s", marshal(t, transformation), c.Rewritten)
		}
	}
}

func TestTransformationsThatCannotPlaceRowsAreRefused(t *testing.T) {
	for text, reason := range map[string]string{
		`LinearTransformation","minNumber":5,"maxNumber":5,"nullValue":5,"orderedDataType":"LongDataType"`: "minNumber < maxNumber",
		`CDFNumericQuantilesTransformation","quantiles":[1.0],"dataType":"DoubleDataType"`:                 "at least two",
		`StringHistogramTransformation","histogram":["a"]`:                                                 "at least two",
		`UnknownTransformation"`: "not supported",
	} {
		_, err := parse(`{"className":"io.qbeast.core.transform.` + text + "}")
		wantError(t, err, reason)
	}
}

// reading is what qbeast-spark sees in a transformation: each field's value, and whether a number looks like a float.
type reading struct {
	values     map[string]any
	fractional map[string]bool
}

func meaning(t *testing.T, text string) (m reading) {
	t.Helper()
	var fields map[string]json.RawMessage
	must(t, json.Unmarshal([]byte(text), &fields))
	must(t, json.Unmarshal([]byte(text), &m.values))
	m.fractional = map[string]bool{}
	for name, value := range m.values {
		if number, ok := value.(float64); ok {
			m.fractional[name] = strings.ContainsAny(string(fields[name]), ".eE")
			if m.values["orderedDataType"] == "FloatDataType" {
				m.values[name] = float32(number)
			}
		}
	}
	return m
}
