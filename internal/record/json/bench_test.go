package json_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/json"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
)

const eventFields = "seq:long,event_time:timestamp,event_type:string,product_id:long,category_id:long," +
	"category_code:string,brand:string,price:double,user_id:long,user_session:string"

// benchmarkEvents gives read one shop event in each iteration.
func benchmarkEvents(b *testing.B, read func(record []byte) error) {
	b.Helper()
	r, size := rand.New(rand.NewPCG(1, 1)), 0
	records := make([][]byte, 4096)
	for i := range records {
		brand := fmt.Sprintf(`"brand%04d"`, r.IntN(2000))
		if r.IntN(11) == 0 {
			brand = "null"
		}
		at := time.UnixMilli(1_767_225_600_000 + 20*int64(i)).UTC().Format("2006-01-02T15:04:05.000Z")
		records[i] = fmt.Appendf(nil, `{"seq":%d,"event_time":%q,"event_type":"view","product_id":%d,"category_id":%d,`+
			`"category_code":"dept3.aisle17.shelf%d","brand":%s,"price":%.2f,"user_id":%d,"user_session":"%016x%016x"}`,
			i, at, 1e6+r.IntN(1e6), 2_053_013_552_226_107_603+r.Int64N(400)<<24, r.IntN(400), brand, r.ExpFloat64()*100, 5e8+r.IntN(5e6), r.Uint64(), r.Uint64())
		size += len(records[i])
	}
	b.SetBytes(int64(size / len(records)))
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		if err := read(records[i%len(records)]); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkDecode(b *testing.B) {
	s := rowtest.Schema(b, eventFields)
	batch, decoder := column.NewBatch(s), json.Format{}.NewDecoder(s)
	benchmarkEvents(b, func(record []byte) error {
		if batch.Rows() == 8192 {
			batch.Truncate(0)
		}
		return decoder.Decode(batch, "", record)
	})
}

func BenchmarkObserve(b *testing.B) {
	in := json.Format{}.NewInference(nil)
	benchmarkEvents(b, func(record []byte) error { return in.Observe("", record) })
}
