package indexmap

import (
	"fmt"
	"strings"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/stats"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
)

func TestAnAxisIsScaledByRows(t *testing.T) {
	for _, c := range []struct{ of, files, want string }{
		{"long", `0~1 1~1000`, "[{0.00 0.50} {0.50 1.00}] [0 1 1000]"},
		{"long", `0~10 0~20`, "[{0.00 0.75} {0.00 1.00}] [0 10 20]"},
		{"long", `7~7 8~8 null~null`, "[{0.00 0.50} {0.50 1.00} {0.00 1.00}] [7 7 8]"},
		{"long", `1769853600123~1147124837149369995`, "[{0.00 1.00}] [1769853600123 1.147e+18]"},
		{"long", `9007199254740992001~9007199254740992002`, "[{0.00 1.00}] [9007199254740992001 9007199254740992002]"},
		{"long", `null~1`, "[{0.00 1.00}] []"},
		{"double", `"-Infinity"~0 0~"NaN"`, "[{0.00 0.50} {0.50 1.00}] [-Infinity 0 NaN]"},
		{"decimal(38,1)", `-1e30~0.5 0.5~1`, "[{0.00 0.50} {0.50 1.00}] [-1e+30 0.5 1]"},
		{"string", `"a-long-prefix-a"~"a-long-prefix-c" "a-long-prefix-a"~"a-long-prefix-e"`, "[{0.00 0.75} {0.00 1.00}] [a-long-prefix-a a-long-prefix-c a-long-prefix-e]"},
		{"timestamp", `"2026-01-31T00:00:00.500Z"~"2026-01-31T10:00:00.500Z"`, "[{0.00 1.00}] [2026-01-31\n00:00:00 2026-01-31\n10:00:00]"},
		{"timestamp", `"2026-01-31T00:00:00.250Z"~"2026-01-31T00:00:00.500Z"`, "[{0.00 1.00}] [2026-01-31\n00:00:00.250 2026-01-31\n00:00:00.500]"},
		{"double", `0.30000000000000004~1234567.8901234567`, "[{0.00 1.00}] [0.3 1234568]"},
		{"double", `41.38791234567891~41.38809876543219`, "[{0.00 1.00}] [41.3879 41.3881]"},
		{"double", `1.2345678901234567e-9~1.7976931348623157e308`, "[{0.00 1.00}] [1.235e-09 1.798e+308]"},
		{"string", `"a-text-that-is-much-longer-than-a-label"~"b"`, "[{0.00 1.00}] [a-text-that-is-much-longer-than… b]"},
		{
			"string", `"https://example.com/a/long/way/to/the/apples"~"https://example.com/a/long/way/to/the/pears"`,
			"[{0.00 1.00}] […le.com/a/long/way/to/the/apples …le.com/a/long/way/to/the/pears…]",
		},
	} {
		s := rowtest.Schema(t, "x:"+c.of)
		var files []*table.File
		var bounds []stats.Range
		for file := range strings.FieldsSeq(c.files) {
			low, high, _ := strings.Cut(file, "~")
			files = append(files, &table.File{Rows: 10})
			bounds = append(bounds, stats.Summarize(s, fmt.Sprintf(`{"minValues":{"x":%s},"maxValues":{"x":%s}}`, low, high))(s.Leaves[0]))
		}
		axis, spans := measure(s.Leaves[0], files, bounds)
		var values []string
		for _, tick := range axis.Ticks {
			values = append(values, tick.Label)
		}
		if got := fmt.Sprintf("%.2f %s", spans, values); got != c.want {
			t.Errorf("%s files %s: got %s, want %s", c.of, c.files, got, c.want)
		}
	}
}

func TestChoosingAxes(t *testing.T) {
	s, m := rowtest.Schema(t, "a:long,b:long,c:long,secret:string"), &Map{Columns: []string{"a", "b", "c"}}
	for given, want := range map[[2]string]string{{}: "ab", {"B"}: "ba", {"", "a"}: "ba", {"c", "b"}: "cb", {"a", "secret"}: ""} {
		columns, err := m.choose(s, given[0], given[1])
		var got string
		for _, n := range columns {
			got += n.Name
		}
		if got != want || (err != nil) != (want == "") {
			t.Errorf("%q gave %q and %v, want %q", given, got, err, want)
		}
	}
}
