package indexer

import (
	"math/bits"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/cores"
)

// kdTree sorts rows into leaves: first into tiers by weight, then by their keys.
type kdTree struct {
	// tiers has the descending weights at which tiers meet, and roots the first node of each tier.
	tiers  []Weight
	roots  []int32
	splits []split
	leaves int
}

// split sends a row to next[0] if its key is below the pivot, else to next[1].
// A node is the index of a split or, if negative, the complement of a leaf's.
type split struct {
	column int
	pivot  uint64
	next   [2]int32
}

func (t *kdTree) tierOf(w Weight) (tier int) {
	for tier < len(t.tiers) && w < t.tiers[tier] {
		tier++
	}
	return tier
}

// route returns the rows of each leaf, in the order given.
func (t *kdTree) route(p *space, rows []uint32) [][]uint32 {
	// Deep in the tree a node's rows are far apart. Within one block their keys are still in the processor's cache.
	blocks := slices.Collect(slices.Chunk(rows, max(blockRows, 16*t.leaves)))
	routed := make([][][]uint32, len(blocks))
	cores.Each(len(blocks), cores.For(len(rows)), func(i int) { routed[i] = t.routeBlock(p, blocks[i]) })

	leaves, all := make([][]uint32, t.leaves), make([]uint32, 0, len(rows))
	for leaf := range leaves {
		start := len(all)
		for _, block := range routed {
			all = append(all, block[leaf]...)
		}
		leaves[leaf] = all[start:len(all):len(all)]
	}
	return leaves
}

func (t *kdTree) routeBlock(p *space, rows []uint32) [][]uint32 {
	tierOf, sorted, spare := make([]uint16, len(rows)), make([]uint32, len(rows)), make([]uint32, len(rows))
	for i, row := range rows {
		tierOf[i] = uint16(t.tierOf(p.weights[row]))
	}
	leaves := make([][]uint32, t.leaves)
	var descend func(node int32, rows []uint32)
	descend = func(node int32, rows []uint32) {
		if node < 0 {
			leaves[^node] = rows
			return
		}
		s := t.splits[node]
		below := partition(rows, spare, p.keys[s.column], s.pivot)
		descend(s.next[0], rows[:below])
		descend(s.next[1], rows[below:])
	}
	start := 0
	for tier, end := range groupBy(sorted, rows, tierOf, len(t.roots)) {
		descend(t.roots[tier], sorted[start:end])
		start = end
	}
	return leaves
}

// partition moves the rows whose key is below pivot to the front, stably, and counts them.
// It has no branch, because one at a median would be mispredicted half of the time.
func partition(rows, spare []uint32, keys []uint64, pivot uint64) (below int) {
	for i, row := range rows {
		_, isBelow := bits.Sub64(keys[row], pivot, 0)
		rows[below], spare[i-below] = row, row
		below += int(isBelow)
	}
	copy(rows[below:], spare)
	return below
}
