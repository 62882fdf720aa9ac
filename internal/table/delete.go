package table

import (
	"cmp"
	"context"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/filter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// Deletion says which rows to delete.
type Deletion struct {
	Correction
	// Where is a condition for [filter.Compile].
	Where string
	// Unlogged keeps the condition out of the log, for the values that it names.
	Unlogged bool
	// RoundSize is about the bytes that one commit replaces.
	RoundSize int64

	// urgent, if set, is a condition that some row must meet for its file to be rewritten, rather than dropped whole.
	urgent string
	// background means that the deletion yields to corrections, and pauses nobody.
	background bool
}

// Deleted is what a deletion did.
type Deleted struct {
	Rows int64
	// Dropped are the files in which every row matched, and Rewritten the others that held a match.
	Dropped, Rewritten Totals
}

// tally counts the rows of a file, and those that are to go.
type tally struct{ rows, matching int64 }

// deleter runs a deletion.
type deleter struct {
	Deletion
	table *Table
	// searched has a tally for each path that has been read. A file never changes.
	searched map[string]tally
	done     Deleted

	// The last search found the holders of a match, in this state and with this filter.
	state   *State
	where   *filter.Filter
	holders []*File
}

// Delete removes every matching row that the table holds when it is called, in one or more commits.
//
// A commit is valid only while the files that it replaces are in the table. So of two
// writers that rewrite a file one loses, and no row comes back. If the deletion
// is the one, it searches the files that are new, and goes on.
func (t *Table) Delete(ctx context.Context, deletion Deletion) (Deleted, error) {
	x := deleter{Deletion: deletion, table: t, searched: map[string]tally{}}
	if err := untilUnopposed(func() error { return x.search(ctx) }); err != nil || len(x.holders) == 0 {
		return Deleted{}, err
	}
	if x.DryRun {
		x.count(x.holders)
		return x.done, nil
	}
	if !x.background { // Only now, so that the long first search holds up nobody.
		others := pauser{table: t}
		defer others.resume(ctx)
		if err := others.hold(ctx, pauseRewrites); err != nil {
			return Deleted{}, err
		}
	}
	err := untilUnopposed(func() error {
		if err := x.search(ctx); err != nil {
			return err
		}
		return x.remove(ctx)
	})
	return x.done, err
}

func (x *deleter) search(ctx context.Context) error {
	state, files, err := x.table.latest(ctx)
	if err == nil {
		err = state.requireMutable()
	}
	if err != nil {
		return err
	}
	where, err := filter.Compile(x.Where, state.Schema)
	if err != nil {
		return fault.Usage(err)
	}
	x.state, x.where = state, where
	// The statistics alone decide, for an index that another writer has damaged must not save a row.
	files = slices.DeleteFunc(files, func(f *File) bool { return !where.MayMatch(f.Ranges(where)) })
	unread := slices.DeleteFunc(slices.Clone(files), func(f *File) bool { _, ok := x.searched[f.Path]; return ok })
	progress := x.track("searching", unread, readOnly)
	for _, f := range unread {
		found, err := x.examine(ctx, f)
		if err != nil {
			return err
		}
		x.searched[f.Path] = found
		progress(f)
	}
	x.holders = slices.DeleteFunc(files, func(f *File) bool { return x.searched[f.Path].matching == 0 })
	return nil
}

// examine finds no match in a file whose rewriting can wait.
func (x *deleter) examine(ctx context.Context, f *File) (tally, error) {
	found, err := x.tally(ctx, f, x.where)
	if err != nil || x.urgent == "" || found.matching == 0 || found.matching == found.rows {
		return found, err
	}
	urgent, err := filter.Compile(x.urgent, x.state.Schema)
	if err != nil {
		return found, err
	}
	if overdue, err := x.tally(ctx, f, urgent); overdue.matching == 0 || err != nil {
		return overdue, err
	}
	return found, nil
}

func (x *deleter) tally(ctx context.Context, f *File, where *filter.Filter) (found tally, _ error) {
	s, matched := x.state.Schema, []bool(nil)
	for rows, err := range x.table.readAs(ctx, f, cmp.Or(s.Project(where.Columns()), s.Project(s.Root.Children[:1]))) {
		if err != nil {
			return found, err
		}
		matched, err = where.Match(rows, matched)
		if err != nil {
			return found, err
		}
		for _, goes := range matched {
			if found.rows++; goes {
				found.matching++
			}
		}
	}
	return found, nil
}

// remove drops the files in which every row matches, and then rewrites the other holders in rounds.
func (x *deleter) remove(ctx context.Context) error {
	whole := slices.DeleteFunc(slices.Clone(x.holders), func(f *File) bool { return !x.isWhole(f) })
	if len(whole) > 0 {
		if err := x.replace(ctx, whole, rewrite{}); err != nil {
			return err
		}
	}
	partial := slices.DeleteFunc(x.holders, x.isWhole)
	progress := x.track("rewriting", partial, readAndWrite)
	for revision, round := range x.state.rounds(partial, x.RoundSize) {
		err := x.replace(ctx, round, rewrite{
			files: round, revision: revision, stages: revision == qbeast.Staging,
			edit: without(x.state.Schema, x.where), onRead: progress, onWrite: progress,
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// replace commits what r makes in place of files.
func (x *deleter) replace(ctx context.Context, files []*File, r rewrite) error {
	c := change{transaction: txn.Transaction{Operation: "DELETE"}, kind: Delete, replaces: files}
	if !x.Unlogged {
		c.transaction.Parameters = map[string]string{"predicate": x.Where}
	}
	if x.background {
		c.yields = pauseRewrites
	}
	_, err := x.table.rewrite(ctx, r, c)
	if err == nil {
		x.count(files)
	}
	return err
}

func (x *deleter) isWhole(f *File) bool {
	found := x.searched[f.Path]
	return found.matching == found.rows
}

// count notes that the matches in files are gone.
func (x *deleter) count(files []*File) {
	for _, f := range files {
		found, totals := x.searched[f.Path], &x.done.Rewritten
		if x.done.Rows += found.matching; x.isWhole(f) {
			totals = &x.done.Dropped
		}
		*totals = totals.plus(Totals{Files: 1, Rows: found.rows, Bytes: f.Size})
	}
}
