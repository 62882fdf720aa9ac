package change

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/chance"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/retry"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// Pause asks other writers to stand aside, so that a correction does not lose
// every race to them. It is a txn that holds a deadline in milliseconds, and so
// ends by itself if its holder dies. It only saves work: safety comes from the commit.
type Pause string

// The pauses.
const (
	PauseRewrites Pause = "qbeast-ingest/pause-rewrites"
	PauseAppends  Pause = "qbeast-ingest/pause-appends"
)

const (
	pauseLease   = 15 * time.Second
	pauseRenewal = pauseLease / 3
	pausePoll    = 250 * time.Millisecond
	// resumeTimeout bounds the commit that ends a pause early.
	resumeTimeout = 5 * time.Second
)

// IsPause reports whether an appId is that of a pause.
func IsPause(appID string) bool {
	return appID == string(PauseRewrites) || appID == string(PauseAppends)
}

// Holds reports whether the pause is in force. It passes over a deadline from a clock that is far ahead.
func (p Pause) Holds(s *table.Snapshot) bool {
	deadline, now := s.Apps.Of(string(p)), time.Now()
	return p != "" && deadline > now.UnixMilli() && deadline < now.Add(4*pauseLease).UnixMilli()
}

// await returns once the pause does not hold.
func (p Pause) await(ctx context.Context, t *table.Table) error {
	if p.Holds(t.Snapshot()) {
		t.Logger().Info("waiting for a correction of the table", "pause", string(p))
	}
	for p.Holds(t.Snapshot()) {
		if !retry.Sleep(ctx, chance.Around(pausePoll)) {
			return ctx.Err()
		}
		if _, err := t.Refresh(ctx); err != nil {
			return err
		}
	}
	return nil
}

// briefly asks for a pause that ends by itself, after about so long.
func (p Pause) briefly(ctx context.Context, t *table.Table, length time.Duration) error {
	deadline := AdvancerFunc(func(stored txn.AppVersions) ([]txn.Advance, error) {
		from, to := stored.Of(string(p)), time.Now().Add(min(length+pausePoll, pauseLease)).UnixMilli()
		return []txn.Advance{{AppID: string(p), From: from, To: max(from, to)}}, nil
	})
	_, err := t.Commit(ctx, Amend{Operation: "PAUSE", Progress: Progress{deadline}})
	return err
}

// yieldsToCorrections makes a change that adds rows wait, with its files, while appends are paused.
type yieldsToCorrections struct{}

func (yieldsToCorrections) check(now *table.Snapshot) error {
	if PauseAppends.Holds(now) {
		return table.ErrNotYet
	}
	return nil
}

// CatchUp implements [table.Patient].
func (yieldsToCorrections) CatchUp(ctx context.Context, d *table.Draft) error {
	return PauseAppends.await(ctx, d.Table)
}

// Pauser keeps up the pauses of one correction. With only its table set, it holds none.
type Pauser struct {
	Table *table.Table
	// stop ends the renewals, and waits for the last.
	stop func()

	mu     sync.Mutex
	pauses []Pause
}

// Hold adds a pause, which lasts until Resume.
func (h *Pauser) Hold(ctx context.Context, p Pause) error {
	if slices.Contains(h.pauses, p) {
		return nil
	}
	h.mu.Lock()
	h.pauses = append(h.pauses, p)
	h.mu.Unlock()
	if h.stop == nil {
		ctx, cancel := context.WithCancel(ctx)
		var renewing sync.WaitGroup
		renewing.Go(func() {
			for retry.Sleep(ctx, pauseRenewal) {
				_ = h.record(ctx, "PAUSE", pauseLease) // If the pause lapses, the correction may have to start again.
			}
		})
		h.stop = func() { cancel(); renewing.Wait() }
	}
	return h.record(ctx, "PAUSE", pauseLease)
}

// Resume ends the pauses. Those of another correction come back with its next renewal.
func (h *Pauser) Resume(ctx context.Context) {
	if h.stop == nil {
		return
	}
	h.stop()
	h.stop = nil
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), resumeTimeout)
	defer cancel()
	_ = h.record(ctx, "RESUME", -table.ClockSkew) // They also end by themselves.
}

func (h *Pauser) record(ctx context.Context, operation string, lease time.Duration) error {
	deadlines := AdvancerFunc(func(stored txn.AppVersions) (advances []txn.Advance, _ error) {
		h.mu.Lock()
		defer h.mu.Unlock()
		for _, p := range h.pauses {
			advances = append(advances, txn.Advance{AppID: string(p), From: stored.Of(string(p)), To: time.Now().Add(lease).UnixMilli()})
		}
		return advances, nil
	})
	_, err := h.Table.Commit(ctx, Amend{Operation: operation, Progress: Progress{deadlines}})
	return err
}
