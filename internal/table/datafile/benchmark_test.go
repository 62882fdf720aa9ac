package datafile_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/datafile"
)

// events returns rows like those of the benchmark workload.
func events(tb testing.TB, rows int) *column.Batch {
	tb.Helper()
	batch := column.NewBatch(rowtest.Schema(tb, `seq:long,event_time:timestamp,product_id:long,category_id:long,price:double,user_id:long,
		event_type:string,category_code:string,user_session:string,brand:string`))
	r, c := rand.New(rand.NewPCG(1, 1)), batch.Columns
	kinds := append(slices.Repeat([]string{"view"}, 22), "cart", "cart", "remove_from_cart", "purchase")
	for seq := range int64(rows) {
		product := int64(math.Pow(200_000, r.Float64())) - 1
		category := product * 31 % 400
		for i, word := range []int64{
			seq, 1_767_225_600_000_000 + seq*20_000, 1_000_000 + product*7, 2_053_013_552_226_107_603 + category<<24,
			column.FloatWord(math.Round(100*math.Exp(4+1.2*r.NormFloat64())) / 100), 500_000_000 + r.Int64N(5_000_000),
		} {
			c[i].AppendWord(word, 0)
		}
		c[6].AppendBytes([]byte(kinds[r.IntN(len(kinds))]), 0)
		c[7].AppendBytes(fmt.Appendf(nil, "dept%d.aisle%d.shelf%d", category%12, category%37, category), 0)
		c[8].AppendBytes(fmt.Appendf(nil, "%016x%016x", r.Uint64(), r.Uint64()), 0)
		if product%11 == 3 {
			c[9].AppendNull(0, 0)
		} else {
			c[9].AppendBytes(fmt.Appendf(nil, "brand%04d", product*13%2000*7919%2003), 0)
		}
	}
	return batch
}

// scattered deals the rows out to files of six runs, each of which is drawn in order from the whole batch as a cube's is.
func scattered(batch *column.Batch) [][][]uint32 {
	runs, r := make([][]uint32, batch.Rows()/8000), rand.New(rand.NewPCG(2, 2))
	for row := range uint32(batch.Rows()) {
		run := r.IntN(len(runs))
		runs[run] = append(runs[run], row)
	}
	return slices.Collect(slices.Chunk(runs, 6))
}

// encodeAll returns the files that a batch is written as.
func encodeAll(tb testing.TB, batch *column.Batch, files [][][]uint32) (encoded []*datafile.File) {
	tb.Helper()
	shortcuts, err := datafile.FindShortcuts(batch, files[0][0])
	must(tb, err)
	bodies, err := datafile.EncodeBodies(batch, files, shortcuts)
	must(tb, err)
	for _, body := range bodies {
		file, err := new(datafile.Encoder).Assemble(body)
		must(tb, err)
		encoded = append(encoded, file)
	}
	return encoded
}

func BenchmarkEncode(b *testing.B) {
	batch := events(b, 500_000)
	files := scattered(batch)
	var size int
	for b.Loop() {
		for _, file := range encodeAll(b, batch, files) {
			size += len(file.Data)
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*batch.Rows()), "ns/row")
	b.ReportMetric(float64(size)/float64(b.N*batch.Rows()), "bytes/row")
}
