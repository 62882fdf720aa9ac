package table_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/job/alter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/job/deduplicate"
	"github.com/qbeast-ingest/qbeast-ingest/internal/job/verify"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/keyed"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/storetest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/deletion"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/deletionvector"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
	"github.com/qbeast-ingest/qbeast-ingest/internal/upkeep/merge"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

const orderFields = "id:long,v:long,note:string,tags:array<string>"

var (
	byID      = keyed.Key{Columns: []string{"id"}}
	byVersion = keyed.Key{Columns: []string{"id"}, OrderBy: "v"}
)

func order(id, v int) string { return fmt.Sprintf(`{"id":%d,"v":%d}`, id, v) }

func orders(first, end, v int) []string {
	return generate(end-first, func(i int) string { return order(first+i, v) })
}

// changes reads each record as a put. After a "-" it is a tombstone, after a "?" its note and tags are unchanged, and "truncate" is that.
func (f fixture) changes(key keyed.Key, direct bool, records ...string) *change.Upsert {
	f.t.Helper()
	rows, changes := f.batch(), &keyed.Changes{Key: key}
	binding, err := key.Bind(rows.Schema)
	must(f.t, err)
	for _, record := range records {
		c := keyed.Change{Op: keyed.Truncate}
		if record != "truncate" {
			row := f.batch(strings.TrimLeft(record, "-?"))
			c = keyed.Change{Row: uint32(rows.Rows()), Order: binding.Order(row, 0)}
			if c.ID, _ = binding.ID(row, 0); record[0] == '-' {
				c.Op = keyed.Tombstone
			} else {
				rows.AppendRow(row, 0)
			}
		}
		if record[0] == '?' {
			changes.Unchanged = append(changes.Unchanged, keyed.Cell{Row: c.Row, Column: "note"}, keyed.Cell{Row: c.Row, Column: "tags"})
		}
		changes.List = append(changes.List, c)
	}
	return change.NewUpsert(change.Append{Rows: rows, Direct: direct}, changes, keyed.Rule{})
}

func (f fixture) upsert(key keyed.Key, records ...string) table.Commit {
	f.t.Helper()
	commit, err := f.Commit(f.t.Context(), f.changes(key, false, records...))
	must(f.t, err)
	return commit
}

func keyedTable(t *testing.T) fixture {
	t.Helper()
	return create(t, orderFields, table.Options{IndexesKey: true, Index: qbeast.Settings{CubeSize: 20}})
}

// overtaken returns another writer of f's table, and a count of its data files. It loses its first races to the rivals, one each.
func (f fixture) overtaken(rivals ...func()) (_ fixture, uploads *int) {
	var mu sync.Mutex
	uploads = new(int)
	return open(f.t, storetest.Faulty{Store: f.Store(), Hook: func(_ context.Context, call storetest.Call) storetest.Outcome {
		mu.Lock()
		defer mu.Unlock()
		if call.Op == storetest.Put && strings.HasSuffix(call.Name, ".parquet") && !strings.HasPrefix(call.Name, "_") {
			*uploads++
		}
		if call.Op == storetest.Create && len(rivals) > 0 && strings.HasSuffix(call.Name, ".json") {
			rivals[0]()
			rivals = rivals[1:]
		}
		return storetest.Outcome{}
	}}, table.Options{}), uploads
}

func TestUpsertsAgainstAMap(t *testing.T) {
	for seed := range uint64(6) {
		random, key := rand.New(rand.NewPCG(seed, 0)), []keyed.Key{byID, byVersion, {Columns: []string{"note", "id"}}}[seed%3]
		first := keyedTable(t)
		first.upsert(key)
		writers, model, versions := []fixture{first, open(t, first.Store(), table.Options{})}, map[int]string{}, map[int]int{}
		for range 25 {
			var records []string
			for range random.IntN(60) {
				id, v := random.IntN(150), random.IntN(50)
				record := fmt.Sprintf(`{"id":%d,"v":%d,"note":"n%d"}`, id, v, id%7)
				switch roll := random.IntN(500); {
				case roll == 0:
					record, model = "truncate", map[int]string{}
				case roll < 80:
					record = "-" + record
					delete(model, id)
				case model[id] == "" || key.OrderBy == "" || v >= versions[id]:
					model[id], versions[id] = record, v
				}
				records = append(records, record)
			}
			w := writers[random.IntN(2)] // It may not know of the other's commits.
			_, err := w.Commit(t.Context(), w.changes(key, random.IntN(3) == 0, records...))
			must(t, err)
			if files := w.files(); random.IntN(4) == 0 {
				w.optimize(files[:len(files)/2])
			}
		}
		first.wantRows(slices.Collect(maps.Values(model))...)
	}
}

func TestAnUpsertIsOneCommit(t *testing.T) {
	f := keyedTable(t)
	f.upsert(byID, orders(0, 3, 1)...)
	commit := f.upsert(byID, order(0, 2), "-"+order(1, 0), order(7, 1), order(7, 2), "-"+order(8, 0))
	if want := (keyed.Counts{Inserted: 1, Updated: 2, Deleted: 1, Ignored: 1}); commit.Changes != want || commit.Version != 1 {
		t.Errorf("version %d has %+v, want %+v", commit.Version, commit.Changes, want)
	}
	f.wantRows(order(0, 2), order(2, 1), order(7, 2))
	report := f.inspect()
	if key := report.Key; report.Columns != "id:linear" || key.Updates != 2 || key.Deletes != 1 || key.DeadRows != 2 || key.DeadPercent != 40 {
		t.Errorf("got the index %s and %+v", report.Columns, key)
	}
	_, err := f.Commit(t.Context(), change.Append{Rows: f.batch(order(0, 3))})
	if !errors.Is(err, change.ErrRulesChanged) {
		t.Errorf("an append to a keyed table gave %v", err)
	}
}

func TestTheLoserOfARaceJoinsTheVectors(t *testing.T) {
	f := keyedTable(t)
	f.upsert(byVersion, orders(0, 50, 1)...)
	loser, uploads := f.overtaken(func() { f.upsert(byVersion, order(1, 2), order(2, 2)) }, func() { f.optimize(f.files()) })
	loser.upsert(byVersion, order(0, 3), order(2, 3))
	f.wantRows(append(orders(3, 50, 1), order(0, 3), order(1, 2), order(2, 3))...)
	if *uploads != 1 {
		t.Errorf("the loser uploaded %d data files", *uploads)
	}

	loser, _ = f.overtaken(func() { f.upsert(byVersion, order(0, 9)) })
	loser.upsert(byVersion, order(0, 4), order(1, 4))
	f.wantRows(append(orders(3, 50, 1), order(0, 9), order(1, 4), order(2, 3))...)
}

// The rival changes no file that the loser has searched.
func TestTwoWritersThatInsertOneKeyLeaveOneRow(t *testing.T) {
	f := keyedTable(t)
	f.upsert(byVersion, order(0, 1))
	loser, _ := f.overtaken(func() { f.upsert(byVersion, order(1, 1)) })
	loser.upsert(byVersion, order(1, 2))
	f.wantRows(order(0, 1), order(1, 2))
}

func TestRewritesCarryDeletionsOver(t *testing.T) {
	text := schema.Type{Kind: schema.String}
	for name, rewrite := range map[string]func(fixture) error{
		"index": func(f fixture) error {
			_, err := f.Commit(t.Context(), change.Rewrite{Files: f.files()})
			return err
		},
		"delete": func(f fixture) error {
			_, err := deletion.Deletion{Where: matching("id >= 100"), RoundSize: 1 << 30}.Run(t.Context(), f.Table)
			return err
		},
		"alter": func(f fixture) error {
			_, err := f.run(t.Context(), alter.Job{Changes: []alter.Change{{Column: "tags", Type: &text}}})
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := keyedTable(t)
			f.upsert(byID, orders(0, 102, 1)...)
			var rivals []func()
			for i := range 3 {
				rivals = append(rivals, func() {
					f.upsert(byID, order(i, 2), order(0, 5+i), "-"+order(10+i, 0), "-"+order(100, 0), "-"+order(101, 0))
				})
			}
			if name != "index" { // Its first commit is the pause.
				rivals = slices.Insert(rivals, 0, func() {})
			}
			rewriter, uploads := f.overtaken(rivals...)
			must(t, rewrite(rewriter))
			f.wantRows(slices.Concat([]string{order(0, 7), order(1, 2), order(2, 2)}, orders(3, 10, 1), orders(13, 100, 1))...)
			if files := rewriter.Snapshot().Totals().Files; int64(*uploads) > files {
				t.Errorf("%d data files were uploaded for a table of %d", *uploads, files)
			}
		})
	}
}

func TestARewriteThatKeepsLosingPausesTheFlushes(t *testing.T) {
	f := keyedTable(t)
	f.upsert(byID, orders(0, 50, 1)...)
	var flushes int
	rewriter, _ := f.overtaken(slices.Repeat([]func(){func() {
		if now, _ := f.Refresh(t.Context()); now.Apps.Of(string(change.PauseAppends)) == txn.None {
			f.upsert(byID, order(flushes, 2))
			flushes++
		}
	}}, 12)...)
	_, err := rewriter.Commit(t.Context(), change.Rewrite{Files: rewriter.files()})
	must(t, err)
	if f.wantRows(append(orders(0, flushes, 2), orders(flushes, 50, 1)...)...); rewriter.Snapshot().Apps.Of(string(change.PauseAppends)) == txn.None {
		t.Errorf("it lost %d races without asking for a pause", flushes)
	}
}

func TestUnchangedValuesComeFromThePreviousRow(t *testing.T) {
	f := keyedTable(t)
	full := func(id, v int, note string) string {
		return fmt.Sprintf(`{"id":%d,"v":%d,"note":%q,"tags":[%[3]q,null]}`, id, v, note)
	}
	f.upsert(byID, full(1, 1, "a"), full(2, 1, "b"), full(3, 1, "c"), order(4, 1))
	f.upsert(byID, full(5, 1, "e"))
	loser, _ := f.overtaken(func() { f.upsert(byID, full(5, 2, "f")) })
	commit := loser.upsert(byID, "?"+full(5, 3, "?"), "?"+full(1, 2, "?"), "?"+full(1, 3, "?"), full(2, 2, "x"), "?"+full(2, 3, "?"), "-"+order(3, 0), "?"+full(3, 3, "?"), "?"+full(4, 3, "?"))
	f.wantRows(full(1, 3, "a"), full(2, 3, "x"), full(3, 3, "?"), order(4, 3), full(5, 3, "f"))
	if commit.Changes.Unavailable != 2 {
		t.Errorf("got %+v", commit.Changes)
	}

	// A value from the batch's own rows outlasts a lost race, also where those outnumber its keys.
	loser, _ = f.overtaken(func() { f.upsert(byID, full(1, 4, "g")) })
	loser.upsert(byID, full(2, 4, "y"), full(2, 5, "z"), "?"+full(2, 6, "?"))
	f.wantRows(full(1, 4, "g"), full(2, 6, "z"), full(3, 3, "?"), order(4, 3), full(5, 3, "f"))
}

func TestDuplicatesKeepATableFromTakingAKey(t *testing.T) {
	f := create(t, orderFields, indexedOn(t, "v", 20))
	f.index(append(orders(0, 40, 1), order(0, 7), `{"v":1}`, `{"v":2}`)...)
	f.stage(order(0, 3), order(1, 0), order(2, 5))
	f.stage(order(50, 1))
	_, err := f.Commit(t.Context(), f.changes(byID, false, order(9, 9)))
	wantError(t, err, "more than one row for 3 of the values of the key id, 4 too many in all; keep one of each with 'qbeast-ingest deduplicate")

	done, err := deduplicate.Job{Key: byVersion, RoundSize: 1 << 30}.Run(t.Context(), f.Table)
	if must(t, err); done.Keys != 3 || done.Rows != 4 || f.Snapshot().DeadRows != 0 {
		t.Errorf("got %+v, and %d dead rows", done, f.Snapshot().DeadRows)
	}
	f.upsert(byID, order(50, 2))
	f.wantRows(append(orders(3, 40, 1), order(0, 7), order(1, 1), order(2, 5), order(50, 2), `{"v":1}`, `{"v":2}`)...)

	copied := *f.files()[len(f.files())-1].Add()
	data, _ := f.Store().Get(t.Context(), copied.Path)
	copied.Path = "foreign.parquet"
	must(t, f.Store().Put(t.Context(), copied.Path, data))
	plain(t, f.Store(), f.Snapshot().Version+1, txn.Action{Add: &copied})
	faults, err := verify.Table(t.Context(), open(t, f.Store(), table.Options{}).Table, verify.Options{})
	if must(t, err); len(faults) != 1 || !strings.Contains(faults[0].Problem, "more than one live row") {
		t.Errorf("verify found %v", faults)
	}
}

func TestDeadRowsAreRewrittenAway(t *testing.T) {
	f := keyedTable(t)
	_, err := f.Commit(t.Context(), f.changes(byID, true, orders(0, 400, 1)...))
	must(t, err)
	packing := f.files()[0].Packing()
	f.upsert(byID, order(0, 2))
	if _, isDue := merge.Dead(f.Snapshot(), 25); isDue {
		t.Errorf("one dead row made a rewrite due")
	}
	f.upsert(byID, orders(0, 200, 2)...)
	for rewrite, isDue := merge.Dead(f.Snapshot(), 25); isDue; rewrite, isDue = merge.Dead(f.Snapshot(), 25) {
		_, err := f.Commit(t.Context(), rewrite)
		must(t, err)
	}
	for _, file := range f.files() {
		if file.IsIndexed() && (file.Packing() != packing || 4*file.Deleted() >= file.Rows+file.Deleted()) {
			t.Errorf("a file of the packing %s has %d rows and %d dead", file.Packing(), file.Rows, file.Deleted())
		}
	}
	f.wantRows(append(orders(0, 200, 2), orders(200, 400, 1)...)...)
}

func TestAKeysColumnsStay(t *testing.T) {
	f := create(t, orderFields, indexedOn(t, "note", 20))
	f.upsert(byVersion, order(1, 1))
	_, err := f.run(t.Context(), alter.Job{Changes: []alter.Change{{Column: "v", Type: &schema.Type{Kind: schema.String}}}})
	wantError(t, err, "key.order_by")
	_, err = f.run(t.Context(), alter.Job{Changes: []alter.Change{{Column: "id"}}})
	wantError(t, err, "the table's key needs")
	_, err = f.run(t.Context(), alter.Job{Changes: []alter.Change{{Column: "id", Type: &schema.Type{Kind: schema.String}}}})
	must(t, err)
	f.upsert(byVersion, `{"id":"1","v":2}`)
	f.wantRows(`{"id":"1","v":2}`)
}

func TestUpsertsLeaveFewTombstonesAndNoGarbage(t *testing.T) {
	f := keyedTable(t)
	_, err := f.Commit(t.Context(), f.changes(byID, true, orders(0, 400, 0)...))
	must(t, err)
	want := orders(0, 400, 0)
	for v := 1; v <= 300; v++ { // Each touches a dozen files.
		var records []string
		for id := v % 31; id < 400; id += 31 {
			records, want[id] = append(records, order(id, v)), order(id, v)
		}
		if f.upsert(byID, records...); v%30 == 0 {
			f.optimize(f.files())
		}
	}
	_, tombstones, err := open(t, f.Store(), table.Options{}).Tombstones(t.Context())
	if must(t, err); len(tombstones) > 2500 {
		t.Errorf("300 commits left %d tombstones", len(tombstones))
	}
	named := map[string]bool{}
	for _, file := range f.files() {
		tombstones = append(tombstones, &txn.Remove{DeletionVector: file.DeletionVector})
	}
	for _, tombstone := range tombstones {
		path, _ := deletionvector.Path(tombstone.DeletionVector)
		named[path] = true
	}
	objects, _ := f.Store().List(t.Context(), "", "")
	for _, o := range objects {
		if strings.HasSuffix(o.Name(), ".bin") && !named[o.Name()] {
			t.Errorf("nothing tells a vacuum of %s", o.Name())
		}
	}
	f.wantRows(want...)
}
