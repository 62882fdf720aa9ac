package main

import (
	"strings"
	"testing"
)

func loadOrders(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	succeeds(t, "load", dir, "--columns-to-index", "id", tempFile(t, "orders.json",
		`{"id":1,"item":"=pen","price":0.1,"to":{"city":"Vic"},"tags":["a",null]}`,
		`{"id":2,"item":"ink","price":-2.5,"tags":[]}`,
		`{"id":3,"item":"ink","price":4,"to":{"city":"Olot"},"tags":["b"]}`))
	return dir
}

func TestQueryAndChartPrintEachFormat(t *testing.T) {
	dir := loadOrders(t)
	for want, args := range map[string][]string{
		"3\n":                                   {"query", "--count"},
		"1\n":                                   {"query", "--count", "--where", "to.city != 'Vic'"},
		"id,item\n":                             {"query", "--select", "id,item", "--limit", "0", "--output", "csv"},
		"id  to.city\n 1  Vic\n 2  NULL\n":      {"query", "--select", "id, to.city", "--limit", "2"},
		"item,sum(price)\n'=pen,0.1\nink,1.5\n": {"chart", "sum(price) by item", "--output", "csv"},
		"item,to.city,count\nink,Olot,1\n":      {"chart", "count by item, to.city", "--where", "id > 2", "--long", "--output", "csv"},
		`{"item":"ink","Olot":1,"NULL":1}` + "\n": {"chart", "count by item, to.city", "--where", "id > 1", "--output", "json"},

		`{"id":3,"item":"ink","price":4,"to":{"city":"Olot"},"tags":["b"]}` + "\n": {"query", "--where", "price > 1", "--output", "json"},
	} {
		if got := succeeds(t, append([]string{args[0], dir}, args[1:]...)...); got != want {
			t.Errorf("%q: got %q, want %q", args, got, want)
		}
	}
	if svg := succeeds(t, "chart", dir, "count by item", "--output", "svg"); !strings.HasPrefix(svg, "<svg") {
		t.Errorf("got %.80q", svg)
	}
}

func TestRemarksGoToStandardError(t *testing.T) {
	dir := loadOrders(t)
	if stdout, stderr, _ := cli(t, "query", dir, "--count", "--where", "id > 3", "--explain"); stdout != "0\n" || !strings.Contains(stderr, "skipped by file statistics") {
		t.Errorf("got %q and %q", stdout, stderr)
	}
	if stdout, stderr, _ := cli(t, "chart", dir, "count", "--sample", "0.999999", "--output", "csv"); stdout != "count\n3\n" || !strings.Contains(stderr, "estimates") {
		t.Errorf("got %q and %q", stdout, stderr)
	}
}

func TestBadQuestions(t *testing.T) {
	dir := loadOrders(t)
	fails(t, 2, `--where: at position 1 ("prise > 1"): there is no column "prise"; did you mean "price"?`, "query", dir, "--where", "prise > 1")
	fails(t, 2, "expected a column or a value", "query", dir, "--where", "")
	fails(t, 2, "listed twice", "query", dir, "--select", "id,ID")
	fails(t, 2, "above 0 and at most 1", "query", dir, "--sample", "NaN")
	fails(t, 2, "use one of table, csv, json", "query", dir, "--output", "svg")
	fails(t, 2, "cannot be drawn", "chart", dir, "max(item)", "--output", "svg")
	fails(t, 2, "no timestamp or date column", "chart", dir, "timechart count")
	fails(t, 1, "there is no Delta table", "query", t.TempDir())
}

func TestTheDemoEndsWithAChartAndWhatWasRead(t *testing.T) {
	out := succeeds(t, "demo", "--dir", t.TempDir(), "--rows", "20")
	if !strings.Contains(out, "█") || strings.Count(out, "of the table's rows") != 2 {
		t.Errorf("the demo ends with:\n%s", out)
	}
}
