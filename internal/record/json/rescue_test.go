package json_test

import (
	stdjson "encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/json"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
)

func rulesOf(t *testing.T, types map[string]string) *decode.Rule {
	t.Helper()
	rules, err := decode.ParseTypes(types)
	if err != nil {
		t.Fatal(err)
	}
	return rules
}

func TestDeclaredTypes(t *testing.T) {
	format := json.Format{Rules: rulesOf(t, map[string]string{
		"price": "DECIMAL(12, 2)", "p": "json", "c.sent": "timestamp(ms)", "c.day": "date(days)", "l.at": "timestamp(s)", "m": "map<string,array<int>>",
	})}
	records := map[string]string{
		`{"price":1,"p":{"a": [1]},"c":{"sent":1767225600001,"day":20454},"l":[{"at":"1767225600"}],"m":{"k":[1]}}`: `{"price":1.00,"p":"{\"a\": [1]}",` +
			`"c":{"sent":"2026-01-01T00:00:00.001Z","day":"2026-01-01"},"l":[{"at":"2026-01-01T00:00:00Z"}],"m":{"k":[1]}}`,
		`{"p":"12"}`:                 `{"p":"\"12\""}`,
		`{"p":12}`:                   `{"p":"12"}`,
		`{"p":{}}`:                   `{"p":"{}"}`,
		`{"c":{"day":"2026-01-01"}}`: `{"c":{"day":"2026-01-01"}}`,
	}
	for record, want := range records {
		in := format.NewInference(nil)
		observeErr := in.Observe("", []byte(record))
		s, err := in.Schema()
		if err := errors.Join(observeErr, err); err != nil {
			t.Fatal(err)
		}
		batch := column.NewBatch(s)
		if err := format.NewDecoder(s).Decode(batch, "", []byte(record)); err != nil || rowtest.JSON(batch)[0] != want {
			t.Errorf("%s gave %s and %v, want %s", record, rowtest.JSON(batch), err, want)
		}
	}
	s := rowtest.Schema(t, "price:decimal(12,2)")
	if err := format.NewDecoder(s).Decode(column.NewBatch(s), "", []byte(`{"p":{}}`)); !errors.Is(err, decode.ErrNoColumn) {
		t.Errorf("an empty object that is kept as text, without its column, gave %v", err)
	}
}

func TestWrongDeclarationsAreRefused(t *testing.T) {
	for _, types := range []map[string]string{
		{"a": "text"},
		{"a": "timestamp(h)"},
		{"a": "decimal(5,2)x"},
		{"a": "map<string>"},
		{"a": "array<long"},
		{"a": "struct<:long>"},
		{"a..b": "long"},
		{"`a": "long"},
		{"a": "json", "a.b": "long"},
		{"a": "long", "A": "long"},
		{"a": "json", "A.b": "long"},
	} {
		if _, err := decode.ParseTypes(types); err == nil {
			t.Errorf("%v was accepted", types)
		}
	}
	if err := rulesOf(t, map[string]string{"l.a": "json"}).Check(rowtest.Schema(t, "l:array<struct<a:long>>").Root); err == nil {
		t.Error("a column of another type was accepted")
	}
}

const rescueFields = "id:long!,n:long,o:struct<n:long,s:string>,l:array<struct<n:long>>,m:map<string,long>,_rescued_data:string"

func TestRescue(t *testing.T) {
	s := rowtest.Schema(t, rescueFields)
	both, unknown, misfits := json.Format{RescueMisfits: true, RescueUnknown: true}, json.Format{RescueUnknown: true}, json.Format{RescueMisfits: true}
	for _, c := range []struct {
		format          json.Format
		record, rescued string
	}{
		{both, `{"id":1,"n":2}`, ""},
		{both, `{"id":1, "n" : 2.5, "x": [ 1 ], "y":null}`, `{"n" :2.5,"x":[ 1 ]}`},
		{both, `{"id":1,"o":{"n":"a","s":"b"},"l":[{"n":1},{"n":[]},3,{"n":4}]}`, `{"o":{"n":"a"},"l":[null,{"n":[]},3]}`},
		{both, `{"id":1,"m":{"a":1,"b":"c"},"N":1,"n":2,"_rescued_data":"x"}`, `{"m":{"a":1,"b":"c"},"n":2,"_rescued_data":"x"}`},
		{both, `{"id":"a"}`, "refused"},
		{both, `{"n":"a"}`, "refused"},
		{both, `{"id":1,"n":"a"`, "refused"},
		{unknown, `{"id":1,"o":{"x":1}}`, `{"o":{"x":1}}`},
		{unknown, `{"id":1,"x":1,"n":"a"}`, "refused"},
		{misfits, `{"id":1,"n":"a","x":1}`, "refused"},
	} {
		batch, got := column.NewBatch(s), "refused"
		if c.format.NewDecoder(s).Decode(batch, "", []byte(c.record)) == nil {
			got = string(batch.Columns[len(batch.Columns)-1].Bytes(0))
		}
		if got != c.rescued {
			t.Errorf("%s gave %s, want %s", c.record, got, c.rescued)
		}
	}
}

// anyValue returns JSON whose names are those of rescueFields, whatever their types.
func anyValue(r *rand.Rand, depth int, isObject bool) string {
	var parts []string
	switch kind := r.IntN(2 + min(depth, 1)*3); {
	case isObject || kind >= 3:
		for _, name := range []string{"n", "o", "l", "m", "x"} {
			if r.IntN(2) == 0 || name == "n" {
				parts = append(parts, fmt.Sprintf("%q:%s", name, anyValue(r, depth-1, false)))
			}
		}
		return "{" + strings.Join(parts, ",") + "}"
	case kind == 2:
		for range 1 + r.IntN(3) {
			parts = append(parts, anyValue(r, depth-1, false))
		}
		return "[" + strings.Join(parts, ",") + "]"
	default:
		return []string{"1", "2", "2.5", `"a"`, "true"}[r.IntN(5)]
	}
}

// overlaid puts rescued values back in a row, and leaves out its nulls.
func overlaid(row, rescued any) any {
	switch row := row.(type) {
	case nil:
		return rescued
	case map[string]any:
		members, _ := rescued.(map[string]any)
		for name := range members {
			row[name] = overlaid(row[name], members[name])
		}
		for name := range row {
			row[name] = overlaid(row[name], nil)
			if row[name] == nil {
				delete(row, name)
			}
		}
	case []any:
		elements, _ := rescued.([]any)
		elements = append(elements, make([]any, len(row))...)
		for i := range row {
			row[i] = overlaid(row[i], elements[i])
		}
	}
	return row
}

func TestARecordCanBeMadeAgainFromItsRow(t *testing.T) {
	s, r := rowtest.Schema(t, strings.Replace(rescueFields, "id:long!,", "", 1)), rand.New(rand.NewPCG(1, 2))
	decoder := json.Format{RescueMisfits: true, RescueUnknown: true}.NewDecoder(s)
	for range 3000 {
		record, batch := anyValue(r, 3, true), column.NewBatch(s)
		if err := decoder.Decode(batch, "", []byte(record)); err != nil {
			t.Fatalf("%s: %v", record, err)
		}
		var want, row, rescued map[string]any
		err := errors.Join(stdjson.Unmarshal([]byte(record), &want), stdjson.Unmarshal([]byte(rowtest.JSON(batch)[0]), &row))
		if text, ok := row[decode.RescuedColumn].(string); ok {
			err = errors.Join(err, stdjson.Unmarshal([]byte(text), &rescued))
		}
		delete(row, decode.RescuedColumn)
		if err != nil || !reflect.DeepEqual(overlaid(row, rescued), any(want)) {
			t.Fatalf("%s gave %s: %v", record, rowtest.JSON(batch), err)
		}
	}
}

func TestAnObjectWhoseKeysGrowIsNamed(t *testing.T) {
	in := json.Format{MaxColumns: 100}.NewInference(rowtest.Schema(t, "e:array<struct<props:struct<a:long>>>"))
	for i := range 100 {
		if got, want := len(in.Warnings()), min(i/31, 1); got != want {
			t.Fatalf("after %d new keys, the warnings are %q", i, in.Warnings())
		}
		err := in.Observe("", fmt.Appendf(nil, `{"e":[{"props":{"k%d":1}}]}`, i))
		if said := fmt.Sprint(err, in.Warnings()); i == 99 && strings.Count(said, `types: {"e.props": json}`) != 2 {
			t.Errorf("the error and the warnings are %s", said)
		}
	}
}
