// Package retry is the one way in which this program tries something again.
package retry

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/qbeast-ingest/qbeast-ingest/internal/chance"
)

// Policy says how long to wait between attempts. Each wait is about twice the one before.
type Policy struct {
	First, Longest time.Duration
	// Patience is how long to go on. Zero means until the context ends.
	Patience time.Duration
}

var (
	// Race is for an attempt that lost to another writer, and so can start again almost at once.
	Race = Policy{First: time.Millisecond, Longest: 50 * time.Millisecond}
	// Outage is for an attempt that needs a server to come back.
	Outage = Policy{First: 100 * time.Millisecond, Longest: 5 * time.Second}
)

// After returns the wait that follows last, which is 0 before the first, for a caller that does its own waiting.
func (p Policy) After(last time.Duration) time.Duration { return min(max(2*last, p.First), p.Longest) }

// While repeats attempt for as long as it fails with an error that again accepts.
func (p Policy) While(ctx context.Context, again func(error) bool, attempt func() error) error {
	waits := jittered{&backoff.ExponentialBackOff{InitialInterval: p.First, MaxInterval: p.Longest, Multiplier: 2}}
	_, err := backoff.Retry(ctx, func() (none struct{}, _ error) {
		err := attempt()
		if err != nil && !again(err) {
			return none, backoff.Permanent(err)
		}
		return none, err
	}, backoff.WithBackOff(waits), backoff.WithMaxElapsedTime(p.Patience))
	return err
}

// jittered draws from [chance], because a simulation cannot seed the library's own randomness.
type jittered struct{ backoff.BackOff }

func (j jittered) NextBackOff() time.Duration { return chance.Around(j.BackOff.NextBackOff()) }

// Sleep waits for d, and reports whether ctx is still alive.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
