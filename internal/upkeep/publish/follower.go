package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/qbeast-ingest/qbeast-ingest/internal/chance"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/health"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/retry"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/iceberg"
)

const (
	// refusalPause is how long it waits after a failure that somebody has to mend.
	refusalPause = 15 * time.Second
	// A sweep follows each sweepAfter snapshots, so that its cost for each is constant. A slow table has one each tidyInterval.
	sweepAfter   = 50
	tidyInterval = 10 * time.Minute
	// resweepInterval parts the sweeps of a table that has not changed, which can only find damage.
	resweepInterval = time.Hour
	// gatherTime lets whatever woke it finish its own work first.
	gatherTime = time.Millisecond
)

// Follower publishes a table for as long as the daemon runs. No writer waits for it.
type Follower struct {
	Publisher *Publisher
	Health    *health.Account
	// Owns reports whether the work falls to this replica. That only saves work.
	Owns func() bool
	// Reassigned returns a channel that is closed when the answer of Owns may have changed.
	Reassigned func() <-chan struct{}
	// Herald, if set, is a table whose new versions say that this one may have some too, as a route's own table does.
	Herald *table.Table
	// Slots is held while it publishes, by all the tables of a pipeline.
	Slots *semaphore.Weighted

	// isDamaged is set by a sweep that has missed a file.
	isDamaged atomic.Bool
	// sweptFile is the metadata file of the last sweep that went well. Only sweeps use it, and they run one at a time.
	sweptFile string
	sweptAt   time.Time

	mu     sync.Mutex
	status Status
}

// Status is how far a table is published, as far as this replica knows.
type Status struct {
	// IsOwn is set while the work is this replica's. The rest is known only then.
	IsOwn bool
	// Version is the newest Delta version that the Iceberg table is known to have, or -1.
	Version int64
	// BehindSince is when the Delta table was first seen to have a later one, or zero.
	BehindSince time.Time
}

// Status may be called at any time.
func (f *Follower) Status() Status {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.status
}

func (f *Follower) update(change func(*Status)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change(&f.status)
}

// Run returns when ctx ends.
func (f *Follower) Run(ctx context.Context) {
	p := f.Publisher
	publishing, sweeping := f.Health.Check(health.Publishing), f.Health.Check(health.Publishing)
	var sweeps errgroup.Group
	sweeps.SetLimit(1)
	defer sweeps.Wait() //nolint:errcheck // Each reports its own failure.
	var heard *table.Snapshot
	var tidied time.Time
	var swept int
	for pause := gatherTime; retry.Sleep(ctx, chance.Around(pause)); {
		reassigned := f.Reassigned()
		if !f.Owns() {
			p.Forget()
			f.update(func(s *Status) { *s = Status{} })
			publishing.Report(nil)
			sweeping.Report(nil)
			pause, tidied = gatherTime, time.Time{}
			select {
			case <-reassigned:
			case <-ctx.Done():
			}
			continue
		}
		seen, news := p.Table.Snapshot(), cmp.Or(f.Herald, p.Table).Snapshot()
		isDue := time.Since(tidied) >= tidyInterval || p.Head() == nil && p.Table.Snapshot().Exists()
		err := f.publish(ctx, f.Herald != nil && news != heard, isDue)
		if ctx.Err() != nil {
			return
		}
		publishing.Report(f.explain(err))
		if err != nil {
			pause = retry.Outage.After(pause)
			if fault.IsPermanent(err) {
				pause = refusalPause
			}
			continue
		}
		heard, pause = news, gatherTime
		if head := p.Head(); (isDue || p.Added >= swept+sweepAfter) && sweeps.TryGo(func() error { return f.sweep(ctx, head, sweeping) }) {
			swept = p.Added
		}
		if isDue {
			tidied = time.Now()
		}
		select {
		case <-seen.Outdated():
		case <-news.Outdated():
		case <-reassigned:
		case <-time.After(chance.Around(tidyInterval)):
		case <-ctx.Done():
		}
	}
}

func (f *Follower) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", f.Publisher.Table.Location(), err)
}

func (f *Follower) publish(ctx context.Context, refreshes, tidies bool) (err error) {
	p := f.Publisher
	if refreshes {
		if _, err := p.Table.Refresh(ctx); err != nil {
			return err
		}
	}
	goal, started := p.Table.Snapshot().Version, time.Now()
	f.update(func(s *Status) {
		if !s.IsOwn {
			*s = Status{IsOwn: true, Version: -1}
		}
		if s.Version < goal && s.BehindSince.IsZero() {
			s.BehindSince = started
		}
	})
	if err := f.Slots.Acquire(ctx, 1); err != nil {
		return err
	}
	defer f.Slots.Release(1)
	if f.isDamaged.Swap(false) {
		p.Forget()
	}
	if tidies {
		if err = p.recheck(ctx); err == nil {
			err = p.Expire(ctx, p.MaxSnapshots)
		}
	} else {
		err = p.Publish(ctx)
	}
	if err == nil {
		f.update(func(s *Status) { s.Version, s.BehindSince = goal, time.Time{} })
	}
	return err
}

// recheck notices what has been done to the Iceberg table while there was nothing to publish.
func (p *Publisher) recheck(ctx context.Context) error {
	if p.Head() == nil || p.unsent != nil {
		return nil
	}
	found, err := p.Catalog.Load(ctx)
	if err == nil && (found == nil || found.File != p.Head().File) {
		p.Forget()
	}
	return err
}

func (f *Follower) sweep(ctx context.Context, head *iceberg.Table, check *health.Check) error {
	isSwept := head != nil && head.File == f.sweptFile && time.Since(f.sweptAt) < resweepInterval
	if isSwept || !retry.Sleep(ctx, chance.Around(gatherTime)) {
		return nil
	}
	err := f.Publisher.Sweep(ctx, head)
	f.sweptFile = ""
	if err == nil && head != nil {
		f.sweptFile, f.sweptAt = head.File, time.Now()
	}
	if errors.Is(err, iceberg.ErrDamaged) {
		f.isDamaged.Store(true)
	} else if ctx.Err() == nil {
		check.Report(f.explain(err))
	}
	return nil
}
