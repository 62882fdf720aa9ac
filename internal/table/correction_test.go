package table_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/hooks"
	"github.com/qbeast-ingest/qbeast-ingest/internal/job/alter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/job/reindex"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/storetest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/deletion"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// epoch is where a fake clock starts.
var epoch = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

// visits returns records that are an hour apart, of ten users in turn. It leaves out the given users.
func visits(first, end int, without ...int) (records []string) {
	for i := first; i < end; i++ {
		if !slices.Contains(without, i%10) {
			records = append(records, fmt.Sprintf(`{"seq":%d,"user":%d,"at":%q}`, i, i%10, epoch.Add(time.Duration(i)*time.Hour).Format(time.RFC3339)))
		}
	}
	return records
}

// createVisits returns a table of 200 visits. The last 40 are in two staged files, and its memory holds about 100.
func createVisits(t *testing.T) fixture {
	t.Helper()
	options := indexedOn(t, "at,seq", 40)
	options.BatchSize = 8 << 10
	f := create(t, "seq:long,user:long,at:timestamp", options)
	f.index(visits(0, 160)...)
	f.stage(visits(160, 180)...)
	_, err := f.Commit(t.Context(), change.Append{Rows: f.batch(visits(180, 200)...), Progress: change.Progress{change.Fixed{{AppID: "kafka", From: txn.None, To: 199}}}})
	must(t, err)
	return f
}

// interrupted returns another writer, which calls interrupt between the files and the commit of its first such operation.
func (f fixture) interrupted(operation string, interrupt func()) fixture {
	f.t.Helper()
	var called bool
	f.t.Cleanup(func() {
		if !called {
			f.t.Errorf("there was no %s to interrupt", operation)
		}
	})
	return open(f.t, f.Store(), table.Options{Hooks: []hooks.Hook{hook(func(_ context.Context, commit hooks.Commit) (hooks.Tags, error) {
		if commit.Operation == operation && !called {
			called = true
			interrupt()
		}
		return nil, nil
	})}})
}

func (f fixture) objects() (names []string) {
	f.t.Helper()
	for _, dir := range []string{"", "_delta_log"} {
		objects, err := f.Store().List(f.t.Context(), dir, "")
		must(f.t, err)
		for _, o := range objects {
			names = append(names, o.Name())
		}
	}
	return names
}

func retype(column string, kind schema.Kind) []alter.Change {
	return []alter.Change{{Column: column, Type: &schema.Type{Kind: kind}}}
}

var byUser = qbeast.Settings{Columns: qbeast.Columns{{Name: "user"}}}

// corrections each make a table of 200 visits into the rows that they list.
var corrections = map[string]struct {
	run  func(context.Context, *table.Table, change.Correction) error
	want []string
}{
	"delete": {func(ctx context.Context, t *table.Table, c change.Correction) error {
		_, err := deletion.Deletion{Correction: c, Where: matching("user = 3 OR seq >= 180")}.Run(ctx, t)
		return err
	}, visits(0, 180, 3)},
	"alter": {func(ctx context.Context, t *table.Table, c change.Correction) error {
		if _, err := (alter.Job{Correction: c, Changes: retype("seq", schema.String)}).Run(ctx, t); !errors.Is(err, alter.ErrNoChange) {
			return err
		}
		return nil
	}, visits(0, 200)},
	"reindex": {func(ctx context.Context, t *table.Table, c change.Correction) error {
		_, err := reindex.Run(ctx, t, byUser, c)
		return err
	}, visits(0, 200)},
}

func TestADryRunWritesNothing(t *testing.T) {
	for name, c := range corrections {
		f := createVisits(t)
		before := f.objects()
		if must(t, c.run(t.Context(), f.Table, change.Correction{DryRun: true})); !slices.Equal(f.objects(), before) {
			t.Errorf("a dry run of %s changed the store", name)
		}
	}
}

func TestProgressCountsWhatIsReadAndWritten(t *testing.T) {
	for name, c := range corrections {
		var shares []float64
		must(t, c.run(t.Context(), createVisits(t).Table, change.Correction{Progress: func(activity string, done, total int64) {
			if activity == "rewriting" {
				shares = append(shares, float64(done)/float64(total))
			}
		}}))
		if len(shares) < 10 || !slices.IsSorted(shares) || shares[0] != 0 || slices.Max(shares) < 0.75 || slices.Max(shares) > 1 {
			t.Errorf("%s: the bar went through %.2f", name, shares)
		}
	}
}

// Nothing reaches the store from its first call on, then from its second, and so on.
func TestAKilledCorrectionLeavesTheTableWhole(t *testing.T) {
	for name, c := range corrections {
		t.Run(name, func(t *testing.T) {
			for last, killed := int64(0), true; killed && !t.Failed(); last++ {
				f := createVisits(t)
				var calls atomic.Int64
				victim, err := table.Open(t.Context(), storetest.Faulty{Store: f.Store(), Hook: func(context.Context, storetest.Call) storetest.Outcome {
					if calls.Add(1) > last {
						return storetest.Outcome{Err: errors.New("killed")}
					}
					return storetest.Outcome{}
				}}, table.Options{})
				if err == nil {
					err = c.run(t.Context(), victim, change.Correction{})
				}
				if killed = calls.Load() > last; !killed {
					must(t, err)
				}

				f = open(t, f.Store(), table.Options{})
				if f.wantNoFaults(); len(f.rows()) < len(c.want) {
					t.Errorf("a kill after %d calls left %d rows", last, len(f.rows()))
				}
				must(t, c.run(t.Context(), f.Table, change.Correction{}))
				if f.wantRows(c.want...); f.Snapshot().Apps.Of("kafka") != 199 {
					t.Errorf("the offsets are %v", f.Snapshot().Apps)
				}
			}
		})
	}
}

func TestTheLastPauseOfADeadCorrectionEndsByItself(t *testing.T) {
	emptyPools()
	defer emptyPools()
	synctest.Test(t, func(t *testing.T) {
		f := createVisits(t)
		var dead bool
		victim := open(t, storetest.Faulty{Store: f.Store(), Hook: func(_ context.Context, call storetest.Call) storetest.Outcome {
			if dead = dead || call.Op == storetest.Put; dead {
				return storetest.Outcome{Err: errors.New("killed")}
			}
			return storetest.Outcome{}
		}}, table.Options{})
		_, err := deletion.Deletion{Where: matching("seq = 170")}.Run(t.Context(), victim.Table)
		wantError(t, err, "killed")

		f.stage(visits(200, 210)...)
		if time.Since(epoch) > time.Second {
			t.Errorf("an append waited for %s", time.Since(epoch))
		}
		f.optimize(f.files())
		if waited := time.Since(epoch); waited < 15*time.Second || waited > 16*time.Second {
			t.Errorf("a rewrite waited for %s, want the lease", waited)
		}
		f.wantRows(visits(0, 210)...)
	})
}

func TestATableThatPromisesMoreIsNotCorrected(t *testing.T) {
	for property, reason := range map[string]string{"delta.appendOnly": "append-only", "delta.enableChangeDataFeed": "change feed"} {
		f := createVisits(t)
		log, err := txn.Open(t.Context(), f.Store())
		must(t, err)
		metadata := log.Snapshot().Metadata
		metadata.Configuration[property] = "true"
		plain(t, f.Store(), f.Snapshot().Version+1, txn.Action{Protocol: &txn.Protocol{MinReaderVersion: 1, MinWriterVersion: 4}}, txn.Action{Metadata: metadata})

		wantError(t, corrections["delete"].run(t.Context(), f.Table, change.Correction{}), reason)
		wantError(t, corrections["alter"].run(t.Context(), f.Table, change.Correction{}), reason)
		wantError(t, deletion.Retention{Column: "at", MaxAge: day}.Check(f.Table), reason)
		must(t, corrections["reindex"].run(t.Context(), f.Table, change.Correction{})) // It changes no row.
		f.wantRows(visits(0, 200)...)
	}
}
