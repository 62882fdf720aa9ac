package load

import (
	"context"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/keyed"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/datafile"
)

// keyedLoad gathers rows and their changes, as many as fit in memory.
type keyedLoad struct {
	*Job
	table   *table.Table
	loader  *record.Loader
	load    change.Load
	rows    *column.Batch
	changes keyed.Changes
	// done sums up the commits so far.
	done table.Commit
}

// upsert is a load by a key. Rows that exceed memory take several commits, after a pass that finds any misfit.
// The last one records the progress: a load that is cut short is run again, and ends in the same rows.
func (j *Job) upsert(ctx context.Context, t *table.Table, loader *record.Loader, load change.Load, entry *ledgerEntry) (table.Commit, error) {
	k := &keyedLoad{Job: j, table: t, loader: loader, load: load, rows: column.NewBatch(load.Schema)}
	if err := k.check(); err != nil {
		return table.Commit{}, err
	}
	isLarge := false
	err := k.gather(func() error { isLarge = true; return nil })
	if err == nil && isLarge {
		err = k.gather(func() error { return k.commit(ctx, k.next(nil)) })
	}
	if err == nil {
		err = k.commit(ctx, remembered{k.next(load.Progress), entry})
	}
	return k.done, err
}

func (k *keyedLoad) check() error {
	now, key := k.table.Snapshot(), k.loader.Changes.Key
	switch {
	case k.OverwriteSchema && now.Exists():
		return fault.Usagef("a keyed table keeps its schema; change it with 'qbeast-ingest schema alter', or load into a new table")
	case now.Key.IsSet() && !now.Key.HasColumnsOf(key):
		return fault.Usagef("the table has the key %s, not %s; leave out --key", now.Key, key)
	case k.Overwrite:
		return k.table.ApplySettings()
	default:
		return nil
	}
}

// gather reads all the rows. It calls full whenever it has to let go of some, and is left with the last.
func (k *keyedLoad) gather(full func() error) error {
	k.rows.Truncate(0)
	k.changes = keyed.Changes{Key: k.loader.Changes.Key}
	if k.Overwrite {
		k.changes.List = []keyed.Change{{Op: keyed.Truncate}}
	}
	for part, err := range k.load.Rows {
		if err == nil && k.rows.Footprint()+keyed.ChangeBytes*int64(len(k.changes.List)) >= k.Staging.BufferSize {
			err = full()
			k.rows.Truncate(0)
			k.changes.List = k.changes.List[:0]
		}
		if err != nil {
			return err
		}
		for _, c := range k.loader.Changes.List {
			c.Row += uint32(k.rows.Rows())
			k.changes.List = append(k.changes.List, c)
		}
		if err := k.rows.Append(part); err != nil {
			return err
		}
	}
	return nil
}

// next returns the upsert of the rows at hand. Only the last has progress.
func (k *keyedLoad) next(progress change.Progress) *change.Upsert {
	rows := change.Append{Rows: k.rows, Progress: progress, Direct: progress == nil || datafile.EstimateSize(k.rows) >= k.load.StagingSize}
	if !k.table.Snapshot().Exists() {
		rows.Rules = k.Rules
	}
	return change.NewUpsert(rows, &k.changes, keyed.Rule{KeepsFirst: k.Layout.KeepsFirst()})
}

func (k *keyedLoad) commit(ctx context.Context, c table.Change) error {
	commit, err := k.table.Commit(ctx, c)
	if err == nil {
		commit.Added, commit.Removed, commit.Changes = k.done.Added.Plus(commit.Added), k.done.Removed.Plus(commit.Removed), k.done.Changes.Plus(commit.Changes)
		k.done = commit
	}
	return err
}
