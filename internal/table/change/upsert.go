package change

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/keyed"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// These txns count a keyed table's changes, so that the log alone can tell them.
const (
	UpdatesApp = "qbeast-ingest/updates"
	DeletesApp = "qbeast-ingest/deletes"
)

// Upsert is an [Append] that leaves each key at most one live row. It adds the rows that win,
// and hides those that they replace or delete with deletion vectors, in the same commit.
//
// Its commit is valid only on the very files that it has searched. After a lost race it searches what the
// winner changed, and joins the vectors. It writes its rows again only if other rows of the batch now win.
type Upsert struct {
	// rows is the whole batch.
	rows Append
	plan *keyed.Plan

	search  search
	outcome keyed.Outcome
	places  []place
}

// NewUpsert takes an append whose rows are those of the changes. A table without a key gets theirs, if it has no duplicates.
func NewUpsert(rows Append, changes *keyed.Changes, rule keyed.Rule) *Upsert {
	return &Upsert{rows: rows, plan: changes.Plan(rule)}
}

// SetAside takes the late changes that cannot be decided on t as it is out of changes, and says why, by record.
// If others become so before their upsert is committed, that fails with [txn.ErrConflict].
func SetAside(ctx context.Context, t *table.Table, changes *keyed.Changes, rule keyed.Rule) (map[uint32]error, error) {
	aside := map[uint32]error{}
	for { // A record may have several changes, which go together.
		u := NewUpsert(Append{}, changes, rule)
		u.search = search{table: t, key: u.plan.Key, ids: u.plan.IDs}
		if err := u.decide(ctx, t.Snapshot()); err != nil || len(u.outcome.Undecided) == 0 {
			return aside, err
		}
		maps.Copy(aside, u.outcome.Undecided)
		changes.List = slices.DeleteFunc(changes.List, func(c keyed.Change) bool { return aside[c.Record] != nil })
	}
}

// Write implements [table.Change].
func (u *Upsert) Write(ctx context.Context, d *table.Draft) error {
	return staleIfVacuumed(u.write(ctx, d))
}

// staleIfVacuumed starts over if a file that was to be searched has gone. The table has been refreshed by then.
func staleIfVacuumed(err error) error {
	if errors.Is(err, txn.ErrConflict) {
		return table.ErrStale
	}
	return err
}

func (u *Upsert) write(ctx context.Context, d *table.Draft) (err error) {
	if err := d.Base.CheckFits(u.rows.Rows.Schema); err != nil {
		return err
	}
	u.search = search{table: d.Table, key: u.plan.Key, ids: u.plan.IDs}
	if err := u.decide(ctx, d.Base); err != nil {
		return err
	}
	winners := u.rows
	if winners.Rows, err = landing(ctx, d.Table, u.rows.Rows, u.outcome, u.places); err != nil {
		return err
	}
	winners.Direct = winners.Direct && 2*winners.Rows.Rows() > u.rows.Rows.Rows() // Otherwise they are not worth indexing yet.
	d.Key = u.plan.Key
	if err := winners.Write(ctx, d); err != nil {
		return err
	}
	return u.hide(ctx, d)
}

// CatchUp implements [table.Patient].
func (u *Upsert) CatchUp(ctx context.Context, d *table.Draft) error {
	if err := u.rows.CatchUp(ctx, d); err != nil {
		return err
	}
	now, written, places := d.Table.Snapshot(), u.outcome, u.places
	if err := now.CheckFits(u.rows.Rows.Schema); err != nil {
		return err
	}
	if err := u.decide(ctx, now); err != nil {
		return staleIfVacuumed(err)
	}
	hasOtherValue := func(c keyed.Copy) bool {
		if !c.FromTable {
			return false
		}
		before, after := places[c.From], u.places[c.From]
		return before.row != after.row || before.holder.File.Path != after.holder.File.Path
	}
	if !slices.Equal(written.Lands, u.outcome.Lands) || !slices.Equal(written.Copies, u.outcome.Copies) || slices.ContainsFunc(written.Copies, hasOtherValue) {
		return table.ErrStale
	}
	return u.hide(ctx, d)
}

// decide finds the outcome on top of a snapshot.
func (u *Upsert) decide(ctx context.Context, now *table.Snapshot) (err error) {
	if err := u.admit(ctx, now); err != nil {
		return err
	}
	held := make([]keyed.Held, len(u.plan.IDs))
	if u.search.in = now; !u.plan.Truncates {
		if err := u.search.moveTo(ctx, now); err != nil {
			return err
		}
		held, u.places = u.search.held()
	}
	if u.plan.Late != nil {
		if err := addOrigins(ctx, u.search.table, u.plan.Late, held, u.places); err != nil {
			return err
		}
	}
	u.outcome = u.plan.Resolve(held)
	return nil
}

// admit checks that the table can take the changes.
func (u *Upsert) admit(ctx context.Context, now *table.Snapshot) error {
	if !u.plan.KeepsFirst {
		if err := now.CheckMutable(); err != nil {
			return fault.Usage(err)
		}
	}
	switch {
	case !now.Key.IsSet() && !u.plan.Truncates:
		return u.search.table.CheckUnique(ctx, now, u.plan.Key)
	case now.Key.IsSet() && !now.Key.HasColumnsOf(u.plan.Key):
		return fmt.Errorf("%w: its key is %s, and that of the rows is %s", ErrRulesChanged, now.Key, u.plan.Key)
	default:
		return nil
	}
}

func (u *Upsert) hide(ctx context.Context, d *table.Draft) error {
	var hidings []table.Hiding
	for _, h := range u.search.holders {
		// A file stays even when all its rows are dead, so that a rewrite which has read it can still be committed.
		if hiding, changed := h.hide(func(m match) bool { return u.outcome.Replaces[m.key] }); changed {
			hidings = append(hidings, hiding)
		}
	}
	return d.Hide(ctx, hidings)
}

// Rebase implements [table.Change].
func (u *Upsert) Rebase(d *table.Draft, now *table.Snapshot) (table.Effect, error) {
	effect, err := u.rows.rebase(d, now)
	switch searched := u.search.in; {
	case err != nil:
		return effect, err
	case !now.HasFilesOf(searched) || !now.HasMetadataOf(searched):
		return effect, table.ErrNotYet
	case len(u.outcome.Undecided) > 0:
		return effect, fmt.Errorf("%w: the row of a key has changed", txn.ErrConflict)
	}
	effect.Changes = u.outcome.Counts
	if u.plan.Truncates {
		effect.Removes = now.Files()
		effect.Changes.Deleted += now.Totals().Rows
	}
	effect.Advances = slices.Concat(effect.Advances, tally(now, UpdatesApp, effect.Changes.Updated), tally(now, DeletesApp, effect.Changes.Deleted))
	declareKey(effect.Properties, u.plan.Key, u.plan.KeepsFirst)
	if !u.plan.KeepsFirst {
		effect.Operation, effect.Parameters = "MERGE", map[string]string{"key": u.plan.Key.String()}
		counts, metrics := effect.Changes, effect.Metrics
		metrics["numTargetRowsInserted"], metrics["numTargetRowsUpdated"], metrics["numTargetRowsDeleted"] = text(counts.Inserted), text(counts.Updated), text(counts.Deleted)
	}
	return effect, nil
}

func tally(now *table.Snapshot, app string, more int64) []txn.Advance {
	if more == 0 {
		return nil
	}
	return []txn.Advance{{AppID: app, From: now.Apps.Of(app), To: max(now.Apps.Of(app), 0) + more}}
}

// declareKey turns deletion vectors on at once, so that a reader which lacks them finds out now, and not at the first update.
func declareKey(properties map[string]string, key keyed.Key, keepsFirst bool) {
	declared, _ := json.Marshal(key) // It is plain strings.
	properties[table.KeyProperty] = string(declared)
	if !keepsFirst {
		properties["delta.enableDeletionVectors"] = "true"
	}
}
