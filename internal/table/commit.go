package table

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/hooks"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// errStale means that the files must be written again: the index has changed since, or a vacuum may have taken them.
var errStale = errors.New("the files are out of date")

// errBehind means that the table has files or columns that a draft must cover, and does not yet.
var errBehind = errors.New("the table has grown since")

// Kind is what a commit does.
type Kind string

// The kinds of commit.
const (
	// Stage appends rows to the staging area.
	Stage Kind = "stage"
	// Direct appends rows as indexed files.
	Direct Kind = "direct"
	// Index rewrites staged files as indexed ones.
	Index Kind = "index"
	// Merge rewrites indexed files.
	Merge Kind = "merge"
	// Delete rewrites files without some of their rows.
	Delete Kind = "delete"
	// Rebuild rewrites the table with another schema or index.
	Rebuild Kind = "rebuild"
	// Amend changes only the log.
	Amend Kind = "amend"
)

// Commit reports on a commit.
type Commit struct {
	txn.Result
	Kind           Kind
	Added, Removed Totals
	// Writing is the time that the files and hooks took, and Committing the time that the log took.
	Writing, Committing time.Duration
	// Hooks is their part of Writing.
	Hooks time.Duration
	// Err is nil if the commit was made.
	Err error
}

// Advances returns the progress that a commit records, given what the table
// holds. It is asked again after each lost race. A nil Advances records none.
type Advances func(stored txn.AppVersions) ([]txn.Advance, error)

// Fixed returns advances that do not depend on the table.
func Fixed(advances ...txn.Advance) Advances {
	return func(txn.AppVersions) ([]txn.Advance, error) { return advances, nil }
}

// change is a commit to make.
type change struct {
	transaction txn.Transaction
	advances    Advances
	replaces    []*File
	// kind may be left for the files to show.
	kind Kind
	// yields, if set, is the pause that the change must respect.
	yields pause
	// write fills a draft, and may be called again. It returns the draft even when it fails.
	write func(context.Context) (*draft, error)
	// catchUp adds to a draft that has failed with errBehind.
	catchUp func(context.Context, *draft) error
}

// apply writes and commits a change, starting again if the index changes under it.
func (t *Table) apply(ctx context.Context, c change) (commit Commit, err error) {
	for err = errStale; errors.Is(err, errStale); {
		start := time.Now()
		var d *draft
		if d, err = c.write(ctx); err == nil {
			commit, err = d.persist(ctx, c, start)
		}
		if d != nil && err != nil && !errors.Is(err, txn.ErrUndecided) {
			d.discard(ctx)
		}
	}
	if commit.Err = err; t.options.OnCommit != nil {
		t.options.OnCommit(commit)
	}
	return commit, err
}

// persist commits a draft, mending whatever does not need its files written again.
func (d *draft) persist(ctx context.Context, c change, start time.Time) (Commit, error) {
	for {
		commit, err := d.commit(ctx, c, start)
		switch {
		case errors.Is(err, errBehind):
			err = c.catchUp(ctx, d)
		case errors.Is(err, errPaused) && c.yields == pauseAppends:
			err = d.table.sitOut(ctx, pauseAppends)
		default:
			return commit, err
		}
		if err != nil {
			return commit, err
		}
	}
}

// commit returns an error only if the commit was not made, or is undecided.
func (d *draft) commit(ctx context.Context, c change, start time.Time) (commit Commit, err error) {
	t := d.table
	commit.Kind, commit.Added = d.kind(c), d.written
	transaction := c.transaction
	transaction.Adds = d.adds
	prepare := func(*txn.Snapshot) (*txn.Transaction, error) {
		err := d.prepare(&transaction, &commit, c, start)
		return &transaction, err
	}
	if len(t.options.Hooks) > 0 { // They run without the turn, so that a slow one holds up only its own commit.
		if err := t.withTurn(ctx, func() error { _, err := prepare(nil); return err }); err != nil {
			return commit, err
		}
		seen := hooks.Commit{Table: t.Location(), Operation: transaction.Operation, Actions: transaction.Actions()}
		called := time.Now()
		transaction.Tags, err = hooks.Run(ctx, t.options.Hooks, seen)
		if commit.Hooks = time.Since(called); err != nil {
			return commit, err
		}
	}

	commit.Writing = time.Since(start)
	var checkpoint *txn.Checkpoint
	err = t.withTurn(ctx, func() (err error) {
		if commit.Result, err = t.log.Commit(ctx, prepare); err == nil {
			checkpoint, t.pendingProperties = t.log.Checkpoint(), nil
			if d.index.Applied() {
				t.changes = qbeast.Settings{}
			}
		}
		_ = t.sync() // A table that cannot be read now fails the next call.
		return err
	})
	commit.Committing = time.Since(start) - commit.Writing
	if columns, why := d.index.Choice(); err == nil && why != "" {
		t.options.Logger.Info("chose the columns to index", "columns", columns.String(), "why", why)
	}
	if checkpoint != nil {
		if err := checkpoint.Write(ctx); err != nil {
			t.options.Logger.Warn("a checkpoint was not written", "version", commit.Version, "error", err)
		}
	}
	return commit, err
}

func (d *draft) kind(c change) Kind {
	switch indexed := len(d.adds) > 0 && d.adds[0].Tags != nil; {
	case c.kind != "":
		return c.kind
	case c.transaction.Rearranges && len(d.uploads) == 0:
		return Amend
	case c.transaction.Rearranges && slices.ContainsFunc(c.replaces, (*File).isIndexed):
		return Merge
	case c.transaction.Rearranges:
		return Index
	case indexed:
		return Direct
	default:
		return Stage
	}
}

// prepare fits a transaction to the table as the log now has it. It has the turn.
func (d *draft) prepare(transaction *txn.Transaction, commit *Commit, c change, start time.Time) (err error) {
	t, replaces := d.table, c.replaces
	if err := t.sync(); err != nil {
		return err
	}
	if len(d.uploads) > 0 && d.upload.MayBeVacuumed(t.State().Apps) {
		return errStale
	}
	switch {
	case c.yields.holds(t.State()):
		return errPaused
	case d.rebuild != nil:
		if replaces, err = d.rebuild.replaces(t, d.base); err != nil {
			return err
		}
	case d.overwrites:
		replaces = slices.Collect(maps.Values(t.view.files))
	case (commit.Kind == Merge || commit.Kind == Delete) && len(t.view.dependents(replaces)) > 0:
		return errStale
	}
	transaction.Replaces, commit.Removed = nil, Totals{}
	for _, f := range replaces {
		transaction.Replaces = append(transaction.Replaces, f.Add)
		commit.Removed.count(f, 1)
	}
	if c.advances != nil {
		if transaction.Advances, err = c.advances(t.State().Apps); err != nil {
			return err
		}
	}
	transaction.Metrics = commit.metrics(time.Since(start))
	transaction.Metadata, err = d.metadata(t.State())
	return err
}

// metrics uses the names that Spark gives the same operations.
func (c *Commit) metrics(took time.Duration) map[string]string {
	text := func(n int64) string { return strconv.FormatInt(n, 10) }
	metrics := map[string]string{"numOutputRows": text(c.Added.Rows), "executionTimeMs": text(took.Milliseconds())}
	switch c.Kind {
	case Amend:
		return nil
	case Index, Merge, Delete, Rebuild:
		metrics["numAddedFiles"], metrics["numAddedBytes"] = text(c.Added.Files), text(c.Added.Bytes)
	default:
		metrics["numFiles"], metrics["numOutputBytes"] = text(c.Added.Files), text(c.Added.Bytes)
	}
	if c.Kind == Delete && c.Removed.Rows > c.Added.Rows {
		metrics["numDeletedRows"], metrics["numCopiedRows"] = text(c.Removed.Rows-c.Added.Rows), text(c.Added.Rows)
	}
	if c.Removed.Files > 0 {
		metrics["numRemovedFiles"], metrics["numRemovedBytes"] = text(c.Removed.Files), text(c.Removed.Bytes)
	}
	return metrics
}
