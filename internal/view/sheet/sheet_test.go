package sheet_test

import (
	"errors"
	"io"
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
	for want, open := range map[string]func(io.Writer, []scalar.Cell) sheet.Writer{
		"'@name,x\n'=1+1,-0.30000000000000004\n\"' -a,\"\"b\"\"\x1b\n\",-Infinity\n\"\",\n": sheet.NewCSV,

		`{"@name":"=1+1","x":-0.30000000000000004}
{"@name":" -a,\"b\"\u001b\n","x":"-Infinity"}
{"@name":"","x":null}
`: sheet.NewJSON,

		`@name                         x
=1+1       -0.30000000000000004
 -a,"b"��             -Infinity
                           NULL
`: sheet.NewTable,
	} {
		var got strings.Builder
		w := open(&got, []scalar.Cell{scalar.String("@name"), scalar.String("x")})
		if err := errors.Join(w.Write(rows[0]), w.Write(rows[1]), w.Write(rows[2]), w.Flush()); err != nil || got.String() != want {
			t.Errorf("got %v and\n%swant\n%s", err, &got, want)
		}
	}
}

func TestShortenKeepsBothEnds(t *testing.T) {
	for text, want := range map[string]string{"1234567": "1234567", "12345678": "123…678", "日本語のラベル": "日本…ル"} {
		if got := sheet.Shorten(text, 7); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
