package table_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/job/convert"
	"github.com/qbeast-ingest/qbeast-ingest/internal/reference"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

func converted(t *testing.T, s store.Store, options table.Options) (fixture, convert.Result) {
	t.Helper()
	opened, err := table.OpenDelta(t.Context(), s, options)
	must(t, err)
	done, err := convert.Run(t.Context(), opened)
	must(t, err)
	return fixture{opened, t}, done
}

// makePlain replaces the properties of a table that has had one commit.
func makePlain(f fixture, properties map[string]string) {
	for _, action := range f.lastCommit() {
		if action.Metadata != nil {
			action.Metadata.Configuration = properties
			plain(f.t, f.Store(), 1, action)
		}
	}
}

func TestConvertKeepsTheFilesAndPropertiesOfAPlainTable(t *testing.T) {
	f, rows := create(t, xy, indexedOn(t, "x", 0)), scatter(rand.New(rand.NewPCG(1, 1)), 100)
	f.stage(rows...)
	makePlain(f, map[string]string{"owner": "sales"})
	_, err := table.Open(t.Context(), f.Store(), indexedOn(t, "x", 0))
	wantError(t, err, "'qbeast-ingest convert'")

	options := indexedOn(t, "y:quantiles,x", 30)
	options.Index.ColumnStats = `{"y_quantiles":[0,1,9]}`
	after, done := converted(t, f.Store(), options)
	if !done.Declared || addedBy(after.lastCommit()) != nil || after.Snapshot().Staged.Rows != 100 {
		t.Errorf("got %+v and %+v", done, after.inspect())
	}
	if again, done := converted(t, f.Store(), options); done != (convert.Result{}) || again.Snapshot().Version != 2 {
		t.Errorf("a second conversion did %+v", done)
	}

	later := open(t, f.Store(), table.Options{})
	later.optimize(later.files())
	if report := later.inspect(); report.Columns != "y:quantiles,x:linear" || report.CubeSize != 30 || report.Staged.Files > 0 || later.Snapshot().Property("owner") != "sales" {
		t.Errorf("got %+v", report)
	}
	if revision := later.Snapshot().Property("qbeast.revision.1"); !strings.Contains(revision, "[0.0,1.0,9.0]") {
		t.Errorf("the quantiles are lost: %s", revision)
	}
	f.wantRows(rows...)
}

func TestConvertWithAutoLeavesTheChoiceToTheFirstIndexing(t *testing.T) {
	f, rows := create(t, xy, indexedOn(t, "x", 0)), scatter(rand.New(rand.NewPCG(1, 1)), 100)
	f.stage(rows...)
	makePlain(f, nil)
	options := table.Options{Index: qbeast.Settings{Auto: 3}}
	converted(t, f.Store(), options)
	again, done := converted(t, f.Store(), options)
	if again.optimize(again.files()); done.Declared || len(again.Snapshot().Index.Settings.Columns) != 2 {
		t.Errorf("got %+v and %+v", done, again.inspect())
	}
	f.wantRows(rows...)
}

func TestConvertUpgradesTagsFromBefore060(t *testing.T) {
	// With a cube size of 1 and one row in a file, each file has one block that has rows.
	f, rows := create(t, xy, indexedOn(t, "x,y", 1)), scatter(rand.New(rand.NewPCG(1, 1)), 30)
	for _, row := range rows {
		f.index(row)
	}
	var old []txn.Action
	for _, file := range f.files() {
		add, b := *file.Add(), file.Blocks()[slices.IndexFunc(file.Blocks(), func(b qbeast.Block) bool { return b.Rows > 0 })]
		add.Tags = txn.StringMap{
			"revision": strconv.FormatInt(file.Revision, 10), "cube": string(b.Cube), "state": "FLOODED",
			"minWeight": fmt.Sprint(b.MinWeight), "maxWeight": fmt.Sprint(b.MaxWeight), "elementCount": "1",
		}
		old = append(old, txn.Action{Add: &add})
	}
	plain(t, f.Store(), f.Snapshot().Version+1, old...)

	after, done := converted(t, f.Store(), table.Options{})
	if done != (convert.Result{Upgraded: 30}) || !slices.Equal(addedBy(after.lastCommit()), addedBy(old)) {
		t.Errorf("got %+v", done)
	}
	for _, file := range after.files() {
		if len(file.Add().Tags) != 2 || file.Add().Tags["blocks"] == "" {
			t.Errorf("got the tags %v", file.Add().Tags)
		}
	}
	f.wantRows(rows...)
}

func TestTablesOfQbeastSparkTakeAppendsAndRewrites(t *testing.T) {
	for _, name := range reference.Tables {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, _ := reference.Table(t, name)
			f := open(t, inDirectory(t, dir), table.Options{})
			added := generate(300, func(i int) string {
				return fmt.Sprintf(`{"event_time":"2024-03-01T10:00:%02dZ","brand":"%x","price":%d.5,"user_id":%d}`, i%60, i, i, 520e6+i)
			})
			rows, theirs := slices.Concat(f.rows(), added), f.files()
			f.index(added[:150]...)
			f.stage(added[150:]...)
			// Their files rely on each other's cuts. The ones that stay must not miss those of the ones that go.
			f.optimize(slices.DeleteFunc(theirs, func(file *table.File) bool {
				return !slices.ContainsFunc(file.Blocks(), func(b qbeast.Block) bool { return b.Cube == "" })
			}))
			for _, file := range f.files() {
				if missing := f.Snapshot().Index.MissingCuts(file.Blocks()); missing != nil {
					t.Fatalf("%s is left without the cuts %v", file.Path, missing)
				}
			}
			staged := f.Snapshot().StagedFiles()
			f.optimize(staged)
			f.wantRows(rows...)
		})
	}
}

func TestTablesOfSparkAreConvertedWithTheirRows(t *testing.T) {
	for name, columns := range map[string]string{
		"basic-with-inserts-deletes-checkpoint": "id", "multi-part-checkpoint": "id", "only-checkpoint-files": "id",
		"data-reader-array-complex-objects": "i", "data-reader-map": "i", "data-reader-nested-struct": "b",
		"data-skipping-basic-stats-all-types-checkpoint": "as_int,as_string,as_timestamp,as_big_decimal",
		"decimal-various-scale-precision":                "decimal_4_0,decimal_25_12:hashing",
		"parquet-all-types":                              "FloatType,decimal,StringType:quantiles,DateType,TimestampType",
	} {
		t.Run(name, func(t *testing.T) {
			source, dir := reference.Golden(t, "delta-tables/"+name), t.TempDir()
			must(t, os.CopyFS(dir, os.DirFS(source)))
			f, _ := converted(t, inDirectory(t, dir), indexedOn(t, columns, 20))
			before := f.rows()
			f.optimize(f.files())
			if state := f.Snapshot(); !slices.Equal(f.rows(), before) || state.Indexed.Rows == 0 || state.Staged.Files > 0 {
				t.Errorf("%d rows became %+v", len(before), f.inspect())
			}
			f.wantNoFaults()
		})
	}
}
