package filter_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/filter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
)

const fields = "n:long,x:double,f:float,d:decimal(9,2),wide:decimal(30,2),s:string,ok:boolean,day:date,at:timestamp," +
	"raw:binary,geo:struct<lat:double,in:struct<city:string>>,tags:array<string>,a-b:integer"

func compile(t *testing.T, text string) *filter.Filter {
	t.Helper()
	f, err := filter.Compile(text, rowtest.Schema(t, fields))
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return f
}

func TestMatch(t *testing.T) {
	batch := rowtest.Batch(t, rowtest.Schema(t, fields),
		`{}`,
		`{"n":1,"x":-0.0,"f":0.5,"d":1.25,"wide":-1e22,"s":"","ok":false,"day":"2026-01-01","at":"2026-01-01T00:00:00Z","geo":{},"tags":[],"a-b":1}`,
		`{"n":2,"x":2.5,"f":0.1,"d":2,"wide":0.01,"s":"it's","ok":true,"day":"2026-01-02","at":"2026-01-01T12:00:00.000001Z","raw":"AP8=","geo":{"lat":1,"in":{"city":"Ávila"}},"tags":[null],"a-b":3}`,
		`{"n":9007199254740993,"x":"NaN","d":-3,"wide":1e22,"s":"z\n","geo":{"lat":-1}}`,
	)
	for text, want := range map[string]string{
		"n = 1": "1", "N == 1": "1", "n != 1": "23", "n <> 1": "23", "n < 2": "1", "n <= 2": "12", "n > 2": "3", "2 <= n": "23",
		"n = 9007199254740992": "", "n = 9007199254740993": "3", "n > 1.5": "23", "n = 1.5": "", "n != 1.5": "123", "n = '2'": "2",
		"n < 1e30": "123", "n > -1e30": "123", "n >= 9223372036854775807": "", "n <= 9223372036854775807": "123",

		"NOT n = 1": "23", "NOT NOT n = 1": "1", "!(n = 1)": "23", "n = NULL": "", "NOT n = NULL": "", "NULL": "", "NOT NULL": "",
		"n = 1 OR n = 2 AND ok": "12", "(n = 1 OR n = 2) AND ok": "2", "NOT (n = 1 OR ok)": "", "NOT (n = 1 AND ok)": "123",
		"n IS NULL": "0", "n IS NOT NULL": "123", "NOT n IS NULL": "123", "n IS NULL OR n > 2": "03",
		"n IN (2, 1, 2)": "12", "n NOT IN (1, 2)": "3", "n IN (1, NULL)": "1", "n NOT IN (1, NULL)": "", "1 IN (n, 5)": "1",
		"n BETWEEN 1 AND 2": "12", "n NOT BETWEEN 2 AND 3": "13", "n BETWEEN 2 AND 1": "", "n NOT BETWEEN 2 AND NULL": "1",
		"n <=> NULL": "0", "n <=> 1": "1", "NOT n <=> 1": "023", "TRUE": "0123", "1 = 2": "", "TRUE > FALSE": "0123",

		"x = 0": "1", "x < 0": "", "x > 1e300": "3", "x = 'NaN'": "3", "x < 'NaN'": "12", "f = 0.5": "1", "f = 0.1": "",
		"d = 1.25": "1", "d > 1.249": "12", "d = 1.251": "", "d < -2.999": "3", "wide < 0": "1", "wide > 0.001": "23", "wide = 1e22": "3",
		"s = ''": "1", "s = 'it''s'": "2", `s = "it's"`: "2", `s = 'it\'s'`: "2", `s = 'z\n'`: "3", "s > 'it'": "23",
		"ok": "2", "NOT ok": "1", "ok = false": "1", "raw = X'00ff'": "2", "`a-b` = 3": "2",
		"day = DATE '2026-01-02'": "2", "day < TIMESTAMP '2026-01-01 00:00:01'": "1", "day >= '2026-01-02'": "2",
		"at = DATE '2026-01-01'": "1", "at > TIMESTAMP '2026-01-01 12:00:00'": "2", "at = '2026-01-01T01:00:00+01:00'": "1",
		"geo IS NULL": "0", "geo.lat IS NULL": "01", "geo.lat < 0": "3", `geo.in.city = '\u00c1vila'`: "2", "geo.in IS NOT NULL": "2",
		"tags IS NULL": "03", "tags IS NOT NULL": "12", "n < `a-b`": "2", "x > n": "23", "NOT n < `a-b`": "1",
	} {
		got := ""
		matched, err := compile(t, text).Match(batch, nil)
		if err != nil {
			t.Errorf("%s: %v", text, err)
		}
		for row, ok := range matched {
			if ok {
				got += strconv.Itoa(row)
			}
		}
		if got != want {
			t.Errorf("%s: got rows %q, want %q", text, got, want)
		}
	}
}

func TestMayMatch(t *testing.T) {
	const statistics = `{"numRecords":5,"minValues":{"n":10,"x":1,"s":"b","geo":{"lat":7}},"maxValues":{"n":20,"x":"NaN","s":"d","geo":{"lat":7}},
		"nullCount":{"n":0,"x":1,"s":1,"d":5,"geo":{"lat":0}}}`
	for text, want := range map[string]bool{
		"n = 10": true, "n = 20": true, "n = 21": false, "n < 10": false, "n <= 10": true, "n > 20": false, "n > 19.5": true,
		"n IN (9, 21)": false, "n IN (9, 15)": true, "n < 5 OR n > 25": false, "n < 5 OR s = 'c'": true, "n = 15 AND s = 'e'": false,
		"NOT n BETWEEN 10 AND 20": false, "n IS NULL": false, "s IS NULL": true, "d IS NOT NULL": false, "d != 1": false,
		"x > 1e300": true, "x < 1": false, "geo.lat != 7": false, "geo.lat = 7": true, "geo IS NOT NULL": true,
		"s LIKE 'c%'": true, "s LIKE 'd%'": true, "s LIKE 'a%'": false, "s LIKE 'e_x%'": false, "s LIKE '%e'": true, "s ILIKE 'E%'": true,
		"startswith(s, 'e')": false, "s NOT LIKE 'a%'": true, "s NOT LIKE '%'": false, "n > 10 + 10": false, "n + 10 < 5": true, "n <=> 9": false,
		"f = 1": true, "f IS NULL": true, "n < x": true, "FALSE": false,
	} {
		if f := compile(t, text); f.MayMatch(f.Ranges(statistics)) != want {
			t.Errorf("%s: want %v", text, want)
		}
	}
}

func TestErrors(t *testing.T) {
	for text, want := range map[string]string{
		"":                          "at position 1 (the end): expected a column or a value",
		"n = 1 AND":                 "at position 10 (the end): expected a column or a value",
		"n = 1 x = 2":               `at position 7 ("x = 2"): expected an operator or the end`,
		"s = 'é' AND s = 'a":        `at position 17 ("'a"): this quote is never closed`,
		"(n = 1":                    `expected ")"`,
		"n":                         "expected a comparison",
		"n IN ()":                   "expected a column or a value",
		"now() > at":                "only for query and chart",
		"lowr(s) = 'a'":             `did you mean "lower"?`,
		"geo.lta = 1":               `did you mean "geo.lat"?`,
		"city = 'x'":                `did you mean "geo.in.city"?`,
		"a-b = 1":                   "backquotes",
		`lower("s") <> 'a'`:         "tests no column",
		"tags = 'a'":                "only IS NULL",
		"n = 'one'":                 "give a number",
		"s = 1":                     "give a string",
		`"s" <> 'a'`:                "tests no column",
		`ok OR "s" IS NOT NULL`:     "tests no column",
		`"s" NOT IN ('a')`:          "tests no column",
		"n = s":                     "cannot be compared",
		"n = 1e999999999":           "give a number",
		"at > DATE '2026-02-30'":    "expected a date",
		"at > TIMESTAMP 'noon'":     "expected a time",
		strings.Repeat("(", 1e5):    "nested more than 100 levels",
		strings.Repeat("NOT ", 1e3): "nested more than 100 levels",
	} {
		if _, err := filter.Compile(text, rowtest.Schema(t, fields)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30s: got %v, want %s", text, err, want)
		}
	}
	compile(t, strings.Repeat("(", 100)+"ok"+strings.Repeat(")", 100))
}

func TestBefore(t *testing.T) {
	s := rowtest.Schema(t, "day:date,at:timestamp")
	batch := rowtest.Batch(t, s, `{}`, `{"day":"2026-01-01","at":"2026-01-02T11:59:59.9Z"}`, `{"day":"2026-01-02","at":"2026-01-02T12:00:00Z"}`)
	for _, n := range s.Leaves {
		f := filter.Before(n, time.Date(2026, 1, 2, 12, 0, 0, 5e8, time.UTC))
		if got, err := f.Match(batch, nil); err != nil || !slices.Equal(got, []bool{false, true, false}) {
			t.Errorf("%s: got %v", n.Name, got)
		}
		if f.MayMatch(f.Ranges(`{"minValues":{"day":"2026-01-02","at":"2026-01-02T12:00:01Z"}}`)) {
			t.Errorf("%s: a newer file may match", n.Name)
		}
	}
}
