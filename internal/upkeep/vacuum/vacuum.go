// Package vacuum deletes the objects that a table no longer needs.
package vacuum

import (
	"context"
	"regexp"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/deadletter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// upload matches what Delta writers leave behind when they die. Any other name may be somebody's own file.
var upload = regexp.MustCompile(`^(?:(?:[^_.].*)?[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}.*\.parquet|deletion_vector_[0-9a-f-]{36}\.bin|dead-\d+\.parquet|\.[A-Z2-7]{26}\.tmp)$`)

// Vacuum cleans one table.
type Vacuum struct {
	Table *table.Table
	// Letters is set if Table holds these dead letters. Their main table names their uploads before they do.
	Letters *deadletter.Table

	// Release, if set, expires the Iceberg snapshots that name files which a purge is about to erase.
	Release func(context.Context) error

	DryRun bool
	// Deleted, if set, hears of each object.
	Deleted func(name string)
	// Searched, if set, hears how many files a purge has read.
	Searched func(done, total int64)
}

// OfLetters returns the same vacuum for the table's dead letters.
func (v Vacuum) OfLetters(letters *deadletter.Table) Vacuum {
	v.Table, v.Letters, v.Release = letters.Table, letters, nil
	return v
}

// Run deletes the data files and the part of the log that are past the table's
// retention, and uploads that were never committed. It returns their totals.
func (v Vacuum) Run(ctx context.Context) (table.Totals, error) {
	if s, err := v.Table.Refresh(ctx); err != nil || !s.Exists() {
		return table.Totals{}, err
	}
	now, err := v.now(ctx)
	if err != nil {
		return table.Totals{}, err
	}
	found, err := v.findUnnamed(ctx, now)
	if err == nil && len(found.files) > 0 && !v.DryRun {
		// A commit that names one of them, as a slow writer or a restore may, shows in the second look if it came before the fence.
		// If it comes later, it has seen the fence.
		err = v.fence(ctx, "VACUUM START", table.VacuumApp, func(cutoff int64) int64 { return max(cutoff, now.Add(-table.OrphanAge).UnixMilli()) })
		if err == nil {
			found, err = v.findUnnamed(ctx, now)
		}
	}
	if err != nil {
		return table.Totals{}, err
	}
	log, err := txn.ExpiredLog(ctx, v.Table.Store(), now.Add(-v.Table.Snapshot().LogRetention))
	if err != nil {
		return table.Totals{}, err
	}
	return v.erase(ctx, append(found.files, log...))
}

// now asks the store for the time, which takes a write. A dry run makes none.
func (v Vacuum) now(ctx context.Context) (time.Time, error) {
	if v.DryRun {
		return time.Now(), nil
	}
	return store.Now(ctx, v.Table.Store())
}

func (v Vacuum) erase(ctx context.Context, objects []txn.Expired) (deleted table.Totals, _ error) {
	for _, object := range objects {
		if !v.DryRun {
			if err := v.Table.Store().Delete(ctx, object.Name); err != nil {
				return deleted, err
			}
		}
		deleted = deleted.Plus(table.Totals{Files: 1, Bytes: object.Size})
		if v.Deleted != nil {
			v.Deleted(object.Name)
		}
	}
	return deleted, nil
}

// fence moves a txn that every commit of uploads looks at, in each table that can name them.
func (v Vacuum) fence(ctx context.Context, operation, appID string, next func(old int64) int64) error {
	fence := change.Amend{Operation: operation, Progress: change.Progress{change.AdvancerFunc(func(stored txn.AppVersions) ([]txn.Advance, error) {
		return []txn.Advance{{AppID: appID, From: stored.Of(appID), To: next(stored.Of(appID))}}, nil
	})}}
	if v.Letters != nil {
		if _, err := v.Letters.Main.Commit(ctx, fence); err != nil {
			return err
		}
	}
	_, err := v.Table.Commit(ctx, fence)
	return err
}
