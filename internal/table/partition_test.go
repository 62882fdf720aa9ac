package table_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/job/alter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
	"github.com/qbeast-ingest/qbeast-ingest/internal/upkeep/merge"
	"github.com/qbeast-ingest/qbeast-ingest/internal/upkeep/vacuum"
)

func partitionedBy(t *testing.T, index string, cubeSize int, columns ...string) table.Options {
	t.Helper()
	options := indexedOn(t, index, cubeSize)
	options.PartitionBy = columns
	return options
}

func TestPartitionValuesRoundTrip(t *testing.T) {
	for kind, values := range map[string][]string{
		"string": {
			`"a b+c%20/d=e:f?g#h"`, `"é\n\"\\"`, `".."`, `" "`, `"__HIVE_DEFAULT_PARTITION__"`, `"null"`, `"A"`, `"a"`, `"` + strings.Repeat("é", 200) + `"`,
		},
		"long":           {"-9223372036854775808", "0"},
		"double":         {"1e300", "-0.1", `"NaN"`, `"-Infinity"`},
		"float":          {"0.1"},
		"boolean":        {"true", "false"},
		"decimal(30,10)": {"-0.0000000001", "12345678901234567890"},
		"date":           {`"0001-01-01"`, `"2026-02-28"`},
		"timestamp":      {`"1969-12-31T23:59:59.999999Z"`},
		"timestamp_ntz":  {`"2026-01-01T00:00:00"`},
	} {
		options := partitionedBy(t, "id", 0, "p")
		options.Schema = rowtest.Schema(t, "p:"+kind+",id:long")
		f, values := open(t, inDirectory(t, t.TempDir()), options), append(values, "null")
		records := generate(2*len(values), func(i int) string { return fmt.Sprintf(`{"id":%d,"p":%s}`, i, values[i/2]) })
		f.stage(records...)
		f.wantRows(records...)
		f.optimize(f.files())
		f.wantRows(records...)
		if report := f.count("p IS NULL"); len(f.files()) != len(values) || report.Matched != 2 || report.Read.Files != 1 {
			t.Errorf("%s: got %d files and %+v", kind, len(f.files()), report)
		}
	}
}

func TestAnEmptyPartitionValueIsNull(t *testing.T) {
	f := create(t, "p:string,id:long", partitionedBy(t, "id", 0, "p"))
	f.stage(`{"id":1,"p":""}`, `{"id":2}`)
	f.wantRows(`{"id":1}`, `{"id":2}`)

	required := create(t, "p:string!,id:long", partitionedBy(t, "id", 0, "p"))
	_, err := required.Commit(t.Context(), change.Append{Rows: required.batch(`{"id":1,"p":""}`)})
	wantError(t, err, "forbids null")
}

func TestALoadLargerThanMemoryWritesFewFilesForEachPartition(t *testing.T) {
	options := table.Options{Index: qbeast.Settings{Auto: 2, CubeSize: 400}, PartitionBy: []string{"shop"}, BatchSize: 64 << 10}
	f := create(t, "shop:long,id:long,price:long", options)
	const rows, small = 6000, 50
	records := generate(rows, func(i int) string {
		return fmt.Sprintf(`{"id":%d,"shop":%d,"price":%d}`, i, i%2*(i/2%small+1), i*7%100)
	})
	_, err := f.Commit(t.Context(), change.Load{Schema: f.Schema(), Rows: func(yield func(*column.Batch, error) bool) {
		for some := range slices.Chunk(records, 100) {
			if !yield(f.batch(some...), nil) {
				return
			}
		}
	}})
	must(t, err)
	f.wantRows(records...)
	if report := f.count("shop > 0"); report.Matched != rows/2 || report.Read.Files != small || len(f.Snapshot().Index.Revisions) != 2 {
		t.Errorf("got %+v, and %d revisions", report, len(f.Snapshot().Index.Revisions))
	}
}

func TestOneMergeServesEachPartitionThatIsDue(t *testing.T) {
	f := create(t, soldFields, partitionedBy(t, "price", 1000, "shop"))
	f.index(sold(0, 300, nil)...)
	for i := range 7 {
		f.index(sold(0, 300, func(id int) bool { return id%3 != 2 || i == 0 })...)
	}
	before := f.rows()
	next, _ := merge.Next(f.Snapshot())
	if len(next.Files) != 16 || slices.ContainsFunc(next.Files, func(f *table.File) bool { return f.PartitionValues["shop"] == "2" }) {
		t.Errorf("it merges %d files", len(next.Files))
	}
	_, err := f.Commit(t.Context(), next)
	must(t, err)
	f.wantRows(before...)
	if found, _ := f.mergeOnce(t.Context()); found {
		t.Error("it merges again")
	}
}

func TestVacuumFindsUploadsInPartitionFolders(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := create(t, soldFields, partitionedBy(t, "id", 0, "shop", "price"))
		f.stage(sold(0, 1, nil)...)
		const upload = "8a1f0c1e-53f6-4f4b-9c55-0d2f6c1b7a10.parquet"
		for _, name := range []string{"shop=9/price=9/" + upload, "shop=9/price=9/notes.txt", "copy/" + upload} {
			must(t, f.Store().Put(t.Context(), name, nil))
		}
		f.optimize(f.files())
		time.Sleep(8 * 24 * time.Hour)
		var deleted []string
		_, err := vacuum.Vacuum{Table: f.Table, Deleted: func(name string) { deleted = append(deleted, name) }}.Run(t.Context())
		must(t, err)
		if len(deleted) != 2 || !strings.HasPrefix(deleted[0], "shop=0/price=0/staged-") || deleted[1] != "shop=9/price=9/"+upload {
			t.Errorf("got %q", deleted)
		}
		f.wantRows(sold(0, 1, nil)...)
	})
}

func TestPartitionColumnsFollowARenameAndStayPut(t *testing.T) {
	options := partitionedBy(t, "id", 0, "SHOP")
	f := create(t, soldFields, options)
	f.stage(sold(0, 6, nil)...)
	_, err := f.run(t.Context(), alter.Job{Changes: []alter.Change{{Column: "shop", Name: "store"}}})
	must(t, err)
	open(t, f.Store(), options).stage(sold(6, 9, nil)...)
	f.wantRows(sold(0, 9, nil)...)

	_, err = f.run(t.Context(), alter.Job{Changes: []alter.Change{{Column: "store"}}})
	wantError(t, err, "is a partition column")
	_, err = f.reindex(t.Context(), qbeast.Settings{Columns: qbeast.Columns{{Name: "store"}}})
	wantError(t, err, "cannot be indexed")
	_, err = table.Open(t.Context(), f.Store(), partitionedBy(t, "id", 0, "price"))
	wantError(t, err, `is partitioned by ["store"]`)
	for reason, columns := range map[string][]string{"no column": {"day"}, "cannot be partitioned by": {"to"}, "twice": {"shop", "Shop"}} {
		f := create(t, soldFields, partitionedBy(t, "id", 0, columns...))
		_, err := f.Commit(t.Context(), change.Append{Rows: f.batch(sold(0, 1, nil)...)})
		wantError(t, err, reason)
	}
}

func TestAWriterThatLosesTheRaceToCreateTakesTheWinnersPartitions(t *testing.T) {
	winner := create(t, soldFields, partitionedBy(t, "id", 0, "shop"))
	options := indexedOn(t, "id", 0)
	options.Schema = winner.Schema()
	loser := open(t, winner.Store(), options)
	winner.stage(sold(0, 3, nil)...)
	loser.stage(sold(3, 6, nil)...)
	loser.wantRows(sold(0, 6, nil)...)
	if files := loser.files(); len(files) != 6 {
		t.Errorf("got %d files", len(files))
	}
}
