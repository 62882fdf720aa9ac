package indexer

import (
	"math"

	"github.com/qbeast-ingest/qbeast-ingest/internal/column"
)

// space is a batch's rows as the points of one revision.
type space struct {
	weights []Weight
	cells   [][]uint32
	keys    [][]uint64
	// inside are the rows that the revision has a place for.
	inside, outside []uint32
	fileRows        int
}

func locate(columns []*column.Column, r *Revision) *space {
	s := &space{weights: weigh(columns)}
	coordinates, stray := make([]float64, len(s.weights)), make([]bool, len(s.weights))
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
		s.cells, s.keys = append(s.cells, cells), append(s.keys, sortKeys(c, coordinates))
	}
	s.inside = make([]uint32, 0, len(stray))
	for row, isStray := range stray {
		if isStray {
			s.outside = append(s.outside, uint32(row))
		} else {
			s.inside = append(s.inside, uint32(row))
		}
	}
	return s
}

// files appends rows to a revision, and counts the result into its tree.
func (s *space) files(r *Revision, tree *Tree, rows []uint32) (files []File) {
	if len(rows) == 0 {
		return nil
	}
	placer := placer{old: tree, cubeSize: float64(r.CubeSize), weights: s.weights, cells: s.cells}
	if r.ID == Overflow {
		placer.cubeSize = math.Inf(1) // Its root is its only cube.
	}
	placer.place(rows)

	tally := make([]Block, len(placer.cubes))
	for _, runs := range (&packer{fileRows: s.fileRows, weights: s.weights, keys: s.keys}).pack(rows) {
		blocks := placer.blocks(runs, tally)
		tree.Add(blocks)
		files = append(files, File{Placement{r.ID, blocks}, runs})
	}
	return files
}
