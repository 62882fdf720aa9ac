package protobuf_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/protobuf"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/registry/registrytest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
)

const proto3 = `syntax = "proto3";
	import "google/protobuf/any.proto"; import "google/protobuf/struct.proto"; import "google/protobuf/wrappers.proto";
	import "google/protobuf/timestamp.proto"; import "google/protobuf/duration.proto";
	import "google/type/date.proto"; import "confluent/meta.proto"; import "confluent/type/decimal.proto";
`

// first is a record of the schema's first message.
func first(id registrytest.ID, payload string) []byte { return append(id.Frame(0), payload...) }

func TestFields(t *testing.T) {
	r := registrytest.New(t)
	format := protobuf.New(r.Client, decode.Options{MaxNesting: 3})
	for _, c := range []struct{ fields, payload, columns, want string }{
		{"int32 v = 1; optional int32 w = 2;", "", "v:long,w:long", `{"v":0,"w":null}`},
		{"optional int32 v = 1;", "\x08\x00", "v:long", `{"v":0}`},
		{"int32 v = 1;", "\x08\x01\x08\x02", "v:long", `{"v":2}`},
		{"int32 v = 1;", "\x08\x80\x80\x80\x80\x10", "v:long", `out of range`},
		{"uint64 v = 1;", "\x08\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01", "v:decimal(20,0)", `{"v":18446744073709551615}`},
		{"repeated int32 v = 1; bool w = 2;", "\x08\x01\x10\x01\x0a\x02\x02\x03\x08\x04", "v:array<long>,w:boolean", `{"v":[1,2,3,4],"w":true}`},
		{"enum E { A = 0; } E v = 1; E w = 2;", "\x10\x07", "v:string,w:string", `{"v":"A","w":"7"}`},
		{"oneof o { int32 v = 1; int32 w = 2; }", "\x10\x00", "v:long,w:long", `{"v":null,"w":0}`},
		{"oneof o { int32 v = 1; int32 w = 2; }", "\x08\x01\x10\x02", "v:long,w:long", `field "w": another field of its oneof`},
		{"map<int32, bool> v = 1;", "\x0a\x00", "v:map<long,boolean>", `{"v":{"0":false}}`},
		{"map<int32, bool> v = 1;", "\x0a\x00\x0a\x00", "v:map<long,boolean>", `key twice`},
		{
			"message VEntry { option map_entry = true; string key = 1; int32 value = 2; } repeated VEntry v = 1;",
			"\x0a\x05\x0a\x01k\x10\x01", "v:map<string,long>", `{"v":{"k":1}}`,
		},
		{"M v = 1;", "\x0a\x02\x0a\x00", "v:binary", `{"v":"CgA="}`},
		{"string v = 1;", "\x0a\x01\xff", "v:string", `UTF-8`},
		{"string v = 1;", "\x0a\xff\xff\xff\xff\xff\xff\xff\xff\x7f", "v:string", `cut short`},
		{"string v = 1;", "\x08\x01", "v:string", `wire type`},
		{"string v = 1;", "\x48\x01", "v:string", `does not declare; register the schema that it was written with (number 9)`},

		{"google.protobuf.Int32Value v = 1; google.protobuf.Int32Value w = 2;", "\x0a\x00", "v:long,w:long", `{"v":0,"w":null}`},
		{"google.protobuf.Timestamp v = 1;", "\x0a\x06\x10\x80\x94\xeb\xdc\x03", "v:timestamp", `nanoseconds are out of range`},
		{"google.protobuf.Timestamp v = 1;", "\x0a\x06\x10\x80\x80\x80\x80\x10", "v:timestamp", `out of range for its type`},
		{"google.protobuf.Duration v = 1;", "\x0a\x04\x08\x02\x10\x01", "v:decimal(21,9)", `{"v":2.000000001}`},
		{"google.protobuf.Any v = 1;", "\x0a\x06\x0a\x01t\x12\x01\x00", "v:struct<type_url:string,value:binary>", `{"v":{"type_url":"t","value":"AA=="}}`},
		{"google.protobuf.Struct v = 1;", "\x0a\x09\x0a\x07\x0a\x01k\x12\x02\x20\x01", "v:string", `{"v":"{\"k\":true}"}`},
		{"google.protobuf.Value v = 1;", "\x0a\x0e\x32\x0c\x0a\x0a\x32\x08\x0a\x06\x32\x04\x0a\x02\x32\x00", "v:string", `limits.nesting`},
		{"google.type.Date v = 1;", "\x0a\x07\x08\xea\x0f\x10\x02\x18\x1c", "v:date", `{"v":"2026-02-28"}`},
		{"google.type.Date v = 1;", "\x0a\x07\x08\xea\x0f\x10\x02\x18\x1d", "v:date", `not a whole date`},
		{
			`confluent.type.Decimal v = 1 [(confluent.field_meta) = { params: [{ key: "scale", value: "2" }] }];`,
			"\x0a\x05\x0a\x01\x85\x18\x02", "v:string", `{"v":"-1.23"}`,
		},
	} {
		id := r.Add(sr.TypeProtobuf, proto3+"message M {"+c.fields+"}")
		s := registrytest.Infer(t, format, nil, first(id, ""))
		if !s.Equal(rowtest.Schema(t, c.columns)) {
			t.Errorf("%s: inferred %s, want %s", c.fields, s.Root.Type, c.columns)
		}
		registrytest.Expect(t, format, s, first(id, c.payload), c.want)
	}
}

func TestDeclaredColumns(t *testing.T) {
	r := registrytest.New(t)
	format := protobuf.New(r.Client, decode.Options{})
	for _, c := range []struct{ schema, payload, columns, want string }{
		{proto3 + "message M { uint64 v = 1; }", "\x08\x05", "V:long", `{"V":5}`},
		{proto3 + "message M { uint64 v = 1; }", "\x08\x80\x80\x80\x80\x80\x80\x80\x80\x80\x01", "v:long", `does not fit type long`},
		{proto3 + "message M { confluent.type.Decimal v = 1; }", "\x0a\x05\x0a\x01\x85\x18\x02", "v:decimal(9,3)", `{"v":-1.230}`},
		{proto3 + "message M { int32 v = 1; int32 w = 2; }", "", "v:long", `field "w": it has no column`},
		{proto3 + "message M { N v = 1; } message N { repeated int32 n = 1; }", "\x0a\x02\x08\x01", "v:long", `it is of type struct`},
		{"message M { optional int32 v = 1 [default = 5]; optional group G = 2 { optional int32 x = 1; } }", "\x13\x08\x01\x14", "v:long,g:struct<x:long>", `{"v":null,"g":{"x":1}}`},
		{"message M { required int32 v = 1; }", "", "v:long", `required`},
		{proto3 + "message M { int32 v = 1; int32 V = 2; }", "", "v:long", `belong in one column`},
		{proto3 + "message M { int32 v = 1; int32 w = 1; }", "\x08\x01", "v:long,w:long", `same number`},
		{`import "other.proto"; message M {}`, "", "v:long", `"other.proto" is not among the schema's references`},
		{
			`syntax = "proto3"; option (confluent.file_meta) = { doc: "x" }; option php_generic_services = true;
			message M { option (confluent.message_meta).doc = "x"; E e = 2; oneof o { option (mine) = 1; int32 w = 3; }
				int32 v = 1 [(confluent.field_meta) = { params: [{ key: "connect.type", value: "int16" }] }]; }
			enum E { option allow_alias = true; A = 0 [(confluent.enum_value_meta) = {}]; B = 0; }`,
			"\x08\x01", "v:long,e:string", `{"v":1,"e":"A"}`,
		},
		{`edition = "2023"; message M { int32 v = 1 [features.field_presence = IMPLICIT]; int32 w = 2; }`, "", "v:long,w:long", `{"v":0,"w":null}`},
		{`import "google/type/decimal.proto"; message M { optional google.type.Decimal v = 1; }`, "\x0a\x05\x0a\x031.5", "v:decimal(3,2)", `{"v":1.50}`},
		{"message {", "", "v:long", `syntax error`},
	} {
		registrytest.Expect(t, format, rowtest.Schema(t, c.columns), first(r.Add(sr.TypeProtobuf, c.schema), c.payload), c.want)
	}
}

func TestMessageIndexesAndReferences(t *testing.T) {
	r := registrytest.New(t)
	format := protobuf.New(r.Client, decode.Options{})
	unit := r.Add(sr.TypeProtobuf, proto3+"enum Unit { METRE = 0; }").As("unit.proto")
	point := r.Add(sr.TypeProtobuf, `syntax = "proto3"; import "unit.proto"; message Point { Unit unit = 1; }`, unit).As("geo/point.proto")
	id := r.Add(sr.TypeProtobuf, `syntax = "proto3"; import "geo/point.proto";
		message A { int32 a = 1; }
		message B { map<string, string> m = 1; message C { Point p = 1; } }`, point)
	s := rowtest.Schema(t, "a:long,m:map<string,string>,p:struct<unit:string>")
	for body, want := range map[string]string{
		"\x00\x08\x01":         `{"a":1,"m":null,"p":null}`,
		"\x02\x00\x08\x01":     `{"a":1,"m":null,"p":null}`,
		"\x02\x02":             `{"a":null,"m":{},"p":null}`,
		"\x04\x02\x00\x0a\x00": `{"a":null,"m":null,"p":{"unit":"METRE"}}`,
		"":                     "name no message",
		"\x02\x04":             "name no message",
		"\x02\x01":             "name no message",
		"\xfe\xff\xff\xff\x7f": "name no message",
	} {
		registrytest.Expect(t, format, s, id.Frame([]byte(body)...), want)
	}
}

func TestUndeclaredFieldsAreCountedOrRefused(t *testing.T) {
	r := registrytest.New(t)
	record, s := first(r.Add(sr.TypeProtobuf, proto3+"message M { int32 v = 1; }"), "\x48\x01\x08\x02"), rowtest.Schema(t, "v:long")
	if _, err := registrytest.Decode(t, protobuf.New(r.Client, decode.Options{}), s, record); err == nil || errors.Is(err, decode.ErrNoColumn) {
		t.Errorf("got %v, want a fault that no new column would cure", err)
	}
	ignored := 0
	registrytest.Expect(t, protobuf.New(r.Client, decode.Options{IgnoreUnknown: true, OnIgnored: func(n int) { ignored += n }}), s, record, `{"v":2}`)
	if ignored != 1 {
		t.Errorf("counted %d fields", ignored)
	}
}

func TestSymbolsCannotInflateARecord(t *testing.T) {
	r := registrytest.New(t)
	id := r.Add(sr.TypeProtobuf, proto3+"message M { repeated E v = 1; } enum E { "+strings.Repeat("A", 1<<16)+" = 0; }")
	format := protobuf.New(r.Client, decode.Options{MaxRowBytes: 1 << 20})
	registrytest.Expect(t, format, rowtest.Schema(t, "v:array<string>"), first(id, strings.Repeat("\x08\x00", 3000)), "memory_limit")
}

func TestTheRegistrysOwnImportsNeedNoReference(t *testing.T) {
	r := registrytest.New(t)
	format := protobuf.New(r.Client, decode.Options{})
	for file, message := range map[string]string{
		"calendar_period": "CalendarPeriod", "color": "Color", "date": "Date", "datetime": "DateTime", "dayofweek": "DayOfWeek", "decimal": "Decimal",
		"expr": "Expr", "fraction": "Fraction", "interval": "Interval", "latlng": "LatLng", "money": "Money", "month": "Month",
		"phone_number": "PhoneNumber", "postal_address": "PostalAddress", "quaternion": "Quaternion", "timeofday": "TimeOfDay",
	} {
		id := r.Add(sr.TypeProtobuf, strings.Replace(proto3, `import "google/type/date.proto";`, `import "google/type/`+file+`.proto";`, 1)+
			"message M { optional google.type."+message+" v = 1; }")
		registrytest.Expect(t, format, registrytest.Infer(t, format, nil, first(id, "")), first(id, ""), `{"v":null}`)
	}
}
