package indexer

import (
	"fmt"
	"slices"
)

// Plan indexes more rows than fit in memory, with the layout that they would
// have had if they did. From a sample of them all it fixes the cuts and the
// first splits. The rows are then sorted into parts, and each part is indexed alone.
type Plan struct {
	indexer  *Indexer
	fileRows int
	prefixes []string
	spreads  []spread
	cuts     map[CubeID]Weight
	tree     kdTree
}

// Plan takes a uniform sample, in which one point stands for stride. A part has
// up to about partRows rows, unless equal points make it larger.
func (ix *Indexer) Plan(sample Points, stride, partRows int) (*Plan, error) {
	if stride < 1 {
		return nil, fmt.Errorf("the stride must be at least 1, not %d", stride)
	}
	plan := &Plan{indexer: ix, cuts: map[CubeID]Weight{}}
	s, err := ix.locate(sample, nil)
	if err != nil {
		return nil, err
	}
	// A file can have twice the rows that the packer aims at, and must fit in a part.
	plan.fileRows = min(ix.fileRows(), max(partRows/2, 1))
	plan.prefixes = s.prefixes
	rows := len(s.weights) * stride

	placer := newPlacer(ix.Revision, ix.tree(), s)
	placer.stride = float64(stride)
	placer.place(s.inside)
	for _, cube := range placer.cubes {
		plan.cuts[cube.id] = cube.cut
	}

	plan.spreads = ix.spreads(s, slices.Concat(s.inside, s.outside), rows)
	packer := packer{space: s, stride: stride, spreads: plan.spreads, fileRows: plan.fileRows, partRows: partRows}
	packer.grow(s.inside, tierBounds(rows, plan.fileRows))
	plan.tree = packer.tree
	return plan, nil
}

// Split returns the rows that belong to each part. Every call returns the same number of parts.
func (p *Plan) Split(points Points) ([][]uint32, error) {
	s, err := p.indexer.locate(points, p.prefixes)
	if err != nil {
		return nil, err
	}
	return append(p.tree.route(s, s.inside), s.outside), nil
}

// Index places the points of one part in cubes and files.
func (p *Plan) Index(part Points) ([]File, error) {
	s, err := p.indexer.locate(part, p.prefixes)
	if err != nil {
		return nil, err
	}
	return p.indexer.files(s, p.cuts, func(rows []uint32) [][][]uint32 {
		packer, sample := newPacker(s, rows, p.fileRows)
		packer.spreads = p.spreads
		packer.grow(sample, nil)
		return packer.pack(rows)
	}), nil
}
