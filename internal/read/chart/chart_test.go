package chart_test

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/read/chart"
	"github.com/qbeast-ingest/qbeast-ingest/internal/read/query"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/filter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/storetest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// stage makes a table with a file for each batch, indexed on its first column.
func stage(t *testing.T, batches ...*column.Batch) *table.Table {
	t.Helper()
	index := qbeast.Settings{Columns: qbeast.Columns{{Name: batches[0].Schema.Leaves[0].Name}}}
	tbl, err := table.Open(t.Context(), storetest.NewMemory(), table.Options{Index: index})
	must(t, err)
	for _, batch := range batches {
		_, err = tbl.Commit(t.Context(), change.Append{Rows: batch})
		must(t, err)
	}
	return tbl
}

// newTable gives each record a file of its own, so that results have to be merged.
func newTable(t *testing.T, fields string, records ...string) *table.Table {
	t.Helper()
	var batches []*column.Batch
	for _, record := range records {
		batches = append(batches, rowtest.Batch(t, rowtest.Schema(t, fields), record))
	}
	return stage(t, batches...)
}

func run(t *testing.T, tbl *table.Table, text string, sample qbeast.Sample) (*chart.Chart, error) {
	t.Helper()
	plan, err := query.New(tbl, filter.All, sample)
	must(t, err)
	return chart.Run(t.Context(), plan, text)
}

// flat prints a table on one line, with null as "-".
func flat(t *chart.Table) string {
	var lines []string
	for _, row := range slices.Concat([][]scalar.Cell{t.Header}, t.Rows) {
		var texts []string
		for _, cell := range row {
			texts = append(texts, cmp.Or(cell.Text, "-"))
		}
		lines = append(lines, strings.Join(texts, " "))
	}
	return strings.Join(lines, " | ")
}

func expect(t *testing.T, tbl *table.Table, cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		text, long := strings.CutSuffix(text, " --long")
		c, err := run(t, tbl, text, query.Whole)
		if err != nil {
			t.Errorf("%s: %v", text, err)
			continue
		}
		got := flat(c.Pivoted())
		if long {
			got = flat(c.Long())
		}
		if got != want {
			t.Errorf("%s:\n got %s\nwant %s", text, got, want)
		}
	}
}

func shop(t *testing.T) *table.Table {
	t.Helper()
	return newTable(t, "r:string,c:string,v:long,ok:boolean,at:timestamp,tags:array<long>",
		`{"r":"x","c":"a","v":10,"ok":true,"at":"2026-01-01T00:10:00Z"}`,
		`{"r":"x","c":"b","v":1,"ok":false,"at":"2026-01-01T00:20:00Z"}`,
		`{"r":"x","c":"b","v":1,"at":"2026-01-01T01:00:00Z"}`,
		`{"r":"x","c":"b","v":4}`,
		`{"r":"x","c":"c","v":4}`,
		`{"r":"y","c":"c","v":-2}`,
		`{"r":"y","v":100}`,
		`{"r":"z","c":"d"}`,
		`{"c":"e","v":1000}`,
	)
}

func TestPivotsAndOptions(t *testing.T) {
	expect(t, shop(t), map[string]string{
		"count":                             "count | 9",
		"chart COUNT() by r":                "r count | x 5 | y 2 | z 1",
		"count(v) as n over r":              "r n | x 5 | y 2",
		"count over r by c":                 "r a b c d NULL | x 1 3 1 0 0 | y 0 0 1 0 1 | z 0 0 0 1 0",
		"sum(v) by r, c":                    "r a b c NULL | x 10 6 4 - | y - - -2 100",
		"sum(v) by r c --long":              "r c sum(v) | x a 10 | x b 6 | x c 4 | y c -2 | y NULL 100",
		"sum(v) over r --long":              "r sum(v) | x 20 | y 98",
		"limit=1 avg(v) over r by c":        "r a NULL OTHER | x 10 - 2.5 | y - 100 -2",
		"min(v) over r by c limit=top1":     "r a NULL OTHER | x 10 - 1 | y - 100 -2",
		"max(v) over r by c limit=bottom 1": "r c NULL OTHER | x 4 - 10 | y -2 100 -",
		"sum(v) over r by c limit=3":        "r a b c NULL | x 10 6 4 - | y - - -2 100",
		"count over r by c limit=bottom1":   "r a NULL OTHER | x 1 0 4 | y 0 1 1 | z 0 0 1",
		"count over ok by ok limit=0":       "ok false true | false 1 0 | true 0 1",

		"sum(v), distinct_count(v) over r by c limit=1 usenull=f": "r sum(v): a sum(v): OTHER distinct_count(v): a distinct_count(v): OTHER | x 10 10 1 2 | y - -2 0 1",
		"count, avg(v), min(c), max(at) over r":                   "r count avg(v) min(c) max(at) | x 5 4 a 2026-01-01T01:00:00Z | y 2 49 c - | z 1 - d -",
		"useother=false sum(v) by r, c usenull=false limit=1":     "r a | x 10",
		`sum(v) by r, c limit=1 nullstr='none' otherstr="rest"`:   "r a none rest | x 10 - 10 | y - 100 -2",
		"sum(v) by r, c limit=1 nullstr='a' otherstr='r'":         "(r) a (a) r | x 10 - 10 | y - 100 -2",
		"timechart span=1h count by c":                            "at a b | 2026-01-01T00:00:00Z 1 1 | 2026-01-01T01:00:00Z 0 1",
		"timechart sum(v) by v span=1d":                           "at 1 10 | 2026-01-01T00:00:00Z 2 10",
		"count over at by c span=1d":                              "at a b | 2026-01-01T00:00:00Z 1 2",
		"count over r by v span=10":                               "r -10 0 10 100 NULL | x 0 4 1 0 0 | y 1 0 0 1 0 | z 0 0 0 0 1",
	})
}

func TestBuckets(t *testing.T) {
	expect(t, newTable(t, "n:long,x:double,f:float,d:decimal(9,2),w:decimal(38,1),day:date,at:timestamp_ntz",
		`{"n":-9223372036854775808,"x":0.3,"f":0.7,"d":-0.01,"w":-1e30,"day":"1969-12-31","at":"1969-12-31T23:59:59.999999"}`,
		`{"n":7,"x":-0.0,"f":0.69,"d":12.5,"w":0.5,"day":"2026-03-01","at":"2026-05-31T23:00:00"}`,
		`{"n":9223372036854775807,"x":"NaN","w":9e36}`,
		`{"n":9223372036854775807,"x":"-Infinity","w":9e36}`,
		`{"n":9223372036854775807,"x":0}`,
	), map[string]string{
		"count over n span=10":     "n count | -9223372036854775810 1 | 0 1 | 9223372036854775800 3",
		"count over n span=2.5":    "n count | -9223372036854775810.0 1 | 5.0 1 | 9223372036854775805.0 3",
		"count over x":             "x count | -Infinity 1 | 0 2 | 0.3 1 | NaN 1",
		"count over x span=0.1":    "x count | -Infinity 1 | 0 2 | 0.3 1 | NaN 1",
		"count over x bins=2":      "x count | -Infinity 1 | 0 2 | 0.2 1 | NaN 1",
		"count over f span=0.1":    "f count | 0.6 1 | 0.7 1",
		"count over d span=5":      "d count | -5.00 1 | 10.00 1",
		"count over d bins=3":      "d count | -10.00 1 | 10.00 1",
		"count over w":             "w count | -1" + strings.Repeat("0", 30) + ".0 1 | 0.5 1 | 9" + strings.Repeat("0", 36) + ".0 2",
		"count over w span=1e37":   "w count | -1" + strings.Repeat("0", 37) + ".0 1 | 0.0 3",
		"count over day span=1w":   "day count | 1969-12-29 1 | 2026-02-23 1",
		"count over day span=7d":   "day count | 1969-12-25 1 | 2026-02-26 1",
		"count over day span=1mon": "day count | 1969-12-01 1 | 2026-03-01 1",
		"count over day bins=10":   "day count | 1960-01-01 1 | 2020-01-01 1",
		"count over at span=15m":   "at count | 1969-12-31T23:45:00 1 | 2026-05-31T23:00:00 1",
		"count over at span=3M":    "at count | 1969-10-01T00:00:00 1 | 2026-04-01T00:00:00 1",

		"sum(n), sum(d), sum(w)":        "sum(n) sum(d) sum(w) | 18446744073709551620 12.49 17999999" + strings.Repeat("0", 30) + ".5",
		"sum(x), min(x), max(x), dc(x)": "sum(x) min(x) max(x) distinct_count(x) | NaN -Infinity NaN 4",
	})
}

// counting has the columns id, from 0, and digit, its last one.
func counting(t *testing.T, rows int64) *table.Table {
	t.Helper()
	batch := column.NewBatch(rowtest.Schema(t, "id:long,digit:long"))
	for id := range rows {
		batch.Columns[0].AppendWord(id, 0)
		batch.Columns[1].AppendWord(id%10, 0)
	}
	return stage(t, batch)
}

func TestASampleScalesCountsAndSumsOnly(t *testing.T) {
	c, err := run(t, counting(t, 10_000), "count, max(digit), dc(digit)", 0.1)
	must(t, err)
	if got, want := flat(c.Long()), fmt.Sprintf("count max(digit) distinct_count(digit) | %d 9 10", 10*c.Report.Matched); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	var text strings.Builder
	must(t, c.Pivoted().Print(&text, 80))
	if strings.Count(text.String(), "~") != 1 || !strings.Contains(text.String(), "estimates, scaled up from a 10% sample") {
		t.Errorf("the estimate is not marked:\n%s", &text)
	}
}

func TestManyCells(t *testing.T) {
	tbl := counting(t, 300_000)
	expect(t, tbl, map[string]string{"sum(id), dc(id) over digit span=10 by id limit=1": "digit sum(id): 299999 sum(id): OTHER " +
		"distinct_count(id): 299999 distinct_count(id): OTHER | 0 299999 44999550001 1 299999"})
	for _, text := range []string{"count over id by digit", "count over id by id limit=0"} {
		if _, err := run(t, tbl, text, query.Whole); err == nil || !strings.Contains(err.Error(), "more than 1,000,000 cells") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestErrors(t *testing.T) {
	tbl := shop(t)
	for text, want := range map[string]string{
		"":                            "at position 1 (the end): expected an aggregation",
		"cuont by r":                  `did you mean "count"?`,
		"median(v)":                   "among count, sum",
		"avg v":                       "expected a column in parentheses",
		"avg(r)":                      "avg needs a number",
		"count over okk":              `at position 12 ("okk"): there is no column "okk"; did you mean "ok"?`,
		"count over tags":             "single values",
		"count, count()":              "listed twice",
		"count by r, c, v":            "expected over, by, an option or the end",
		"count by r limt=1":           `did you mean "limit"?`,
		"count by r limit=-1":         "expected a limit",
		"count by r usenull=maybe":    "expected true or false",
		"count by r span=1":           "only numbers and times",
		"count by v span=0":           "expected a span above 0",
		"count by v span=1e999999999": "expected a span above 0",
		"count by v span=1e-30":       "the span is too narrow",
		"count by v span=1h":          "without a unit",
		"count by at span=5":          "give its span a unit",
		"count by at span=1.5h":       "a whole number",
		"count by at span=99999999y":  "expected a span",
		"count by v bins=1":           "from 2 to",
		"span=1 count":                "nothing to put in buckets",
		"timechart count over r":      "timefield=",
		"timechart timefield=v count": "not a timestamp",
	} {
		if _, err := run(t, tbl, text, query.Whole); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func TestTheTerminalHasBars(t *testing.T) {
	c, err := run(t, newTable(t, "r:string,v:double", `{"r":"a\u001b[2J","v":2000}`, `{"r":"日本","v":-1000.126}`, `{"r":"b","v":150}`), "sum(v) over r", query.Whole)
	must(t, err)
	var text strings.Builder
	must(t, c.Pivoted().Print(&text, 29))
	const want = `sum(v) over r

r         sum(v)
a�[2J   2,000.00 ██████████
b         150.00 ▊
日本   -1,000.13 ░░░░░
`
	if text.String() != want {
		t.Errorf("got\n%swant\n%s", &text, want)
	}
}

func TestLongLabelsCanBeToldApart(t *testing.T) {
	pad := strings.Repeat("x", 30)
	var records []string
	for _, name := range []string{pad + "A" + pad, pad + "B" + pad, ""} {
		records = append(records, fmt.Sprintf(`{"r":%q,"c":%q}`, name, name))
	}
	c, err := run(t, newTable(t, "r:string,c:string", records...), "count over r by c", query.Whole)
	must(t, err)
	var text, svg strings.Builder
	must(t, errors.Join(c.Pivoted().Print(&text, 60), c.WriteSVG(&svg)))
	const a, b = "xxxxxxxxxx…xxxxxxxxxAxxxxxxxxx…xxxxxxxxx", "xxxxxxxxxx…xxxxxxxxxBxxxxxxxxx…xxxxxxxxx"
	want := `count over r by c

r                                         ""    [1]    [2]
""                                         1 █    0      0
` + a + `   0      1 █    0
` + b + `   0      0      1 █

[1] ` + pad + "A" + pad + "\n[2] " + pad + "B" + pad + "\n"
	if text.String() != want {
		t.Errorf("got\n%swant\n%s", &text, want)
	}
	if strings.Count(svg.String(), a) != 2 || strings.Count(svg.String(), b) != 2 {
		t.Errorf("the axis and the legend should each have %s and %s:\n%s", a, b, &svg)
	}
}

func TestPicturesAreXMLWithTheLabelsAsText(t *testing.T) {
	const markup = `</text><script>&"`
	tbl := newTable(t, "s:string,v:double,at:timestamp,none:long",
		`{"s":"</text><script>&\"","v":1,"at":"2026-01-01T00:00:00Z"}`, `{"s":"\u0000</svg>","v":-2,"at":"2026-01-04T00:00:00Z"}`,
		`{"s":"b","v":"NaN","at":"2026-01-04T00:00:00Z"}`, `{"v":"Infinity"}`)
	for text, want := range map[string]string{
		"sum(v) over s": markup, "count, avg(v) over v span=1 by s": markup, "timechart span=1d max(v) by s": "2026-01-02",
		"count over at span=1y": "2026-01-01", "count": "count", "count over none by s": "count over none by s", "sum(none) over s": "sum(none) over s",
	} {
		c, err := run(t, tbl, text, query.Whole)
		must(t, err)
		var svg strings.Builder
		must(t, c.WriteSVG(&svg))
		var texts []string
		for decoder := xml.NewDecoder(strings.NewReader(svg.String())); ; {
			token, err := decoder.Token()
			if errors.Is(err, io.EOF) {
				break
			}
			must(t, err)
			if data, ok := token.(xml.CharData); ok {
				texts = append(texts, string(data))
			}
		}
		if !slices.Contains(texts, want) {
			t.Errorf("%s: the picture says %q, and not %q", text, texts, want)
		}
	}
}

func TestTheNumbersUnderHorizontalBarsDoNotTouch(t *testing.T) {
	for v := 1.0; v < 1e14; v *= 1.7 {
		_, d := draw(t, newTable(t, "s:string,v:double", fmt.Sprintf(`{"s":%q,"v":%.1f}`, strings.Repeat("long ", 10), v)), "sum(v) over s")
		checkTexts(t, d)
		if ticks := slices.DeleteFunc(d.Texts, func(e element) bool { return e.Anchor != "middle" }); len(ticks) < 3 {
			t.Errorf("a bar of %.1f has %d ticks", v, len(ticks))
		}
	}
}
