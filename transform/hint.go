package transform

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/literal"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// ColumnStats is qbeast-spark's option of that name: what the user knows about
// the indexed columns, under keys such as price_min and brand_histogram.
type ColumnStats map[string]json.RawMessage

// Hint is what [ColumnStats] says about one column. The zero Hint says nothing.
type Hint struct {
	min, max *float64
	numbers  []float64
	strings  []string
}

var quotedString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'`)

// ParseColumnStats reads a JSON object whose strings may be single-quoted, as Spark allows.
func ParseColumnStats(text string) (ColumnStats, error) {
	requote := strings.NewReplacer(`\\`, `\\`, `\'`, `'`, `\"`, `\"`, `"`, `\"`)
	strict := quotedString.ReplaceAllStringFunc(text, func(s string) string {
		return `"` + requote.Replace(s[1:len(s)-1]) + `"`
	})
	var stats ColumnStats
	if err := json.Unmarshal([]byte(strict), &stats); err != nil {
		return nil, fmt.Errorf(`column stats must be a JSON object such as {"price_min":0,"price_max":100}: %w`, err)
	}
	return stats, nil
}

// Keys lists the keys of [ColumnStats] that t reads.
func (t Transformer) Keys() []string {
	switch t.Kind {
	case Linear:
		return []string{t.Column + "_min", t.Column + "_max"}
	case Histogram, Quantiles:
		return []string{t.Column + "_" + string(t.Kind)}
	default:
		return nil
	}
}

// Hint returns what stats says about t's column.
func (t Transformer) Hint(stats ColumnStats) (hint Hint, err error) {
	for i, wanted := range t.Keys() {
		for key, value := range stats {
			if schema.Fold(key) != schema.Fold(wanted) {
				continue
			}
			switch {
			case t.Kind != Linear:
				err = hint.readBins(t.dataType, value)
			case i == 0:
				hint.min, err = t.dataType.readBound(value)
			default:
				hint.max, err = t.dataType.readBound(value)
			}
			if err != nil {
				return hint, fmt.Errorf("column stats key %q: %w", key, err)
			}
		}
	}
	if hint.min != nil && hint.max != nil && *hint.min > *hint.max {
		return hint, fmt.Errorf("in the column stats, %[1]s_min is above %[1]s_max", t.Column)
	}
	return hint, nil
}

// readBound takes a number, or for a time or date also its text.
func (t dataType) readBound(value json.RawMessage) (*float64, error) {
	text := string(value)
	_ = json.Unmarshal(value, &text) // What is not a string is read as it stands.
	v, err := strconv.ParseFloat(text, 64)
	if err != nil && t.isTime() {
		at, err := literal.Time(text)
		v = float64(at.UnixMilli())
		return &v, err
	}
	if err != nil || math.IsNaN(v) || math.Abs(v) >= hugest {
		return nil, fmt.Errorf("%q is not a number between -%g and %[2]g", text, hugest)
	}
	if t == floatType {
		v = float64(float32(min(max(v, -math.MaxFloat32), math.MaxFloat32)))
	}
	return &v, nil
}

// readBins drops repeats, on which readers could disagree.
func (h *Hint) readBins(t dataType, value json.RawMessage) error {
	errOrder := errors.New("the values must be in ascending order")
	if t == stringType {
		if json.Unmarshal(value, &h.strings) != nil {
			return errors.New("it must be an array of strings")
		}
		if !slices.IsSortedFunc(h.strings, compareUTF16) && !slices.IsSorted(h.strings) {
			return errOrder
		}
		slices.SortFunc(h.strings, compareUTF16)
		h.strings = slices.Compact(h.strings)
		return checkBins(len(h.strings))
	}
	var edges []json.RawMessage
	if json.Unmarshal(value, &edges) != nil {
		return errors.New("it must be an array")
	}
	if t == floatType {
		t = doubleType // Edges are doubles, whatever the column is.
	}
	for _, text := range edges {
		edge, err := t.readBound(text)
		if err != nil {
			return err
		}
		h.numbers = append(h.numbers, *edge)
	}
	if h.numbers = slices.Compact(h.numbers); !slices.IsSorted(h.numbers) {
		return errOrder
	}
	return checkBins(len(h.numbers))
}
