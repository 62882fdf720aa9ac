package table_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/job/optimize"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
)

const xy = "x:long,y:double"

func scatter(random *rand.Rand, n int) []string {
	return generate(n, func(int) string { return fmt.Sprintf(`{"x":%d,"y":%f}`, random.IntN(1e6), random.ExpFloat64()) })
}

func TestThirtyAppendsWithGrowingTimesNeedFewRevisions(t *testing.T) {
	const appends, each = 30, 200
	for _, absurd := range []int{0, 1, 17, appends - 1} {
		f, random := create(t, "at:timestamp,price:double", indexedOn(t, "at,price", 100)), rand.New(rand.NewPCG(1, 1))
		var all []string
		for n := range appends {
			rows := generate(each, func(i int) string {
				at := time.Date(2026, 1, 1, 0, 0, n*each+i, 0, time.UTC)
				return fmt.Sprintf(`{"at":%q,"price":%f}`, at.Format(time.RFC3339), 1000*random.Float64())
			})
			if n == absurd {
				rows = append(rows, `{"price":"NaN"}`, `{"price":"Infinity"}`, `{"price":1e18}`, `{"at":"9999-12-31T00:00:00Z"}`, `{"at":"1970-01-01T00:00:00Z"}`)
			}
			f.index(rows...)
			all = append(all, rows...)
		}
		f.wantRows(all...)

		revisions := f.inspect().Revisions
		if last := revisions[len(revisions)-1]; len(revisions) > 1+6 || last.ID != qbeast.Overflow || last.Rows != 5 {
			t.Errorf("got %d revisions, the last %d with %d rows", len(revisions), last.ID, last.Rows)
		}
		index := f.Snapshot().Index
		for i, span := range []float64{appends * each * 1000, 1000} {
			var stored struct{ MinNumber, MaxNumber float64 }
			text, err := json.Marshal(index.Revisions[index.Newest].Transformations[i])
			must(t, err)
			if must(t, json.Unmarshal(text, &stored)); stored.MaxNumber-stored.MinNumber > 8*span {
				t.Errorf("%s is too wide for a span of %v", text, span)
			}
		}
	}
}

func TestOptimizeBringsInnerCubesToTheCubeSize(t *testing.T) {
	const cubeSize = 200
	f, random := create(t, xy, indexedOn(t, "x,y", cubeSize)), rand.New(rand.NewPCG(1, 1))
	var all []string
	for range 30 {
		rows := scatter(random, 500)
		f.index(rows...)
		all = append(all, rows...)
	}
	fill := func() float64 {
		var rows, cubes int64
		for _, r := range f.inspect().Revisions {
			if r.Metrics != nil {
				inner := r.Metrics.Inner.CubeRows
				rows, cubes = rows+inner.Mean*int64(inner.Count), cubes+int64(inner.Count)
			}
		}
		return float64(rows) / float64(cubes*cubeSize)
	}
	before := fill()
	// Rounds and batches far smaller than the table must reach the same tree.
	small := open(t, f.Store(), table.Options{BatchSize: 16 << 10})
	_, _, err := optimize.Job{RoundSize: 40 << 10}.Run(t.Context(), small.Table, small.files())
	must(t, err)
	_, err = f.Refresh(t.Context())
	must(t, err)
	inRounds := fill()
	f.optimize(f.files())
	if atOnce := fill(); before < 1.2 || min(inRounds, atOnce) < 0.8 || max(inRounds, atOnce) > 1.2 {
		t.Errorf("inner cubes held %.2f of the cube size, %.2f after rounds, and %.2f after one rewrite", before, inRounds, atOnce)
	}
	for _, action := range f.lastCommit() {
		if action.Add != nil && action.Add.DataChange || action.Remove != nil && action.Remove.DataChange {
			t.Fatalf("optimize changed data: %+v %+v", action.Add, action.Remove)
		}
	}
	if left, err := (optimize.Selection{All: true}).Of(f.Table); err != nil || len(left) > 0 {
		t.Errorf("%d files are left to optimize", len(left))
	}
	f.wantRows(all...)
}

func TestOptimizeYieldsToAWriterThatGotThereFirst(t *testing.T) {
	f, rows := create(t, xy, indexedOn(t, "x,y", 50)), scatter(rand.New(rand.NewPCG(1, 1)), 400)
	f.stage(rows[:100]...)
	f.stage(rows[100:200]...)
	late := open(t, f.Store(), table.Options{})
	f.optimize(f.files()[:1])
	f.index(rows[200:]...)
	late.optimize(late.files())
	if staged := late.Snapshot().Staged; staged.Files > 0 {
		t.Errorf("%+v are still staged", staged)
	}
	f.wantRows(rows...)
}

func TestWritersThatRaceForARevisionBothKeepTheirRows(t *testing.T) {
	first := create(t, xy, indexedOn(t, "x,y", 2))
	rows := []string{`{"x":1,"y":1}`, `{"x":9,"y":9}`, `{"x":90,"y":1}`, `{"x":1,"y":-90}`, `{"x":5,"y":5}`}
	first.index(rows[:2]...)
	second, third := open(t, first.Store(), table.Options{}), open(t, first.Store(), table.Options{})
	first.index(rows[2])
	second.index(rows[3])
	third.index(rows[4])
	if newest := third.Snapshot().Index.Newest; newest != 3 {
		t.Errorf("the newest revision is %d", newest)
	}
	first.wantRows(rows...)
}

func TestSettingsAreAppliedOnceAndThenTheTableDecides(t *testing.T) {
	old, rows := create(t, xy, indexedOn(t, "x,y", 50)), scatter(rand.New(rand.NewPCG(1, 1)), 100)
	old.index(rows...)
	rolledOut := open(t, old.Store(), indexedOn(t, "x,y", 80))
	for range 2 {
		rolledOut.index(rows...)
		old.index(rows...)
	}
	if index := old.Snapshot().Index; index.Newest != 2 || index.Settings.CubeSize != 80 {
		t.Errorf("the newest revision is %d, with %+v", index.Newest, index.Settings)
	}
	for _, action := range old.lastCommit() {
		if action.Metadata != nil {
			t.Error("an append that changes nothing wrote metadata")
		}
	}
	_, err := table.Open(t.Context(), old.Store(), indexedOn(t, "y", 0))
	wantError(t, err, "indexed on x:linear,y:linear, not y")
}

func TestAutoWaitsForRowsAndAnyWriterMayChoose(t *testing.T) {
	f, rows := create(t, xy, table.Options{Index: qbeast.Settings{Auto: 1, CubeSize: 400}}), scatter(rand.New(rand.NewPCG(1, 1)), 1200)
	f.index(rows[:10]...)
	if report := f.inspect(); report.Columns != "auto" || len(report.Revisions) > 0 || report.Staged.Rows != 10 {
		t.Errorf("after 10 rows: %+v", report)
	}
	other := open(t, f.Store(), table.Options{})
	other.index(rows[10:]...)
	if report := other.inspect(); strings.Count(report.Columns, ":") != 1 || report.CubeSize != 400 || len(report.Revisions) != 2 || report.Indexed.Rows != 1190 {
		t.Errorf("after 1200 rows: %+v", report)
	}
	f.optimize(f.files())
	f.wantRows(rows...)
}

func TestIndexedColumnsHaveStatisticsWhereverTheyStand(t *testing.T) {
	const count, list = "delta.dataSkippingNumIndexedCols", "delta.dataSkippingStatsColumns"
	fields := strings.Join(generate(40, func(i int) string { return fmt.Sprintf("c%02d:long", i) }), ",")
	first := func(n int) []string { return generate(n, func(i int) string { return fmt.Sprintf("c%02d", i) }) }
	rows := generate(10, func(i int) string { return fmt.Sprintf(`{"c00":1,"c35":%d}`, i) })
	for name, c := range map[string]struct {
		columns    string
		properties map[string]string
		want       []string
		wantCount  string
	}{
		"early":   {columns: "c00", want: first(32)},
		"late":    {columns: "c00,C35", want: first(36), wantCount: "36"},
		"auto":    {want: first(36), wantCount: "36"},
		"counted": {"c35", map[string]string{count: "2"}, []string{"c00", "c01", "c35"}, "2"},
		"all":     {"c35", map[string]string{count: "-1"}, first(40), "-1"},
		"listed":  {"c35", map[string]string{list: "`C39`, c07"}, []string{"c07", "c35", "c39"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			options := table.Options{Index: qbeast.Settings{Auto: 3}}
			if c.columns != "" {
				options = indexedOn(t, c.columns, 0)
			}
			options.Properties = c.properties
			f := create(t, fields, options)
			f.stage(rows...)
			if got := columnsWithStats(t, f.files()[0]); !slices.Equal(got, c.want) && (c.columns != "" || !slices.Equal(got, first(40))) {
				t.Errorf("the staged file has statistics for %v", got)
			}
			f.optimize(f.files())
			if got := columnsWithStats(t, f.files()[0]); !slices.Equal(got, c.want) || f.Snapshot().Property(count) != c.wantCount {
				t.Errorf("the indexed file has statistics for %v, and the count is %q", got, f.Snapshot().Property(count))
			}
		})
	}
}

func columnsWithStats(t *testing.T, f *table.File) []string {
	t.Helper()
	var stats struct{ NullCount map[string]int }
	must(t, json.Unmarshal([]byte(f.Stats()), &stats))
	return slices.Sorted(maps.Keys(stats.NullCount))
}
