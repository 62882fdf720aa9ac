package buffer_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/shape"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/buffer"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
)

// untidyRow is now and then a misfit, larger than another core takes, or the first with a field.
func untidyRow(r *rand.Rand, n int) string {
	text, more := strings.Repeat("x", 400), `"none":null`
	switch dice := r.IntN(1500); {
	case dice < 3:
		return `{"id":"many"}`
	case n == 1700:
		text = strings.Repeat("y", 1100<<10)
	case n > 4000:
		more = `"late":1`
	case dice < 200:
		text = unavailable
	}
	return fmt.Sprintf(`{"id":%d,"text":%q,"list":[%s],%s}`, r.IntN(2000), text, "1,2,3"[:r.IntN(3)*2+1], more)
}

// batchesOn describes all that a buffer makes of a stream on that many cores.
func batchesOn(t *testing.T, cores int, options buffer.Options, wrap func(string) string) (batches []string) {
	t.Helper()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
	var untyped atomic.Int64
	options.Layout.Format = options.Layout.Format.With(func(o *decode.Options) { o.OnUntyped = func(n int) { untyped.Add(int64(n)) } })
	f, r := feedOf(t, options, "id:long,text:string,list:array<long>"), rand.New(rand.NewPCG(1, 1))
	for n := 0; n < 6000; {
		var records []*kgo.Record
		p := offsets.Partition{Topic: "t", Number: r.Int32N(3)}
		for range r.IntN(3) * 900 {
			records, n = append(records, &kgo.Record{Offset: int64(n), Key: []byte(`{"id":7}`)}), n+1
			if r.IntN(50) > 0 {
				records[len(records)-1].Value = []byte(wrap(untidyRow(r, n)))
			}
		}
		if n++; f.Add(p, records, int64(n-1)) != nil {
			t.Fatal("the buffer stopped")
		}
	}
	for more := true; more; {
		b, err := f.Seal(nil)
		if err != nil {
			t.Fatal(err)
		}
		batches, more = append(batches, fmt.Sprint(b.Counts, len(b.Misfits), b.Last, b.Origins, b.Changes, rowtest.JSON(b.Rows))), b.More
	}
	if !options.Layout.Shapes() { // Shaping decodes the records after a misfit again.
		batches = append(batches, fmt.Sprint(untyped.Load()))
	}
	return batches
}

func TestBatchesAreTheSameOnAnyNumberOfCores(t *testing.T) {
	shaped, err := evolving.WithShape(shape.Settings{Explode: "list", Where: "id % 3 > 0"})
	if err != nil {
		t.Fatal(err)
	}
	refuseSome := func(rows *column.Batch, first int) (int, error) {
		for row := first; row < rows.Rows(); row++ {
			if rows.Columns[0].Words[row] == 1 {
				return row, errors.New("it has no table")
			}
		}
		return 0, nil
	}
	for name, options := range map[string]buffer.Options{
		"tight": {Layout: evolving, Memory: 2 << 20}, "plain": {Layout: evolving}, "shaped": {Layout: shaped}, "routed": {Layout: shaped, CheckRoute: refuseSome},
		"keyed": {Layout: keyedBy(t, evolving, record.Keying{}, "id")}, "debezium": {Layout: enveloped(t, connectJSON, false, "id")},
	} {
		wrap := func(row string) string {
			if name == "debezium" {
				return event("u", "null", row)
			}
			return row
		}
		alone, together := batchesOn(t, 1, options, wrap), batchesOn(t, 4, options, wrap)
		if len(alone) != len(together) {
			t.Fatalf("%s: %d batches on one core, and %d on four", name, len(alone), len(together))
		}
		for i := range alone {
			if alone[i] != together[i] {
				t.Errorf("%s: batch %d is %.200s on one core, and %.200s on four", name, i, alone[i], together[i])
			}
		}
	}
}
