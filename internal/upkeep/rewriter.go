package upkeep

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/chance"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/health"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/retry"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/internal/upkeep/merge"
	"github.com/qbeast-ingest/qbeast-ingest/staging"
)

const (
	// recheckInterval is how soon a replica looks again at work that is due, but was another's or was lost to another.
	recheckInterval = time.Second
	// retryInterval is how soon it tries again after a failure.
	retryInterval = 30 * time.Second
	// slowMergeInterval parts merges during a backlog, and after one has failed.
	slowMergeInterval = 10 * time.Minute
	// gatherTime lets whatever started some work finish its own first.
	gatherTime = time.Millisecond
)

// rewriter empties a table's staging area, and expires rows and merges in the time that is left.
// One rewrite at a time is all that the memory limit allows for.
type rewriter struct {
	Upkeep
	cleaner                                 *cleaner
	refreshing, indexing, merging, expiring *health.Check

	// Each is the earliest time for that work.
	nextRefresh, nextIndexing, nextExpiry time.Time
	lastMerge                             time.Time
	mergeFailed                           bool
	// merged is what the table held when there was last nothing to merge.
	merged table.Totals
}

func newRewriter(u Upkeep) *rewriter {
	return &rewriter{
		Upkeep: u, cleaner: newCleaner(u), lastMerge: time.Now(), nextRefresh: inAbout(u.RefreshInterval),
		refreshing: u.Health.Check(health.Refresh), indexing: u.Health.Check(health.Indexing),
		merging: u.Health.Check(health.Merging), expiring: u.Health.Check(health.Retention),
	}
}

func (r *rewriter) run(ctx context.Context, finish <-chan struct{}) error {
	for retry.Sleep(ctx, chance.Around(gatherTime)) {
		if !time.Now().Before(r.nextRefresh) {
			_, err := r.Table.Refresh(ctx)
			r.report(ctx, r.refreshing, err)
			r.nextRefresh = inAbout(r.RefreshInterval)
		}
		outdated, reloaded := r.Table.Snapshot().Outdated(), r.Policy.Replaced()
		wake := slices.MinFunc(append(r.work(ctx), r.nextRefresh), time.Time.Compare)
		select {
		case <-time.After(max(time.Until(wake), 0) + chance.Around(gatherTime)): // All replicas know when a staged file is due.
		case <-outdated:
		case <-reloaded:
		case <-finish:
			return r.finish(ctx)
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// work does what is due, and returns the times at which more will be.
func (r *rewriter) work(ctx context.Context) (due []time.Time) {
	if !r.OnlyIndexes {
		due = append(due, r.cleaner.startIfDue(ctx))
	}
	if change.PauseRewrites.Holds(r.Table.Snapshot()) { // Waiting for it would keep the memory from other tables.
		r.nextRefresh = time.Now().Add(recheckInterval)
		return due
	}
	if r.Retention.MaxAge > 0 && !r.OnlyIndexes {
		due = append(due, r.expireIfDue(ctx))
	}
	if time.Now().Before(r.nextIndexing) {
		return append(due, r.nextIndexing)
	}
	started := time.Now()
	waiting, err := r.indexDue(ctx, r.Owns)
	r.report(ctx, r.indexing, err)
	switch at, isTimed := r.Policy.Get().IndexAt(r.Table.Snapshot().OldestStaged(), started); {
	case err != nil:
		r.nextIndexing = time.Now().Add(min(retryInterval, r.Health.StuckAfter()))
		return append(due, r.nextIndexing)
	case r.mergeOnce(ctx):
		return append(due, time.Now())
	case waiting:
		return append(due, time.Now().Add(recheckInterval))
	case isTimed && at.After(started):
		return append(due, at)
	default:
		return due
	}
}

func (r *rewriter) finish(ctx context.Context) error {
	if err := r.expire(ctx); err != nil {
		return fmt.Errorf("retention: %w", err)
	}
	for {
		if _, err := r.Table.Refresh(ctx); err != nil {
			return err
		}
		if waiting, err := r.indexDue(ctx, func(string) bool { return true }); err != nil || !waiting {
			return err
		}
	}
}

// withMemory runs a rewrite once no other table's is running.
func (r *rewriter) withMemory(ctx context.Context, rewrite func() error) error {
	if err := r.Rewriting.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.Rewriting.Release(1)
	return rewrite()
}

func (r *rewriter) commit(ctx context.Context, c change.Rewrite) error {
	return r.withMemory(ctx, func() error {
		_, err := r.Table.Commit(ctx, c)
		return err
	})
}

func (r *rewriter) dueRounds() [][]*table.File {
	switch s, policy := r.Table.Snapshot(), r.Policy.Get(); {
	case r.Table.AwaitsRows(s.Staged.Rows):
		return nil
	case policy.IsOverShare(s.Staged.Bytes, s.Indexed.Bytes):
		return staging.Split(s.StagedFiles(), policy.Size)
	case policy.IsIndexDue(s.Staged.Bytes, s.OldestStaged(), time.Now()):
		return staging.Rounds(policy, s.StagedFiles(), time.Now())
	default:
		return nil
	}
}

// indexDue reports whether a round that is due was left to, or lost to, another writer.
func (r *rewriter) indexDue(ctx context.Context, owns func(string) bool) (waiting bool, failure error) {
	for _, round := range r.dueRounds() {
		if !owns(round[0].Path) {
			waiting = true
		} else if err := r.commit(ctx, change.Rewrite{Files: round}); isLostRace(err) {
			return true, failure
		} else if err != nil {
			failure = err // One damaged file must not hold up the rounds after it.
		}
	}
	return waiting, failure
}

// expireIfDue returns when to call it again.
func (r *rewriter) expireIfDue(ctx context.Context) time.Time {
	soon := min(r.Retention.Interval(), retryInterval)
	if !r.Owns(tableWide) {
		r.expiring.Report(nil)
		return time.Now().Add(soon)
	}
	if !time.Now().Before(r.nextExpiry) {
		if r.report(ctx, r.expiring, r.expire(ctx)) {
			soon = r.Retention.Interval()
		}
		r.nextExpiry = time.Now().Add(soon)
	}
	return r.nextExpiry
}

func (r *rewriter) expire(ctx context.Context) error {
	return r.withMemory(ctx, func() error {
		deleted, err := r.Retention.Expire(ctx, r.Table, r.Policy.Get().Size)
		if deleted.Rows > 0 {
			r.Table.Logger().Info("expired", "table", r.Table.Location(), "rows", deleted.Rows, "dropped_files", deleted.Dropped.Files, "rewritten_files", deleted.Rewritten.Files)
		}
		return err
	})
}

// mergeOnce does at most one merge, so that indexing comes between any two. It reports whether there may be more.
func (r *rewriter) mergeOnce(ctx context.Context) bool {
	s := r.Table.Snapshot()
	if r.OnlyIndexes || s.Indexed == r.merged || !r.Owns(tableWide) {
		r.merging.Report(nil)
		return false
	}
	if (r.mergeFailed || r.Policy.HasBacklog()) && time.Since(r.lastMerge) < slowMergeInterval {
		return false
	}
	next, found := merge.Next(s)
	if !found && s.Key.IsSet() {
		next, found = merge.Dead(s, r.MaxDeadPercent)
	}
	if !found {
		r.merged = s.Indexed
		r.merging.Report(nil)
		return false
	}
	err := r.commit(ctx, next)
	r.lastMerge, r.mergeFailed = time.Now(), !r.report(ctx, r.merging, err) && !isLostRace(err)
	return true
}
