// Package stats reads what a file's statistics say of its columns.
package stats

import (
	"encoding/json"
	"iter"
	"math/big"
	"strconv"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Delta is the statistics of an add action. Any of them may be absent.
type Delta struct {
	NumRecords                      *int64
	MinValues, MaxValues, NullCount json.RawMessage
}

// Parse reads an add action's statistics, which may be empty.
func Parse(text string) (d Delta, err error) {
	if text != "" {
		err = json.Unmarshal([]byte(text), &d)
	}
	return d, err
}

// Stated yields the values in an object that is nested like the struct parent, by physical names.
func Stated(parent *schema.Node, object json.RawMessage) iter.Seq2[*schema.Node, json.RawMessage] {
	return func(yield func(*schema.Node, json.RawMessage) bool) {
		var values map[string]json.RawMessage
		_ = json.Unmarshal(object, &values) // What is not an object says nothing of the fields.
		for _, child := range parent.Children {
			value := values[child.PhysicalName()]
			if child.Type.Kind == schema.Struct {
				for node, value := range Stated(child, value) {
					if !yield(node, value) {
						return
					}
				}
			} else if value != nil && string(value) != "null" && !yield(child, value) {
				return
			}
		}
	}
}

// Side is how a value that lies beyond a bound compares with it.
type Side int

// The two sides.
const (
	Minimum Side = -1
	Maximum Side = +1
)

func (s Side) String() string {
	if s == Minimum {
		return "minimum"
	}
	return "maximum"
}

// IsBounded reports whether readers use the bounds of a column of type t.
func IsBounded(t schema.Type) bool {
	return t.Kind != schema.Boolean && t.Kind != schema.Binary && !t.IsNested()
}

// ParseBound reads the minimum or maximum of a column whose type [IsBounded].
func ParseBound(t schema.Type, side Side, stated json.RawMessage) (_ scalar.Key, ok bool) {
	text := string(stated)
	quoted := json.Unmarshal(stated, &text) == nil
	switch t.Kind {
	case schema.String:
		return scalar.Key{Bytes: []byte(text)}, quoted
	case schema.Float, schema.Double:
		limit, err := strconv.ParseFloat(text, 32<<(t.Kind-schema.Float))
		return scalar.Float(limit), err == nil
	case schema.Date:
		day, err := time.Parse(time.DateOnly, text)
		return scalar.Key{Word: day.UnixMicro() / scalar.MicrosPerDay}, err == nil
	case schema.Timestamp, schema.TimestampNTZ:
		limit, err := time.Parse(time.RFC3339, text)
		if err != nil {
			limit, err = time.Parse("2006-01-02T15:04:05", text)
		}
		if side == Maximum { // Delta floors it to milliseconds.
			limit = limit.Truncate(time.Millisecond).Add(time.Millisecond - time.Microsecond)
		}
		return scalar.Key{Word: limit.UnixMicro()}, err == nil
	default: // Integers and decimals must not pass through a float.
		exact, ok := new(big.Rat).SetString(text)
		if !ok {
			return scalar.Key{}, false
		}
		return scalar.Exact(exact, t), true
	}
}
