package ingest

import (
	"context"
	"errors"
	"hash/crc32"
	"log/slog"
	"time"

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

// indexing empties a table's staging area while consumption goes on.
type indexing struct {
	table  *table.Table
	policy staging.Policy
	logger *slog.Logger
	// owns reports whether the work of that name falls to this replica.
	// That only saves work: if two replicas index a file, one commit conflicts.
	owns func(name string) bool
}

// run indexes this replica's rounds as they fall due. Once finish is closed,
// it indexes all that are due and returns.
func (x *indexing) run(ctx context.Context, finish <-chan struct{}) error {
	refresh := time.NewTicker(refreshInterval)
	defer refresh.Stop()
	for {
		state, started := x.table.State(), time.Now()
		outdated, due := state.Outdated(), (<-chan time.Time)(nil)
		if waiting, err := x.indexDue(ctx, x.owns); err != nil && ctx.Err() == nil {
			x.logger.Error("staged files were not indexed; they stay queryable, and will be tried again", "error", err)
			outdated = nil
		} else if waiting {
			due = time.After(recheckInterval)
		} else if at, ok := x.policy.IndexAt(state.OldestStaged); ok && at.After(started) {
			due = time.After(time.Until(at))
		}

		select {
		case <-outdated:
		case <-due:
		case <-refresh.C:
			_, _ = x.table.Refresh(ctx) // The next commit reports a table that cannot be read.
		case <-finish:
			return x.finish(ctx)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (x *indexing) finish(ctx context.Context) error {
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
	state := x.table.State()
	if !x.policy.IsDue(state.Staged.Bytes, state.OldestStaged, time.Now()) || x.table.AwaitsRows(state.Staged.Rows) {
		return false, nil
	}
	files, err := x.table.Staged(ctx)
	for _, round := range staging.Rounds(x.policy, files, time.Now()) {
		if !owns(round[0].Path) {
			waiting = true
			continue
		}
		if _, failure := x.table.IndexFiles(ctx, round); errors.Is(failure, txn.ErrConflict) {
			return true, err
		} else if failure != nil {
			err = failure // One damaged file must not hold up the rounds after it.
		}
	}
	return waiting, err
}

// owns gives each name to the replica that holds the partition it hashes to.
func (p *pipeline) owns(name string) bool {
	partitions := p.survey.get().Partitions()
	return len(partitions) > 0 && p.assigned.get()[partitions[crc32.ChecksumIEEE([]byte(name))%uint32(len(partitions))]]
}
