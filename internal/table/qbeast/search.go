package qbeast

import (
	"math"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/indexer"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/transform"
)

// Sample is a fraction of a table's rows: those that are lighter than the weight at that fraction.
type Sample float64

// Narrow clears keep for each row that is not in the sample. indexed are the indexed columns, in order.
func (s Sample) Narrow(keep []bool, indexed []*column.Column) {
	bound := indexer.WeightAt(float64(s))
	for row, weight := range indexer.Weigh(valuesOf(indexed)) {
		keep[row] = keep[row] && weight < bound
	}
}

// Reaches reports whether a block has rows of the sample. It ignores the cuts
// above the block, so it is right even if some writer has recorded those wrongly.
func (s Sample) Reaches(b Block) bool { return b.MinWeight < indexer.WeightAt(float64(s)) }

// Span returns coordinates between which t puts every value from first to last, in SQL's order.
// Each is a column of one row, or nil for an open end. For a single value, or null, they are the same column.
func Span(t transform.Transformation, first, last *column.Column) (low, high float64) {
	switch kind := t.Kind(); {
	case kind == "", kind == transform.Hashing && first != last:
		return 0, 1
	case first != last && (sortsDifferentlyInJava(first) || sortsDifferentlyInJava(last)):
		return 0, 1
	case first != nil && first.Leaf.Type.IsFloating() && !first.IsNull(0) && first.Float(0) == 0:
		first = column.New(first.Leaf) // Quantiles put -0.0 below 0.0, which SQL does not.
		first.AppendWord(column.FloatWord(math.Copysign(0, -1)), 0)
	}
	return coordinateOr(t, first, 0), coordinateOr(t, last, 1)
}

// sortsDifferentlyInJava reports whether some string is on one side of c's in UTF-8, and on the other in UTF-16.
func sortsDifferentlyInJava(c *column.Column) bool {
	return c != nil && !c.Leaf.Type.IsWide() && slices.ContainsFunc(c.Data, func(b byte) bool { return b >= 0xee })
}

func coordinateOr(t transform.Transformation, c *column.Column, otherwise float64) float64 {
	if c == nil {
		return otherwise
	}
	x := []float64{math.NaN()}
	t.Coordinates(x, new(Values(c)))
	if math.IsNaN(x[0]) {
		return otherwise
	}
	return min(max(x[0], 0), 1)
}
