package transform_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
	"github.com/qbeast-ingest/qbeast-ingest/transform"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, reason string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), reason) {
		t.Errorf("got the error %v, want %q", err, reason)
	}
}

func marshal[T any](t *testing.T, value T) string {
	t.Helper()
	text, err := json.Marshal(value)
	must(t, err)
	return string(text)
}

// values returns a column named c, of JSON values.
func values(t *testing.T, dataType string, texts ...string) *column.Column {
	t.Helper()
	records := make([]string, len(texts))
	for i, text := range texts {
		records[i] = `{"c":` + text + "}"
	}
	return rowtest.Batch(t, rowtest.Schema(t, "c:"+dataType), records...).Columns[0]
}

// count returns the numbers from first to last.
func count(first, last int) (texts []string) {
	for n := first; n <= last; n++ {
		texts = append(texts, strconv.Itoa(n))
	}
	return texts
}

// dimension is one indexed column through its revisions.
type dimension struct {
	t         *testing.T
	dataType  string
	kind      transform.Kind
	current   transform.Transformation
	revisions int
}

// add takes a batch under column stats, and returns its coordinates as a reader of the stored revision has them.
func (d *dimension) add(columnStats string, texts ...string) []float64 {
	t := d.t
	t.Helper()
	c := values(t, d.dataType, texts...)
	transformer, err := qbeast.NewTransformer(c.Leaf, d.kind)
	must(t, err)
	stats, err := qbeast.ParseColumnStats("{" + columnStats + "}")
	must(t, err)
	hint, err := stats.Hint(transformer)
	must(t, err)
	v := new(qbeast.Values(c))
	written, read := make([]float64, len(texts)), make([]float64, len(texts))
	next, outgrown := transformer.Revise(d.current, transformer.Stats(d.current, v), hint)
	if outgrown {
		d.revisions++
		d.current, err = parse(marshal(t, next))
		must(t, err)
	} else {
		next = d.current
	}
	next.Coordinates(written, v)
	d.current.Coordinates(read, v)
	if fmt.Sprint(read) != fmt.Sprint(written) {
		t.Fatalf("%s gives a reader %v, and the writer %v", marshal(t, next), read, written)
	}
	return read
}

func (d *dimension) bounds() (low, high float64) {
	var stored struct{ MinNumber, MaxNumber float64 }
	must(d.t, json.Unmarshal([]byte(marshal(d.t, d.current)), &stored))
	return stored.MinNumber, stored.MaxNumber
}

func (d *dimension) wantRevisions(want int) {
	d.t.Helper()
	if d.revisions != want {
		d.t.Errorf("got %d revisions, the last %s, want %d", d.revisions, marshal(d.t, d.current), want)
	}
}

// outside returns the positions of the coordinates that have no place in the revision.
func outside(coordinates []float64) (rows []int) {
	for row, x := range coordinates {
		if inside := x >= 0 && x <= 1; !inside {
			rows = append(rows, row)
		}
	}
	return rows
}

func wantEqual[T comparable](t *testing.T, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestKindsAreReadInAnyCase(t *testing.T) {
	for name, want := range map[string]transform.Kind{
		"LINEAR": transform.Linear, "Hash": transform.Hashing, "hashing": transform.Hashing,
		"Histogram": transform.Histogram, "quantileS": transform.Quantiles,
	} {
		if got, err := transform.ParseKind(name); got != want {
			t.Errorf("%s: got %q and %v", name, got, err)
		}
	}
	_, err := transform.ParseKind("zorder")
	wantError(t, err, "use linear, hashing, histogram or quantiles")
}

func TestEveryKindPlacesNullsOneValueAndExtremes(t *testing.T) {
	for _, c := range []struct{ dataType, kinds, low, high string }{
		{"integer", "linear hashing quantiles", "-2147483648", "2147483647"},
		{"long", "linear hashing quantiles", "-9223372036854775808", "9223372036854775807"},
		{"long", "linear hashing quantiles", "9007199254740992", "9007199254740993"},
		{"float", "linear quantiles", "-3.4028235e38", "3.4028235e38"},
		{"float", "linear quantiles", "0.1", "0.10000001"},
		{"double", "linear quantiles", "-0.0", "5e-324"},
		{"double", "linear quantiles", "-1e100", "1e100"},
		{"decimal(9,2)", "linear hashing", "-9999999.99", "9999999.99"},
		{"decimal(38,18)", "linear hashing", "0.000000000000000001", "0.000000000000000002"},
		{"date", "linear quantiles", `"1969-12-31"`, `"1970-01-01"`},
		{"timestamp", "linear quantiles", `"2026-01-01T00:00:00.000001Z"`, `"2026-01-01T00:00:00.000002Z"`},
		{"string", "hashing histogram quantiles", `""`, `"😀"`},
	} {
		for _, kind := range []transform.Kind{transform.Linear, transform.Hashing, transform.Histogram, transform.Quantiles} {
			t.Run(c.dataType+"/"+string(kind), func(t *testing.T) {
				node := values(t, c.dataType).Leaf
				if _, err := qbeast.NewTransformer(node, kind); !strings.Contains(c.kinds, string(kind)) {
					wantError(t, err, "cannot be indexed by "+string(kind))
					return
				}
				if usual, _ := qbeast.NewTransformer(node, ""); !strings.HasPrefix(c.kinds, string(usual.Kind)) {
					t.Errorf("the default is %s", usual.Kind)
				}
				both := slices.Repeat([]string{c.low, c.high, "null"}, 200)
				for _, first := range [][]string{{"null"}, {c.low}, {c.high, c.high, "null"}, both} {
					d := dimension{t: t, dataType: c.dataType, kind: kind}
					wantEqual(t, outside(d.add("", first...)))
					wantEqual(t, outside(d.add("", both...)))
					settled := d.revisions
					d.add("", both...)
					d.wantRevisions(settled)
				}
			})
		}
	}
	_, err := qbeast.NewTransformer(values(t, "boolean").Leaf, "")
	wantError(t, err, `column "c" is boolean, which cannot be indexed`)
}

func TestAHistogramPlacesAStringAtItsBin(t *testing.T) {
	d := dimension{t: t, dataType: "string", kind: transform.Histogram}
	wantEqual(t, d.add("", `"a"`, `"fig"`, `"z"`), 0, 0.2, 1)
	const bins = `'c_histogram':['a','b','c','d','e']`
	wantEqual(t, d.add(bins, `"b"`, `"bz"`, `"A"`, `"z"`), 0.25, 0.25, 0, 1)
	wantEqual(t, d.add("", `"c"`), 0.5)
	wantEqual(t, d.add(bins, `"d"`), 0.75)
	d.wantRevisions(2)
	wantEqual(t, d.add(`"c_histogram":["a","a","b","it's"]`, `"b"`), 0.5)
	d.wantRevisions(3)
}

func TestQuantilesComeFromTheFirstBatch(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for dataType, format := range map[string]string{"double": "%f", "string": `"%020f"`} {
		skewed := make([]string, 4000)
		for i := range skewed {
			skewed[i] = fmt.Sprintf(format, 1/random.Float64())
		}
		d := dimension{t: t, dataType: dataType, kind: transform.Quantiles}
		if median := slices.Sorted(slices.Values(d.add("", skewed...)))[2000]; median < 0.47 || median > 0.53 {
			t.Errorf("%s: the median is at %v", dataType, median)
		}
		wantEqual(t, d.add("", fmt.Sprintf(format, 0.0), fmt.Sprintf(format, 1e12)), 0, 1)
		d.wantRevisions(1)
	}
}

func TestAGivenRangeIsKeptExactlyWhileItHoldsTheValues(t *testing.T) {
	d := dimension{t: t, dataType: "double"}
	wantEqual(t, d.add(`"C_min":0,"c_max":"128"`, "0", "32", "128"), 0, 0.25, 1)
	d.add(`"c_min":10,"c_max":20`, "15")
	d.wantRevisions(1)
	wantEqual(t, d.add(`"c_min":0,"c_max":256`, "32"), 0.125)
	wantEqual(t, outside(d.add(`"c_min":0,"c_max":256`, "300")))
	d.wantRevisions(3)

	d = dimension{t: t, dataType: "timestamp"}
	wantEqual(t, d.add(`'c_min':'2026-01-01 00:00:00','c_max':'2026-01-03'`, `"2026-01-02T00:00:00Z"`), 0.5)
}

func TestTheEndsOfAGivenRangeAreInside(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 300 {
		for _, dataType := range []string{"float", "double", "decimal(9,2)"} {
			low, high := fmt.Sprintf("%.2f", -1000*random.Float64()), fmt.Sprintf("%.2f", 1000*random.Float64())
			d := dimension{t: t, dataType: dataType}
			wantEqual(t, outside(d.add(`"c_min":`+low+`,"c_max":`+high, low, high)))
		}
	}
}

func TestHeadroomGrowsWithAColumn(t *testing.T) {
	for _, direction := range []int{1, -1} {
		d := dimension{t: t, dataType: "long"}
		for batch := range 1000 {
			start := 1e9 + direction*batch*10
			wantEqual(t, outside(d.add("", count(start, start+9)...)))
			if low, high := d.bounds(); high-low > float64(4*10*(batch+1)) {
				t.Fatalf("after %d values the range is %v to %v", 10*(batch+1), low, high)
			}
		}
		if d.revisions > 6 {
			t.Errorf("1000 appends made %d revisions", d.revisions)
		}
	}
}

func TestOutliersNeverStretchARange(t *testing.T) {
	batch := slices.Concat([]string{`"NaN"`, `"Infinity"`, `"-Infinity"`, "1e300", "-1e12"}, count(1, 500))
	d := dimension{t: t, dataType: "double"}
	for range 2 {
		wantEqual(t, outside(d.add("", batch...)), 0, 1, 2, 3, 4)
	}
	wantEqual(t, outside(d.add("", "1e15")), 0)
	d.wantRevisions(1)

	// Many values in a new place are no accident.
	wantEqual(t, outside(d.add("", count(1e12, 1e12+500)...)))
	d.wantRevisions(2)

	d = dimension{t: t, dataType: "timestamp"}
	wantEqual(t, outside(d.add("", `"2026-01-01T00:00:00Z"`, `"2026-01-01T00:00:01Z"`, `"2026-01-01T00:00:02Z"`, `"9999-12-31T00:00:00Z"`)), 3)
	wantEqual(t, outside(d.add("", `"2026-03-01T00:00:00Z"`, `"1970-01-01T00:00:00Z"`)), 1)
}

func TestBadColumnStatsAreExplained(t *testing.T) {
	_, err := qbeast.ParseColumnStats("c_min=1")
	wantError(t, err, "must be a JSON object")
	for _, c := range []struct {
		dataType     string
		kind         transform.Kind
		text, reason string
	}{
		{"long", transform.Linear, `{"c_min":2,"c_max":1}`, "c_min is above c_max"},
		{"double", transform.Linear, `{"c_min":"NaN"}`, "is not a number"},
		{"date", transform.Linear, `{"c_max":"soon"}`, `key "c_max"`},
		{"date", transform.Linear, `{"c_max":null}`, `key "c_max"`},
		{"long", transform.Quantiles, `{"c_quantiles":[2,1]}`, "ascending"},
		{"long", transform.Quantiles, `{"c_quantiles":[1,1]}`, "at least two"},
		{"long", transform.Quantiles, `{"c_quantiles":1}`, "an array"},
		{"string", transform.Histogram, `{"c_histogram":["b","a"]}`, "ascending"},
		{"string", transform.Histogram, `{"c_histogram":[1,2]}`, "array of strings"},
	} {
		transformer, err := qbeast.NewTransformer(values(t, c.dataType).Leaf, c.kind)
		must(t, err)
		stats, err := qbeast.ParseColumnStats(c.text)
		must(t, err)
		_, err = stats.Hint(transformer)
		wantError(t, err, c.reason)
	}
}

func TestValuesWhoseFieldsDisagreeAreRefused(t *testing.T) {
	for reason, v := range map[string]transform.Values{
		"belong in Floats alone":  {Type: transform.Double, Ints: []int64{1}},
		"belong in Strings alone": {Type: transform.String, Strings: []string{"a"}, Ints: []int64{1}},
		"either Ints or WideInts": {Type: transform.Decimal, Ints: []int64{1}, WideInts: make([][16]byte, 1)},
		"Nulls needs as many":     {Type: transform.Long, Ints: []int64{1, 2}, Nulls: []bool{true}},
		"scale must be from 0":    {Type: transform.Decimal, Ints: []int64{1}, Scale: -1},
	} {
		wantError(t, v.Validate(), reason)
	}
}
