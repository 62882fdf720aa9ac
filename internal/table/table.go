// Package table joins the Delta log, the index and the data files. The daemon
// and every command write through it.
package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/qbeast-ingest/qbeast-ingest/hooks"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// Options are a writer's settings.
type Options struct {
	// Index is applied once, by the next indexing, where it differs from the table's.
	Index qbeast.Settings
	// Properties are set once, by the next commit.
	Properties map[string]string
	Hooks      []hooks.Hook
	// Schema is the schema of a table that does not exist yet.
	Schema *schema.Schema
	// BatchSize is the most bytes of rows that a rewrite holds in memory.
	BatchSize int64
	Logger    *slog.Logger
	// OnCommit hears of each commit, made or failed. It must not block.
	OnCommit func(Commit)
}

// Table is one Qbeast table. It is safe for concurrent use.
type Table struct {
	store   store.Store
	options Options
	state   atomic.Pointer[State]

	// turn guards the fields below. It is held through a commit, and so through an outage.
	turn *semaphore.Weighted
	log  *txn.Log
	view view
	// These are the user's settings that the table does not have yet.
	changes           qbeast.Settings
	pendingProperties map[string]string
}

// Open returns the Qbeast table at s for writing, after checking the options against it. It need not exist.
func Open(ctx context.Context, s store.Store, options Options) (*Table, error) {
	t, err := OpenDelta(ctx, s, options)
	if err == nil {
		err = t.RequireQbeast()
	}
	if err == nil {
		err = t.ApplySettings()
	}
	return t, err
}

// OpenDelta returns whatever Delta table is at s, if any, with the options unchecked.
func OpenDelta(ctx context.Context, s store.Store, options Options) (_ *Table, err error) {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	t := &Table{store: s, options: options, turn: semaphore.NewWeighted(1), view: newView(), pendingProperties: options.Properties}
	if t.log, err = txn.Open(ctx, s); err == nil {
		err = t.sync()
	}
	if err != nil {
		return nil, fmt.Errorf("table %s: %w", s.Location(), err)
	}
	return t, nil
}

// RequireQbeast refuses a plain Delta table.
func (t *Table) RequireQbeast() error {
	if state := t.State(); state.Exists() && !state.Index.IsQbeast() {
		return fmt.Errorf("%s is a plain Delta table; make it a Qbeast table first, with 'qbeast-ingest convert'", t.Location())
	}
	return nil
}

// RequireExists refuses a table that has had no commit.
func (t *Table) RequireExists() error {
	if !t.State().Exists() {
		return fmt.Errorf("there is no Delta table at %s", t.Location())
	}
	return nil
}

// ApplySettings notes the index settings that the table does not have yet, if they suit it.
func (t *Table) ApplySettings() (err error) {
	index := t.State().Index
	if t.State().hasReplaced(t.options.Index.Columns) {
		t.options.Logger.Warn("the index settings are those from before the table was reindexed or altered, and are ignored; update or remove them",
			"given", t.options.Index.Columns.String(), "table", index.Settings.Columns.String())
		t.options.Index = qbeast.Settings{}
	}
	if t.changes, err = index.Changes(t.options.Index); err == nil {
		err = index.Check(t.Schema(), t.changes)
	}
	return fault.Usage(err)
}

// Store is where the table is kept.
func (t *Table) Store() store.Store { return t.store }

// Location is the table's absolute path or URL.
func (t *Table) Location() string { return t.store.Location() }

// State returns what was last read of the table. It never blocks.
func (t *Table) State() *State { return t.state.Load() }

// Schema returns the schema that new rows must have, or nil if they may bring their own.
func (t *Table) Schema() *schema.Schema { return cmp.Or(t.State().Schema, t.options.Schema) }

// Refresh reads what other writers have committed.
func (t *Table) Refresh(ctx context.Context) (*State, error) {
	err := t.withTurn(ctx, func() error { return errors.Join(t.log.Refresh(ctx), t.sync()) })
	return t.State(), err
}

// Files returns the table's files, oldest first.
func (t *Table) Files(ctx context.Context) ([]*File, error) { return t.list(ctx, t.view.files) }

// Staged returns the files in the staging area, oldest first.
func (t *Table) Staged(ctx context.Context) ([]*File, error) { return t.list(ctx, t.view.staged) }

func (t *Table) list(ctx context.Context, from map[string]*File) (files []*File, err error) {
	err = t.withTurn(ctx, func() error {
		files = slices.Collect(maps.Values(from))
		return nil
	})
	slices.SortFunc(files, byAge)
	return files, err
}

func byAge(a, b *File) int {
	return cmp.Or(cmp.Compare(a.ModificationTime, b.ModificationTime), cmp.Compare(a.Path, b.Path))
}

// latest refreshes the table, and returns a state with its files, oldest first.
func (t *Table) latest(ctx context.Context) (state *State, files []*File, err error) {
	err = t.withTurn(ctx, func() error {
		err := errors.Join(t.log.Refresh(ctx), t.sync())
		state, files = t.State(), slices.Collect(maps.Values(t.view.files))
		return err
	})
	slices.SortFunc(files, byAge)
	return state, files, err
}

func (t *Table) withTurn(ctx context.Context, f func() error) error {
	if err := t.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer t.turn.Release(1)
	return f()
}

// sync brings the view up to the log, and publishes the new state.
func (t *Table) sync() error {
	if err := t.view.update(t.log); err != nil {
		return err
	}
	old := t.State()
	if snapshot := t.log.Snapshot(); old == nil || old.Version != snapshot.Version || old.metadata != snapshot.Metadata {
		next := t.view.state(snapshot)
		t.state.Store(next)
		if old != nil {
			close(old.outdated)
		}
		if old != nil && next.isRebuiltSince(old) || next.hasReplaced(t.changes.Columns) {
			t.changes = qbeast.Settings{} // They would undo a later decision.
		}
	}
	return nil
}
