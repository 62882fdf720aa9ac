package upkeep

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/health"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/storetest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/sink"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/staging"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

const removedFile = "removed.parquet"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// idleTable has no rows, and a file that was removed just now. hook decides each later call to its store.
func idleTable(t *testing.T, location string, hook func(storetest.Call) error) Upkeep {
	t.Helper()
	s := &storetest.Memory{Name: location}
	log, err := txn.Open(t.Context(), s)
	must(t, errors.Join(err, s.Put(t.Context(), removedFile, []byte("rows"))))
	files := []*txn.Add{{Path: removedFile}}
	metadata := &txn.Metadata{
		ID: location, Configuration: txn.StringMap{"columnsToIndex": "id"},
		SchemaString: `{"type":"struct","fields":[{"name":"id","type":"long","nullable":true}]}`,
	}
	for _, change := range []*txn.Transaction{{Metadata: metadata, Adds: files}, {Replaces: files}} {
		_, err = log.Commit(t.Context(), func(*txn.Snapshot) (*txn.Transaction, error) { return change, nil })
		must(t, err)
	}
	watched := storetest.Faulty{Store: s, Hook: func(_ context.Context, c storetest.Call) storetest.Outcome { return storetest.Outcome{Err: hook(c)} }}
	opened, err := table.OpenDelta(t.Context(), watched, table.Options{})
	must(t, err)
	return Upkeep{
		Table: opened, Policy: sink.NewPolicy(staging.Policy{Size: 1 << 30}), Health: health.NewAccount(slog.New(slog.DiscardHandler), time.Minute),
		Owns: func(string) bool { return true }, Vacuums: func(*table.Snapshot) bool { return true }, RefreshInterval: time.Minute,
	}
}

func runFor(t *testing.T, d time.Duration, all ...Upkeep) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), d)
	defer cancel()
	var running sync.WaitGroup
	for _, u := range all {
		running.Go(func() { _ = u.Run(ctx, nil) }) // It ends with ctx.
	}
	running.Wait()
}

func TestAFailingVacuumBacksOffAndRecovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const deniedFor = 6 * time.Hour
		var isAllowed atomic.Bool
		u := idleTable(t, "s3://lake/events", func(c storetest.Call) error {
			if c.Op == storetest.Delete && !isAllowed.Load() {
				return errors.New("access is denied")
			}
			return nil
		})
		time.Sleep(8 * 24 * time.Hour)
		time.AfterFunc(deniedFor, func() { isAllowed.Store(true) })
		runFor(t, deniedFor+longestVacuumRetry+2*settleInterval, u)
		if commits := u.Table.Snapshot().Version - 1; commits < 30 || commits > 45 {
			t.Errorf("%d vacuums were begun, want about one in ten minutes", commits)
		}
		if _, err := u.Table.Store().Get(t.Context(), removedFile); err == nil || len(u.Health.Problems()) > 0 {
			t.Errorf("the file is still there, or the problems are: %v", u.Health.Problems())
		}
	})
}

func TestFiftyTablesHaveTheirFirstVacuumsApart(t *testing.T) {
	for name, c := range map[string]struct {
		owns    func(after time.Duration) bool
		lasting time.Duration
	}{
		"after a start":    {func(time.Duration) bool { return true }, 20 * time.Minute},
		"after a failover": {func(after time.Duration) bool { return after >= 2*time.Hour }, 140 * time.Minute},
		"amid rebalances":  {func(after time.Duration) bool { return after%(10*time.Minute) < 8*time.Minute }, 30 * time.Minute},
	} {
		synctest.Test(t, func(t *testing.T) {
			var mu sync.Mutex
			start, vacuumsByMinute, total := time.Now(), map[time.Duration]int{}, 0
			all := make([]Upkeep, 50)
			for i := range all {
				all[i] = idleTable(t, fmt.Sprint("s3://lake/table", i), func(call storetest.Call) error {
					mu.Lock()
					defer mu.Unlock()
					if call.Op == storetest.Put && strings.HasSuffix(call.Name, "clock") { // A vacuum begins by asking the time.
						vacuumsByMinute[time.Since(start)/time.Minute]++
						total++
					}
					return nil
				})
				all[i].Owns = func(string) bool { return c.owns(time.Since(start)) }
			}
			runFor(t, c.lasting, all...)
			if total != len(all) || slices.Max(slices.Collect(maps.Values(vacuumsByMinute))) > len(all)/3 {
				t.Errorf("%s, the vacuums by minute are %d", name, vacuumsByMinute)
			}
		})
	}
}
