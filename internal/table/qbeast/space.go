package qbeast

import "github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"

// space is a batch's rows as the points of one revision.
type space struct {
	weights []Weight
	// cells[d][row] is the row's position in dimension d, and keys[d][row] its order in that column.
	cells [][]uint32
	keys  [][]uint64
	// inside are the rows that the revision has a place for.
	inside, outside []uint32
}

// locate takes the prefix that each column's keys leave out.
func locate(columns []*column.Column, r *Revision, prefixes [][]byte) *space {
	p := &space{weights: weigh(columns)}
	coordinates, stray := make([]float64, len(p.weights)), make([]bool, len(p.weights))
	for d, c := range columns {
		r.Transformations[d].Coordinates(coordinates, c)
		cells := make([]uint32, len(coordinates))
		for row, x := range coordinates {
			if x >= 0 && x <= 1 {
				cells[row] = cell(x)
			} else {
				stray[row] = true
			}
		}
		p.cells, p.keys = append(p.cells, cells), append(p.keys, sortKeys(c, prefixes[d], coordinates))
	}
	p.inside = make([]uint32, 0, len(stray))
	for row, isStray := range stray {
		if isStray {
			p.outside = append(p.outside, uint32(row))
		} else {
			p.inside = append(p.inside, uint32(row))
		}
	}
	return p
}
