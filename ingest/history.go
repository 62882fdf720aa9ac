package ingest

import (
	"slices"
	"sync"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/buffer"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/internal/view/statuspage"
)

const (
	shownCommits = 8
	rateWindow   = time.Minute
)

// history keeps the commits that are shown, and those that the rate is taken from.
type history struct {
	since   time.Time
	mu      sync.Mutex
	commits []statuspage.Commit
	counts  statuspage.Counts
}

func (h *history) add(c table.Commit) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.counts.Changes = h.counts.Changes.Plus(c.Changes)
	h.commits = append(h.commits, statuspage.Commit{Commit: c, At: time.Now()})
	for len(h.commits) > shownCommits && time.Since(h.commits[0].At) > rateWindow {
		h.commits = h.commits[1:]
	}
}

func (h *history) count(b *buffer.Batch) {
	h.mu.Lock()
	defer h.mu.Unlock()
	c := &h.counts
	c.Read, c.Written, c.Rescued, c.Filtered = c.Read+b.Read(), c.Written+b.Written, c.Rescued+b.Rescued, c.Filtered+b.Filtered
	c.Dead, c.Skipped, c.Rows = c.Dead+int64(len(b.Misfits)), c.Skipped+b.Markers+b.Tombstones+b.Notices, c.Rows+int64(b.Rows.Rows())
}

func (h *history) countSkipped(records int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.counts.Read, h.counts.Skipped = h.counts.Read+records, h.counts.Skipped+records
}

func (h *history) recent() (latestFirst []statuspage.Commit, rowsPerSecond float64, _ statuspage.Counts) {
	h.mu.Lock()
	defer h.mu.Unlock()
	var rows int64
	for _, c := range slices.Backward(h.commits) {
		if len(latestFirst) < shownCommits {
			latestFirst = append(latestFirst, c)
		}
		if (c.Kind == change.Staged || c.Kind == change.Direct) && time.Since(c.At) <= rateWindow {
			rows += c.Added.Rows
		}
	}
	return latestFirst, float64(rows) / h.window().Seconds(), h.counts
}

// window is the time that the rate is taken over.
func (h *history) window() time.Duration { return min(time.Since(h.since), rateWindow) }
