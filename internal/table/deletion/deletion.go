// Package deletion deletes the rows that meet a condition, for the delete command and for retention.
package deletion

import (
	"cmp"
	"context"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/filter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
)

// Condition returns a filter on the columns of s, which may change while a deletion runs.
type Condition func(s *schema.Schema) (*filter.Filter, error)

// Deletion says which rows to delete.
type Deletion struct {
	change.Correction
	Where Condition
	// Predicate, unless empty, describes the rows in the table's history.
	Predicate string
	// RoundSize is about the bytes that one commit replaces.
	RoundSize int64
	// Purges also rewrites the files in which a deletion vector hides a match, since they still hold its values.
	Purges bool

	// overdue, if set, is a condition that some row must meet for its file to be rewritten, rather than dropped whole.
	overdue Condition
	// yields, if set, is the pause that the deletion respects. It then pauses nobody.
	yields change.Pause
}

// Result is what a deletion did.
type Result struct {
	Rows int64
	// Dropped are the files in which every row matched, and Rewritten the others that held a match.
	Dropped, Rewritten table.Totals
}

// matches counts the rows of a file, and those that are to go.
type matches struct {
	rows, matching int64
	// hidesOne is set if a row that is deleted already may match too.
	hidesOne bool
}

// deleter runs a deletion.
type deleter struct {
	Deletion
	table *table.Table
	// searched has the matches in each file that has been read.
	searched map[*table.File]matches
	done     Result

	// The last search found the holders of a match, in this snapshot and with this filter.
	snapshot *table.Snapshot
	filter   *filter.Filter
	holders  []*table.File
}

// Run removes every matching row that the table holds when it is called, in one or more commits.
// If another writer replaces a file first, it searches the files that are new, and goes on.
func (d Deletion) Run(ctx context.Context, t *table.Table) (Result, error) {
	x := deleter{Deletion: d, table: t, searched: map[*table.File]matches{}}
	if err := change.RetryConflicts(ctx, func() error { return x.search(ctx) }); err != nil || len(x.holders) == 0 {
		return Result{}, err
	}
	if x.DryRun {
		x.count(x.holders)
		return x.done, nil
	}
	if x.yields == "" { // Only now, so that the long first search holds up nobody.
		others := change.Pauser{Table: t}
		defer others.Resume(ctx)
		if err := others.Hold(ctx, change.PauseRewrites); err != nil {
			return Result{}, err
		}
	}
	err := change.RetryConflicts(ctx, func() error {
		if err := x.search(ctx); err != nil {
			return err
		}
		return x.remove(ctx)
	})
	return x.done, err
}

func (x *deleter) search(ctx context.Context) (err error) {
	x.snapshot, err = x.table.Refresh(ctx)
	if err := cmp.Or(err, x.snapshot.CheckMutable()); err != nil {
		return err
	}
	x.filter, err = x.Where(x.snapshot.Schema)
	if err != nil {
		return fault.Usage(err)
	}
	// The statistics alone decide, for an index that another writer has damaged must not save a row.
	files := slices.DeleteFunc(x.snapshot.Files(), func(f *table.File) bool { return !x.filter.MayMatch(f.Ranges(x.filter)) && !x.mayHide(f) })
	unread := slices.DeleteFunc(slices.Clone(files), func(f *table.File) bool { _, ok := x.searched[f]; return ok })
	progress := x.Track("searching", unread, change.ReadOnly)
	for _, f := range unread {
		found, err := x.examine(ctx, f)
		if err != nil {
			return err
		}
		x.searched[f] = found
		progress(f)
	}
	x.holders = slices.DeleteFunc(files, func(f *table.File) bool { return x.searched[f].matching == 0 && !x.searched[f].hidesOne })
	return nil
}

// mayHide reports whether a purge must search a file's deleted rows, which its statistics need not cover.
func (x *deleter) mayHide(f *table.File) bool { return x.Purges && f.Deleted() > 0 }

// examine finds no match in a file whose rewriting can wait.
func (x *deleter) examine(ctx context.Context, f *table.File) (matches, error) {
	found, err := x.match(ctx, f, x.filter)
	if err == nil && found.matching == 0 && x.mayHide(f) {
		all, err := x.match(ctx, f.WithDeleted(), x.filter)
		found.hidesOne = all.matching > 0
		return found, err
	}
	if err != nil || x.overdue == nil || found.matching == 0 || found.matching == found.rows {
		return found, err
	}
	overdue, err := x.overdue(x.snapshot.Schema)
	if err != nil {
		return found, err
	}
	if late, err := x.match(ctx, f, overdue); late.matching == 0 || err != nil {
		return late, err
	}
	return found, nil
}

func (x *deleter) match(ctx context.Context, f *table.File, where *filter.Filter) (found matches, _ error) {
	s, matched := x.snapshot.Schema, []bool(nil)
	for rows, err := range x.table.ReadAs(ctx, f, cmp.Or(s.Project(where.Columns()), s.Project(s.Root.Children[:1]))) {
		if err != nil {
			return found, err
		}
		matched, err = where.Match(rows, matched)
		if err != nil {
			return found, err
		}
		found.rows += int64(len(matched))
		for _, goes := range matched {
			if goes {
				found.matching++
			}
		}
	}
	return found, nil
}

// remove drops the files in which every row matches, and then rewrites the other holders in rounds.
func (x *deleter) remove(ctx context.Context) error {
	whole := slices.DeleteFunc(slices.Clone(x.holders), func(f *table.File) bool { return !x.isWhole(f) })
	if len(whole) > 0 {
		if err := x.commit(ctx, change.Delete{Files: whole}); err != nil {
			return err
		}
	}
	partial := slices.DeleteFunc(x.holders, x.isWhole)
	progress := x.Track("rewriting", partial, change.ReadAndWrite)
	for revision, round := range change.Rounds(x.snapshot.Index, partial, x.RoundSize) {
		if err := x.commit(ctx, change.Delete{Files: round, Revision: revision, Where: x.filter, Schema: x.snapshot.Schema, OnFile: progress}); err != nil {
			return err
		}
	}
	return nil
}

func (x *deleter) commit(ctx context.Context, c change.Delete) error {
	c.Predicate, c.Yields = x.Predicate, x.yields
	_, err := x.table.Commit(ctx, c)
	if err == nil {
		x.count(c.Files)
	}
	return err
}

func (x *deleter) isWhole(f *table.File) bool {
	found := x.searched[f]
	return found.matching == found.rows
}

// count notes that the matches in files are gone.
func (x *deleter) count(files []*table.File) {
	for _, f := range files {
		found, totals := x.searched[f], &x.done.Rewritten
		if x.isWhole(f) {
			totals = &x.done.Dropped
		}
		x.done.Rows += found.matching
		*totals = totals.Plus(table.Totals{Files: 1, Rows: found.rows, Bytes: f.Size})
	}
}
