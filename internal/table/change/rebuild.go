package change

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
	"github.com/qbeast-ingest/qbeast-ingest/staging"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

const (
	// patientCatchUps is how often a rebuild chases the appends before it pauses them.
	patientCatchUps = 2
	// rebuildRound is the bytes of files that a rebuild packs together.
	rebuildRound = 1 << 30
)

// Design is what a rebuild makes of a table.
type Design struct {
	Schema *schema.Schema
	// Edit is nil if the rows stay as they are.
	Edit RowEdit
	// Index has no revisions, and Changes apply to it.
	Index   *qbeast.Index
	Changes qbeast.Settings
}

// Rebuild replaces a table's files and revisions in one commit, while appends go on.
//
//  1. It pauses other rewrites, and rewrites the files that are there.
//  2. Its commit is valid only if those are still in the table, and no others are.
//     So it also rewrites the ones that were added since, and tries again.
//  3. If the appends keep winning, it pauses them for the last of that.
//
// An append that loses to the commit is written again, or fails with [table.ErrSchemaChanged].
type Rebuild struct {
	Correction
	Operation string
	// Design is asked again as the schema grows.
	Design func(*table.Snapshot) (Design, error)
}

// Run starts again whenever another writer has removed a file. A dry run reports only the files that would be removed.
func (r Rebuild) Run(ctx context.Context, t *table.Table) (commit table.Commit, err error) {
	if _, err := r.Design(t.Snapshot()); err != nil || r.DryRun {
		return table.Commit{Removed: t.Snapshot().Totals()}, err
	}
	var hasLostKeys bool
	err = RetryConflicts(ctx, func() (err error) {
		attempt := &rebuilding{Rebuild: r, others: Pauser{Table: t}}
		defer attempt.others.Resume(ctx)
		if err := attempt.others.Hold(ctx, PauseRewrites); err != nil {
			return err
		}
		if hasLostKeys { // It changes their values, so deletions cannot be carried over.
			if err := attempt.others.Hold(ctx, PauseAppends); err != nil {
				return err
			}
		}
		commit, err = t.Commit(ctx, attempt)
		hasLostKeys = hasLostKeys || errors.Is(err, errAmbiguous)
		if errors.Is(err, txn.ErrConflict) {
			t.Logger().Warn("starting again", "cause", err)
		}
		return err
	})
	return commit, err
}

// rebuilding is one attempt at a rebuild.
type rebuilding struct {
	Rebuild
	others Pauser
	// keepsRows means that no value changes, so that staged files can stay.
	keepsRows bool
	// covered has the paths of the draft's sources.
	covered map[string]bool
}

// Write implements [table.Change].
func (r *rebuilding) Write(ctx context.Context, d *table.Draft) error {
	if r.covered != nil { // The appends may be paused, and must not wait for the whole table.
		return fmt.Errorf("%w: a purge may have taken the new files", txn.ErrConflict)
	}
	design, err := r.Design(d.Base)
	if err != nil {
		return err
	}
	if err := d.ToNewIndex(design.Schema, design.Index, design.Changes); err != nil {
		return err
	}
	r.keepsRows, r.covered = design.Edit == nil, map[string]bool{}
	return r.cover(ctx, d)
}

// CatchUp implements [table.Patient].
func (r *rebuilding) CatchUp(ctx context.Context, d *table.Draft) error {
	if d.CatchUps > patientCatchUps {
		if err := r.others.Hold(ctx, PauseAppends); err != nil {
			return err
		}
	}
	return r.cover(ctx, d)
}

// cover brings the draft up to the table as it is now.
func (r *rebuilding) cover(ctx context.Context, d *table.Draft) error {
	now, err := d.Table.Refresh(ctx)
	if err != nil {
		return err
	}
	if now.IsRebuiltSince(d.Base) {
		return fmt.Errorf("%w: its index was replaced", txn.ErrConflict)
	}
	design, err := r.Design(now)
	if err != nil {
		return err
	}
	if absent, err := carry(ctx, d, now); err != nil || absent > 0 {
		return cmp.Or(err, errAmbiguous)
	}
	d.Base = now
	if err := d.SetSchema(design.Schema); err != nil {
		return err
	}
	relistStats(d, d.Properties)
	files, activity, isFirst := now.Files(), "rewriting", len(r.covered) == 0
	if !isFirst {
		files, activity = slices.DeleteFunc(files, r.isDone), "catching up"
	}
	isFew := table.TotalsOf(files...).Rows < qbeast.RowsToChoose && design.Index.IsUndecided(design.Changes) && design.Changes.Auto == 0
	d.OnWrite = r.Track(activity, files, ReadAndWrite)
	d.CheckViable = func(now *table.Snapshot) error { return now.CheckCurrent(d.Sources) }
	table.SortByPartition(files)
	for _, round := range staging.Split(files, rebuildRound) {
		for _, f := range round {
			r.covered[f.Path], d.Sources = true, append(d.Sources, f)
		}
		d.Index.Coverage = now.Coverage(round)
		// What was staged a moment ago can stay so, which is the quickest.
		stages := isFew || !isFirst && !slices.ContainsFunc(round, (*table.File).IsIndexed)
		if err := (rowCopy{files: round, edit: design.Edit, stages: stages, onRead: d.OnWrite}).into(ctx, d); err != nil {
			return err
		}
	}
	return nil
}

// isDone reports whether a file needs no more rewriting. A staged one suits any index.
func (r *rebuilding) isDone(f *table.File) bool {
	return r.covered[f.Path] || r.keepsRows && !f.IsIndexed()
}

// Rebase implements [table.Change].
func (r *rebuilding) Rebase(d *table.Draft, now *table.Snapshot) (table.Effect, error) {
	if err := now.CheckCurrent(d.Sources); err != nil {
		return table.Effect{}, err
	}
	if !now.HasMetadataOf(d.Base) || now.CheckHas(d.Sources) != nil || len(slices.DeleteFunc(now.Files(), r.isDone)) > 0 {
		return table.Effect{}, table.ErrNotYet
	}
	effect, err := d.Supersede(now)
	if err != nil {
		return effect, err
	}
	effect.Kind, effect.Operation, effect.Rearranges = Rebuilt, r.Operation, r.keepsRows
	effect.Removes, effect.Metrics = d.Sources, rewriteMetrics(d, d.Sources)
	relistStats(d, effect.Properties)
	return effect, qbeast.NoteReplaced(effect.Properties, now.Index.Settings)
}
