package stats_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/stats"
)

func TestBounds(t *testing.T) {
	for _, c := range []struct{ of, min, max, want string }{
		{"long", "-9223372036854775807", "9007199254740993", "-9223372036854775807..9007199254740993"},
		{"decimal(9,2)", "-1.5", "1E+2", "-1.50..100.00"},
		{"decimal(38,1)", "-123456789012345678901234.5", "7", "-123456789012345678901234.5..7.0"},
		{"float", "0.1", `"Infinity"`, "0.1..Infinity"},
		{"double", `"NaN"`, `"NaN"`, "..NaN"},
		{"date", `"1969-12-31"`, `"2026-01-31"`, "1969-12-31..2026-01-31"},
		{"timestamp", `"2026-01-31T01:00:00.000+01:00"`, `"2026-01-31T00:00:00.001Z"`, "2026-01-31T00:00:00Z..2026-01-31T00:00:00.001999Z"},
		{"timestamp_ntz", `"2026-01-31T00:00:00.000"`, `null`, "2026-01-31T00:00:00.."},
		{"string", `"a"`, `"müller"`, "a..müller"},
		{"string", `1`, `{}`, ".."},
		{"long", `"x"`, `[]`, ".."},
		{"boolean", `false`, `true`, ".."},
	} {
		s := rowtest.Schema(t, "in:struct<x:"+c.of+">")
		r := stats.Summarize(s, fmt.Sprintf(`{"minValues":{"in":{"x":%s}},"maxValues":{"in":{"x":%s}}}`, c.min, c.max))(s.Leaves[0])
		var ends [2]string
		for i, end := range []scalar.Key{r.Min, r.Max} {
			if value := end.Column(s.Leaves[0].Type); value != nil {
				ends[i] = scalar.Text(value, 0)
			}
		}
		if got := ends[0] + ".." + ends[1]; got != c.want {
			t.Errorf("%s from %s to %s: got %s, want %s", c.of, c.min, c.max, got, c.want)
		}
	}
}

func TestACutStringMayGoOn(t *testing.T) {
	s, prefix := rowtest.Schema(t, "x:string"), strings.Repeat("a", 32)
	r := stats.Summarize(s, `{"maxValues":{"x":"`+prefix+`"}}`)(s.Leaves[0])
	if r.Max.Compare(scalar.Key{Bytes: []byte(prefix + "\U0010ffff")}) < 0 || r.Max.Compare(scalar.Key{Bytes: []byte("b")}) > 0 {
		t.Errorf("the maximum is %q", r.Max.Bytes)
	}
}

func TestNullCounts(t *testing.T) {
	s := rowtest.Schema(t, "x:long")
	for text, want := range map[string][2]bool{
		`{"numRecords":3,"nullCount":{"x":0}}`: {true, false},
		`{"numRecords":3,"nullCount":{"x":1}}`: {false, false},
		`{"numRecords":3,"nullCount":{"x":3}}`: {false, true},
		`{"nullCount":{"x":3}}`:                {false, false},
		`{"numRecords":3}`:                     {false, false},
		`{"nullCount":{"x":0}`:                 {false, false},
		``:                                     {false, false},
	} {
		if r := stats.Summarize(s, text)(s.Leaves[0]); [2]bool{r.NoNulls, r.NoValues} != want {
			t.Errorf("%s: got %+v", text, r)
		}
	}
}
