package qbeast

import (
	"maps"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/indexer"
)

// MissingCuts returns the empty blocks that would make a file of the index sound alone.
//
// qbeast-spark's files rely on cuts that only other files record. Before any
// of those is removed, each file that stays must be given its own.
func (ix *Index) MissingCuts(blocks []Block) (missing []Block) {
	if len(ix.Settings.Columns) == 0 { // The file's tags have outlived their index, and no reader follows them.
		return nil
	}
	// A reader must go on below a cube for any sample that wants a row there.
	needed := map[CubeID]Weight{}
	for _, b := range blocks {
		for id := b.Cube; id != ""; {
			id = id.Parent(len(ix.Settings.Columns))
			if cut, ok := needed[id]; !ok || b.MinWeight < cut {
				needed[id] = min(b.MinWeight, indexer.MaxWeight-1) // An empty block must not be a leaf.
			}
		}
	}
	for _, b := range blocks {
		if cut, ok := needed[b.Cube]; ok && b.MaxWeight <= cut {
			delete(needed, b.Cube)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(needed)) {
		missing = append(missing, Block{Cube: id, MinWeight: indexer.MaxWeight, MaxWeight: needed[id]})
	}
	return missing
}
