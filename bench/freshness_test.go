package bench

import (
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/brokertest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/tabletest"
)

// TestFreshness produces the events at 50,000 a second, and times each burst until a reader sees it.
func TestFreshness(t *testing.T) {
	const tick, burst = 20 * time.Millisecond, 1000
	r := newRig(t)
	cmd, dir := r.run(brokertest.Topic, "--flush-interval", "1s")
	check(t, cmd.Start())
	time.Sleep(time.Second)

	type mark struct {
		appID  string
		offset int64
		sent   time.Time
	}
	var waiting []mark
	var took []time.Duration
	reader, due := tabletest.Open(t, dir), time.Now()
	look := func() {
		due = due.Add(tick)
		time.Sleep(time.Until(due))
		state, err := reader.Refresh(t.Context())
		check(t, err)
		waiting = slices.DeleteFunc(waiting, func(m mark) bool {
			seen := state.Apps.Of(m.appID) >= m.offset
			if seen {
				took = append(took, time.Since(m.sent))
			}
			return seen
		})
	}
	for lines := range readEvents(t, burst) {
		last := r.produce(brokertest.Topic, lines)
		// The time at which it was due counts, so that a stall of this loop hides nothing.
		waiting = append(waiting, mark{offsets.App("qbeast-ingest").Offset(offsets.Partition{Topic: last.Topic, Number: last.Partition}), last.Offset, due})
		look()
	}
	for len(waiting) > 0 {
		look()
	}
	check(t, cmd.Process.Signal(syscall.SIGTERM))
	check(t, cmd.Wait())
	slices.Sort(took)
	t.Logf("produce to commit: median %v, 99th percentile %v, longest %v; %d rows were indexed meanwhile",
		median(took), took[len(took)*99/100], took[len(took)-1], reader.Snapshot().Indexed.Rows)
}

// TestIdle watches a daemon for a minute after its last record. It needs Linux.
func TestIdle(t *testing.T) {
	r := newRig(t)
	for lines := range readEvents(t, 1000) {
		r.produce(brokertest.Topic, lines)
		break
	}
	cmd, dir := r.run(brokertest.Topic)
	check(t, cmd.Start())
	time.Sleep(15 * time.Second)
	before, version := cpuTime(t, cmd), tabletest.Open(t, dir).Snapshot().Version
	time.Sleep(time.Minute)
	t.Logf("%.2f%% of a core, %s resident, %d commits", 100*(cpuTime(t, cmd)-before).Minutes(),
		statusOf(t, cmd, "VmRSS"), tabletest.Open(t, dir).Snapshot().Version-version)
	check(t, cmd.Process.Signal(syscall.SIGTERM))
	check(t, cmd.Wait())
}
