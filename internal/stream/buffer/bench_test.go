package buffer_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/shape"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/buffer"
)

func BenchmarkAdd(b *testing.B) {
	records := make([]*kgo.Record, 4096)
	for i := range records {
		records[i] = kgo.StringRecord(fmt.Sprintf(`{"seq":%d,"at":"2026-01-01T00:00:00.%03dZ","kind":%q,"product":%d,"category":"dept3.aisle17.shelf%d",`+
			`"price":%d.25,"geo":{"lat":41.4,"lon":2.1},"session":"%032x"}`, i, i%1000, []string{"view", "cart", "buy", "view", "heartbeat"}[i%5], 7919*i, i%400, i%500, i))
	}
	for name, steps := range map[string]shape.Settings{
		"plain":  {},
		"shaped": {Columns: []shape.Column{{Name: "day", Expression: "CAST(at AS DATE)"}, {Name: "lat", Expression: "geo.lat"}}, Where: "kind <> 'heartbeat'", Drop: []string{"session"}},
	} {
		b.Run(name, func(b *testing.B) {
			layout, _ := evolving.WithShape(steps)
			buf, err := buffer.New(buffer.Options{Layout: layout}, rowtest.Schema(b, "seq:long"))
			var spent *buffer.Batch
			for i := 0; err == nil && b.Loop(); i++ {
				err = buf.Add(first, records, 0)
				if i%16 == 0 {
					sealed, _ := buf.Seal(nil)
					buf.Expect(sealed, spent)
					spent = sealed
				}
			}
			if err != nil {
				b.Fatal(err)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(records)), "ns/record")
		})
	}
}
