package table

import "math"

// PackingsPerMerge returns how many packings of that size start a merge, and how
// many it takes if more are waiting. Both are 0 for a size that is never merged.
func PackingsPerMerge(rows, bytes float64, cubeSize int) (least, most int) {
	fullness := max(rows/float64(cubeSize)/fullCubes, bytes/fullBytes)
	if fullness >= 0.5 {
		return 0, 0
	}
	most = int(math.Ceil(1 / fullness))
	return min(most, mergeWidth), most
}
