package table

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/chance"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// pause asks other writers to stand aside, so that a correction does not lose
// every race to them. It is a txn that holds a deadline in milliseconds, and so
// ends by itself if its holder dies. It only saves work: safety comes from the commit.
type pause string

const (
	pauseRewrites pause = "qbeast-ingest/pause-rewrites"
	pauseAppends  pause = "qbeast-ingest/pause-appends"

	pauseLease   = 15 * time.Second
	pauseRenewal = pauseLease / 3
	pausePoll    = 250 * time.Millisecond
	// resumeTimeout bounds the commit that ends a pause early.
	resumeTimeout = 5 * time.Second
)

var errPaused = fmt.Errorf("%w: a correction of it is under way", txn.ErrConflict)

// holds passes over a deadline from a clock that is far ahead.
func (p pause) holds(s *State) bool {
	deadline, now := s.Apps.Of(string(p)), time.Now()
	return p != "" && deadline > now.UnixMilli() && deadline < now.Add(4*pauseLease).UnixMilli()
}

// sitOut returns once a pause does not hold.
func (t *Table) sitOut(ctx context.Context, p pause) error {
	if p.holds(t.State()) {
		t.options.Logger.Info("waiting for a correction of the table", "pause", string(p))
	}
	for p.holds(t.State()) {
		select {
		case <-time.After(chance.Around(pausePoll)):
		case <-ctx.Done():
			return ctx.Err()
		}
		if _, err := t.Refresh(ctx); err != nil {
			return err
		}
	}
	return nil
}

// pauser keeps up the pauses of one correction. Its zero value, with a table, holds none.
type pauser struct {
	table *Table
	// stop ends the renewals, and waits for the last.
	stop func()

	mu     sync.Mutex
	pauses []pause
}

// hold adds a pause, which lasts until resume.
func (h *pauser) hold(ctx context.Context, p pause) error {
	h.mu.Lock()
	held := slices.Contains(h.pauses, p)
	if !held {
		h.pauses = append(h.pauses, p)
	}
	h.mu.Unlock()
	if held {
		return nil
	}
	if h.stop == nil {
		ctx, cancel := context.WithCancel(ctx)
		var renewing sync.WaitGroup
		renewing.Go(func() { h.renew(ctx) })
		h.stop = func() { cancel(); renewing.Wait() }
	}
	return h.record(ctx, "PAUSE", pauseLease)
}

func (h *pauser) renew(ctx context.Context) {
	for {
		select {
		case <-time.After(pauseRenewal):
			_ = h.record(ctx, "PAUSE", pauseLease) // If the pause lapses, the correction may have to start again.
		case <-ctx.Done():
			return
		}
	}
}

// resume ends the pauses. Those of another correction come back with its next renewal.
func (h *pauser) resume(ctx context.Context) {
	if h.stop == nil {
		return
	}
	h.stop()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), resumeTimeout)
	defer cancel()
	_ = h.record(ctx, "RESUME", -clockSkew) // They also end by themselves.
}

func (h *pauser) record(ctx context.Context, operation string, lease time.Duration) error {
	_, err := h.table.Record(ctx, operation, func(stored txn.AppVersions) (advances []txn.Advance, _ error) {
		h.mu.Lock()
		defer h.mu.Unlock()
		for _, p := range h.pauses {
			advances = append(advances, txn.Advance{AppID: string(p), From: stored.Of(string(p)), To: time.Now().Add(lease).UnixMilli()})
		}
		return advances, nil
	})
	return err
}
