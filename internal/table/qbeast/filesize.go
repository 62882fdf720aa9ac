package qbeast

import "cmp"

const (
	// A young table has about youngFiles files, unless they would have fewer than youngFileRows rows.
	youngFiles    = 100
	youngFileRows = 20_000

	// gridFiles are enough to cut two columns into thirds, beside the lighter tiers.
	gridFiles = 10
)

// GrowFilesWith makes files smaller than the default cube size while their table, which has that many rows, is young.
// A filter can skip little of a table of twenty files. They grow as merges pack them again.
func (w *Writer) GrowFilesWith(tableRows int64) { w.tableRows = max(tableRows, 1) }

// fileRows returns about how many of that many rows, which are indexed together, go into a file.
func (w *Writer) fileRows(rows int) int {
	cubeSize := w.revision.CubeSize
	size := min(cmp.Or(w.FileRows, cubeSize), cubeSize)
	if w.tableRows > 0 && cubeSize == DefaultCubeSize && rows > youngFileRows {
		size = min(size, int(max(w.tableRows, int64(rows), youngFiles*youngFileRows)/youngFiles))
	}
	if grid := rows / gridFiles; 2*grid >= cubeSize { // Files of half the size are still about that size.
		size = min(size, grid)
	}
	return size
}
