package query_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/read/query"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/filter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/local"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/storetest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newTable(t *testing.T, s store.Store, columns string, cubeSize int) *table.Table {
	t.Helper()
	indexed, err := qbeast.ParseColumns(columns)
	must(t, err)
	tbl, err := table.Open(t.Context(), s, table.Options{Index: qbeast.Settings{Columns: indexed, CubeSize: cubeSize}})
	must(t, err)
	return tbl
}

func write(t *testing.T, tbl *table.Table, batch *column.Batch, indexed bool) {
	t.Helper()
	_, err := tbl.Commit(t.Context(), change.Append{Rows: batch, Direct: indexed})
	must(t, err)
}

func plan(t *testing.T, tbl *table.Table, where string, sample qbeast.Sample) *query.Plan {
	t.Helper()
	f := filter.All
	if where != "" {
		var err error
		f, err = filter.Compile(where, tbl.Schema())
		if err != nil {
			t.Fatalf("%s: %v", where, err)
		}
	}
	p, err := query.New(tbl, f, sample)
	must(t, err)
	return p
}

// ids returns the first column of a query's rows, in order.
func ids(t *testing.T, p *query.Plan) (found []int64, _ query.Report) {
	t.Helper()
	id := p.State.Schema.Leaves[0]
	report, err := query.InOrder(t.Context(), p, []*schema.Node{id}, func(rows query.Rows) (some []int64) {
		words := rows.Column(id).Words
		for _, row := range rows.Selected {
			some = append(some, words[row])
		}
		return some
	}, func(some []int64) error {
		found = append(found, some...)
		return nil
	})
	must(t, err)
	return found, report
}

func TestAnswersAreQbeastSparksFromNoMoreFiles(t *testing.T) {
	paths, _ := filepath.Glob("../../../testdata/reference/tables/*/expected.json")
	if len(paths) == 0 {
		t.Fatal("there are no reference tables")
	}
	for _, path := range paths {
		t.Run(filepath.Base(filepath.Dir(path)), func(t *testing.T) {
			var expected struct {
				Samples, Filters, FilteredSamples []struct {
					Where               string
					Fraction            qbeast.Sample
					RowCount, FilesRead int64
				}
			}
			text, err := os.ReadFile(path)
			must(t, errors.Join(err, json.Unmarshal(text, &expected)))
			objects, err := local.New(filepath.Dir(path))
			must(t, err)
			tbl, err := table.OpenDelta(t.Context(), objects, table.Options{})
			must(t, err)
			if len(expected.Samples)*len(expected.Filters)*len(expected.FilteredSamples) == 0 {
				t.Fatal("a list of questions is empty")
			}
			for _, want := range slices.Concat(expected.Samples, expected.Filters, expected.FilteredSamples) {
				if want.Fraction == 0 {
					want.Fraction = query.Whole
				}
				got, err := plan(t, tbl, want.Where, want.Fraction).Count(t.Context())
				must(t, err)
				if got.Matched != want.RowCount || got.Read.Files > want.FilesRead {
					t.Errorf("got %d rows from %d files, want %+v", got.Matched, got.Read.Files, want)
				}
			}
		})
	}
}

// counting returns rows whose id counts from first, and whose geo.noise does not compress.
func counting(t *testing.T, first, count int64) *column.Batch {
	t.Helper()
	batch := column.NewBatch(rowtest.Schema(t, "id:long,geo:struct<noise:long,zone:long>"))
	for id := first; id < first+count; id++ {
		for i, word := range []int64{id, id * id * 0x5851f42d4c957f2d, id / 1000} {
			batch.Columns[i].AppendWord(word, 0)
		}
	}
	return batch
}

func TestOnlyTheNeededGroupsAndFieldsAreFetched(t *testing.T) {
	tbl := newTable(t, storetest.NewMemory(), "id", 1000)
	write(t, tbl, counting(t, 0, 300_000), false)
	write(t, tbl, counting(t, 300_000, 10), false)

	found, r := ids(t, plan(t, tbl, "geo.zone = 299 OR geo IS NULL AND id < 0", query.Whole))
	if len(found) != 1000 || r.ByStatistics.Files != 1 || r.ByGroups.Rows < 200_000 {
		t.Errorf("found %d rows, with %+v", len(found), r)
	}
	all := r.Read
	for _, skipped := range []query.Amount{r.ByStatistics, r.ByGroups, r.OtherColumns} {
		all = query.Amount{Files: all.Files + skipped.Files, Rows: all.Rows + skipped.Rows, Bytes: all.Bytes + skipped.Bytes}
	}
	if all != r.Table {
		t.Errorf("the report adds up to %+v, and the table is %+v", all, r.Table)
	}
	_, r = ids(t, plan(t, tbl, "geo.zone != 7", query.Whole))
	if r.Read.Bytes > r.Table.Bytes/4 {
		t.Errorf("fetched %d bytes of %d", r.Read.Bytes, r.Table.Bytes)
	}
	if r, err := plan(t, tbl, "", query.Whole).Count(t.Context()); err != nil || r.Matched != 300_010 || r.Read.Files > 0 {
		t.Errorf("counting all rows gave %+v, %v", r, err)
	}
}

func TestColumnsThatOlderFilesLackAreNull(t *testing.T) {
	tbl := newTable(t, storetest.NewMemory(), "id", 1000)
	write(t, tbl, rowtest.Batch(t, rowtest.Schema(t, "id:long,geo:struct<x:long>"), `{"id":1,"geo":{"x":1}}`, `{"id":2}`), false)
	write(t, tbl, rowtest.Batch(t, rowtest.Schema(t, "id:long,geo:struct<x:long,y:long>,s:string"), `{"id":3,"geo":{"y":1},"s":"a"}`), false)
	for where, want := range map[string]string{
		"s IS NULL": "[1 2]", "s = 'a'": "[3]", "geo.y IS NULL": "[1 2]", "geo.y = 1": "[3]", "geo IS NOT NULL AND geo.y IS NULL": "[1]", "TRUE": "[1 2 3]",
	} {
		found, _ := ids(t, plan(t, tbl, where, query.Whole))
		slices.Sort(found)
		if fmt.Sprint(found) != want {
			t.Errorf("%s: got %v, want %s", where, found, want)
		}
	}
}

func TestAScanKeepsOrderAndStopsWhenTold(t *testing.T) {
	var fault error
	tbl := newTable(t, storetest.Faulty{Store: storetest.NewMemory(), Hook: func(_ context.Context, c storetest.Call) storetest.Outcome {
		if c.Op == storetest.ReadAt {
			return storetest.Outcome{Err: fault}
		}
		return storetest.Outcome{}
	}}, "id", 20)
	write(t, tbl, counting(t, 0, 2000), true)
	p := plan(t, tbl, "", query.Whole)
	first, _ := ids(t, p)
	if second, _ := ids(t, p); len(first) != 2000 || !slices.Equal(first, second) {
		t.Errorf("two scans gave %d and %d rows, or another order", len(first), len(second))
	}

	calls := 0
	r, err := query.InOrder(t.Context(), p, nil, func(query.Rows) int { return 1 }, func(n int) error {
		calls += n
		return query.ErrEnough
	})
	if err != nil || calls != 1 || r.Read.Files >= r.Table.Files {
		t.Errorf("after %d calls: %+v, %v", calls, r, err)
	}

	fault = errors.New("the disk is gone")
	if _, err := p.Each(t.Context(), nil, func(query.Rows) error { return nil }); !errors.Is(err, fault) || !strings.Contains(err.Error(), ".parquet") {
		t.Errorf("got %v, want the fault and its file", err)
	}
}
