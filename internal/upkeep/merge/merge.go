// Package merge chooses the indexed files to pack again as one.
//
// The more rows are packed together, the less of each column a file spans. So
// merging gathers packings of like size. Each merge makes a packing mergeWidth
// times larger, which bounds how often a row is rewritten, and one that is half
// full is never touched again.
package merge

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
)

const (
	mergeWidth = 8
	// A packing is full at this many cube sizes of rows, or this many bytes.
	fullCubes = 64
	fullBytes = 1 << 30
	// goodFullness is the share of that from which it is left alone.
	goodFullness = 0.5
)

func fullnessOf(rows, bytes float64, cubeSize int) float64 {
	return max(rows/float64(cubeSize)/fullCubes, bytes/fullBytes)
}

// packing is files of one partition that were indexed together.
type packing struct {
	files []*table.File
	// fullness is 1 for a packing that is full.
	fullness float64
}

// tier is the packings that are merged with each other.
type tier struct {
	level     int
	overflow  bool
	partition string
}

// Next returns the most pressing merge, or false if there is none.
func Next(s *table.Snapshot) (change.Rewrite, bool) {
	merge := change.Rewrite{Files: nextMerge(s.Files(), s.Index)}
	if len(merge.Files) > 0 && merge.Files[0].Revision == qbeast.Overflow {
		merge.Revision = qbeast.Overflow
	}
	return merge, len(merge.Files) > 0
}

// nextMerge chooses among files, which are oldest first. Small tiers go first: they gain the most for their cost.
func nextMerge(files []*table.File, index *qbeast.Index) []*table.File {
	if index.Newest == qbeast.Staging {
		return nil
	}
	tiers := map[tier][]*packing{}
	for _, p := range packings(files, index.Settings.CubeSize) {
		first := p.files[0]
		// Another writer's file is good if it is of a good size.
		if isGood := p.fullness >= goodFullness || !first.ClaimsSoundAlone() && p.fullness*fullCubes >= goodFullness; !isGood {
			key := tier{int(-math.Log(p.fullness) / math.Log(mergeWidth)), first.Revision == qbeast.Overflow, first.Partition().Key()}
			tiers[key] = append(tiers[key], p)
		}
	}
	// The same tier is often due in many partitions. They share a commit, as far as they fit in one packing.
	var merge packing
	var chosen tier
	for _, key := range slices.SortedFunc(maps.Keys(tiers), func(a, b tier) int {
		return cmp.Or(cmp.Compare(b.level, a.level), cmp.Compare(tiers[a][0].files[0].Path, tiers[b][0].files[0].Path))
	}) {
		next := due(tiers[key])
		if merge.files == nil {
			merge, chosen = next, key
		} else if key.level == chosen.level && key.overflow == chosen.overflow && merge.fullness+next.fullness <= 1 {
			merge.add(&next)
		}
	}
	if merge.files == nil {
		return smallOldRevisions(files, index)
	}
	return merge.files
}

func (p *packing) add(other *packing) {
	p.files, p.fullness = append(p.files, other.files...), p.fullness+other.fullness
}

// due returns the packings of a tier that are worth merging now, which may be none.
func due(tier []*packing) (merge packing) {
	for _, p := range tier {
		merge.add(p)
		if merge.fullness >= 1 {
			return merge
		}
	}
	if len(tier) < mergeWidth {
		return packing{}
	}
	return merge
}

// packings groups the indexed files. They stay in order, so that neighbours are close in time.
func packings(files []*table.File, cubeSize int) (all []*packing) {
	type key struct {
		tag, partition string
		overflow       bool
	}
	byKey := map[key]*packing{}
	for _, f := range files {
		if f.Revision == qbeast.Staging {
			continue
		}
		k := key{cmp.Or(f.Packing(), f.Path), f.Partition().Key(), f.Revision == qbeast.Overflow}
		if byKey[k] == nil {
			byKey[k] = &packing{}
			all = append(all, byKey[k])
		}
		byKey[k].files = append(byKey[k].files, f)
		byKey[k].fullness += fullnessOf(float64(max(f.Rows, 1)), float64(f.Size), cubeSize)
	}
	return all
}

// smallOldRevisions returns the files of those that have less than a cube of rows. Every sample walks each revision.
func smallOldRevisions(files []*table.File, index *qbeast.Index) (small []*table.File) {
	rows := map[int64]int64{}
	for _, f := range files {
		rows[f.Revision] += f.Rows
	}
	for _, f := range files {
		if f.Revision != qbeast.Staging && f.Revision < index.Newest && rows[f.Revision] < int64(index.Settings.CubeSize) {
			small = append(small, f)
		}
	}
	return small
}

// PackingsPerMerge returns how many packings of that size start a merge, and how
// many it takes if more are waiting. Both are 0 for a size that is never merged.
func PackingsPerMerge(rows, bytes float64, cubeSize int) (least, most int) {
	fullness := fullnessOf(rows, bytes, cubeSize)
	if fullness >= goodFullness {
		return 0, 0
	}
	most = int(math.Ceil(1 / fullness))
	return min(most, mergeWidth), most
}
