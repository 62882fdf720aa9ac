package indexer

import (
	"cmp"
	"math"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/sortkey"
)

const (
	// tierRatio is how much lighter each weight tier is than the next.
	tierRatio = 8
	// runRows is about the number of rows that share a page.
	runRows = 8192
	// samplesPerRun decides how evenly a split, which is chosen from a sample, falls.
	samplesPerRun = 128
)

// packer decides which rows share a file, which the format leaves open.
//
// Engines skip files by min/max, and a sample opens every file that holds a
// light row. So rows are split first into tiers by weight, and each tier like
// a k-d tree, down to files and on down to runs. A run keeps its rows in
// arrival order, which compresses best.
type packer struct {
	// space has the sample, in which one row stands for stride.
	space   *space
	stride  int
	spreads []spread

	fileRows int
	// partRows, if set, ends the splitting early, at parts of that size or less.
	partRows int

	tree kdTree
	// fileOf has the file of each of the tree's leaves.
	fileOf []int
	files  int
}

// newPacker returns a packer for rows, and its sample of them.
func newPacker(p *space, rows []uint32, fileRows int) (*packer, []uint32) {
	stride := max(min(fileRows, runRows, len(rows))/samplesPerRun, 1)
	return &packer{space: p, stride: stride, fileRows: fileRows}, sortkey.Sample(rows, stride)
}

// spread is how the keys of one column are distributed. It tells how much of the table a range of keys spans.
type spread struct {
	// sorted is a sample of the keys.
	sorted []uint64
	// coverage is the share of the table's rows that they span in all.
	coverage float64
}

func newSpread(keys []uint64, sample []uint32, coverage float64) spread {
	sorted := make([]uint64, len(sample))
	for i, row := range sample {
		sorted[i] = keys[row]
	}
	slices.Sort(sorted)
	return spread{sorted, coverage}
}

func (s spread) span(low, high uint64) float64 {
	from, _ := slices.BinarySearch(s.sorted, low)
	to, _ := slices.BinarySearch(s.sorted, high)
	return s.coverage * float64(to-from) / float64(len(s.sorted))
}

// tierBounds returns the weights at which that many rows are split into tiers. A tier is worth a file if it has a sixteenth of
// a file's rows. The tier that a sample of 1% opens is worth one far sooner, or each small batch would give the sample an eighth of its rows.
func tierBounds(rows, fileRows int) (bounds []Weight) {
	const sampledShare, sampledRows = 1.0 / tierRatio / tierRatio, 1024
	for share := 1.0 / tierRatio; share*math.MaxUint32 > 1; share /= tierRatio {
		if 16*share*float64(rows) < float64(fileRows) && (share < sampledShare || sampledShare*float64(rows) < sampledRows) {
			break
		}
		bounds = append(bounds, WeightAt(share))
	}
	return bounds
}

// partsOf is the number of parts that comes nearest to that size.
func partsOf(rows, size int) int { return max((rows+size/2)/size, 1) }

// FilesFor returns about how many files that many points are packed into, when they are indexed at once.
func FilesFor(rows, cubeSize int) (files int) {
	for range tierBounds(rows, cubeSize) {
		lighter := rows / tierRatio
		files, rows = files+partsOf(rows-lighter, cubeSize), lighter
	}
	return files + partsOf(rows, cubeSize)
}

// grow builds the tree from the sample.
func (p *packer) grow(sample []uint32, tiers []Weight) {
	p.tree.tiers = tiers
	samples := make([][]uint32, len(tiers)+1)
	for _, row := range sample {
		tier := p.tree.tierOf(p.space.weights[row])
		samples[tier] = append(samples[tier], row)
	}
	for _, sample := range samples {
		p.tree.roots = append(p.tree.roots, p.build(sample, false))
	}
}

// build splits the rows that sample stands for into files, or a file's into runs.
func (p *packer) build(sample []uint32, inFile bool) int32 {
	rows, size := len(sample)*p.stride, p.fileRows
	if inFile {
		size = runRows
	}
	if parts := partsOf(rows, size); parts > 1 && rows > p.partRows {
		if column, at, ok := p.bestSplit(sample, len(sample)*(parts/2)/parts); ok {
			node := len(p.tree.splits)
			p.tree.splits = append(p.tree.splits, split{column: column, pivot: p.space.keys[column][sample[at]]})
			next := [2]int32{p.build(sample[:at], inFile), p.build(sample[at:], inFile)}
			p.tree.splits[node].next = next
			return int32(node)
		}
	}
	if !inFile {
		p.files++
		if p.partRows == 0 {
			return p.build(sample, true)
		}
	}
	p.fileOf = append(p.fileOf, p.files-1)
	p.tree.leaves++
	return ^int32(p.tree.leaves - 1)
}

// bestSplit sorts sample by the column in which it spans the most, and returns
// a place near target at which that column's value changes.
func (p *packer) bestSplit(sample []uint32, target int) (column, at int, ok bool) {
	spans, order := make([]float64, len(p.spreads)), make([]int, len(p.spreads))
	for d, keys := range p.space.keys {
		low, high := uint64(math.MaxUint64), uint64(0)
		for _, row := range sample {
			low, high = min(low, keys[row]), max(high, keys[row])
		}
		spans[d], order[d] = p.spreads[d].span(low, high), d
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(spans[b], spans[a]) })

	for _, d := range order {
		keys := p.space.keys[d]
		slices.SortFunc(sample, func(a, b uint32) int { return cmp.Compare(keys[a], keys[b]) })
		// Equal values stay together, so the split moves to the nearer end of them.
		for shift := 0; shift <= min(target, len(sample)-target)*3/4; shift++ {
			for _, at = range [...]int{target - shift, target + shift} {
				if at > 0 && at < len(sample) && keys[sample[at-1]] != keys[sample[at]] {
					return d, at, true
				}
			}
		}
	}
	return 0, 0, false
}

// pack returns the runs of each file.
func (p *packer) pack(rows []uint32) (files [][][]uint32) {
	byFile := make([][][]uint32, p.files)
	for leaf, run := range p.tree.route(p.space, rows) {
		byFile[p.fileOf[leaf]] = append(byFile[p.fileOf[leaf]], run)
	}
	for _, runs := range byFile {
		files = append(files, p.limit(runs)...)
	}
	return files
}

// limit cuts up a file that equal values have made too large, and drops an empty one.
func (p *packer) limit(runs [][]uint32) (files [][][]uint32) {
	rows := 0
	for _, run := range runs {
		rows += len(run)
	}
	switch {
	case rows == 0:
		return nil
	case rows <= 2*p.fileRows:
		return [][][]uint32{runs}
	}
	parts := rows / p.fileRows
	for part := range slices.Chunk(slices.Concat(runs...), (rows+parts-1)/parts) {
		files = append(files, [][]uint32{part})
	}
	return files
}
