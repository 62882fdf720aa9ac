// Package indexer places points in Qbeast's OTree, and packs them into files. It does no I/O.
//
// A point is a row's indexed columns. It has a position, from the transformations
// of a [Revision], and a pseudo-random [Weight]. A cube keeps the points of its region
// that are lighter than its cut, and passes the others down to its children. The top
// of the tree is thus a uniform sample, which a reader can take without the rest.
//
// [Settings.Revise] gives the revision that some points need, and [Indexer.Index] puts them into it.
//
// Every file is sound alone: it lists the cut of each ancestor of the cubes
// that it has rows of. So any subset of a table's files is a correct index,
// and appends, rewrites and other writers need no order among themselves.
package indexer

import (
	"cmp"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/cores"
)

// File is some of the points, to be stored together.
type File struct {
	// Revision is the ID of the indexer's revision, or [Overflow] for points that lie outside it.
	Revision int64
	Blocks   []Block
	// Runs are row numbers in the order to write them. A run's rows are close in every indexed column.
	Runs [][]uint32
}

// Block describes the rows of one cube in one file. A block without rows only records a cut.
// Its JSON is that of qbeast-spark.
type Block struct {
	Cube CubeID `json:"cubeId"`
	// MinWeight is the weight of the block's lightest row.
	MinWeight Weight `json:"minWeight"`
	// MaxWeight is the cube's cut when the block was written.
	MaxWeight Weight `json:"maxWeight"`
	Rows      int64  `json:"elementCount"`
}

// Indexer adds points to one revision. Only Revision is required. It is not safe for concurrent use.
type Indexer struct {
	Revision *Revision
	// Tree has the revision's files so far, and Index adds the new ones to it. If it is nil, Index starts one.
	Tree *Tree
	// FileRows, if set and below the cube size, is about the number of rows in a file.
	FileRows int
	// Coverage, if set, returns the share of the table's rows, counting that many new ones, that lie
	// within the range of the points in one dimension. Files are split where they span the most rows.
	Coverage func(dimension, rows int) float64
}

// Index places every point in a cube and in a file. The same points and tree always give the same files.
func (ix *Indexer) Index(points Points) ([]File, error) {
	s, err := ix.locate(points, nil)
	if err != nil {
		return nil, err
	}
	return ix.files(s, nil, func(rows []uint32) [][][]uint32 {
		packer, sample := newPacker(s, rows, ix.fileRows())
		packer.spreads = ix.spreads(s, sample, len(rows))
		packer.grow(sample, tierBounds(len(rows), packer.fileRows))
		return packer.pack(rows)
	}), nil
}

func (ix *Indexer) fileRows() int {
	return min(cmp.Or(max(ix.FileRows, 0), ix.Revision.CubeSize), ix.Revision.CubeSize)
}

func (ix *Indexer) tree() *Tree {
	if ix.Tree == nil {
		ix.Tree = NewTree(len(ix.Revision.Transformers))
	}
	return ix.Tree
}

// spreads describes each dimension by a sample of that many new rows.
func (ix *Indexer) spreads(s *space, sample []uint32, rows int) (spreads []spread) {
	for d, keys := range s.keys {
		coverage := 1.0
		if ix.Coverage != nil {
			coverage = ix.Coverage(d, rows)
		}
		spreads = append(spreads, newSpread(keys, sample, coverage))
	}
	return spreads
}

// files adds the points to the revision, and those outside it to the overflow. pack returns the runs of each file.
func (ix *Indexer) files(s *space, planned map[CubeID]Weight, pack func(rows []uint32) [][][]uint32) (files []File) {
	add := func(r *Revision, tree *Tree, planned map[CubeID]Weight, rows []uint32) {
		placer := newPlacer(r, tree, s)
		placer.planned = planned
		var packed [][][]uint32
		steps := []func(){func() { placer.place(rows) }, func() { packed = pack(rows) }}
		cores.Each(len(steps), cores.For(len(rows)), func(i int) { steps[i]() })
		for i, blocks := range placer.blocksOf(packed) {
			tree.Add(blocks)
			files = append(files, File{r.ID, blocks, packed[i]})
		}
	}
	if len(s.inside) > 0 {
		add(ix.Revision, ix.tree(), planned, s.inside)
	}
	if len(s.outside) > 0 {
		add(&Revision{ID: Overflow}, NewTree(len(s.cells)), nil, s.outside)
	}
	return files
}
