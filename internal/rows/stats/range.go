package stats

import (
	"encoding/json"
	"slices"
	"strconv"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Range is what is certain of a column in some rows.
type Range struct {
	// No value lies outside Min and Max.
	Min, Max          scalar.Key
	NoNulls, NoValues bool
}

// Unknown is the range of a column without statistics.
var Unknown = Range{Min: scalar.Lowest, Max: scalar.Highest}

// Only returns the range of rows that all have the first value of c.
func Only(c *column.Column) Range {
	if c.IsNull(0) {
		return Range{Min: scalar.Lowest, Max: scalar.Highest, NoValues: true}
	}
	value := scalar.At(c, 0)
	return Range{Min: value, Max: value, NoNulls: true}
}

// Ranges gives the range of any column of the table that has only structs above it.
type Ranges func(*schema.Node) Range

// shortestCut is the length at which writers cut strings. The protocol lets them state the bare prefix as a maximum.
const shortestCut = 32

// Summarize returns the ranges of the columns of s in an add action's statistics. What cannot be read is unknown.
func Summarize(s *schema.Schema, text string) Ranges {
	d, err := Parse(text)
	if err != nil {
		d = Delta{}
	}
	ranges := slices.Repeat([]Range{Unknown}, len(s.Leaves))
	for n, stated := range Stated(s.Root, d.NullCount) {
		if nulls, err := strconv.ParseInt(string(stated), 10, 64); err == nil {
			ranges[n.FirstLeaf].NoNulls, ranges[n.FirstLeaf].NoValues = nulls == 0, d.NumRecords != nil && nulls == *d.NumRecords
		}
	}
	for side, values := range map[Side]json.RawMessage{Minimum: d.MinValues, Maximum: d.MaxValues} {
		for n, stated := range Stated(s.Root, values) {
			if side == Minimum && string(stated) == `"NaN"` {
				continue // Not every writer puts NaN last.
			}
			if bound, ok := ParseBound(n.Type, side, stated); ok && IsBounded(n.Type) {
				ranges[n.FirstLeaf].limit(side, bound)
			}
		}
	}
	return func(like *schema.Node) Range {
		if n := s.Find(like); n != nil && !n.Type.IsNested() {
			return ranges[n.FirstLeaf]
		}
		return Unknown
	}
}

func (r *Range) limit(side Side, bound scalar.Key) {
	if side == Minimum {
		r.Min = bound
		return
	}
	if len(bound.Bytes) >= shortestCut {
		bound.Bytes = append(bound.Bytes, 0xff)
	}
	r.Max = bound
}
