// Package optimize rewrites files for a better layout, and indexes staged ones, on request.
package optimize

import (
	"context"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
)

// Job says how to rewrite files.
type Job struct {
	// RoundSize is about the bytes that one commit replaces.
	RoundSize int64
	// MaxFileSize, if set, makes files smaller than the cube size would.
	MaxFileSize int64
	// Progress hears of each file that has been read.
	Progress func(*table.File)
}

// Run rewrites indexed files into their own revision, so that rows above
// today's cuts move down, and indexes staged ones. It passes over any that
// another writer replaces first.
func (j Job) Run(ctx context.Context, t *table.Table, files []*table.File) (removed, added table.Totals, _ error) {
	packing := table.NewPacking()
	for revision, round := range change.Rounds(t.Snapshot().Index, files, j.RoundSize) {
		rewrite := change.Rewrite{Files: slices.Clone(round), Revision: revision, OnRead: j.Progress, FileRows: fileRows(round, j.MaxFileSize)}
		if revision != qbeast.Staging {
			rewrite.Packing = packing
		}
		err := change.RetryConflicts(ctx, func() error {
			rewrite.Files = slices.DeleteFunc(rewrite.Files, func(f *table.File) bool { return t.Snapshot().Current(f) == nil })
			if len(rewrite.Files) == 0 {
				return nil
			}
			commit, err := t.Commit(ctx, rewrite)
			if err == nil {
				removed, added = removed.Plus(commit.Removed), added.Plus(commit.Added)
			}
			return err
		})
		if err != nil {
			return removed, added, err
		}
	}
	return removed, added, nil
}

// fileRows returns how many rows like those of files make a file of at most size bytes, or 0 for any number.
func fileRows(files []*table.File, size int64) int {
	all := table.TotalsOf(files...)
	if size == 0 || all.Rows == 0 {
		return 0
	}
	const slack = 2 // The packer's largest file, against the rows that it aims at.
	return int(max(float64(size)/float64(all.Bytes)*float64(all.Rows)/slack, 1))
}
