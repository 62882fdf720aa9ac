package table_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/job/alter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/storetest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

func (f fixture) alter(changes ...alter.Change) {
	f.t.Helper()
	_, err := f.run(f.t.Context(), alter.Job{Changes: changes})
	must(f.t, err)
}

func (f fixture) wantIndex(want string) {
	f.t.Helper()
	state, err := f.Refresh(f.t.Context())
	must(f.t, err)
	if got := state.Index.Settings.Columns.String(); got != want {
		f.t.Errorf("the table is indexed on %s, want %s", got, want)
	}
}

func TestAnAlterationCoversTheRowsAndColumnsThatCameMeanwhile(t *testing.T) {
	f, late := createVisits(t), `{"seq":220,"new":true}`
	f.interrupted("CHANGE COLUMN", func() {
		f.stage(visits(200, 210)...)
		f.index(visits(210, 220)...)
		_, err := f.Commit(t.Context(), change.Append{Rows: rowtest.Batch(t, rowtest.Schema(t, "seq:long,user:long,at:timestamp,new:boolean"), late)})
		must(t, err)
	}).alter(alter.Change{Column: "seq", Name: "id", Type: &schema.Type{Kind: schema.String}})
	f.wantIndex("at:linear,id:hashing")
	f.wantRows(append(visits(0, 220), late)...)
}

func TestAValueThatDoesNotFitChangesNothing(t *testing.T) {
	const misfit = `{"seq":200,"user":9007199254740993}`
	f, toDouble := createVisits(t), alter.Job{Changes: retype("user", schema.Double)}
	_, err := f.interrupted("CHANGE COLUMN", func() { f.stage(misfit) }).run(t.Context(), toDouble)
	wantError(t, err, "9007199254740993")
	f.wantRows(append(visits(0, 200), misfit)...)
	if got := f.holding(`"seq"`); len(got) != len(f.files()) {
		t.Errorf("the store has %d files, and the table %d", len(got), len(f.files()))
	}

	before := f.objects()
	_, err = f.run(t.Context(), toDouble)
	if wantError(t, err, "9007199254740993"); !slices.Equal(f.objects(), before) {
		t.Error("a value that was there from the start was found only after writing")
	}
	_, err = f.run(t.Context(), alter.Job{Changes: []alter.Change{{Column: "seq"}}})
	wantError(t, err, "is indexed, so it cannot be dropped")
}

func TestTheColumnsWithStatisticsFollowAnAlteration(t *testing.T) {
	const property = "delta.dataSkippingStatsColumns"
	options := indexedOn(t, "seq", 40)
	options.Properties = map[string]string{property: "User,`at`,seq,later"}
	f := create(t, "seq:long,user:long,at:timestamp", options)
	f.index(visits(0, 10)...)
	f.alter(alter.Change{Column: "user", Name: "the-visitor"}, alter.Change{Column: "at"})
	if got := f.Snapshot().Property(property); got != "`the-visitor`,seq,later" {
		t.Errorf("the list is %q", got)
	}
	if stats := f.files()[0].Stats(); !strings.Contains(stats, `"the-visitor":9`) {
		t.Errorf("the statistics are %s", stats)
	}
}

func TestAnAppendThatLosesToAnAlterationFails(t *testing.T) {
	for name, alteration := range map[string]alter.Change{"retype": retype("user", schema.Double)[0], "rename": {Column: "user", Name: "visitor"}, "drop": {Column: "user"}} {
		for _, direct := range []bool{false, true} {
			f := createVisits(t)
			replica := f.interrupted("STREAMING UPDATE", func() { f.alter(alteration) })
			if _, err := replica.Commit(t.Context(), change.Append{Rows: replica.batch(visits(200, 210)...), Direct: direct}); !errors.Is(err, table.ErrSchemaChanged) {
				t.Errorf("%s: the append ended with %v", name, err)
			}
			replica.stage(visits(200, 210)...)
			f.wantRows(visits(0, 210)...)
		}
	}
}

func TestReindexingLeavesNewStagedFilesAloneAndIsNoChangeOfData(t *testing.T) {
	f := createVisits(t)
	commit, err := f.interrupted("REINDEX", func() {
		f.stage(visits(200, 210)...)
		f.index(visits(210, 220)...)
	}).reindex(t.Context(), byUser)
	must(t, err)
	if f.wantIndex("user:linear"); commit.Added.Rows != 210 || f.Snapshot().Staged.Rows != 10 {
		t.Errorf("it rewrote %d rows, and left %d staged", commit.Added.Rows, f.Snapshot().Staged.Rows)
	}
	if slices.ContainsFunc(f.files(), func(f *table.File) bool { return f.Revision != qbeast.Staging && f.Add().DataChange }) {
		t.Error("a streaming reader would get the rows again")
	}
	f.wantRows(visits(0, 220)...)
}

func TestAWriterWithTheOldIndexTakesUpTheNew(t *testing.T) {
	f := createVisits(t)
	f.interrupted("STREAMING UPDATE", func() { must(t, corrections["reindex"].run(t.Context(), f.Table, change.Correction{})) }).index(visits(200, 210)...)
	open(t, f.Store(), indexedOn(t, "at,seq", 7)).index(visits(210, 220)...) // It restarts with the settings that it always had.
	f.wantIndex("user:linear")
	f.wantRows(visits(0, 220)...)
}

func TestARebuildStartsAgainAfterADeleteOrAPurge(t *testing.T) {
	for name, operation := range map[string]string{"alter": "CHANGE COLUMN", "reindex": "REINDEX"} {
		f := createVisits(t)
		must(t, corrections[name].run(t.Context(), f.interrupted(operation, func() { f.delete("user = 3") }).Table, change.Correction{}))
		f.wantRows(visits(0, 200, 3)...)

		f = createVisits(t)
		must(t, corrections[name].run(t.Context(), f.interrupted(operation, func() { f.purge("user = 3") }).Table, change.Correction{}))
		f.wantRows(visits(0, 200)...)
	}
}

// The replica appends again in less time than the correction needs to catch up with one file.
func TestACorrectionEndsBesideAReplicaThatIsFaster(t *testing.T) {
	defer emptyPools()
	for _, name := range []string{"alter", "reindex"} {
		emptyPools()
		synctest.Test(t, func(t *testing.T) {
			f, sent := createVisits(t), 200
			ctx, stop := context.WithTimeout(t.Context(), time.Minute)
			defer stop()
			var replica sync.WaitGroup
			replica.Go(func() {
				for ; ctx.Err() == nil; time.Sleep(40 * time.Millisecond) {
					_, err := f.Commit(t.Context(), change.Append{Rows: f.batch(visits(sent, sent+1)...), Direct: sent%2 == 0})
					if err == nil {
						sent++
					} else if !errors.Is(err, table.ErrSchemaChanged) {
						t.Error(err)
					}
				}
			})
			replica.Go(func() {
				for ; ctx.Err() == nil; time.Sleep(130 * time.Millisecond) {
					if _, err := f.mergeOnce(ctx); err != nil && ctx.Err() == nil && !errors.Is(err, txn.ErrConflict) {
						t.Error(err)
					}
				}
			})
			slow := open(t, storetest.Faulty{Store: f.Store(), Hook: func(context.Context, storetest.Call) storetest.Outcome {
				return storetest.Outcome{Delay: 11 * time.Millisecond}
			}}, table.Options{})
			err := corrections[name].run(ctx, slow.Table, change.Correction{})
			stop()
			replica.Wait()
			must(t, err)
			f.wantRows(visits(0, sent)...)
		})
	}
}
