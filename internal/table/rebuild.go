package table

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
	"github.com/qbeast-ingest/qbeast-ingest/staging"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// patientCatchUps is how often a rebuild chases the appends before it pauses them.
const patientCatchUps = 2

// design is what a rebuild makes of a table.
type design struct {
	schema *schema.Schema
	// edit is nil if the rows stay as they are, and retyped if no value can fail it.
	edit    edit
	retyped *schema.Schema
	// index has no revisions, and changes apply to it.
	index   *qbeast.Index
	changes qbeast.Settings
}

// rebuild replaces a table's files and revisions in one commit, while appends go on.
//
//  1. It pauses other rewrites, and rewrites the files that are there.
//  2. Its commit is valid only if those are still in the table, and no others are.
//     So it also rewrites the ones that were added since, and tries again.
//  3. If the appends keep winning, it pauses them for the last of that.
//
// An append that loses to the commit is written again, or fails with [ErrSchemaChanged].
type rebuild struct {
	Correction
	transaction txn.Transaction
	// design is asked again as the schema grows.
	design func(*State) (design, error)

	others *pauser
	// covered are the files whose rows the draft has.
	covered  map[string]*File
	catchUps int
}

// dryRebuild is what a rebuild would do, as far as that is known without doing it.
func (s *State) dryRebuild() Commit { return Commit{Removed: s.Staged.plus(s.Indexed)} }

// rebuild starts again whenever another writer has removed a file.
func (t *Table) rebuild(ctx context.Context, plan rebuild) (Commit, error) {
	for {
		r := plan
		commit, err := r.attempt(ctx, t)
		if !errors.Is(err, txn.ErrConflict) {
			return commit, err
		}
		t.options.Logger.Warn("starting again", "cause", err)
	}
}

func (r *rebuild) attempt(ctx context.Context, t *Table) (Commit, error) {
	r.others = &pauser{table: t}
	defer r.others.resume(ctx)
	if err := r.others.hold(ctx, pauseRewrites); err != nil {
		return Commit{}, err
	}
	return t.apply(ctx, change{
		transaction: r.transaction, kind: Rebuild, catchUp: r.catchUp,
		write: func(ctx context.Context) (*draft, error) { return r.write(ctx, t) },
	})
}

func (r *rebuild) write(ctx context.Context, t *Table) (*draft, error) {
	if r.covered != nil { // The appends may be paused, and must not wait for the whole table.
		return nil, fmt.Errorf("%w: a purge may have taken the new files", txn.ErrConflict)
	}
	d, err := t.newDraft(ctx, nil, func(*qbeast.Index) (*qbeast.Writer, error) {
		design, err := r.design(t.State())
		if err != nil {
			return nil, err
		}
		return design.index.Append(t.Location(), design.schema, nil, design.changes)
	})
	if err != nil {
		return nil, err
	}
	d.overwrites, d.rebuild, r.covered = true, r, map[string]*File{}
	return d, r.cover(ctx, d)
}

func (r *rebuild) catchUp(ctx context.Context, d *draft) error {
	if r.catchUps++; r.catchUps > patientCatchUps {
		if err := r.others.hold(ctx, pauseAppends); err != nil {
			return err
		}
	}
	return r.cover(ctx, d)
}

// cover brings the draft up to the table as it is now.
func (r *rebuild) cover(ctx context.Context, d *draft) error {
	t := d.table
	state, files, err := t.latest(ctx)
	if err != nil {
		return err
	}
	if state.isRebuiltSince(d.base) {
		return fmt.Errorf("%w: its index was replaced", txn.ErrConflict)
	}
	design, err := r.design(state)
	if err != nil {
		return err
	}
	isBulk, activity := len(r.covered) == 0, "rewriting"
	if d.base, d.schema = state, design.schema; !isBulk {
		files, activity = slices.DeleteFunc(files, func(f *File) bool { return !r.lacks(f) }), "catching up"
	}
	d.relistStats(d.properties)
	isFew := totalsOf(files).Rows < qbeast.RowsToChoose && design.index.IsUndecided(design.changes) && design.changes.Auto == 0
	progress := r.track(activity, files, readAndWrite)
	for _, round := range staging.Split(files, fullBytes) {
		err := t.withTurn(ctx, func() error { d.index.Coverage = t.view.coverage(round); return nil })
		if err == nil {
			// What was staged a moment ago can stay so, which is the quickest.
			stages := isFew || !isBulk && !slices.ContainsFunc(round, (*File).isIndexed)
			err = d.rewrite(ctx, rewrite{files: round, edit: design.edit, stages: stages, onRead: progress, onWrite: progress})
		}
		if err != nil {
			return err
		}
		for _, f := range round {
			r.covered[f.Path] = f
		}
	}
	return nil
}

// lacks reports whether a file must yet be rewritten. A staged one suits any index.
func (r *rebuild) lacks(f *File) bool {
	return r.covered[f.Path] == nil && (f.isIndexed() || !r.transaction.Rearranges)
}

// replaces returns the files that the commit removes, if it covers the table. It has the turn.
func (r *rebuild) replaces(t *Table, base *State) ([]*File, error) {
	covered := slices.SortedFunc(maps.Values(r.covered), byAge)
	if err := t.view.checkHas(covered); err != nil {
		return nil, err
	}
	if now := t.State(); now.metadata != base.metadata {
		return nil, errBehind
	}
	for _, f := range t.view.files {
		if r.lacks(f) {
			return nil, errBehind
		}
	}
	return covered, nil
}

// isRebuiltSince reports whether all the revisions of an older state have been replaced.
func (s *State) isRebuiltSince(old *State) bool {
	before, now := old.Index.Revisions[qbeast.Staging], s.Index.Revisions[qbeast.Staging]
	return before != nil && (now == nil || now.CreatedMillis != before.CreatedMillis || !slices.Equal(now.Transformers, before.Transformers))
}
