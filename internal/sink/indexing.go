package sink

import (
	"context"
	"errors"
	"hash/crc32"
	"log/slog"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/staging"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

const (
	// refreshInterval is how often an idle replica looks for other writers' files.
	refreshInterval = 30 * time.Second
	// recheckInterval is how often it looks again at a round that is due but not its own.
	recheckInterval = time.Second
)

// Indexing empties a table's staging area while consumption goes on.
type Indexing struct {
	Table  *table.Table
	Policy staging.Policy
	Logger *slog.Logger
	// Owns reports whether the work of that name falls to this replica.
	// That only saves work: if two replicas index a file, one commit conflicts.
	Owns func(name string) bool
}

// Run indexes this replica's rounds as they fall due. Once finish is closed,
// it indexes all that are due and returns.
func (x *Indexing) Run(ctx context.Context, finish <-chan struct{}) error {
	refresh := time.NewTicker(refreshInterval)
	defer refresh.Stop()
	for {
		state, started := x.Table.State(), time.Now()
		outdated, due := state.Outdated(), (<-chan time.Time)(nil)
		if waiting, err := x.indexDue(ctx, x.Owns); err != nil && ctx.Err() == nil {
			x.Logger.Error("staged files were not indexed; they stay queryable, and will be tried again", "error", err)
			outdated = nil
		} else if waiting {
			due = time.After(recheckInterval)
		} else if at, ok := x.Policy.IndexAt(state.OldestStaged); ok && at.After(started) {
			due = time.After(time.Until(at))
		}

		select {
		case <-outdated:
		case <-due:
		case <-refresh.C:
			_, _ = x.Table.Refresh(ctx) // The next commit reports a table that cannot be read.
		case <-finish:
			return x.finish(ctx)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (x *Indexing) finish(ctx context.Context) error {
	for {
		if _, err := x.Table.Refresh(ctx); err != nil {
			return err
		}
		if waiting, err := x.indexDue(ctx, func(string) bool { return true }); err != nil || !waiting {
			return err
		}
	}
}

// indexDue reports whether a round that is due was left to, or lost to, another writer.
func (x *Indexing) indexDue(ctx context.Context, owns func(string) bool) (waiting bool, err error) {
	state := x.Table.State()
	if !x.Policy.IsDue(state.Staged.Bytes, state.OldestStaged, time.Now()) || x.Table.AwaitsRows(state.Staged.Rows) {
		return false, nil
	}
	files, err := x.Table.Staged(ctx)
	for _, round := range staging.Rounds(x.Policy, files, time.Now()) {
		if !owns(round[0].Path) {
			waiting = true
			continue
		}
		if _, failure := x.Table.IndexFiles(ctx, round); errors.Is(failure, txn.ErrConflict) {
			return true, err
		} else if failure != nil {
			err = failure // One damaged file must not hold up the rounds after it.
		}
	}
	return waiting, err
}

// Owner returns the partition whose holder does the work of that name.
func Owner(name string, partitions []offsets.Partition) offsets.Partition {
	if len(partitions) == 0 {
		return offsets.Partition{}
	}
	return partitions[crc32.ChecksumIEEE([]byte(name))%uint32(len(partitions))]
}
