package table

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/indexer"
	"github.com/qbeast-ingest/qbeast-ingest/internal/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/filter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/usage"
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

// matches counts the rows of a file, and those that are to go.
type matches struct{ rows, matching int64 }

// deleter runs a deletion.
type deleter struct {
	Deletion
	table *Table
	// counted has the files that have been searched. They never change.
	counted map[string]matches
	done    Deleted
}

// Delete removes every matching row that the table holds when it is called, in one or more commits.
//
// A commit replaces the files that it read, so whoever else rewrites one of
// them loses, or makes it lose. Then it searches the files that are new.
func (t *Table) Delete(ctx context.Context, deletion Deletion) (Deleted, error) {
	x, others := deleter{Deletion: deletion, table: t, counted: map[string]matches{}}, pauser{table: t}
	defer others.resume(ctx)
	for paused := deletion.background; ; {
		state, where, holders, err := x.search(ctx)
		switch {
		case err != nil || len(holders) == 0:
		case deletion.DryRun:
			x.count(holders)
		case !paused:
			if paused, err = true, others.hold(ctx, pauseRewrites); err == nil {
				continue // A rewrite may have landed during the search.
			}
		default:
			err = x.remove(ctx, state, where, holders)
		}
		if !errors.Is(err, txn.ErrConflict) {
			return x.done, err
		}
	}
}

// search returns the files that hold a match.
func (x *deleter) search(ctx context.Context) (state *State, where *filter.Filter, holders []*File, err error) {
	if state, holders, err = x.table.latest(ctx); err != nil {
		return nil, nil, nil, err
	}
	if err := state.RequireMutable(); err != nil {
		return nil, nil, nil, err
	}
	if where, err = filter.Compile(x.Where, state.Schema); err != nil {
		return nil, nil, nil, usage.Wrap(err)
	}
	var urgent *filter.Filter
	if x.urgent != "" {
		if urgent, err = filter.Compile(x.urgent, state.Schema); err != nil {
			return nil, nil, nil, err
		}
	}
	// The statistics alone decide, for an index that another writer has damaged must not save a row.
	holders = slices.DeleteFunc(holders, func(f *File) bool { return !where.MayMatch(where.Ranges(f.Stats)) })
	unread := slices.DeleteFunc(slices.Clone(holders), func(f *File) bool { _, ok := x.counted[f.Path]; return ok })
	progress := x.track("searching", unread)
	for _, f := range unread {
		found, err := x.table.match(ctx, f, state.Schema, where)
		if err == nil && urgent != nil && 0 < found.matching && found.matching < found.rows {
			var overdue matches
			if overdue, err = x.table.match(ctx, f, state.Schema, urgent); overdue.matching == 0 {
				found.matching = 0
			}
		}
		if err != nil {
			return nil, nil, nil, err
		}
		x.counted[f.Path] = found
		progress(f)
	}
	return state, where, slices.DeleteFunc(holders, func(f *File) bool { return x.counted[f.Path].matching == 0 }), nil
}

// match counts the rows of a file that pass a filter on the columns of s.
func (t *Table) match(ctx context.Context, f *File, s *schema.Schema, where *filter.Filter) (found matches, _ error) {
	rows, matched := column.NewBatch(cmp.Or(s.Project(where.Columns()), s.Project(s.Root.Children[:1]))), []bool(nil)
	for part, err := range t.Read(ctx, f, rows.Schema) {
		if rows.Truncate(0); err == nil {
			err = cmp.Or(ctx.Err(), rows.Append(part))
		}
		if err != nil {
			return found, err
		}
		matched = where.Match(rows, matched)
		for _, goes := range matched {
			if found.rows++; goes {
				found.matching++
			}
		}
	}
	return found, nil
}

// without is the edit that leaves out the rows that pass a filter on the columns of s.
func without(s *schema.Schema, where *filter.Filter) edit {
	return func(wanted *schema.Schema) (*schema.Schema, func(*column.Batch) (*column.Batch, error)) {
		reads, err := schema.Merge(wanted, cmp.Or(s.Project(where.Columns()), wanted))
		if err != nil { // The table has been altered, so its files are others too.
			return wanted, func(*column.Batch) (*column.Batch, error) { return nil, ErrSchemaChanged }
		}
		kept, matched := column.NewBatch(reads), []bool(nil)
		return reads, func(rows *column.Batch) (*column.Batch, error) {
			if matched = where.Match(rows, matched); !slices.Contains(matched, true) {
				return rows, nil
			}
			kept.Truncate(0)
			for row, goes := range matched {
				if !goes {
					kept.AppendRow(rows, row)
				}
			}
			return kept, nil
		}
	}
}

func (x *deleter) isWhole(f *File) bool { return x.counted[f.Path].matching == x.counted[f.Path].rows }

func (x *deleter) remove(ctx context.Context, state *State, where *filter.Filter, holders []*File) error {
	c := change{transaction: txn.Transaction{Operation: "DELETE"}, kind: Delete}
	if !x.Unlogged {
		c.transaction.Parameters = map[string]string{"predicate": x.Where}
	}
	if x.background {
		c.yields = pauseRewrites
	}
	partial := slices.DeleteFunc(slices.Clone(holders), x.isWhole)
	if c.replaces = slices.DeleteFunc(holders, func(f *File) bool { return !x.isWhole(f) }); len(c.replaces) > 0 {
		if _, err := x.table.rewrite(ctx, rewrite{}, c); err != nil {
			return err
		}
		x.count(c.replaces)
	}
	progress := x.track("rewriting", partial)
	for revision, round := range state.rounds(partial, x.RoundSize) {
		c.replaces = round
		r := rewrite{files: round, revision: revision, stages: revision == indexer.Staging, edit: without(state.Schema, where), progress: progress}
		if _, err := x.table.rewrite(ctx, r, c); err != nil {
			return err
		}
		x.count(round)
	}
	return nil
}

// count notes that the matches in files are gone.
func (x *deleter) count(files []*File) {
	for _, f := range files {
		found, totals := x.counted[f.Path], &x.done.Rewritten
		if x.done.Rows += found.matching; x.isWhole(f) {
			totals = &x.done.Dropped
		}
		*totals = totals.plus(Totals{Files: 1, Rows: found.rows, Bytes: f.Size})
	}
}
