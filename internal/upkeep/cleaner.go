package upkeep

import (
	"context"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"github.com/qbeast-ingest/qbeast-ingest/internal/chance"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/health"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/retry"
	"github.com/qbeast-ingest/qbeast-ingest/internal/upkeep/vacuum"
)

const (
	// settleInterval is how soon what a dead process left between a table and its dead letters is finished.
	settleInterval = time.Minute
	// vacuumInterval gives way to a table's retention of removed files, if that is shorter.
	vacuumInterval = time.Hour
	// longestVacuumRetry is what the wait doubles up to while vacuums fail, since each may have cost a commit.
	longestVacuumRetry = 10 * time.Minute
)

// cleaner runs beside the rewrites, since it needs little memory and can take long.
type cleaner struct {
	Upkeep
	settling, vacuuming *health.Check
	// running has one cleaning at most.
	running errgroup.Group
	next    time.Time
	// owned is when the work was last seen to be this replica's.
	owned time.Time

	// The next vacuum is due vacuumWait after waitingSince. backOff is the last wait that followed a failure, or 0 after a success.
	waitingSince        time.Time
	vacuumWait, backOff time.Duration
}

func newCleaner(u Upkeep) *cleaner {
	c := &cleaner{Upkeep: u, settling: u.Health.Check(health.Refresh), vacuuming: u.Health.Check(health.Vacuum), next: inAbout(settleInterval)}
	c.running.SetLimit(1)
	return c
}

// startIfDue returns when to call it again.
func (c *cleaner) startIfDue(ctx context.Context) time.Time {
	if !time.Now().Before(c.next) {
		c.next = inAbout(settleInterval)
		c.running.TryGo(func() error {
			if retry.Sleep(ctx, chance.Around(gatherTime)) {
				c.clean(ctx)
			}
			return nil
		})
	}
	return c.next
}

func (c *cleaner) clean(ctx context.Context) {
	if !c.Owns(tableWide) {
		c.settling.Report(nil)
		c.vacuuming.Report(nil)
		return
	}
	if c.Letters != nil {
		c.report(ctx, c.settling, c.Letters.Settle(ctx))
	}
	if now := c.Table.Snapshot(); c.isVacuumDue(min(vacuumInterval, now.FileRetention)) && c.Vacuums(now) {
		c.vacuum(ctx)
	}
}

// isVacuumDue spreads the tables that a process gains together over a quarter of the interval, since a vacuum holds a listing
// of a month's log. A short loss of the work changes nothing, or else frequent rebalances could put a vacuum off for ever.
func (c *cleaner) isVacuumDue(interval time.Duration) bool {
	if time.Since(c.owned) > vacuumInterval {
		c.waitingSince, c.vacuumWait = time.Now(), c.ownPartOf(interval/4)
	}
	c.owned = time.Now()
	return time.Since(c.waitingSince) >= min(c.vacuumWait, interval)
}

func (c *cleaner) vacuum(ctx context.Context) {
	deleted, err := vacuum.Vacuum{Table: c.Table, Letters: c.Letters}.Run(ctx)
	if deleted.Files > 0 {
		c.Table.Logger().Info("vacuumed", "table", c.Table.Location(), "files", deleted.Files, "size", humanize.IBytes(uint64(deleted.Bytes)))
	}
	c.waitingSince = time.Now()
	if c.report(ctx, c.vacuuming, err) {
		c.vacuumWait, c.backOff = vacuumInterval, 0
	} else {
		c.backOff = retry.Policy{First: settleInterval / 2, Longest: longestVacuumRetry}.After(c.backOff)
		c.vacuumWait = c.backOff
	}
}
