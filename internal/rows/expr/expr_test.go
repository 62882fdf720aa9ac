package expr_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/expr"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
)

const fields = "n:long,s:string,at:timestamp,interval:long,case:long,a:array<long>,kv:array<struct<key:string>>"

func TestMistakes(t *testing.T) {
	s := rowtest.Schema(t, fields)
	for text, want := range map[string]string{
		"n + lengh(nope)":                 `at position 5 ("lengh(nope)"): there is no function "lengh"; did you mean "length"?`,
		"kv[0].kye":                       `at position 7 ("kye"): there is no field "kye"; did you mean "key"?`,
		"filter(kv, e -> e.keys = s)":     `did you mean "key"?`,
		"filter(a, e -> e > 0)[e]":        `there is no column "e"`,
		"filter(a, e -> e)":               "expected a comparison",
		"substring(s)":                    "must be 2 or 3, not 1",
		"coalesce(n, at)":                 `at position 13 ("at)"): column "at" is timestamp, which does not go with long`,
		"s.plan":                          "use get_json_object",
		"s[0]":                            "only an array or a map",
		"CAST(n AS integr)":               "is not one of",
		"CAST(n AS DATE)":                 "long cannot be cast to date",
		"CAST(a AS STRING)":               "use to_json",
		"n + CAST('x' AS INT)":            "does not fit type integer",
		"n + 1 / 0":                       "divides by zero",
		"at - at":                         "use datediff",
		"at + 1":                          "a time takes an interval",
		"INTERVAL 1 DAY":                  "can only be added",
		"at + INTERVAL 1 FORTNIGHT":       "expected an interval",
		"at + INTERVAL 1e9 YEARS":         "expected an interval",
		"CASE WHEN n > 1 THEN 1":          `expected "END"`,
		"s LIKE s":                        "must be a constant",
		`s LIKE 'a\\b'`:                   "must come before",
		"s RLIKE '(?=a)'":                 "RE2",
		"regexp_extract(s, 'a')":          "no group 1",
		"regexp_replace(s, 'a', '$')":     "must come before",
		"date_format(at, 'YYYY')":         `cannot have "YYYY"`,
		"date_trunc('hours', at)":         "give year, quarter",
		"get_json_object(s, 'plan')":      "expected a path",
		"get_json_object(s, '$.a[*]')":    "without wildcards",
		"sha2(s, 255)":                    "give 224",
		"n /* one":                        "never closed",
		"300Y":                            "fits type byte",
		strings.Repeat("- ", 200) + "n":   "nested more than 100 levels",
		strings.Repeat("abs(", 200):       "nested more than 100 levels",
		strings.Repeat("n + ", 1e5) + "n": "longer than the limit",
	} {
		if _, err := expr.Compile(text, s, expr.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30s: got %v, want %s", text, err, want)
		}
	}
}

func TestWhatSparkDoesOtherwise(t *testing.T) {
	batch := rowtest.Batch(t, rowtest.Schema(t, fields), `{"n":1767225600000,"s":"{\"x\": 1.50}","interval":3,"case":1}`)
	for text, want := range map[string]string{
		"timestamp_seconds(n)": "error", "floor(n * 1e10)": "error", "n * 1e0 * 1e300": `"Infinity"`, "CAST(X'ff' || CAST(s AS BINARY) AS STRING)": "error",
		"get_json_object(s, '$.x')": `"1.50"`, "interval - 1 + case -- both are columns": "3", "n::string": `"1767225600000"`,
	} {
		if got := cells(mustEvaluate(t, text, batch)); got[0] != want {
			t.Errorf("%s: got %s, want %s", text, got[0], want)
		}
	}
}

func TestNow(t *testing.T) {
	batch := rowtest.Batch(t, rowtest.Schema(t, fields), `{"at":"2026-01-31T10:00:00Z"}`, `{"at":"2026-01-31T11:30:00Z"}`)
	e, err := expr.CompileCondition("at > now() - INTERVAL 1 HOUR AND to_date(at) = current_date", batch.Schema, expr.Options{Now: time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)})
	if err != nil {
		t.Fatal(err)
	}
	keep := make([]bool, 2)
	if _, err := e.Match(batch, keep, budget); err != nil || !slices.Equal(keep, []bool{false, true}) {
		t.Errorf("got %v, %v", keep, err)
	}
	if e.MayHold(func(*expr.Test) bool { return false }) {
		t.Error("the limit is not a constant, and so skips no file")
	}
}

func TestFailuresQuoteNoValue(t *testing.T) {
	batch := rowtest.Batch(t, rowtest.Schema(t, fields), `{}`, `{"s":"x777","n":777777777777777,"a":[777]}`)
	for _, text := range []string{"CAST(s AS INT)", "s * 1.5", "to_timestamp(s, 'yyyy')", "n * n", "a[n]", "CAST(n AS DECIMAL(3))", "transform(a, e -> e div 0)"} {
		if _, failures := mustEvaluate(t, text, batch); len(failures) != 1 || failures[0].Row != 1 || strings.Contains(failures[0].Err.Error(), "777") {
			t.Errorf("%s: got %v", text, failures)
		}
	}
}

func TestGrowthIsBounded(t *testing.T) {
	batch := rowtest.Batch(t, rowtest.Schema(t, fields), `{"n":1,"s":"aaaaaaaaaa","a":[1,2,3,4,5,6,7,8,9,10]}`)
	nest := func(around, inner string) string {
		for range 30 {
			inner = strings.Replace(around, "?", inner, 1)
		}
		return inner
	}
	for _, text := range []string{nest("replace(?, 'a', s)", "s"), nest("exists(a, e -> ?)", "e = 0")} {
		e, err := expr.Compile(text, batch.Schema, expr.Options{})
		if err == nil {
			_, _, err = evaluate(e, batch)
		}
		if !errors.Is(err, expr.ErrOverBudget) {
			t.Errorf("%.30s: got %v", text, err)
		}
	}
	// An operand that is used thrice is computed once, or this would never end.
	if got := cells(mustEvaluate(t, nest("(nullif(?, FALSE) <=> TRUE)", "n = 1"), batch)); got[0] != "true" {
		t.Errorf("got %s", got[0])
	}
}

// checkTotal requires an error, or else one value for each row.
func checkTotal(t *testing.T, text string, batch *column.Batch, allowUnseen bool) {
	t.Helper()
	defer func() {
		if r := recover(); r != nil {
			t.Errorf("%s: %v", text, r)
		}
	}()
	e, err := expr.Compile(text, batch.Schema, expr.Options{Now: time.Unix(1e9, 0), HMACKey: []byte("key"), AllowUnseen: allowUnseen})
	if err != nil {
		return
	}
	values, failures, err := evaluate(e, batch)
	if !errors.Is(err, expr.ErrOverBudget) && (err != nil || len(cells(values, failures)) != batch.Rows()) {
		t.Errorf("%s: there is not one value for each row: %v", text, err)
	}
}

func TestEveryOperationTakesOrRefusesEveryType(t *testing.T) {
	s := rowtest.Schema(t, "ok:boolean,b:byte,n:long,f:float,d:decimal(9,2),w:decimal(38,38),day:date,at:timestamp,s:string,raw:binary,a:array<long>,m:map<string,long>,o:struct<x:long>")
	batch := rowtest.Batch(t, s, `{}`,
		`{"ok":true,"b":-1,"n":1,"f":"NaN","d":1.5,"w":-0.5,"day":"2026-01-01","at":"2026-01-01T00:00:00Z","s":"1","raw":"/w==","a":[1,null],"m":{"1":1},"o":{}}`)
	operands := []string{"NULL", "unseen", "2", "'1'", "1.5", "INTERVAL 1 DAY", "CAST(NULL AS DECIMAL)"}
	for _, n := range s.Root.Children {
		operands = append(operands, n.Name)
	}
	forms := []string{
		"$1 + $2", "$1 - $2", "$1 * $2", "$1 / $2", "$1 % $2", "$1 div $2", "-$1 || +$2", "$1 < $2", "$1 <=> $2", "$1 IN ($2, $1)", "$1 ILIKE $2", "$1 AND NOT $2",
		"$1[$2]", "CASE $1 WHEN $2 THEN $1 ELSE $2 END", "if(ok, $1, $2)", "transform($1, e -> $2)", "filter($1, e -> e = $2)", "coalesce(transform(a, e -> $1), $2)",
	}
	for _, name := range expr.FunctionNames() {
		forms = append(forms, name+"($1)", name+"($1, $2)", name+"($1, $2, $2)")
	}
	for _, n := range s.Leaves {
		forms = append(forms, "CAST($1 AS "+n.Type.String()+")")
	}
	for _, form := range forms {
		for _, first := range operands {
			for _, second := range operands {
				checkTotal(t, strings.ReplaceAll(strings.ReplaceAll(form, "$1", first), "$2", second), batch, true)
				if !strings.Contains(form, "$2") {
					break
				}
			}
		}
	}
}

// FuzzCompile takes any text to an error, or else to one value for each row.
func FuzzCompile(f *testing.F) {
	var batches []*column.Batch
	for _, c := range sparkCases(f) {
		if !slices.Contains(batches, c.batch) {
			batches = append(batches, c.batch)
		}
		f.Add(c.expression, uint8(len(batches)-1), false)
	}
	f.Fuzz(func(t *testing.T, text string, which uint8, allowUnseen bool) {
		checkTotal(t, text, batches[int(which)%len(batches)], allowUnseen)
	})
}
