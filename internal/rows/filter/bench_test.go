package filter_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/filter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
)

func BenchmarkMatch(b *testing.B) {
	random, records := rand.New(rand.NewPCG(1, 2)), make([]string, 8192)
	for i := range records {
		records[i] = fmt.Sprintf(`{"n":%d,"x":%f,"s":%s}`, random.IntN(100), random.Float64(), []string{`"acme"`, `"dune"`, `"lumen"`, "null"}[random.IntN(4)])
	}
	batch := rowtest.Batch(b, rowtest.Schema(b, fields), records...)
	for _, text := range []string{"n < 50", "n < 50 AND x > 0.5", "n BETWEEN 10 AND 20 OR x > 0.9", "s IN ('acme', 'dune') AND x > 0.5", "s IS NULL", "n < x"} {
		b.Run(text, func(b *testing.B) {
			var keep []bool
			f, err := filter.Compile(text, batch.Schema)
			for err == nil && b.Loop() {
				keep, err = f.Match(batch, keep)
			}
			if err != nil {
				b.Fatal(err)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(records)), "ns/row")
		})
	}
}
