package verify_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/job/verify"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/local"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/storetest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/buffer"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/deadletter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// expect checks that some fault mentions want, or with "" that there is none.
func expect(t *testing.T, tbl *table.Table, options verify.Options, want string) {
	t.Helper()
	faults, err := verify.Table(t.Context(), tbl, options)
	must(t, err)
	if want == "" && len(faults) > 0 || want != "" && !strings.Contains(fmt.Sprint(faults), want) {
		t.Errorf("faults are %q, want %q", faults, want)
	}
}

// write makes a table of one append, and returns its first file.
func write(t *testing.T, s store.Store, fields string, indexed bool, records ...string) (*table.Table, *table.File) {
	t.Helper()
	tbl, err := table.Open(t.Context(), s, table.Options{Index: qbeast.Settings{Columns: qbeast.Columns{{Name: "id"}}, CubeSize: 100}})
	must(t, err)
	_, err = tbl.Commit(t.Context(), change.Append{Rows: rowtest.Batch(t, rowtest.Schema(t, fields), records...), Direct: indexed})
	must(t, err)
	files := tbl.Snapshot().Files()
	return tbl, slices.MaxFunc(files, func(a, b *table.File) int { return len(a.Blocks()) - len(b.Blocks()) })
}

func writeIndexed(t *testing.T, s store.Store) (*table.Table, *table.File) {
	t.Helper()
	records := make([]string, 1000)
	for i := range records {
		records[i] = fmt.Sprintf(`{"id":%d}`, i)
	}
	return write(t, s, "id:long", true, records...)
}

// amend commits a changed add action for f, as a faulty writer might.
func amend(t *testing.T, tbl *table.Table, f *table.File, change func(*txn.Add)) {
	t.Helper()
	add := *f.Add()
	change(&add)
	line, err := json.Marshal(map[string]txn.Add{"add": add})
	must(t, err)
	must(t, tbl.Store().Create(t.Context(), fmt.Sprintf("_delta_log/%020d.json", tbl.Snapshot().Version+1), line))
	_, err = tbl.Refresh(t.Context())
	must(t, err)
}

func TestReferenceTablesPass(t *testing.T) {
	logs, _ := filepath.Glob("../../../testdata/reference/tables/*/_delta_log")
	if len(logs) == 0 {
		t.Fatal("there are no reference tables")
	}
	for _, log := range logs {
		s, err := local.New(filepath.Dir(log))
		must(t, err)
		tbl, err := table.OpenDelta(t.Context(), s, table.Options{})
		must(t, err)
		var checked int64
		expect(t, tbl, verify.Options{Progress: func(*table.File) { checked++ }}, "")
		if want := tbl.Snapshot().Staged.Files + tbl.Snapshot().Indexed.Files; checked != want {
			t.Errorf("%s: checked %d files of %d", s.Location(), checked, want)
		}
	}
}

func TestDamagedFiles(t *testing.T) {
	tbl, f := writeIndexed(t, storetest.NewMemory())
	expect(t, tbl, verify.Options{}, "")
	data, err := tbl.Store().Get(t.Context(), f.Path)
	must(t, err)

	must(t, tbl.Store().Put(t.Context(), f.Path, data[:100]))
	expect(t, tbl, verify.Options{}, fmt.Sprintf("file %q: it has 100 bytes, and the log says %d", f.Path, f.Size))
	must(t, tbl.Store().Delete(t.Context(), f.Path))
	expect(t, tbl, verify.Options{}, fmt.Sprintf("file %q: it is missing", f.Path))

	const large = 9 << 20 // Such a file is read by ranges.
	amend(t, tbl, f, func(add *txn.Add) { add.Size = large })
	must(t, tbl.Store().Put(t.Context(), f.Path, make([]byte, large+1)))
	expect(t, tbl, verify.Options{}, "it has more than the 9437184 bytes")
}

func TestAnOutageIsNotAFault(t *testing.T) {
	var outage error
	tbl, _ := writeIndexed(t, storetest.Faulty{Store: storetest.NewMemory(), Hook: func(context.Context, storetest.Call) storetest.Outcome {
		return storetest.Outcome{Err: outage}
	}})
	outage = errors.New("the store is down")
	if faults, err := verify.Table(t.Context(), tbl, verify.Options{}); len(faults) > 0 || err == nil {
		t.Errorf("got %q and error %v, want only an error", faults, err)
	}
}

func TestStatistics(t *testing.T) {
	tbl, f := write(t, storetest.NewMemory(),
		"id:long,s:string,f:float,nan:double,day:date,at:timestamp,wide:decimal(30,2),in:struct<n:integer,tags:array<string>>", false,
		`{"id":9007199254740993,"s":"abc","f":0.1,"nan":1,"day":"1969-12-31","at":"2026-01-01T00:00:00.001999Z","wide":12345678901234567890.25,"in":{"n":5,"tags":[null]}}`,
		`{"id":1,"nan":"NaN","in":{"tags":[]}}`, `{"id":1}`)
	for stats, want := range map[string]string{
		``:                 "",
		`{`:                "its statistics cannot be read",
		`{"numRecords":3}`: "",
		`{"numRecords":4}`: "count 4 rows, and it has 3",
		`{"nullCount":{"s":2,"in":{"n":2,"tags":1}}}`:     "",
		`{"nullCount":{"in":{"n":1}}}`:                    `"in.n": the statistics count 1 nulls, and it has 2`,
		`{"nullCount":{"in":{"tags":2}}}`:                 `"in.tags": the statistics count 2 nulls, and it has 1`,
		`{"minValues":{"in":{"n":6}}}`:                    `"in.n": the minimum 6 excludes 1`,
		`{"maxValues":{"id":9007199254740993}}`:           "",
		`{"maxValues":{"id":9007199254740992}}`:           `"id": the maximum`,
		`{"minValues":{"id":1.5}}`:                        "excludes 2",
		`{"minValues":{"id":"one"}}`:                      "is not of type long",
		`{"minValues":{"s":"ab"}}`:                        "",
		`{"maxValues":{"s":"ab\ufffd"}}`:                  "",
		`{"maxValues":{"s":"ab"}}`:                        `"s": the maximum`,
		`{"minValues":{"f":0.1},"maxValues":{"f":0.1}}`:   "",
		`{"minValues":{"nan":1}}`:                         "",
		`{"maxValues":{"nan":"NaN"}}`:                     "",
		`{"maxValues":{"nan":1}}`:                         `"nan": the maximum`,
		`{"minValues":{"day":"1969-12-31"}}`:              "",
		`{"minValues":{"day":"1970-01-01"}}`:              `"day": the minimum`,
		`{"maxValues":{"at":"2026-01-01T00:00:00.001Z"}}`: "",
		`{"maxValues":{"at":"2026-01-01T00:00:00.000Z"}}`: `"at": the maximum`,
		`{"minValues":{"at":"2026-01-01T00:00:00.002Z"}}`: `"at": the minimum`,
		`{"maxValues":{"wide":12345678901234567890.25}}`:  "",
		`{"maxValues":{"wide":12345678901234567890.24}}`:  `"wide": the maximum`,
	} {
		t.Run(stats, func(t *testing.T) {
			amend(t, tbl, f, func(add *txn.Add) { add.Stats = stats })
			expect(t, tbl, verify.Options{}, want)
		})
	}
}

func TestBlocks(t *testing.T) {
	type blocks = []qbeast.Block
	const leaf = 1<<31 - 1
	tbl, f := writeIndexed(t, storetest.NewMemory())
	root := slices.IndexFunc(f.Blocks(), func(b qbeast.Block) bool { return b.Cube == "" })
	deep := slices.IndexFunc(f.Blocks(), func(b qbeast.Block) bool { return b.Cube != "" && b.Rows > 0 })
	for _, test := range []struct {
		name, want string
		change     func(blocks) blocks
	}{
		{"unchanged", "", func(b blocks) blocks { return b }},
		{"raised minimum", "fit none of its blocks", func(b blocks) blocks { b[deep].MinWeight++; return b }},
		{"raised cut", "fit none of its blocks", func(b blocks) blocks { b[root].MaxWeight = leaf - 1; return b }},
		{"other cube", "fit none of its blocks", func(b blocks) blocks { b[deep].Cube += "AAAAAAAAAA"; return b }},
		{"bad name", "is not the name of a cube", func(b blocks) blocks { b[deep].Cube += "!"; return b }},
		{"cut left to other files", `no block records the cut of cube ""`, func(b blocks) blocks { return slices.Delete(b, root, root+1) }},
		{"wrong total", "its blocks count", func(b blocks) blocks { b[deep].Rows++; return b }},
		{"moved count", "the block of cube", func(b blocks) blocks { b[deep].Rows--; b[root].Rows++; return b }},
		{"empty leaf", "has an empty block", func(b blocks) blocks { return append(b, qbeast.Block{Cube: "A", MinWeight: leaf, MaxWeight: leaf}) }},
	} {
		t.Run(test.name, func(t *testing.T) {
			placement := qbeast.Placement{Revision: f.Revision, Blocks: test.change(slices.Clone(f.Blocks()))}
			amend(t, tbl, f, func(add *txn.Add) { add.Tags = placement.Retag(add.Tags) })
			expect(t, tbl, verify.Options{}, test.want)
		})
	}
	amend(t, tbl, f, func(add *txn.Add) { add.Tags["revision"] = "7" })
	expect(t, tbl, verify.Options{}, "its revision, 7, is not declared")
	amend(t, tbl, f, func(add *txn.Add) { add.Tags["blocks"] = "[" })
	expect(t, tbl, verify.Options{}, "its tags are damaged")
}

func TestDeadLetters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tbl, _ := writeIndexed(t, storetest.NewMemory())
		letters, err := deadletter.Open(t.Context(), storetest.NewMemory(), tbl, 1<<20)
		must(t, err)
		options := verify.Options{DeadLetters: letters, Patience: time.Second}
		expect(t, tbl, options, "")

		batch := []buffer.Misfit{{Record: &kgo.Record{Topic: "events", Value: []byte("{")}, Cause: errors.New("not JSON")}}
		// An outcome that the writer never learns leaves the hand-over half done.
		upload, err := letters.Upload(t.Context(), "app", batch, nil)
		must(t, err)
		_, err = tbl.Commit(t.Context(), change.Amend{Operation: "WRITE", Progress: change.Progress{upload}})
		must(t, err)
		expect(t, tbl, options, `recorded as "app/events/0/dead", is not published`)

		time.AfterFunc(options.Patience/2, func() { _ = letters.Publish(t.Context()) })
		expect(t, tbl, options, "")

		files := letters.Snapshot().Files()
		must(t, letters.Store().Delete(t.Context(), files[0].Path))
		expect(t, tbl, options, fmt.Sprintf("file %q: it is missing", files[0].Path))
	})
}
