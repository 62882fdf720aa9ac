package change

import (
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
	"github.com/qbeast-ingest/qbeast-ingest/staging"
)

// Rewrite replaces files with indexed ones that hold the same rows.
// It fails with [txn.ErrConflict] if another writer gets to one of them first.
type Rewrite struct {
	carriesDeletions
	Files []*table.File
	// Revision takes the rows. Staging stands for the newest, which may be outgrown.
	Revision int64
	// FileRows, if set, is about the most rows in a file.
	FileRows int
	// Packing, if set, marks the new files as packed together with those of other commits.
	Packing string
	// OnRead, if set, hears of each file that has been read.
	OnRead func(*table.File)
}

func (r Rewrite) replacement() replacement { return replacement{files: r.Files, yields: PauseRewrites} }

// Write implements [table.Change].
func (r Rewrite) Write(ctx context.Context, d *table.Draft) error {
	if err := r.replacement().begin(ctx, d, r.Revision); err != nil {
		return err
	}
	d.Packing, d.Index.FileRows = r.Packing, r.FileRows
	return rowCopy{files: r.Files, onRead: r.OnRead}.into(ctx, d)
}

// Rebase implements [table.Change].
func (r Rewrite) Rebase(d *table.Draft, now *table.Snapshot) (table.Effect, error) {
	effect, err := r.replacement().rebase(d, now)
	effect.Kind, effect.Operation, effect.Rearranges = Indexed, "OPTIMIZE", true
	if slices.ContainsFunc(r.Files, (*table.File).IsIndexed) {
		effect.Kind = Merged
	}
	return effect, err
}

// Rounds yields files in groups that one rewrite can take: each is of one revision, and of about size bytes.
func Rounds(index *qbeast.Index, files []*table.File, size int64) iter.Seq2[int64, []*table.File] {
	byRevision := map[int64][]*table.File{}
	for _, f := range files {
		revision := f.Revision
		if index.Revisions[revision] == nil {
			revision = qbeast.Staging // Samples miss a file whose revision is not declared.
		}
		byRevision[revision] = append(byRevision[revision], f)
	}
	return func(yield func(int64, []*table.File) bool) {
		for _, revision := range slices.Sorted(maps.Keys(byRevision)) {
			table.SortByPartition(byRevision[revision])
			for _, round := range staging.Split(byRevision[revision], size) {
				if !yield(revision, round) {
					return
				}
			}
		}
	}
}
