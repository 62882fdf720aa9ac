package datafile_test

import (
	"strings"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
)

func TestStatsBounds(t *testing.T) {
	const last = "\U0010FFFF"
	text := func(unit string, count int, end string) string { return `"` + strings.Repeat(unit, count) + end + `"` }
	for _, c := range []struct{ kind, a, b, low, high string }{
		{"long", "9223372036854775807", "-9223372036854775808", "-9223372036854775808", "9223372036854775807"},
		{"string", `""`, text("z", 32, ""), `""`, text("z", 32, "")},
		{"string", text("a", 33, ""), text("é", 40, ""), text("a", 32, ""), text("é", 32, last)},
		{"string", `"\""`, text("z", 32, last+"a"), `"\""`, text("z", 32, last+last)},
		{"timestamp", `"1969-12-31T23:59:59.998500Z"`, `"1969-12-31T23:59:59.999001Z"`, `"1969-12-31T23:59:59.998Z"`, `"1970-01-01T00:00:00.000Z"`},
		{"timestamp_ntz", `"2026-01-01T00:00:00"`, `"2026-01-01T00:00:00.001"`, `"2026-01-01T00:00:00.000"`, `"2026-01-01T00:00:00.001"`},
		{"date", `"0001-01-01"`, `"9999-12-31"`, `"0001-01-01"`, `"9999-12-31"`},
		{"decimal(9,3)", "-0.05", "12", "-0.050", "12.000"},
		{"decimal(38,2)", "-1", "123456789012345678901234567890123456.78", "-1.00", "123456789012345678901234567890123456.78"},
		{"float", "0.1", "0", "-0.0", "0.10000000149011612"},
		{"double", `"-Infinity"`, "-0.0", `"-Infinity"`, "0.0"},
		{kind: "double", a: "1", b: `"NaN"`},
		{kind: "timestamp", a: "null", b: `"9999-12-31T23:59:59.999999Z"`},
	} {
		s := rowtest.Schema(t, "v:"+c.kind)
		want := `{"numRecords":3,"minValues":{"v":` + c.low + `},"maxValues":{"v":` + c.high + `},"nullCount":{"v":1}}`
		if c.low == "" {
			want = `{"numRecords":3}`
		}
		if got := encode(t, rowtest.Batch(t, s, `{"v":`+c.a+`}`, `{}`, `{"v":`+c.b+`}`)).Stats(s.Leaves); got != want {
			t.Errorf("%s:\n got %s\nwant %s", c.kind, got, want)
		}
	}
}

func TestStatsOfNestedColumns(t *testing.T) {
	s := rowtest.Schema(t, "at:struct<x:long,tags:array<long>>,flags:struct<on:boolean>,none:string,beyond:long")
	at := s.Root.Children[0]
	file := encode(t, rowtest.Batch(t, s, `{"at":{"x":4,"tags":[null,1]},"flags":{"on":true}}`, `{"at":{"tags":[]}}`, `{"at":{"x":2}}`, `{"beyond":1}`))
	const want = `{"numRecords":4,"minValues":{"at":{"x":2}},"maxValues":{"at":{"x":4}},"nullCount":{"at":{"x":2,"tags":2},"flags":{"on":3},"none":4}}`
	if got := file.Stats(append(s.Leaves[2:4:4], at.Children...)); got != want {
		t.Errorf(" got %s\nwant %s", got, want)
	}
}

func TestStatsDoNotUnderstateAStringThatIsNotUTF8(t *testing.T) {
	batch := column.NewBatch(rowtest.Schema(t, "v:string"))
	batch.Columns[0].AppendBytes([]byte(strings.Repeat("a", 32)+"\xff"), 0)
	if got := encode(t, batch).Stats(batch.Schema.Leaves); got != `{"numRecords":1}` {
		t.Errorf("got %s", got)
	}
}
