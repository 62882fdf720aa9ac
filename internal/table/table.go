// Package table joins the Delta log, the index and the data files. It gives
// immutable snapshots of a table, and has the one way to commit a [Change] to it.
package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"math"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/qbeast-ingest/qbeast-ingest/hooks"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/cores"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/keyindex"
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
	// PartitionBy names the partition columns of a table that does not exist yet, or is overwritten. Any other must have them.
	PartitionBy []string
	// ForIceberg has a table that does not exist yet record field IDs from its first commit.
	ForIceberg bool
	// ReadOnly accepts a table with features that only its writers need.
	ReadOnly bool
	// IndexesKey says that the rows will have a key, which a new table is indexed on unless Index says otherwise.
	IndexesKey bool
	// KeyCache may be shared by tables. If it is nil, the table has one of its own in temporary files.
	KeyCache *keyindex.Cache
	// BatchSize is the most bytes of rows that a rewrite holds in memory.
	BatchSize int64
	// Borrow, if set, lends each rewrite the bytes that take the place of BatchSize.
	Borrow func() (bytes int64, giveBack func())
	Logger *slog.Logger
	// OnCommit hears of each commit, made or failed. It must not block.
	OnCommit func(Commit)
}

// Table is one Qbeast table. It is safe for concurrent use.
type Table struct {
	store    store.Store
	options  Options
	snapshot atomic.Pointer[Snapshot]
	trees    treeCache
	vectors  vectorCache
	// knownFiles is only for tables with a key.
	knownFiles knownFiles

	// lock guards the fields below. It is held through a commit, and so through an outage of the store.
	lock *semaphore.Weighted
	log  *txn.Log
	// byPath has the files of the latest snapshot.
	byPath  map[string]*File
	pending pending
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
	options.KeyCache = cmp.Or(options.KeyCache, keyindex.NewCache("", math.MaxInt64))
	t := &Table{store: s, options: options, lock: semaphore.NewWeighted(1), byPath: map[string]*File{}, pending: pending{properties: options.Properties}}
	t.snapshot.Store(&Snapshot{Version: -1, Index: &qbeast.Index{}, pending: t.pending, outdated: make(chan struct{})})
	t.log, err = txn.Open(ctx, s)
	if err == nil {
		err = t.sync()
	}
	if err != nil {
		return nil, fmt.Errorf("table %s: %w", s.Location(), err)
	}
	return t, nil
}

// RequireQbeast refuses a plain Delta table.
func (t *Table) RequireQbeast() error {
	if s := t.Snapshot(); s.Exists() && !s.Index.IsQbeast() {
		return fmt.Errorf("%s is a plain Delta table; make it a Qbeast table first, with 'qbeast-ingest convert'", t.Location())
	}
	return nil
}

// RequireExists refuses a table that has had no commit.
func (t *Table) RequireExists() error {
	if !t.Snapshot().Exists() {
		return fmt.Errorf("there is no Delta table at %s", t.Location())
	}
	return nil
}

// Store is where the table is kept.
func (t *Table) Store() store.Store { return t.store }

// Location is the table's absolute path or URL.
func (t *Table) Location() string { return t.store.Location() }

// Logger is the one that the options gave.
func (t *Table) Logger() *slog.Logger { return t.options.Logger }

// Snapshot returns what was last read of the table. It never blocks.
func (t *Table) Snapshot() *Snapshot { return t.snapshot.Load() }

// Schema returns the schema that new rows must have, or nil if they may bring their own.
func (t *Table) Schema() *schema.Schema { return cmp.Or(t.Snapshot().Schema, t.options.Schema) }

// Refresh reads what other writers have committed. It returns a snapshot even when it fails.
func (t *Table) Refresh(ctx context.Context) (*Snapshot, error) {
	err := t.locked(ctx, func() error { return errors.Join(t.log.Refresh(ctx), t.sync()) })
	return t.Snapshot(), err
}

// Tombstones is [Table.Refresh], and also returns the files that the snapshot's log records as removed.
func (t *Table) Tombstones(ctx context.Context) (s *Snapshot, removed []*txn.Remove, err error) {
	var packed iter.Seq[*txn.Remove]
	err = t.locked(ctx, func() error {
		err := errors.Join(t.log.Refresh(ctx), t.sync())
		s, packed = t.Snapshot(), t.log.Snapshot().Tombstones()
		return err
	})
	if err != nil {
		return s, nil, err
	}
	return s, slices.Collect(packed), nil // Commits need not wait for the unpacking.
}

func (t *Table) locked(ctx context.Context, f func() error) error {
	if err := t.lock.Acquire(ctx, 1); err != nil {
		return err
	}
	defer t.lock.Release(1)
	return f()
}

// sync publishes a snapshot of what the log has read. It parses only the files that have changed.
func (t *Table) sync() error {
	old, log := t.Snapshot(), t.log.Snapshot()
	if old.Version == log.Version && old.metadata == log.Metadata {
		return nil
	}
	check := log.Supported // A commit may raise the protocol and change nothing else.
	if t.options.ReadOnly {
		check = log.Readable
	}
	if err := check(); err != nil {
		return fault.Permanent(err)
	}
	next, err := old.withMetadataOf(log)
	if err != nil {
		return err
	}
	if !t.options.ReadOnly && !next.HasMetadataOf(old) {
		if err := next.checkConstraints(); err != nil {
			return err
		}
	}
	next.replaceFiles(t.takeChanges())
	if next.IsRebuiltSince(old) { // The user's settings would undo a later decision.
		t.pending.index = qbeast.Settings{}
	}
	t.pending.index, _ = qbeast.WithoutReplaced(t.pending.index, next.Properties())
	t.publish(next)
	return nil
}

// takeChanges brings byPath up to date with the log.
func (t *Table) takeChanges() (removed, added []*File) {
	var packed []*txn.File
	for path, next := range t.log.PackedChanges() {
		if f := t.byPath[path]; f != nil {
			removed = append(removed, f)
			delete(t.byPath, path)
			if next == nil {
				t.vectors.forget(f)
			}
		}
		if next != nil {
			packed = append(packed, next)
		}
	}
	const valuesPerFile = 32 // Parsing one is about that much work.
	added = make([]*File, len(packed))
	cores.Each(len(packed), cores.For(len(packed)*valuesPerFile), func(i int) { added[i] = newFile(packed[i]) })
	for _, f := range added {
		t.byPath[txn.DecodePath(f.Path)] = f
	}
	return removed, added
}

func (t *Table) publish(next *Snapshot) {
	next.pending, next.outdated = t.pending, make(chan struct{})
	close(t.snapshot.Swap(next).outdated)
}
