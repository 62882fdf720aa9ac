package table

import "math"

// PackingsPerMerge returns how many packings of that size start a merge, and how
// many it takes if more are waiting. Both are 0 for a size that is never merged.
func PackingsPerMerge(rows, bytes float64, cubeSize int) (least, most int) {
	fullness := fullnessOf(rows, bytes, cubeSize)
	if fullness >= goodFullness {
		return 0, 0
	}
	most = int(math.Ceil(1 / fullness))
	return min(most, mergeWidth), most
}
