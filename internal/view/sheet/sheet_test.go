package sheet_test

import (
	"strings"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/view/sheet"
)

func TestTextStaysText(t *testing.T) {
	double := func(text string) scalar.Cell { return scalar.Cell{Kind: schema.Double, Text: text} }
	rows := [][]scalar.Cell{
		{scalar.String("=1+1"), double("-0.30000000000000004")},
		{scalar.String(" -a,\"b\"\x1b\n"), double("-Infinity")},
		{scalar.String(""), {}},
	}
	for want, format := range map[string]sheet.Format{
		"'@name,x\n'=1+1,-0.30000000000000004\n\"' -a,\"\"b\"\"\x1b\n\",-Infinity\n\"\",\n": sheet.CSV,

		`{"@name":"=1+1","x":-0.30000000000000004}
{"@name":" -a,\"b\"\u001b\n","x":"-Infinity"}
{"@name":"","x":null}
`: sheet.JSON,

		`@name                         x
=1+1       -0.30000000000000004
 -a,"b"��             -Infinity
                           NULL
`: sheet.Aligned,
	} {
		var got strings.Builder
		header := []scalar.Cell{scalar.String("@name"), scalar.String("x")}
		if err := sheet.WriteAll(&got, format, header, rows); err != nil || got.String() != want {
			t.Errorf("got %v and\n%swant\n%s", err, &got, want)
		}
	}
}

func TestAShortRowStartsAnotherTable(t *testing.T) {
	var got strings.Builder
	table := sheet.NewTable(&got)
	table.Row("a long name", 1)
	table.Row("日本", 20)
	table.Row()
	table.Row("A heading that is wider than any cell:")
	table.Row("a", "b", "c")
	const want = "a long name  1\n日本         20\n\nA heading that is wider than any cell:\na  b  c\n"
	if err := table.Flush(); err != nil || got.String() != want {
		t.Errorf("got %v and\n%swant\n%s", err, &got, want)
	}
}

func TestShortenKeepsBothEnds(t *testing.T) {
	for text, want := range map[string]string{"1234567": "1234567", "12345678": "123…678", "日本語のラベル": "日本…ル"} {
		if got := sheet.Shorten(text, 7); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
