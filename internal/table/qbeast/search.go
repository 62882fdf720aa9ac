package qbeast

import (
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
)

// Sample is a fraction of a table's rows: those that are lighter than the weight at that fraction.
type Sample float64

// Narrow clears keep for each row that is not in the sample. indexed are the indexed columns, in order.
func (s Sample) Narrow(keep []bool, indexed []*column.Column) {
	bound := weightAt(float64(s))
	for row, weight := range weigh(indexed) {
		keep[row] = keep[row] && weight < bound
	}
}

// Reaches reports whether a block has rows of the sample. It asks nothing of
// the cuts above the block, so it is right where a writer has broken those.
func (s Sample) Reaches(b Block) bool { return b.MinWeight < weightAt(float64(s)) }

// Meets reports whether a cube of r has coordinates from low to high in one dimension.
func (r *Revision) Meets(id CubeID, dimension int, low, high float64) bool {
	step := symbolsPerLevel(len(r.Transformers))
	var halves uint32
	depth := min(len(id)/step, maxDepth)
	for level := range depth {
		bits := strings.IndexByte(symbols, id[level*step+dimension/6])
		if bits < 0 {
			return true
		}
		halves = halves<<1 | uint32(bits>>(5-dimension%6)&1)
	}
	return cell(low)>>(maxDepth-depth) <= halves && halves <= cell(high)>>(maxDepth-depth)
}
