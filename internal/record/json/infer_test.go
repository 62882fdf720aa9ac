package json_test

import (
	stdjson "encoding/json"
	"errors"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/json"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

func infer(tb testing.TB, in decode.Inference, records ...string) *schema.Schema {
	tb.Helper()
	for _, record := range records {
		if err := in.Observe("", []byte(record)); err != nil {
			tb.Fatalf("%.80s: %v", record, err)
		}
	}
	s, err := in.Schema()
	if err != nil {
		tb.Fatal(err)
	}
	return s
}

func checkSchema(t *testing.T, got *schema.Schema, want string) {
	t.Helper()
	if !got.Equal(rowtest.Schema(t, want)) {
		t.Errorf("got %s, want %s", got.Root.Type, want)
	}
}

func TestInferredTypes(t *testing.T) {
	for values, want := range map[string]string{
		`1,null,-2`:             "long",
		`1,2.5`:                 "double",
		`1,9223372036854775808`: "decimal(38,0)",
		`9007199254740993,0.5`:  "string",
		`1,true`:                "string",
		`"12"`:                  "string",
		`false`:                 "boolean",
		`"2026-01-31"`:          "date",
		`"2026-01-31 10:00","2026-01-31T10:00:00Z"`: "timestamp",
		`{"A b":1},{"a_B":2,"c":[]},3`:              "struct<A_b:long>",
		`{},{},[1]`:                                 "array<long>",
	} {
		checkSchema(t, infer(t, json.Format{}.NewInference(nil), `{"v":[`+values+`]}`), "v:array<"+want+">")
	}
}

func TestFieldsWithoutValues(t *testing.T) {
	in := json.Format{MaxColumns: 2}.NewInference(nil)
	if err := in.Observe("", []byte("{"+numbered(`"c%d":null`, 50)+"}")); err != nil {
		t.Fatal(err)
	}
	if _, err := in.Schema(); !errors.Is(err, decode.ErrNoColumns) {
		t.Errorf("got %v", err)
	}
	checkSchema(t, infer(t, in, `{"z":{"y":1},"c0":true}`), "c0:boolean,z:struct<y:long>")
}

func TestEvolution(t *testing.T) {
	base := rowtest.Schema(t, "id:integer!,m:map<string,array<struct<x:float!>>>")
	base.Root.Type.Fields[0].Metadata = map[string]stdjson.RawMessage{"comment": []byte(`"key"`)}
	in := json.Format{}.NewInference(base)
	if infer(t, in, `{"ID":"1","later":[]}`) != base {
		t.Error("with nothing added, the schema should be the base itself")
	}
	got := infer(t, in, `{"n":{"a":1},"id":2,"m":{"k":[{"y":"s","x":1},{"x":2,"y":"t"}]}}`)
	checkSchema(t, got, "id:integer!,m:map<string,array<struct<x:float!,y:string>>>,n:struct<a:long>")
	if got.Leaves[0].Metadata["comment"] == nil {
		t.Error("the metadata was lost")
	}
}

func TestRefusedRecordLeavesNoTrace(t *testing.T) {
	for _, base := range []*schema.Schema{nil, rowtest.Schema(t, "id:long")} {
		faults := []string{`"x":}`, `"A":1}`, `"id":1,"ID":2}`, `"":1}`, `"x":` + nested(64) + "}", numbered(`"c%d":1`, 9) + "}", `"x":1} x`}
		if base != nil {
			faults = append(faults, `"id":"one"}`)
		}
		in := json.Format{MaxColumns: 8}.NewInference(base)
		infer(t, in, `{"id":1,"a":1,"list":[]}`)
		for _, fault := range faults {
			if in.Observe("", []byte(`{"a":"text","list":[{"p":1}],"New":{"q":1},`+fault)) == nil {
				t.Errorf("%.40s was accepted", fault)
			}
		}
		checkSchema(t, infer(t, in, `{"list":[true],"new":2}`), "id:long,a:long,list:array<boolean>,new:long")
	}
}

func TestOtherSpellingsOfTimesAreInferredAsText(t *testing.T) {
	in := json.Format{}.NewInference(nil)
	checkSchema(t, infer(t, in, `{"java":"2026-03-31T05:17:37+02:00[Europe/Paris]","http":"Tue, 31 Mar 2026 03:17:37 GMT"}`), "java:string,http:string")
}
