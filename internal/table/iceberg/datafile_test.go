package iceberg

import (
	"encoding/hex"
	"fmt"
	"strings"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/fieldid"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

func TestBoundsAreSerializedAsTheSpecificationSays(t *testing.T) {
	long := strings.Repeat("a", cutLength)
	for _, c := range []struct{ kind, low, high, want string }{
		{"byte", "-1", "2", "ffffffff 02000000"},
		{"long", "-9223372036854775808", "9007199254740993", "0000000000000080 0100000000002000"},
		{"float", "0", "1.5", "00000080 0000c03f"},
		{"double", "-2", "-0.0", "00000000000000c0 0000000000000000"},
		{"double", "1", `"NaN"`, ""},
		{"date", `"1969-12-31"`, `"1970-01-02"`, "ffffffff 01000000"},
		{"decimal(9,2)", "-1.28", "1.28", "80 0080"},
		{"decimal(30,0)", "-129", "0", "ff7f 00"},
		{"string", `""`, `"é"`, " c3a9"},
		{"string", `"a"`, `"` + long + `"`, "61 " + hex.EncodeToString([]byte(long+"\U0010FFFF"))},
		// A maximum in Delta's log may have been cut to milliseconds.
		{"timestamp", `"1970-01-01T00:00:00.001Z"`, `"1970-01-01T00:00:00.001Z"`, "e803000000000000 cf07000000000000"},
	} {
		columns, _ := fieldid.Set{}.Number(rowtest.Schema(t, "c:"+c.kind))
		layout, _, err := New("file:///lake").SetLayout(columns, nil)
		if err != nil {
			t.Fatal(err)
		}
		f, err := layout.Describe("file", &txn.Add{Stats: fmt.Sprintf(`{"numRecords":3,"minValues":{"c":%s},"maxValues":{"c":%s},"nullCount":{"c":1}}`, c.low, c.high)})
		var got string
		if len(f.Lower) > 0 {
			got = fmt.Sprintf("%x %x", f.Lower[0].Value, f.Upper[0].Value)
		}
		if err != nil || got != c.want || fmt.Sprint(f.Records, f.Values, f.Nulls) != "3 [{1 3}] [{1 1}]" {
			t.Errorf("%s from %s to %s: got %q, want %q; %v, %v", c.kind, c.low, c.high, got, c.want, f.Metrics, err)
		}
	}
}
