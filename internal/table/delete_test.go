package table_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/job/alter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/filter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/datafile"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/deletion"
	"github.com/qbeast-ingest/qbeast-ingest/internal/upkeep/vacuum"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

func (f fixture) delete(where string) deletion.Result {
	f.t.Helper()
	deleted, err := deletion.Deletion{Where: matching(where)}.Run(f.t.Context(), f.Table)
	must(f.t, err)
	return deleted
}

func (f fixture) purge(condition string) vacuum.Purged {
	f.t.Helper()
	where, err := filter.Compile(condition, f.Schema())
	must(f.t, err)
	purged, err := vacuum.Vacuum{Table: f.Table}.Purge(f.t.Context(), where)
	must(f.t, err)
	return purged
}

// holding returns the data files in the store, whether or not the log names them, with text in a row's JSON.
func (f fixture) holding(text string) []string {
	f.t.Helper()
	return slices.DeleteFunc(f.objects(), func(name string) bool {
		data, err := f.Store().Get(f.t.Context(), name)
		if err != nil {
			return true
		}
		reader, err := datafile.Open(bytes.NewReader(data), int64(len(data)), nil)
		must(f.t, err)
		for rows, err := range reader.Batches() {
			if must(f.t, err); strings.Contains(fmt.Sprint(rowtest.JSON(rows)), text) {
				return false
			}
		}
		return true
	})
}

func (f fixture) upload(name string, records ...string) {
	f.t.Helper()
	file, err := new(datafile.Encoder).Encode(f.batch(records...), [][]uint32{column.Sequence(len(records))})
	must(f.t, err)
	must(f.t, f.Store().Put(f.t.Context(), name, file.Data))
}

func TestDeleteRewritesOnlyTheFilesThatHoldAMatch(t *testing.T) {
	f := createVisits(t)
	before := f.files()
	deleted := f.delete("seq IN (7, 170) OR seq >= 180 OR user = 4.5")
	if deleted.Rows != 22 || deleted.Dropped.Files != 1 || deleted.Rewritten.Files != 2 {
		t.Errorf("got %+v", deleted)
	}
	if gone := slices.DeleteFunc(before, func(old *table.File) bool { return slices.Contains(f.files(), old) }); len(gone) != 3 {
		t.Errorf("%d files were replaced", len(gone))
	}
	if state := f.Snapshot(); state.Indexed.Rows != 159 || state.Staged.Rows != 19 {
		t.Errorf("%d rows are indexed and %d staged", state.Indexed.Rows, state.Staged.Rows)
	}
	f.wantRows(slices.Concat(visits(0, 7), visits(8, 170), visits(171, 180))...)

	version := f.Snapshot().Version
	if f.delete("seq = 7").Rows != 0 || f.Snapshot().Version != version {
		t.Error("a delete of nothing made a commit")
	}
	f.delete("TRUE")
	f.index(visits(0, 50)...)
	f.wantRows(visits(0, 50)...)
}

func TestDeleteReadsAColumnThatAFileLacksAsNull(t *testing.T) {
	f := createVisits(t)
	late := []string{`{"seq":200,"spam":true}`, `{"seq":201,"spam":false}`}
	_, err := f.Commit(t.Context(), change.Append{Rows: rowtest.Batch(t, rowtest.Schema(t, "seq:long,user:long,at:timestamp,spam:boolean"), late...)})
	must(t, err)
	f.delete("NOT spam")
	f.wantRows(append(visits(0, 200), late[0])...)
	f.delete("spam IS NULL")
	f.wantRows(late[0])
}

func TestARewriteFromBeforeADeleteCannotBringARowBack(t *testing.T) {
	f := createVisits(t)
	_, err := f.interrupted("OPTIMIZE", func() { f.delete("user = 3") }).Commit(t.Context(), change.Rewrite{Files: f.files()})
	if !errors.Is(err, txn.ErrConflict) {
		t.Errorf("the indexing ended with %v", err)
	}
	f.wantRows(visits(0, 200, 3)...)
}

func TestADeleteThatLosesARaceFollowsTheRows(t *testing.T) {
	f := createVisits(t)
	if deleted := f.interrupted("PAUSE", func() { f.optimize(f.files()) }).delete("user = 3"); deleted.Rows != 20 {
		t.Errorf("after an indexing it deleted %d rows", deleted.Rows)
	}
	if deleted := f.interrupted("DELETE", func() { f.delete("user = 5") }).delete("user = 4"); deleted.Rows != 20 {
		t.Errorf("after another delete it deleted %d rows", deleted.Rows)
	}
	f.wantRows(visits(0, 200, 3, 4, 5)...)
}

func TestPurgeErasesEveryCopyAndNothingElse(t *testing.T) {
	const id = "8a1f0c1e-53f6-4f4b-9c55-0d2f6c1b7a10"
	f := createVisits(t)
	f.stage(visits(200, 203)...)
	innocent := f.holding(`"seq":200`)[0]
	f.optimize(f.files())
	f.upload("staged-"+id+".parquet", visits(3, 4)...)
	f.upload(id+".parquet", visits(4, 5)...)
	f.upload("part-00000-"+id+".parquet", visits(3, 4)...)
	must(t, f.Store().Put(t.Context(), "."+strings.Repeat("A", 26)+".tmp", []byte("PAR1, cut short")))

	f.delete("user = 3")
	purged := f.purge("user = 3")
	if foreign := []string{"part-00000-" + id + ".parquet"}; !slices.Equal(purged.Spared, foreign) || !slices.Equal(f.holding(`"user":3`), foreign) {
		t.Errorf("it spared %q, and left the user in %q", purged.Spared, f.holding(`"user":3`))
	}
	if left := f.objects(); !slices.Contains(left, innocent) || !slices.Contains(left, id+".parquet") {
		t.Errorf("files without the user are gone from %q", left)
	}
	f.wantRows(visits(0, 203, 3)...)
}

func TestPurgeFindsCopiesFromBeforeAnAlteration(t *testing.T) {
	f := createVisits(t)
	_, err := f.run(t.Context(), alter.Job{Changes: []alter.Change{{Column: "user", Name: "visitor"}}})
	must(t, err)
	f.delete("visitor = 3")
	f.purge("visitor = 3")
	if left := f.holding(`r":3,`); len(left) > 0 {
		t.Errorf("the user is in %q", left)
	}
	f.wantRows(visits(0, 200, 3)...)
}

func TestAnAppendWhoseUploadIsPurgedWritesItAgain(t *testing.T) {
	f := createVisits(t)
	var purged vacuum.Purged
	f.interrupted("STREAMING UPDATE", func() { purged = f.purge("seq >= 200") }).stage(visits(200, 210)...)
	if purged.Erased.Files != 1 {
		t.Errorf("the purge erased %d files, want the upload", purged.Erased.Files)
	}
	f.wantRows(visits(0, 210)...)
}

func TestRetentionDropsWholeFilesAndRewritesOnlyAfterAGrace(t *testing.T) {
	emptyPools()
	defer emptyPools()
	synctest.Test(t, func(t *testing.T) {
		f, timeless := create(t, "seq:long,user:long,at:timestamp", indexedOn(t, "at", 100)), `{"seq":-1}`
		f.stage(visits(0, 10)...)
		f.stage(append(visits(10, 60), timeless)...)
		const age, grace = 100 * time.Hour, 10 * time.Hour
		for _, step := range []struct {
			now                time.Duration
			dropped, rewritten int64
			oldest             int
		}{
			{age + 9*time.Hour, 0, 0, 0},
			{age + 9*time.Hour + time.Second, 1, 0, 10},
			{age + 10*time.Hour + grace, 0, 0, 10},
			{age + 10*time.Hour + grace + time.Second, 0, 1, 21},
			{1000 * time.Hour, 0, 1, 60},
		} {
			time.Sleep(time.Until(epoch.Add(step.now)))
			deleted, err := deletion.Retention{Column: "at", MaxAge: age}.Expire(t.Context(), f.Table, 0)
			if must(t, err); deleted.Dropped.Files != step.dropped || deleted.Rewritten.Files != step.rewritten {
				t.Errorf("at %s: got %+v", step.now, deleted)
			}
			f.wantRows(append(visits(step.oldest, 60), timeless)...)
		}
	})
}

func TestRetentionWaitsForTheEndOfADateAndFollowsARename(t *testing.T) {
	emptyPools()
	defer emptyPools()
	synctest.Test(t, func(t *testing.T) {
		f, rule := create(t, "x:long,day:date,local:timestamp_ntz", indexedOn(t, "x", 100)), deletion.Retention{Column: "day", MaxAge: day}
		wantError(t, deletion.Retention{Column: "x", MaxAge: day}.Check(f.Table), "must be a timestamp or a date")
		wantError(t, deletion.Retention{Column: "y", MaxAge: day}.Check(f.Table), `no column "y"`)
		rows := []string{`{"day":"2000-01-01"}`, `{"day":"2000-01-02"}`, `{"local":"2000-01-02T00:00:00"}`}
		f.stage(rows...)
		_, err := f.run(t.Context(), alter.Job{Changes: []alter.Change{{Column: "day", Name: "a`date"}}})
		must(t, err)
		time.Sleep(3*day - time.Minute)
		_, err = rule.Expire(t.Context(), f.Table, 0)
		must(t, err)
		f.wantRows(rows[1:]...)
		_, err = deletion.Retention{Column: "local", MaxAge: day}.Expire(t.Context(), f.Table, 0)
		must(t, err)
		f.wantRows(rows[1])
	})
}
