// Package bench has the benchmarks of docs/performance.md that need no peer. They are skipped without their flags.
package bench

import (
	"context"
	"flag"
	"io/fs"
	"log/slog"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/health"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/sink"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/internal/upkeep"
	"github.com/qbeast-ingest/qbeast-ingest/internal/wiring"
)

var (
	events   = flag.String("events", "", "JSON Lines `file` of events.py's rows")
	location = flag.String("table", "", "`directory` of the new table")
	rate     = flag.Int("rate", 40, "rows a second")
	settings []config.Override
)

func init() {
	flag.Func("set", "config `key=value`", func(setting string) error {
		key, value, _ := strings.Cut(setting, "=")
		settings = append(settings, config.Override{Key: key, Value: value})
		return nil
	})
}

// TestTrickle feeds the daemon's own sink and upkeep on a fake clock, and reports what that cost.
func TestTrickle(t *testing.T) {
	if *events == "" || *location == "" {
		t.Skip("this is a benchmark, which needs -events and -table; only a test can have a fake clock")
	}
	var mu sync.Mutex
	written := map[table.Kind]int64{}
	synctest.Test(t, func(t *testing.T) {
		d := destination(t, func(c table.Commit) {
			mu.Lock()
			defer mu.Unlock()
			written[c.Kind] += c.Added.Bytes
		})
		ctx, stop := context.WithCancel(t.Context())
		upkeep := upkeep.Upkeep{
			Table: d.Table, Policy: d.Policy, Health: health.NewAccount(slog.Default(), time.Hour), RefreshInterval: 10 * time.Second,
			Owns: func(string) bool { return true }, Vacuums: (*table.Snapshot).IsOurs,
		}
		var background sync.WaitGroup
		background.Go(func() { _ = upkeep.Run(ctx, nil) })
		defer background.Wait()
		defer stop()

		s, err := sink.New(*d, func(sink.Outcome) {})
		check(t, err)
		partition := offsets.Partition{Topic: "events"}
		_, err = s.Assign(ctx, []offsets.Partition{partition}, nil)
		check(t, err)

		var took []time.Duration
		var firstHeap int64
		var offset int64
		for lines := range readEvents(t, *rate*int(d.Policy.Get().FlushInterval.Seconds())) {
			var records []*kgo.Record
			for _, line := range lines {
				records, offset = append(records, &kgo.Record{Offset: offset, Value: line}), offset+1
			}
			check(t, s.Add(ctx, partition, records, offset-1))
			start := realTime(t)
			check(t, s.Drain(ctx))
			took = append(took, realTime(t)-start)
			if time.Sleep(d.Policy.Get().FlushInterval); len(took) == 1 {
				firstHeap = liveHeap()
			}
		}

		state, tenth := d.Table.Snapshot(), max(len(took)/10, 1)
		size := float64(state.Indexed.Bytes + state.Staged.Bytes)
		t.Logf("%d flushes; %d indexed and %d staged files; %.1f MiB", len(took), state.Indexed.Files, state.Staged.Files, size/(1<<20))
		t.Logf("written, over the table's bytes: staged %.2f, indexed %.2f, merged %.2f, log %.2f",
			float64(written[change.Staged])/size, float64(written[change.Indexed]+written[change.Direct])/size, float64(written[change.Merged])/size, float64(logBytes(t))/size)
		t.Logf("median flush: %v in the first tenth, %v in the last", median(took[:tenth]), median(took[len(took)-tenth:]))
		t.Logf("the live heap grew by %.1f MiB", float64(liveHeap()-firstHeap)/(1<<20))
		runtime.KeepAlive(s)
	})
}

func destination(t *testing.T, onCommit func(table.Commit)) *sink.Destination {
	t.Helper()
	c, err := config.LoadFor(*location, config.Sources{Overrides: settings})
	check(t, err)
	p, logger := c.Pipelines[0], slog.Default()
	d := &sink.Destination{
		Ledger: offsets.Ledger{App: offsets.App(p.AppID)}, Policy: sink.NewPolicy(wiring.Policy(c, p)),
	}
	d.Layout, err = wiring.Layout(c, p, func(int) {}, func(int) {})
	check(t, err)
	objects, err := wiring.Store(c, p.Table, logger)
	check(t, err)
	options, err := wiring.TableOptions(c, p, logger)
	check(t, err)
	options.OnCommit = onCommit
	d.Table, err = table.Open(t.Context(), objects, options)
	check(t, err)
	d.Letters, err = wiring.DeadLetters(t.Context(), c, p, d.Table, wiring.Stores(c, wiring.Health(c, logger), 0))
	check(t, err)
	return d
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// realTime reads the machine's clock, which the fake one hides from package time.
func realTime(t *testing.T) time.Duration {
	t.Helper()
	var now syscall.Timeval
	check(t, syscall.Gettimeofday(&now))
	return time.Duration(now.Nano())
}

func median(all []time.Duration) time.Duration { return slices.Sorted(slices.Values(all))[len(all)/2] }

func liveHeap() int64 {
	runtime.GC()
	runtime.GC() // The second empties the pools.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func logBytes(t *testing.T) (size int64) {
	t.Helper()
	check(t, filepath.Walk(filepath.Join(*location, "_delta_log"), func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			size += info.Size()
		}
		return err
	}))
	return size
}
