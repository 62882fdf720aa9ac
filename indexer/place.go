package indexer

import (
	"cmp"
	"math"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/cores"
)

// placer makes a domain-driven append: it gives each row of a batch a cube.
//
// A cube's domain is all the rows in its region, old and new, at any depth.
// Its cut lies cubeSize/domain above its parent's, so that it would hold about
// cubeSize rows if the old files were rewritten too. They are not.
type placer struct {
	*space
	old      *Tree
	cubeSize float64
	// stride is how many rows each one stands for.
	stride float64
	// planned has the cuts that were fixed for a larger set of rows, of which these are a part.
	planned map[CubeID]Weight

	cubes []placedCube
	// cubeOf[row] indexes cubes.
	cubeOf []int32
	halves []uint16
}

type placedCube struct {
	id     CubeID
	parent int32
	cut    Weight
}

// region is a cube whose cut is not yet known.
type region struct {
	id     CubeID
	parent int32
	depth  int
	// rows are all the batch's rows inside, and spare is scratch of the same length.
	rows, spare []uint32
	oldDomain   float64
	parentCut   float64
	// Rows up to this weight stayed in an ancestor.
	taken int64
}

func newPlacer(r *Revision, old *Tree, p *space) *placer {
	cubeSize := float64(r.CubeSize)
	if r.ID == Overflow {
		cubeSize = math.Inf(1) // Its root is its only cube.
	}
	return &placer{space: p, old: old, cubeSize: cubeSize, stride: 1}
}

func (p *placer) place(rows []uint32) {
	p.cubeOf, p.halves = make([]int32, len(p.weights)), make([]uint16, len(rows))
	p.descend(region{
		parent: -1, rows: slices.Clone(rows), spare: make([]uint32, len(rows)),
		oldDomain: float64(p.old.cube("").subtreeRows), taken: math.MinInt32 - 1,
	})
}

func (p *placer) descend(r region) {
	fraction := r.parentCut + p.cubeSize/(r.oldDomain+p.stride*float64(len(r.rows)))
	cut := WeightAt(fraction)
	if planned, ok := p.planned[r.id]; ok {
		cut, fraction = planned, planned.Fraction()
	} else if ceiling := p.old.cube(r.id).lightestBelow; ceiling < cut {
		// A cut above rows that are already deeper could hide them from a sample.
		cut, fraction = ceiling, ceiling.Fraction()
	}
	if r.depth == maxDepth {
		cut = MaxWeight
	}
	self := int32(len(p.cubes))
	p.cubes = append(p.cubes, placedCube{r.id, r.parent, cut})
	for _, row := range r.rows {
		if int64(p.weights[row]) > r.taken {
			p.cubeOf[row] = self // A descendant may still take it.
		}
	}
	if cut == MaxWeight {
		return
	}

	taken, start := max(r.taken, int64(cut)), 0
	isLeft := func(row uint32) bool { return int64(p.weights[row]) > taken }
	for halves, end := range p.splitIntoSpare(r) {
		if rows := r.spare[start:end]; slices.ContainsFunc(rows, isLeft) {
			id := r.id.Child(len(p.cells), halves)
			p.descend(region{
				id: id, parent: self, depth: r.depth + 1, rows: rows, spare: r.rows[start:end],
				oldDomain: r.oldDomain * p.old.domainShare(r.id, id), parentCut: fraction, taken: taken,
			})
		}
		start = end
	}
}

// splitIntoSpare groups the region's rows by child, and returns where each group ends.
func (p *placer) splitIntoSpare(r region) (ends []int) {
	halves, bit := p.halves[:len(r.rows)], uint(maxDepth-1-r.depth)%32
	clear(halves)
	for _, cells := range p.cells {
		for i, row := range r.rows {
			halves[i] = halves[i]<<1 | uint16(cells[row]>>bit&1)
		}
	}
	return groupBy(r.spare, r.rows, halves, 1<<len(p.cells))
}

// groupBy is a stable counting sort of rows into dst, by groups[i] for rows[i].
func groupBy(dst, rows []uint32, groups []uint16, count int) (ends []int) {
	ends = make([]int, count)
	for _, g := range groups {
		ends[g]++
	}
	start := 0
	for g, size := range ends {
		ends[g], start = start, start+size
	}
	for i, g := range groups {
		dst[ends[g]] = rows[i]
		ends[g]++
	}
	return ends
}

// blocksOf describes files of the rows that were placed.
func (p *placer) blocksOf(files [][][]uint32) [][]Block {
	blocks, workers := make([][]Block, len(files)), cores.For(len(p.halves))
	cores.Each(workers, workers, func(worker int) {
		scratch := make([]Block, len(p.cubes))
		for i := worker; i < len(files); i += workers {
			blocks[i] = p.blocks(files[i], scratch)
		}
	})
	return blocks
}

// blocks describes a file of these rows. scratch has a zero Block for each cube.
func (p *placer) blocks(runs [][]uint32, scratch []Block) (blocks []Block) {
	var listed []int32
	for _, run := range runs {
		for _, row := range run {
			cube := p.cubeOf[row]
			// List the cube and its ancestors. Once listed, a block has rows or the highest MinWeight.
			for c := cube; c >= 0 && scratch[c].Rows == 0 && scratch[c].MinWeight == 0; c = p.cubes[c].parent {
				scratch[c] = Block{Cube: p.cubes[c].id, MinWeight: MaxWeight, MaxWeight: p.cubes[c].cut}
				listed = append(listed, c)
			}
			scratch[cube].Rows++
			scratch[cube].MinWeight = min(scratch[cube].MinWeight, p.weights[row])
		}
	}
	for _, c := range listed {
		blocks, scratch[c] = append(blocks, scratch[c]), Block{}
	}
	slices.SortFunc(blocks, func(a, b Block) int { return cmp.Compare(a.Cube, b.Cube) })
	return blocks
}
