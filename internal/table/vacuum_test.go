package table_test

import (
	"context"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/hooks"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/storetest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/deletion"
	"github.com/qbeast-ingest/qbeast-ingest/internal/upkeep/vacuum"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

const day = 24 * time.Hour

// emptyPools must stand between a fake clock and other tests: pooled zstd coders hold channels, which must not cross.
func emptyPools() {
	runtime.GC()
	runtime.GC()
}

func (f fixture) vacuum(dryRun bool) (names []string) {
	f.t.Helper()
	_, err := vacuum.Vacuum{Table: f.Table, DryRun: dryRun, Deleted: func(name string) { names = append(names, name) }}.Run(f.t.Context())
	must(f.t, err)
	return names
}

func (f fixture) wantVacuum(want ...string) {
	f.t.Helper()
	version := f.Snapshot().Version
	if got := f.vacuum(true); !slices.Equal(got, want) || f.Snapshot().Version != version {
		f.t.Errorf("a dry run lists %q and ends at version %d, want %q and %d", got, f.Snapshot().Version, want, version)
	}
	if got := f.vacuum(false); !slices.Equal(got, want) {
		f.t.Errorf("a vacuum took %q, want %q", got, want)
	}
	if got := f.vacuum(false); got != nil {
		f.t.Errorf("a second vacuum took %q", got)
	}
}

func TestVacuumTakesOnlyTheTablesOwnExpiredFiles(t *testing.T) {
	emptyPools()
	defer emptyPools()
	synctest.Test(t, func(t *testing.T) {
		options := indexedOn(t, "x,y", 20)
		options.Properties = map[string]string{"delta.deletedFileRetentionDuration": "interval 2 days"}
		f, rows := create(t, xy, options), scatter(rand.New(rand.NewPCG(1, 1)), 100)
		f.stage(rows...)
		staged := f.files()[0].Path
		const orphan = "part-00000-8a1f0c1e-53f6-4f4b-9c55-0d2f6c1b7a10-c000.snappy.parquet"
		for _, name := range []string{orphan, "_" + orphan, "nested/" + orphan, "notes.parquet", "README.md"} {
			must(t, f.Store().Put(t.Context(), name, []byte("x")))
		}
		time.Sleep(3 * day)
		f.optimize(f.files())

		time.Sleep(2*day - time.Minute)
		f.wantVacuum()
		time.Sleep(2 * time.Minute)
		f.wantVacuum(staged)
		time.Sleep(2 * day)
		f.wantVacuum(orphan)
		f.wantRows(rows...)
	})
}

func TestVacuumKeepsTheLogFromTheLastExpiredCheckpoint(t *testing.T) {
	defer emptyPools()
	for cleanUp, wantDeleted := range map[string]int{"true": 20 + 1, "false": 0} {
		emptyPools()
		synctest.Test(t, func(t *testing.T) {
			options := indexedOn(t, "x,y", 20)
			options.Properties = map[string]string{"delta.enableExpiredLogCleanup": cleanUp}
			f, rows := create(t, xy, options), scatter(rand.New(rand.NewPCG(1, 1)), 35)
			for i, row := range rows {
				if f.stage(row); i == 25 {
					time.Sleep(10 * day)
				}
			}
			time.Sleep(21 * day)
			deleted := f.vacuum(false)
			if len(deleted) != wantDeleted || !slices.IsSorted(deleted) || wantDeleted > 0 && !strings.HasSuffix(deleted[wantDeleted-1], "19.json") {
				t.Errorf("with clean-up %s, it took %q", cleanUp, deleted)
			}
			f.wantRows(rows...)
		})
	}
}

func TestAWriterThatWakesAfterAVacuumWritesAgain(t *testing.T) {
	emptyPools()
	defer emptyPools()
	synctest.Test(t, func(t *testing.T) {
		f, rows := create(t, xy, indexedOn(t, "x,y", 20)), scatter(rand.New(rand.NewPCG(1, 1)), 20)
		f.stage(rows[:10]...)
		var taken []string
		sleeper := hook(func(context.Context, hooks.Commit) (hooks.Tags, error) {
			if taken == nil {
				time.Sleep(8 * day)
				taken = f.vacuum(false)
			}
			return nil, nil
		})
		open(t, f.Store(), table.Options{Hooks: []hooks.Hook{hooks.WithTimeout(sleeper, 9*day)}}).stage(rows[10:]...)
		if len(taken) != 1 {
			t.Errorf("the vacuum took %q, want the one upload", taken)
		}
		f.wantRows(rows...)
	})
}

func TestAClockThatIsAYearAheadDeletesNothing(t *testing.T) {
	emptyPools()
	defer emptyPools()
	synctest.Test(t, func(t *testing.T) {
		f, start := createVisits(t), time.Now()
		f.optimize(f.files())
		f.Store().(*storetest.Memory).Clock = func() time.Time { return start }
		time.Sleep(365 * day)
		_, err := deletion.Retention{Column: "at", MaxAge: 30 * day}.Expire(t.Context(), f.Table, 0)
		must(t, err)
		if taken := f.vacuum(false); taken != nil {
			t.Errorf("a vacuum took %q", taken)
		}
		f.wantRows(visits(0, 200)...)
	})
}

func TestAnIdleVacuumSeesACommitThatOnlyRaisesTheProtocol(t *testing.T) {
	f := createVisits(t)
	features := []string{"fromTheFuture"}
	plain(t, f.Store(), f.Snapshot().Version+1, txn.Action{Protocol: &txn.Protocol{MinReaderVersion: 3, MinWriterVersion: 7, ReaderFeatures: features, WriterFeatures: features}})
	_, err := vacuum.Vacuum{Table: f.Table}.Run(t.Context())
	wantError(t, err, "fromTheFuture")
}
