// Package upkeep is what the daemon does to a table unasked: indexing, merging, retention and vacuum.
package upkeep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/qbeast-ingest/qbeast-ingest/internal/chance"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/health"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/deadletter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/sink"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/deletion"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// tableWide names the work that one replica does for the whole table.
const tableWide = "upkeep"

// Upkeep looks after one table while consumption goes on.
type Upkeep struct {
	Table *table.Table
	// Letters is set if Table holds these dead letters.
	Letters *deadletter.Table
	Policy  *sink.Policy
	Health  *health.Account
	// Owns reports whether the work of that name falls to this replica.
	// That only saves work: if two replicas rewrite a file, one commit conflicts.
	Owns func(name string) bool
	// Vacuums reports whether the table's expired files and log may be deleted.
	Vacuums   func(*table.Snapshot) bool
	Retention deletion.Retention
	// MaxDeadPercent is the share of deleted rows at which a file of a keyed table is rewritten.
	MaxDeadPercent int
	// RefreshInterval is how often an idle replica looks for other writers' commits.
	RefreshInterval time.Duration
	// Rewriting, if set, is held through each rewrite, by all the tables that share the memory for one.
	Rewriting *semaphore.Weighted
	// OnlyIndexes is for a run that is meant to end. It expires rows once, at the finish.
	OnlyIndexes bool
}

// Run returns when ctx ends, or once finish is closed and all that is due is indexed.
func (u Upkeep) Run(ctx context.Context, finish <-chan struct{}) error {
	u.Rewriting = cmp.Or(u.Rewriting, semaphore.NewWeighted(1))
	// No two tables start in one instant, so that a seeded run draws their random numbers in one order.
	time.Sleep(u.ownPartOf(gatherTime))
	r := newRewriter(u)
	defer r.cleaner.running.Wait() //nolint:errcheck // It reports its failures itself.
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	return r.run(ctx, finish)
}

// ownPartOf returns a time below d that goes by the table's location.
func (u Upkeep) ownPartOf(d time.Duration) time.Duration {
	return time.Duration(float64(d) * float64(crc32.ChecksumIEEE([]byte(u.Table.Location()))) / (1 << 32))
}

// inAbout returns a time about an interval from now. It is one of few, so that the tables
// of a process wake together: at rest, waking costs more than what they then do.
func inAbout(interval time.Duration) time.Time {
	at := time.Now().Add(chance.Around(interval) + interval/4)
	return at.Add(-time.Duration(at.UnixNano()) % max(interval/2, 1))
}

// report notes how some work went, and reports whether it went well. A lost race or a shutdown tells nothing.
func (u Upkeep) report(ctx context.Context, check *health.Check, err error) bool {
	switch {
	case err == nil:
		check.Report(nil)
	case ctx.Err() == nil && !isLostRace(err):
		check.Report(fmt.Errorf("%s: %w", u.Table.Location(), err))
	}
	return err == nil
}

func isLostRace(err error) bool { return sink.IsRecoverable(err) || errors.Is(err, txn.ErrConflict) }

// Owner returns the partition whose holder does the work of that name.
func Owner(name string, partitions []offsets.Partition) offsets.Partition {
	if len(partitions) == 0 {
		return offsets.Partition{}
	}
	return partitions[crc32.ChecksumIEEE([]byte(name))%uint32(len(partitions))]
}
