package schema_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

func TestJSONRoundTrip(t *testing.T) {
	const text = `{"type":"struct","fields":[` +
		`{"name":"id","type":"decimal(9,2)","nullable":false,"metadata":{"comment":"key"}},` +
		`{"name":"m","type":{"type":"map","keyType":"string","valueType":{"type":"array","elementType":"date","containsNull":false},"valueContainsNull":true},"nullable":true,"metadata":{}}]}`
	s, err := schema.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	if got, err := json.Marshal(s); string(got) != text {
		t.Errorf("got %s, %v", got, err)
	}
	if leaf := s.Leaves[2]; leaf.Path() != "m.value.element" || leaf.Def != 4 || leaf.Rep != 2 {
		t.Errorf("%s has the levels %d and %d", leaf.Path(), leaf.Def, leaf.Rep)
	}
}

func TestParseRefuses(t *testing.T) {
	for fields, want := range map[string]string{
		``:                                      "at least one column",
		`{"name":"a"}`:                          "has no type",
		`{"type":"long"}`:                       "has no name",
		`{"name":"a","type":"int"}`:             "is not one of",
		`{"name":"a","type":"decimal(39,0)"}`:   "precision from 1 to 38",
		`{"name":"a","type":{"type":"struct"}}`: "no fields",
		`{"name":"a b","type":"long"},{"name":"A_B","type":"long"}`: "appears twice",
	} {
		if _, err := schema.Parse([]byte(`{"type":"struct","fields":[` + fields + `]}`)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", fields, err, want)
		}
	}
}

func TestFold(t *testing.T) {
	for name, want := range map[string]string{"Order Id": "order_id", "É(x)=1;": "é_x__1_", "a.b": "a.b"} {
		if got, appended := schema.Fold(name), schema.AppendFold(nil, []byte(name)); got != want || string(appended) != want {
			t.Errorf("%q folds to %q and %q, want %q", name, got, appended, want)
		}
	}
}

func TestMerge(t *testing.T) {
	const fields = "id:long!,m:map<string,array<struct<x:long>>>,d:decimal(9,2)"
	a := rowtest.Schema(t, fields)
	got, err := schema.Merge(a, rowtest.Schema(t, "n:date!,M:map<string,array<struct<y:string!,X:long!>>>,ID:long"))
	want := rowtest.Schema(t, "id:long!,m:map<string,array<struct<x:long,y:string>>>,d:decimal(9,2),n:date")
	if err != nil || !got.Equal(want) || !a.Equal(rowtest.Schema(t, fields)) {
		t.Errorf("got %v, %v", got, err)
	}
	if got, err := schema.Merge(a, rowtest.Schema(t, "ID:long")); got != a {
		t.Errorf("with nothing to add, got %v, %v", got, err)
	}
	for b, column := range map[string]string{"d:decimal(9,3)": `"d"`, "m:map<string,array<struct<x:double>>>": `"m.value.element.x"`} {
		if _, err := schema.Merge(a, rowtest.Schema(t, b)); err == nil || !strings.Contains(err.Error(), column) {
			t.Errorf("%s: got %v", b, err)
		}
	}
}

func TestSelect(t *testing.T) {
	s := rowtest.Schema(t, "a:long,b:struct<a:long>!")
	if got := s.Select(func(n *schema.Node) bool { return n.Name != "a" }); !got.Equal(rowtest.Schema(t, "b:struct<a:long>!")) {
		t.Errorf("got %s", got.Root.Type)
	}
	if s.Select(func(*schema.Node) bool { return true }) != s || s.Select(func(*schema.Node) bool { return false }) != nil {
		t.Error("all columns should give the schema itself, and none nil")
	}
}

func TestColumnSaysWhenAFieldIsNested(t *testing.T) {
	s, err := schema.Parse([]byte(`{"type":"struct","fields":[{"name":"id","type":"long"},` +
		`{"name":"customer","type":{"type":"struct","fields":[{"name":"tier","type":"string"}]}}]}`))
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"customer.tier": `is nested in "customer"`, "id.x": "there is no column", "tier": "there is no column"} {
		if _, err := s.Column(name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
}
