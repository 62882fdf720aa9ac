package chart_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/read/chart"
	"github.com/qbeast-ingest/qbeast-ingest/internal/read/query"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/filter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
)

// A filter on the splits makes them be read as strings. The files have dictionaries, none, and one that runs out.
func TestCodesGroupRowsAsTheirStringsDo(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	text := func(distinct int) string {
		if r.IntN(10) == 0 {
			return []string{"null", `""`}[r.IntN(2)]
		}
		return fmt.Sprintf(`"%d"`, r.IntN(distinct))
	}
	var batches []*column.Batch
	for _, distinct := range []func(row int) int{
		func(int) int { return 20 }, func(int) int { return 1 << 30 }, func(row int) int { return 5 + row/25_000<<30 }, func(int) int { return 300 },
	} {
		records := make([]string, 50_000)
		for row := range records {
			records[row] = fmt.Sprintf(`{"v":%d,"few":%s,"s":{"many":%s}}`, r.IntN(100), text(3), text(distinct(row)))
		}
		batches = append(batches, rowtest.Batch(t, rowtest.Schema(t, "v:long,few:string,s:struct<many:string>"), records...))
	}
	tbl := stage(t, batches...)
	for _, text := range []string{"sum(v) over few by s.many", "count over s.many by few", "max(few) over few by few", "count over few by few"} {
		var results []string
		for _, condition := range []string{"v < 90", "v < 90 AND (few IS NULL OR few <> 'x') AND (s.many IS NULL OR s.many <> 'x')"} {
			where, err := filter.Compile(condition, tbl.Schema())
			must(t, err)
			plan, err := query.New(tbl, where, query.Whole)
			must(t, err)
			c, err := chart.Run(t.Context(), plan, text)
			must(t, err)
			results = append(results, flat(c.Pivoted()))
		}
		if results[0] != results[1] {
			t.Errorf("%s:\n got %.300s\nwant %.300s", text, results[0], results[1])
		}
	}
}
