package transform

import (
	"math"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
)

// Span returns coordinates between which t puts every value from first to last, in SQL's order.
// Each is a column of one row, or nil for an open end. For a single value, or null, they are the same column.
func Span(t Transformation, first, last *column.Column) (low, high float64) {
	switch kind := t.kind(); {
	case kind == "", kind == Hashing && first != last:
		return 0, 1
	case first != last && (isOrderedOtherwise(first) || isOrderedOtherwise(last)):
		return 0, 1
	case first != nil && first.Leaf.Type.IsFloating() && !first.IsNull(0) && first.Float(0) == 0:
		first = column.New(first.Leaf) // Quantiles put -0.0 below 0.0, which SQL does not.
		first.AppendWord(column.FloatWord(math.Copysign(0, -1)), 0)
	}
	return coordinateOr(t, first, 0), coordinateOr(t, last, 1)
}

// isOrderedOtherwise reports whether some string is on one side of c's in UTF-8, and on the other in UTF-16.
func isOrderedOtherwise(c *column.Column) bool {
	return c != nil && !c.Leaf.Type.IsWide() && slices.ContainsFunc(c.Data, func(b byte) bool { return b >= 0xee })
}

func coordinateOr(t Transformation, c *column.Column, otherwise float64) float64 {
	if c == nil {
		return otherwise
	}
	var x [1]float64
	if t.Coordinates(x[:], c); math.IsNaN(x[0]) {
		return otherwise
	}
	return min(max(x[0], 0), 1)
}
