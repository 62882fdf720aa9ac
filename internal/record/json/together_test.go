package json_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/json"
)

func TestRecordsObservedTogetherGiveTheSameSchema(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	padding := strings.Repeat(" ", 32<<10)
	for seed := range uint64(10) {
		r, records := rand.New(rand.NewPCG(seed, 7)), make([][]byte, 130)
		for i := range records {
			records[i] = fmt.Appendf(nil, `{"%c%d":%s}%s`, "aA"[r.IntN(2)], r.IntN(12), randomValue(r, r.IntN(6), 3), padding)
		}
		format := json.Format{MaxRowBytes: 1 << 30}
		together, inTurn := format.NewInference(nil), format.NewInference(nil)
		for _, record := range records {
			if err := inTurn.Observe("", record); err != nil {
				t.Fatal(err)
			}
		}
		if !decode.ObserveTogether(together, slices.Values(records)) {
			t.Fatalf("seed %d was not shared among the cores", seed)
		}
		got, err := together.Schema()
		want, wantErr := inTurn.Schema()
		if err != nil || wantErr != nil || !got.Equal(want) || !slices.Equal(together.Warnings(), inTurn.Warnings()) {
			t.Fatalf("seed %d gave %v, %v; want %v, %v", seed, got, err, want, wantErr)
		}

		format.MaxColumns = len(want.Leaves) - 1
		if decode.ObserveTogether(format.NewInference(nil), slices.Values(records)) {
			t.Errorf("seed %d passed the limit on columns", seed)
		}
		if decode.ObserveTogether(json.Format{MaxRowBytes: 1 << 30}.NewInference(nil), slices.Values(append(records, []byte("{")))) {
			t.Errorf("seed %d hid a broken record", seed)
		}
	}
}
