package tune

import (
	"context"
	"encoding/json"
	"log/slog"
	"math"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/internal/demo"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/health"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/storetest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/deadletter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/sink"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/internal/upkeep"
	"github.com/qbeast-ingest/qbeast-ingest/internal/wiring"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// stream is rows that come evenly, each replica's from a partition of its own.
type stream struct{ rowsPerSecond, replicas int }

// lake is a table's two stores, and what the replicas have done to them.
type lake struct {
	main, letters storetest.Faulty

	mu                              sync.Mutex
	files, bytesRewritten, requests float64
}

func newLake() *lake {
	l := &lake{}
	count := func(context.Context, storetest.Call) storetest.Outcome {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.requests++
		return storetest.Outcome{}
	}
	l.main, l.letters = storetest.Faulty{Store: storetest.NewMemory(), Hook: count}, storetest.Faulty{Store: storetest.NewMemory(), Hook: count}
	return l
}

func (l *lake) committed(c table.Commit) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.files += float64(c.Added.Files)
	if c.Kind == change.Indexed || c.Kind == change.Merged {
		l.bytesRewritten += float64(c.Added.Bytes)
	}
}

func (l *lake) destination(t *testing.T, s Settings) *sink.Destination {
	t.Helper()
	c, err := config.LoadFor("events", config.Sources{Overrides: []config.Override{{Key: "index.columns", Value: "user_id,price,event_time"}}})
	check(t, err)
	p, logger := c.Pipelines[0], slog.New(slog.DiscardHandler)
	p.Staging.Size, p.Staging.MaxAge, p.Staging.FlushInterval = config.Size(s.StagingSize), s.MaxAge.Duration(), s.FlushInterval.Duration()
	p.Index.CubeSize = s.CubeSize
	d := &sink.Destination{
		Ledger: offsets.Ledger{App: offsets.App(p.AppID)}, Policy: sink.NewPolicy(wiring.Policy(c, p)),
	}
	d.Layout, err = wiring.Layout(c, p, func(int) {}, func(int) {})
	check(t, err)
	options, err := wiring.TableOptions(c, p, logger)
	check(t, err)
	options.OnCommit = l.committed
	d.Table, err = table.Open(t.Context(), l.main, options)
	check(t, err)
	d.Letters, err = deadletter.Open(t.Context(), l.letters, d.Table, options.BatchSize)
	check(t, err)
	return d
}

// run feeds the daemon's own sinks and upkeep on a fake clock.
func (in stream) run(t *testing.T, s Settings, span time.Duration) *lake {
	t.Helper()
	l := newLake()
	// Pooled zstd coders hold channels, which must not pass from one bubble to another.
	runtime.GC()
	runtime.GC()
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		var background sync.WaitGroup
		defer background.Wait()
		defer stop()
		sinks := make([]*sink.Sink, in.replicas)
		partition := func(replica int) offsets.Partition { return offsets.Partition{Topic: "events", Number: int32(replica)} }
		for i := range sinks {
			d := l.destination(t, s)
			upkeep := upkeep.Upkeep{
				Table: d.Table, Policy: d.Policy, Health: health.NewAccount(slog.Default(), time.Hour), RefreshInterval: 10 * time.Second,
				Owns: func(string) bool { return i == 0 }, Vacuums: (*table.Snapshot).IsOurs,
			}
			letters := upkeep
			letters.Table, letters.Letters, letters.RefreshInterval = d.Letters.Table, d.Letters, 30*time.Second
			background.Go(func() { _ = upkeep.Run(ctx, nil) })
			background.Go(func() { _ = letters.Run(ctx, nil) })
			var err error
			sinks[i], err = sink.New(*d, func(sink.Outcome) {})
			check(t, err)
			_, err = sinks[i].Assign(ctx, []offsets.Partition{partition(i)}, map[string]int64{"events": 7})
			check(t, err)
		}
		for seq := range in.rowsPerSecond * int(span.Seconds()) {
			// A replica joins late enough for the flushes to take turns.
			replica := min(seq%in.replicas, seq*in.replicas/(in.rowsPerSecond*int(s.FlushInterval)))
			value, err := json.Marshal(demo.NewEvent(seq))
			check(t, err)
			_, err = sinks[replica].FlushIfDue(ctx, time.Now())
			check(t, err)
			check(t, sinks[replica].Add(ctx, partition(replica), []*kgo.Record{{Offset: int64(seq), Value: value}}, int64(seq)))
			time.Sleep(time.Second / time.Duration(in.rowsPerSecond))
		}
		for _, s := range sinks {
			check(t, s.Drain(ctx))
		}
		synctest.Wait()
	})
	return l
}

func (l *lake) history(t *testing.T) (History, error) {
	t.Helper()
	opened, err := table.Open(t.Context(), l.main, table.Options{})
	check(t, err)
	return Read(t.Context(), opened)
}

func TestForecastsAreWithinAQuarterOfARun(t *testing.T) {
	const cubeSize = 250 // So that merging reaches its steady pace within a short run.
	slow, fast, shared := stream{10, 1}, stream{100, 1}, stream{100, 3}
	histories := map[stream]History{}
	for in, span := range map[stream]time.Duration{slow: 20 * time.Minute, fast: 3 * time.Minute, shared: 3 * time.Minute} {
		h, err := in.run(t, Settings{StagingSize: 32 << 10, FlushInterval: 10, CubeSize: cubeSize}, span).history(t)
		check(t, err)
		if histories[in] = h; h.Writers != in.replicas || math.Abs(h.RowsPerSecond/float64(in.rowsPerSecond)-1) > 0.1 {
			t.Errorf("%+v was measured as %d replicas and %.1f rows a second", in, h.Writers, h.RowsPerSecond)
		}
	}
	for name, c := range map[string]struct {
		stream
		Settings
		span time.Duration
	}{
		"slow, by size":        {slow, Settings{StagingSize: 80 << 10, FlushInterval: 10}, 100 * time.Minute},
		"slow, by age":         {slow, Settings{StagingSize: 1 << 20, MaxAge: 290, FlushInterval: 30}, 100 * time.Minute},
		"slow, never staged":   {slow, Settings{FlushInterval: 20}, 100 * time.Minute},
		"slow, full buffers":   {slow, Settings{StagingSize: 12 << 10, FlushInterval: 60}, 101 * time.Minute},
		"fast, by size":        {fast, Settings{StagingSize: 200 << 10, FlushInterval: 10}, 12 * time.Minute},
		"fast, three replicas": {shared, Settings{StagingSize: 400 << 10, FlushInterval: 10}, 12 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			c.CubeSize = cubeSize
			forecast, ran := histories[c.stream].Predict(c.Settings), c.run(t, c.Settings, c.span)
			compare := func(what string, perDay, actual float64) {
				predicted := perDay * c.span.Seconds() / day.Seconds()
				report := t.Logf
				if !(math.Abs(predicted/actual-1) <= 0.25) {
					report = t.Errorf
				}
				report("%s: predicted %.0f, and the run had %.0f (%+.0f%%)", what, predicted, actual, 100*(predicted/actual-1))
			}
			compare("files", forecast.FilesWritten, ran.files)
			compare("bytes rewritten", forecast.BytesRewritten, ran.bytesRewritten)
			compare("requests", forecast.Writes+forecast.Reads, ran.requests) // Nothing is old enough to be deleted.
		})
	}
}

func TestAShortHistoryIsRefused(t *testing.T) {
	for reason, span := range map[string]time.Duration{"the log has 5 over 40s": 50 * time.Second, "no row has been indexed": 5 * time.Minute} {
		_, err := stream{1, 1}.run(t, Settings{StagingSize: 1 << 20, FlushInterval: 10}, span).history(t)
		if err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("got %v, want %q", err, reason)
		}
	}
}

func TestTheHistoryIsTheLastDayThatTheLogStillHas(t *testing.T) {
	l := stream{1, 1}.run(t, Settings{FlushInterval: 3600}, 27*time.Hour)
	if h, err := l.history(t); err != nil || h.To.Sub(h.From) != day || h.DirectRows != h.Flushed.Rows {
		t.Errorf("got %+v and %v, want a day of direct rows", h, err)
	}
	check(t, l.main.Delete(t.Context(), "_delta_log/00000000000000000009.json"))
	if h, err := l.history(t); err != nil || h.To.Sub(h.From) >= 20*time.Hour {
		t.Errorf("got %+v and %v, want only the hours after the clean-up", h, err)
	}
}
