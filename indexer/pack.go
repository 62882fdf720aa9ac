package indexer

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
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
	fileRows int
	weights  []Weight
	// keys[d][row] orders the rows by indexed column d.
	keys [][]uint64
	// scale[d] is a sorted sample of keys[d], by which columns' spans are compared.
	scale [][]uint64
	// One row in stride is sampled.
	stride int

	splits []split
	// fileOf has the file of each run.
	fileOf []int
	files  int
}

// split sends a row to next[0] if its key is below the pivot, else to next[1].
// A negative entry is the complement of a run's number.
type split struct {
	keys  []uint64
	pivot uint64
	next  [2]int32
}

// pack returns the runs of each file.
func (p *packer) pack(rows []uint32) (files [][][]uint32) {
	p.stride = max(min(p.fileRows, runRows, len(rows))/samplesPerRun, 1)
	sample := sampleOf(rows, p.stride)
	for _, keys := range p.keys {
		scale := make([]uint64, len(sample))
		for i, row := range sample {
			scale[i] = keys[row]
		}
		slices.Sort(scale)
		p.scale = append(p.scale, scale)
	}

	runOf, packed := make([]int32, len(rows)), make([]uint32, len(rows))
	p.route(runOf, rows, sample)
	byFile := make([][][]uint32, p.files)
	start := 0
	for run, end := range groupBy(packed, rows, runOf, len(p.fileOf)) {
		byFile[p.fileOf[run]] = append(byFile[p.fileOf[run]], packed[start:end])
		start = end
	}
	for _, runs := range byFile {
		files = append(files, p.limit(runs)...)
	}
	return files
}

// sampleOf takes one row from each stride, at random so that periodic data cannot mislead it.
func sampleOf(rows []uint32, stride int) (sample []uint32) {
	random := rand.New(rand.NewPCG(0, 0))
	for part := range slices.Chunk(rows, stride) {
		sample = append(sample, part[random.IntN(len(part))])
	}
	return sample
}

// route builds a tree for each tier from the sample, and finds each row's run in it.
func (p *packer) route(runOf []int32, rows, sample []uint32) {
	// A tier is worth a file if it has an eighth of a file's rows.
	var bounds []Weight
	for share := 1.0; share*float64(len(rows)) >= float64(p.fileRows) && share*math.MaxUint32 > tierRatio; share /= tierRatio {
		bounds = append(bounds, weightAt(share/tierRatio))
	}
	tierOf := func(row uint32) (tier int) {
		for tier < len(bounds) && p.weights[row] < bounds[tier] {
			tier++
		}
		return tier
	}

	samples := make([][]uint32, len(bounds)+1)
	for _, row := range sample {
		samples[tierOf(row)] = append(samples[tierOf(row)], row)
	}
	roots := make([]int32, len(samples))
	for tier := range roots {
		roots[tier] = p.build(samples[tier], false)
	}
	for i, row := range rows {
		node := roots[tierOf(row)]
		for node >= 0 {
			s, side := &p.splits[node], 0
			if s.keys[row] >= s.pivot {
				side = 1
			}
			node = s.next[side]
		}
		runOf[i] = ^node
	}
}

// build splits the rows that sample stands for into files, or a file's into runs.
func (p *packer) build(sample []uint32, inFile bool) int32 {
	size := p.fileRows
	if inFile {
		size = runRows
	}
	if parts := (len(sample)*p.stride + size/2) / size; parts > 1 {
		if keys, at, ok := p.bestSplit(sample, len(sample)*(parts/2)/parts); ok {
			node := len(p.splits)
			p.splits = append(p.splits, split{keys: keys, pivot: keys[sample[at]]})
			next := [2]int32{p.build(sample[:at], inFile), p.build(sample[at:], inFile)}
			p.splits[node].next = next
			return int32(node)
		}
	}
	if !inFile {
		p.files++
		return p.build(sample, true)
	}
	p.fileOf = append(p.fileOf, p.files-1)
	return ^int32(len(p.fileOf) - 1)
}

// bestSplit sorts sample by the column in which it spans the most, and returns
// a place near target at which that column's value changes.
func (p *packer) bestSplit(sample []uint32, target int) (keys []uint64, at int, ok bool) {
	spans, order := make([]float64, len(p.keys)), make([]int, len(p.keys))
	for d, keys := range p.keys {
		low, high := uint64(math.MaxUint64), uint64(0)
		for _, row := range sample {
			low, high = min(low, keys[row]), max(high, keys[row])
		}
		spans[d], order[d] = p.span(d, low, high), d
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(spans[b], spans[a]) })

	for _, d := range order {
		keys = p.keys[d]
		slices.SortFunc(sample, func(a, b uint32) int { return cmp.Compare(keys[a], keys[b]) })
		// Equal values stay together, so the split moves to the nearer end of them.
		for shift := 0; shift <= min(target, len(sample)-target)*3/4; shift++ {
			for _, at = range [...]int{target - shift, target + shift} {
				if at > 0 && at < len(sample) && keys[sample[at-1]] != keys[sample[at]] {
					return keys, at, true
				}
			}
		}
	}
	return nil, 0, false
}

// span is the share of rows that lie between two keys of column d.
func (p *packer) span(d int, low, high uint64) float64 {
	from, _ := slices.BinarySearch(p.scale[d], low)
	to, _ := slices.BinarySearch(p.scale[d], high)
	return float64(to-from) / float64(len(p.scale[d]))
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
