package sink

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/chance"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/deletion"
	"github.com/qbeast-ingest/qbeast-ingest/internal/upkeep/merge"
	"github.com/qbeast-ingest/qbeast-ingest/staging"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

const (
	// refreshInterval is how often an idle replica looks for other writers' files.
	refreshInterval = 30 * time.Second
	// recheckInterval is how often it looks again at a round that is due but not its own.
	recheckInterval = time.Second
	// slowMergeInterval parts merges during a backlog, and after one has failed.
	slowMergeInterval = 10 * time.Minute
)

// indexing empties a table's staging area, and expires rows and merges in the time that is left.
// One rewrite at a time is all that the memory limit allows for.
type indexing struct {
	*Upkeep
	table     *table.Table
	retention deletion.Retention

	lastExpiry  time.Time
	lastMerge   time.Time
	mergeFailed bool
	// merged is what the table held when there was last nothing to merge.
	merged table.Totals
}

func (x *indexing) run(ctx context.Context, finish <-chan struct{}) error {
	refresh := time.After(chance.Around(refreshInterval))
	for ctx.Err() == nil {
		expiry := x.expireIfDue(ctx)
		state, reloaded, started := x.table.Snapshot(), x.Policy.replaced(), time.Now()
		outdated, due := state.Outdated(), (<-chan time.Time)(nil)
		if waiting, err := x.indexDue(ctx, x.Owns); err != nil && ctx.Err() == nil {
			x.Logger.Error("staged files were not indexed; they stay queryable, and will be tried again", "error", err)
			outdated = nil
		} else if x.merge(ctx) {
			continue
		} else if waiting {
			due = time.After(recheckInterval)
		} else if at, ok := x.Policy.Get().IndexAt(state.OldestStaged(), started); ok && at.After(started) {
			due = time.After(time.Until(at))
		}

		select {
		case <-outdated:
		case <-due:
		case <-expiry:
		case <-reloaded:
		case <-refresh:
			_, _ = x.table.Refresh(ctx) // The next commit reports a table that cannot be read.
			refresh = time.After(chance.Around(refreshInterval))
		case <-finish:
			return x.finish(ctx)
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func (x *indexing) finish(ctx context.Context) error {
	if err := x.expire(ctx); err != nil {
		return fmt.Errorf("retention: %w", err)
	}
	for {
		if _, err := x.table.Refresh(ctx); err != nil {
			return err
		}
		if waiting, err := x.indexDue(ctx, func(string) bool { return true }); err != nil || !waiting {
			return err
		}
	}
}

// indexDue reports whether a round that is due was left to, or lost to, another writer.
func (x *indexing) indexDue(ctx context.Context, owns func(string) bool) (waiting bool, err error) {
	state := x.table.Snapshot()
	if !x.Policy.Get().IsIndexDue(state.Staged.Bytes, state.OldestStaged(), time.Now()) || x.table.AwaitsRows(state.Staged.Rows) {
		return false, nil
	}
	files := state.StagedFiles()
	for _, round := range staging.Rounds(x.Policy.Get(), files, time.Now()) {
		if !owns(round[0].Path) {
			waiting = true
			continue
		}
		if _, failure := x.table.Commit(ctx, change.Rewrite{Files: round}); errors.Is(failure, txn.ErrConflict) || errors.Is(failure, txn.ErrUndecided) {
			return true, err
		} else if failure != nil {
			err = failure // One damaged file must not hold up the rounds after it.
		}
	}
	return waiting, err
}

// expireIfDue returns when to call it again.
func (x *indexing) expireIfDue(ctx context.Context) <-chan time.Time {
	if x.retention.MaxAge == 0 || x.OnlyIndexes {
		return nil
	}
	if time.Since(x.lastExpiry) >= x.retention.Interval() && x.Owns(tableWide) {
		x.lastExpiry = time.Now()
		if err := x.expire(ctx); isFailure(ctx, err) {
			x.Logger.Error("expired rows were not deleted, and will be tried again", "table", x.table.Location(), "error", err)
		}
	}
	return time.After(min(x.retention.Interval(), refreshInterval))
}

func (x *indexing) expire(ctx context.Context) error {
	deleted, err := x.retention.Expire(ctx, x.table, x.Policy.Get().Size)
	if deleted.Rows > 0 {
		x.Logger.Info("expired", "table", x.table.Location(), "rows", deleted.Rows, "dropped_files", deleted.Dropped.Files, "rewritten_files", deleted.Rewritten.Files)
	}
	return err
}

// merge does at most one, so that indexing gets its turn between any two. It reports whether there may be more.
func (x *indexing) merge(ctx context.Context) bool {
	indexed := x.table.Snapshot().Indexed
	if x.OnlyIndexes || indexed == x.merged || !x.Owns(tableWide) ||
		(x.mergeFailed || x.hasBacklog()) && time.Since(x.lastMerge) < slowMergeInterval {
		return false
	}
	var err error
	next, found := merge.Next(x.table.Snapshot())
	if found {
		_, err = x.table.Commit(ctx, next)
	}
	if x.mergeFailed = isFailure(ctx, err); x.mergeFailed {
		x.Logger.Error("small files were not merged; they stay queryable, and will be tried again", "error", err)
	}
	if found {
		x.lastMerge = time.Now()
	} else {
		x.merged = indexed
	}
	return found
}

// Owner returns the partition whose holder does the work of that name.
func Owner(name string, partitions []offsets.Partition) offsets.Partition {
	if len(partitions) == 0 {
		return offsets.Partition{}
	}
	return partitions[crc32.ChecksumIEEE([]byte(name))%uint32(len(partitions))]
}
