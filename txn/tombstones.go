package txn

import (
	"cmp"
	"maps"
	"time"
)

// leastThinning is the number of tombstones up to which all are kept.
const leastThinning = 1024

// tombstoneLife outlasts the retention of a tombstone's file by three of the daemon's vacuums, which come hourly unless
// the retention is shorter. A file that loses its tombstone unseen looks like an upload that may yet be committed.
func tombstoneLife(retention time.Duration) time.Duration {
	return retention + 3*min(max(retention, 2*time.Minute), time.Hour)
}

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
