package sink

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"github.com/qbeast-ingest/qbeast-ingest/internal/chance"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/deadletter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/deletion"
	"github.com/qbeast-ingest/qbeast-ingest/internal/upkeep/vacuum"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

const (
	// tableWide names the work that one replica does for the whole table.
	tableWide = "upkeep"
	// settleInterval is how soon what a dead process left between the two tables is finished.
	settleInterval = time.Minute
	vacuumInterval = time.Hour
)

// Upkeep is what a replica does to a table and its dead letters while consumption goes on.
type Upkeep struct {
	*Destination
	Logger *slog.Logger
	// Owns reports whether the work of that name falls to this replica.
	// That only saves work: if two replicas rewrite a file, one commit conflicts.
	Owns func(name string) bool
	// Vacuums reports whether a table's expired files and log may be deleted.
	Vacuums func(*table.Snapshot) bool
	// Retention expires the table's rows, and LetterAge, unless it is 0, its dead letters.
	Retention deletion.Retention
	LetterAge time.Duration
	// OnlyIndexes is for a run that is meant to end. It expires rows once, at the finish.
	OnlyIndexes bool
}

// Run returns when ctx ends, or once finish is closed and all that is due is indexed.
func (u *Upkeep) Run(ctx context.Context, finish <-chan struct{}) error {
	var group errgroup.Group
	for _, x := range []*indexing{
		{Upkeep: u, table: u.Table, retention: u.Retention, lastMerge: time.Now()},
		{Upkeep: u, table: u.Letters.Table, retention: deadletter.Retention(u.LetterAge), lastMerge: time.Now()},
	} {
		group.Go(func() error { return x.run(ctx, finish) })
	}
	for vacuumed := (time.Time{}); !u.OnlyIndexes && wait(ctx, finish, chance.Around(settleInterval)); {
		if !u.Owns(tableWide) {
			continue
		}
		err := u.Letters.Settle(ctx)
		if time.Since(vacuumed) >= vacuumInterval {
			vacuumed = time.Now()
			err = errors.Join(err, u.vacuum(ctx, vacuum.Vacuum{Table: u.Table}), u.vacuum(ctx, vacuum.Vacuum{}.OfLetters(u.Letters)))
		}
		if isFailure(ctx, err) {
			u.Logger.Error("the table's upkeep failed, and will be tried again", "error", err)
		}
	}
	return group.Wait()
}

func wait(ctx context.Context, finish <-chan struct{}, d time.Duration) (passed bool) {
	select {
	case <-time.After(d):
		return true
	case <-finish:
	case <-ctx.Done():
	}
	return false
}

// isFailure reports whether err is more than a lost race or a shutdown.
func isFailure(ctx context.Context, err error) bool {
	return err != nil && ctx.Err() == nil && !IsRecoverable(err) && !errors.Is(err, txn.ErrConflict)
}

func (u *Upkeep) vacuum(ctx context.Context, v vacuum.Vacuum) error {
	t := v.Table
	if !u.Vacuums(t.Snapshot()) {
		return nil
	}
	deleted, err := v.Run(ctx)
	if deleted.Files > 0 {
		u.Logger.Info("vacuumed", "table", t.Location(), "files", deleted.Files, "size", humanize.IBytes(uint64(deleted.Bytes)))
	}
	return err
}
