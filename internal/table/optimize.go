package table

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"maps"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
	"github.com/qbeast-ingest/qbeast-ingest/staging"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// Optimization says how to rewrite files.
type Optimization struct {
	// RoundSize is about the bytes that one commit replaces.
	RoundSize int64
	// MaxFileSize, if set, makes files smaller than the cube size would.
	MaxFileSize int64
	// Progress hears of each file that has been read.
	Progress func(*File)
}

// Unsettled leaves out the files of each revision of which they were all
// packed together: rewriting them again would gain nothing.
func Unsettled(files []*File) []*File {
	packings, mixed := map[int64]string{}, map[int64]bool{}
	for _, f := range files {
		packing := f.Tags[packingTag]
		packings[f.Revision] = cmp.Or(packings[f.Revision], packing)
		mixed[f.Revision] = mixed[f.Revision] || packing == "" || packing != packings[f.Revision]
	}
	return slices.DeleteFunc(slices.Clone(files), func(f *File) bool { return !mixed[f.Revision] })
}

// Optimize rewrites indexed files into their own revision, so that rows above
// today's cuts move down, and indexes staged ones. It passes over any that
// another writer replaces first.
func (t *Table) Optimize(ctx context.Context, files []*File, o Optimization) (removed, added Totals, err error) {
	packing := newPacking()
	for revision, round := range t.State().rounds(files, o.RoundSize) {
		r := rewrite{files: round, revision: revision, onRead: o.Progress, fileRows: fileRows(round, o.MaxFileSize)}
		if revision != qbeast.Staging {
			r.packing = packing
		}
		commit, err := t.rewriteWhatIsLeft(ctx, r)
		if err != nil {
			return removed, added, err
		}
		removed, added = removed.plus(commit.Removed), added.plus(commit.Added)
	}
	return removed, added, nil
}

// rounds yields files in groups of one revision, and of about size bytes.
func (s *State) rounds(files []*File, size int64) iter.Seq2[int64, []*File] {
	byRevision := map[int64][]*File{}
	for _, f := range files {
		revision := f.Revision
		if s.Index.Revisions[revision] == nil {
			revision = qbeast.Staging // Samples miss a file whose revision is not declared.
		}
		byRevision[revision] = append(byRevision[revision], f)
	}
	return func(yield func(int64, []*File) bool) {
		for _, revision := range slices.Sorted(maps.Keys(byRevision)) {
			for _, round := range staging.Split(byRevision[revision], size) {
				if !yield(revision, round) {
					return
				}
			}
		}
	}
}

// fileRows returns how many rows like those of files make a file of at most size bytes, or 0 for any number.
func fileRows(files []*File, size int64) int {
	all := totalsOf(files)
	if size == 0 || all.Rows == 0 {
		return 0
	}
	const slack = 2 // The packer's largest file, against the rows that it aims at.
	return int(max(float64(size)/float64(all.Bytes)*float64(all.Rows)/slack, 1))
}

func (t *Table) rewriteWhatIsLeft(ctx context.Context, r rewrite) (Commit, error) {
	for {
		err := t.withTurn(ctx, func() error {
			r.files = slices.DeleteFunc(slices.Clone(r.files), func(f *File) bool { return t.view.files[txn.DecodePath(f.Path)] == nil })
			return nil
		})
		if err != nil || len(r.files) == 0 {
			return Commit{}, err
		}
		if commit, err := t.rearrange(ctx, r); !errors.Is(err, txn.ErrConflict) {
			return commit, err
		}
	}
}
