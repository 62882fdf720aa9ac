package txn

import (
	"cmp"
	"maps"
)

// leastThinning is the number of tombstones up to which all are kept.
const leastThinning = 1024

// thinTombstones drops those of deletion vectors that tell a vacuum nothing, since later ones name the same data file and the same file of vectors.
// A commit of upserts gives most files a new vector, so a week of them would otherwise leave millions.
func (s *Snapshot) thinTombstones() {
	isLater := func(a, b *Remove) bool {
		return b == nil || cmp.Or(cmp.Compare(a.DeletionTimestamp, b.DeletionTimestamp), cmp.Compare(a.Path, b.Path), cmp.Compare(a.DeletionVector.ID(), b.DeletionVector.ID())) > 0
	}
	byPath, byVectorFile := map[string]*Remove{}, map[string]*Remove{}
	for file, remove := range s.tombstones {
		if remove.DeletionVector == nil {
			continue
		}
		if isLater(remove, byPath[file.path]) {
			byPath[file.path] = remove
		}
		if vectorFile := remove.DeletionVector.PathOrInlineDV; isLater(remove, byVectorFile[vectorFile]) {
			byVectorFile[vectorFile] = remove
		}
	}
	maps.DeleteFunc(s.tombstones, func(file logicalFile, remove *Remove) bool {
		return remove.DeletionVector != nil && remove != byPath[file.path] && remove != byVectorFile[remove.DeletionVector.PathOrInlineDV]
	})
	s.thinned = len(s.tombstones)
}
