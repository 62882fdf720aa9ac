package qbeast

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/literal"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/transform"
)

// ColumnStats is qbeast-spark's option of that name: what the user knows about
// the indexed columns, under keys such as price_min and brand_histogram.
type ColumnStats map[string]json.RawMessage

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

// StatsKeys lists the keys of [ColumnStats] that apply to a transformer.
func StatsKeys(t transform.Transformer) []string {
	switch t.Kind {
	case transform.Linear:
		return []string{t.Column + "_min", t.Column + "_max"}
	case transform.Histogram, transform.Quantiles:
		return []string{t.Column + "_" + string(t.Kind)}
	default:
		return nil
	}
}

// Hint returns what the stats say about a transformer's column.
func (stats ColumnStats) Hint(t transform.Transformer) (hint transform.Hint, err error) {
	for i, wanted := range StatsKeys(t) {
		for key, value := range stats {
			if schema.Fold(key) != schema.Fold(wanted) {
				continue
			}
			switch {
			case t.Kind != transform.Linear:
				hint, err = readEdges(t.Type, value)
			case i == 0:
				hint.Min, err = readBound(t.Type, value)
			default:
				hint.Max, err = readBound(t.Type, value)
			}
			if err != nil {
				return hint, fmt.Errorf("column stats key %q: %w", key, err)
			}
		}
	}
	if hint.Min != nil && hint.Max != nil && *hint.Min > *hint.Max {
		return hint, fmt.Errorf("in the column stats, %[1]s_min is above %[1]s_max", t.Column)
	}
	return hint, nil
}

// readBound takes a number, or for a time or date also its text.
func readBound(t transform.Type, value json.RawMessage) (*float64, error) {
	text := string(value)
	_ = json.Unmarshal(value, &text) // What is not a string is read as it stands.
	v, err := strconv.ParseFloat(text, 64)
	switch {
	case err != nil && (t == transform.Date || t == transform.Timestamp):
		at, err := literal.Time(text)
		return new(float64(at.UnixMilli())), err
	case err != nil:
		return nil, fmt.Errorf("%q is not a number", text)
	case t == transform.Float:
		return new(float64(float32(min(max(v, -math.MaxFloat32), math.MaxFloat32)))), transform.Hint{Min: &v}.Validate()
	default:
		return &v, transform.Hint{Min: &v}.Validate()
	}
}

func readEdges(t transform.Type, value json.RawMessage) (hint transform.Hint, err error) {
	if t == transform.String {
		if json.Unmarshal(value, &hint.Strings) != nil || hint.Strings == nil {
			return hint, errors.New("it must be an array of strings")
		}
		return hint, hint.Validate()
	}
	var edges []json.RawMessage
	if json.Unmarshal(value, &edges) != nil {
		return hint, errors.New("it must be an array")
	}
	if t == transform.Float {
		t = transform.Double // Edges are doubles, whatever the column is.
	}
	hint.Numbers = make([]float64, len(edges))
	for i, text := range edges {
		edge, err := readBound(t, text)
		if err != nil {
			return hint, err
		}
		hint.Numbers[i] = *edge
	}
	return hint, hint.Validate()
}
