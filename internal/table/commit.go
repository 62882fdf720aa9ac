package table

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/hooks"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/keyed"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// Change is one commit to make. Package change has the kinds.
type Change interface {
	// Write makes the commit's files, for the draft's base. After [ErrStale] it is called again, with a new draft.
	Write(ctx context.Context, d *Draft) error
	// Rebase returns the commit to make on top of now, or says why there can be none.
	// It is called again after each lost race. The table is locked meanwhile, so it must do no I/O.
	Rebase(d *Draft, now *Snapshot) (Effect, error)
}

// Patient is a change that can keep its files when [Change.Rebase] fails with [ErrNotYet].
type Patient interface {
	Change
	// CatchUp waits, or adds to the draft, so that the change can be rebased again.
	CatchUp(ctx context.Context, d *Draft) error
}

var (
	// ErrStale means that a change's files must be written again: the index has changed since, or a vacuum may have taken them.
	ErrStale = errors.New("the files are out of date")
	// ErrNotYet means that a [Patient] change has to catch up with the table before it can be committed.
	ErrNotYet = errors.New("the table has moved on")
)

// Effect is what a commit does beside adding its draft's files.
type Effect struct {
	Kind Kind
	// Operation, Parameters and Metrics go into the table's history.
	Operation           string
	Parameters, Metrics map[string]string
	// Rearranges promises that no row is added or removed, so that streaming readers skip the commit.
	Rearranges bool
	// Changes counts what was done to keys.
	Changes keyed.Counts

	Removes  []*File
	Advances []txn.Advance
	// Schema and Properties are those of the table after the commit.
	Schema     *schema.Schema
	Properties map[string]string
	// PartitionColumns, unless nil, replace the table's.
	PartitionColumns []string
}

// Kind labels a commit in logs and metrics.
type Kind string

// Commit reports on a commit.
type Commit struct {
	txn.Result
	Kind           Kind
	Added, Removed Totals
	Changes        keyed.Counts
	// Writing is the time that the files and hooks took, and Committing the time that the log took.
	Writing, Committing time.Duration
	// Hooks is their part of Writing.
	Hooks time.Duration
	// Err is nil if the commit was made.
	Err error
}

// Commit writes and commits a change. After any error but [txn.ErrUndecided], nothing was committed.
func (t *Table) Commit(ctx context.Context, c Change) (commit Commit, err error) {
	for err = ErrStale; errors.Is(err, ErrStale); {
		d := t.newDraft()
		err = c.Write(ctx, d)
		if err == nil {
			commit, err = d.commitPatiently(ctx, c)
		}
		if err != nil && !errors.Is(err, txn.ErrUndecided) {
			d.discard(ctx)
		}
		d.returnMemory()
	}
	commit.Err = err
	if t.options.OnCommit != nil {
		t.options.OnCommit(commit)
	}
	return commit, err
}

func (d *Draft) commitPatiently(ctx context.Context, c Change) (Commit, error) {
	for {
		commit, err := d.commit(ctx, c)
		patient, ok := c.(Patient)
		if !ok || !errors.Is(err, ErrNotYet) {
			return commit, err
		}
		d.CatchUps++
		if err := patient.CatchUp(ctx, d); err != nil {
			return commit, err
		}
	}
}

func (d *Draft) commit(ctx context.Context, c Change) (commit Commit, err error) {
	t := d.Table
	tags, err := d.runHooks(ctx, c, &commit)
	if err != nil {
		return commit, err
	}
	commit.Writing = time.Since(d.Started)
	var checkpoint *txn.Checkpoint
	err = t.locked(ctx, func() (err error) {
		commit.Result, err = t.log.Commit(ctx, func(*txn.Snapshot) (*txn.Transaction, error) { return d.rebase(c, tags, &commit) })
		if err == nil {
			checkpoint, t.pending.properties = t.log.Checkpoint(), nil
			d.cacheVectors()
			if d.Index.Applied() {
				t.pending.index = qbeast.Settings{}
			}
		}
		_ = t.sync() // A table that cannot be read now fails the next call.
		return err
	})
	commit.Committing = time.Since(d.Started) - commit.Writing
	if columns, why := d.Index.Choice(); err == nil && why != "" {
		t.Logger().Info("chose the columns to index", "columns", columns.String(), "why", why)
	}
	if checkpoint != nil {
		if err := checkpoint.Write(ctx); err != nil {
			t.Logger().Warn("a checkpoint was not written", "version", commit.Version, "error", err)
		}
	}
	return commit, err
}

// runHooks leaves the table unlocked while they run, so that a slow one holds up only its own commit.
func (d *Draft) runHooks(ctx context.Context, c Change, commit *Commit) (hooks.Tags, error) {
	t := d.Table
	if len(t.options.Hooks) == 0 {
		return nil, nil
	}
	var transaction *txn.Transaction
	err := t.locked(ctx, func() (err error) {
		transaction, err = d.rebase(c, nil, commit)
		return err
	})
	if err != nil {
		return nil, err
	}
	called := time.Now()
	tags, err := hooks.Run(ctx, t.options.Hooks, hooks.Commit{Table: t.Location(), Operation: transaction.Operation, Actions: transaction.Actions()})
	commit.Hooks = time.Since(called)
	return tags, err
}

// rebase fits a change to the table as the log now has it, and describes it in commit. The table is locked.
func (d *Draft) rebase(c Change, tags hooks.Tags, commit *Commit) (*txn.Transaction, error) {
	if err := d.Table.sync(); err != nil {
		return nil, err
	}
	now := d.Table.Snapshot()
	if d.Base.Exists() && (!now.Exists() || now.metadata.ID != d.Base.metadata.ID) {
		return nil, fmt.Errorf("%s was deleted while it was being written; start again to make it anew", d.Table.Location())
	}
	if len(d.uploads) > 0 && d.upload.MayBeVacuumed(now.Apps) {
		return nil, ErrStale
	}
	effect, err := c.Rebase(d, now)
	if err == nil {
		err = d.declareFieldIDs(now, effect.Properties)
	}
	if err != nil {
		return nil, err
	}
	commit.Kind, commit.Added, commit.Removed, commit.Changes = effect.Kind, d.Written(), TotalsOf(effect.Removes...), effect.Changes
	adds, replaced := d.withHidden()
	transaction := &txn.Transaction{
		Operation: effect.Operation, Parameters: effect.Parameters, Metrics: effect.Metrics, Tags: tags,
		Rearranges: effect.Rearranges, Advances: effect.Advances, Adds: addsOf(adds), Replaces: namesOf(append(replaced, effect.Removes...)),
	}
	transaction.Metadata, err = now.metadataAfter(effect)
	return transaction, err
}

func addsOf(files []*File) []*txn.Add {
	adds := make([]*txn.Add, len(files))
	for i, f := range files {
		adds[i] = f.Add()
	}
	return adds
}

// namesOf leaves out the statistics and tags, which the removal of a file does not need.
func namesOf(files []*File) []*txn.Add {
	adds := make([]*txn.Add, len(files))
	for i, f := range files {
		adds[i] = &txn.Add{Path: f.Path, PartitionValues: f.PartitionValues, Size: f.Size, DeletionVector: f.DeletionVector}
	}
	return adds
}
