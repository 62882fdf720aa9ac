package merge

import (
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
)

// Dead returns the rewrite that is due because at least percent of a file's rows are deleted, or false if there is none.
//
// It also takes the files that were packed with that one and are half way there. Updates wear
// a packing down evenly, and its files would otherwise shrink one by one, each in a commit of its own.
func Dead(s *table.Snapshot, percent int) (change.Rewrite, bool) {
	isDead := func(f *table.File, share float64) bool {
		return f.Deleted() > 0 && float64(f.Deleted()) >= share*float64(percent)/100*float64(f.Rows+f.Deleted())
	}
	for _, p := range packings(s.Files(), s.Index.Settings.CubeSize) {
		if !slices.ContainsFunc(p.files, func(f *table.File) bool { return isDead(f, 1) }) {
			continue
		}
		rewrite := change.Rewrite{Packing: p.files[0].Packing()}
		rewrite.Files = slices.DeleteFunc(p.files, func(f *table.File) bool { return !isDead(f, 0.5) })
		if rewrite.Files[0].Revision == qbeast.Overflow {
			rewrite.Revision = qbeast.Overflow
		}
		return rewrite, true
	}
	return change.Rewrite{}, false
}
