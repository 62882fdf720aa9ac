package avro_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/avro"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/registry/registrytest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

func longs(numbers ...int64) (data []byte) {
	for _, n := range numbers {
		data = binary.AppendVarint(data, n)
	}
	return data
}

func text(s string) []byte { return append(longs(int64(len(s))), s...) }

func double(f float64) []byte { return binary.LittleEndian.AppendUint64(nil, math.Float64bits(f)) }

// record returns a schema, given the name and the type of each field in turn.
func record(name string, fields ...string) string {
	var parts []string
	for field := range slices.Chunk(fields, 2) {
		parts = append(parts, fmt.Sprintf(`{"name":%q,"type":%s}`, field[0], field[1]))
	}
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, strings.Join(parts, ","))
}

func logical(kind, name string) string {
	return fmt.Sprintf(`{"type":%q,"logicalType":%q}`, kind, name)
}

func decimal(precision, scale int) string {
	return fmt.Sprintf(`{"type":"bytes","logicalType":"decimal","precision":%d,"scale":%d}`, precision, scale)
}

func array(items string) string { return `{"type":"array","items":` + items + `}` }

const (
	oracleNumber = `{"type":"bytes","logicalType":"decimal","precision":64,"scale":127,"connect.name":"org.apache.kafka.connect.data.Decimal"}`
	longMap      = `{"type":"map","values":"long"}`
	uuidType     = `{"type":"fixed","name":"U","size":16,"logicalType":"uuid"}`
)

func TestInferredTypes(t *testing.T) {
	r := registrytest.New(t)
	format := avro.New(r.Client, decode.Options{})
	for _, c := range []struct {
		avro         string
		payload      []byte
		column, want string
	}{
		{`"int"`, longs(-7), "long", `-7`},
		{decimal(5, 2), text("\xff\x85"), "decimal(5,2)", `-1.23`},
		{decimal(50, 3), text("\x01" + strings.Repeat("\x00", 17)), "string", `"87112285931760246646623899502532662132.736"`},
		{logical("long", "timestamp-nanos"), longs(-1), "timestamp", `"1969-12-31T23:59:59.999999Z"`},
		{logical("long", "local-timestamp-millis"), longs(1500), "timestamp_ntz", `"1970-01-01T00:00:01.5"`},
		{logical("int", "time-millis"), longs(3_723_004), "string", `"01:02:03.004"`},
		{logical("long", "unheard-of"), longs(5), "long", `5`},
		{logical("string", "date"), text("x"), "string", `"x"`},
		{`"string","default":null`, text("x"), "string", `"x"`},
		{`["null","long"],"default":"none","order":"up","aliases":7`, longs(1, 4), "long", `4`},
		{`{"type":"enum","name":"E","symbols":["A"],"default":"B"}`, longs(0), "string", `"A"`},
		{decimal(64, 127), text("\x07"), "binary", `"Bw=="`},
		{decimal(0, 0), text("\x07"), "binary", `"Bw=="`},
		{decimal(5, -1), text("\x07"), "binary", `"Bw=="`},
		{logical("bytes", "decimal"), text("\x07"), "binary", `"Bw=="`},
		{logical("long", "decimal"), longs(7), "long", `7`},
		{`{"type":"bytes","logicalType":"decimal","precision":"5","scale":1.5}`, text("\x07"), "binary", `"Bw=="`},
		{`{"type":"fixed","name":"F","size":1,"logicalType":"decimal","precision":3}`, []byte{7}, "binary", `"Bw=="`},
		{`{"type":"fixed","name":"F","size":1,"logicalType":"decimal","precision":2}`, []byte{7}, "decimal(2,0)", `7`},
		{`{"type":"fixed","name":"F","size":1,"logicalType":"uuid"}`, []byte{7}, "binary", `"Bw=="`},
		{`{"type":"fixed","name":"F","size":1,"logicalType":"duration"}`, []byte{7}, "binary", `"Bw=="`},
		{`{"type":"long","logicalType":5}`, longs(7), "long", `7`},
		{logical("int", "timestamp-millis"), longs(7), "long", `7`},
		{oracleNumber, text("\x07"), "string", `"0.` + strings.Repeat("0", 126) + `7"`},
		{uuidType, []byte("0123456789abcdef"), "string", `"30313233-3435-3637-3839-616263646566"`},
		{
			`{"type":"fixed","name":"D","size":12,"logicalType":"duration"}`, []byte("\x01\x00\x00\x00\x02\x00\x00\x00\xff\xff\xff\xff"),
			"struct<months:long,days:long,milliseconds:long>", `{"months":1,"days":2,"milliseconds":4294967295}`,
		},
		{`["null",` + record("Empty") + `]`, longs(1), "boolean", `true`},
		{
			`[` + record("a.P", "x", `"long"`) + `,"null",` + record("b.P", "x", `"long"`) + `,"int"]`, longs(2, 9),
			"struct<a_P:struct<x:long>,b_P:struct<x:long>,int:long>", `{"a_P":null,"b_P":{"x":9},"int":null}`,
		},
		{array(`"long"`), longs(-2, 2, 1, 2, 1, 3, 0), "array<long>", `[1,2,3]`},
	} {
		message := r.Add(sr.TypeAvro, record("R", "v", c.avro)).Frame(c.payload...)
		s := registrytest.Infer(t, format, nil, message)
		if !s.Equal(rowtest.Schema(t, "v:"+c.column)) {
			t.Errorf("%s: inferred %s, want %s", c.avro, s.Root.Type, c.column)
		}
		registrytest.Expect(t, format, s, message, `{"v":`+c.want+`}`)
	}
}

func TestValuesLandExactlyOrNotAtAll(t *testing.T) {
	r := registrytest.New(t)
	format := avro.New(r.Client, decode.Options{TimeZone: time.FixedZone("", 3600), EpochUnit: time.Second})
	for _, c := range []struct {
		avro         string
		payload      []byte
		column, want string
	}{
		{`"long"`, longs(127), "byte", `{"v":127}`},
		{`"long"`, longs(128), "byte", `field "v": the value does not fit type byte`},
		{`"long"`, longs(math.MinInt64), "double", `{"v":-9.223372036854776e+18}`},
		{`"long"`, longs(1<<53 + 1), "double", `rounded`},
		{`"long"`, longs(1<<24 + 1), "float", `rounded`},
		{`"long"`, longs(-12), "decimal(4,2)", `{"v":-12.00}`},
		{`"long"`, longs(1234), "binary", `does not fit type binary`},
		{`"long"`, longs(60), "timestamp", `{"v":"1970-01-01T00:01:00Z"}`},
		{`"int"`, longs(1 << 31), "long", `out of range`},
		{`"float"`, []byte{0xcd, 0xcc, 0xcc, 0x3d}, "double", `{"v":0.10000000149011612}`},
		{`"double"`, double(0.5), "float", `{"v":0.5}`},
		{`"double"`, double(0.1), "float", `rounded`},
		{`"double"`, double(1 << 62), "long", `{"v":4611686018427387904}`},
		{`"double"`, double(1.5), "long", `does not fit type long`},
		{decimal(5, 2), text("\x78"), "decimal(30,1)", `{"v":1.2}`},
		{decimal(5, 2), text("\x7b"), "decimal(30,1)", `does not fit type decimal(30,1)`},
		{decimal(5, 2), text("\x64"), "decimal(2,2)", `does not fit type decimal(2,2)`},
		{decimal(5, 4), text("\xff"), "string", `{"v":"-0.0001"}`},
		{decimal(5, 2), text(strings.Repeat("\x01", 1000)), "string", `too many bytes`},
		{`"string"`, text("2026-01-31 12:00"), "timestamp", `{"v":"2026-01-31T11:00:00Z"}`},
		{`"string"`, text(`1","v":"2`), "long", `does not fit type long`},
		{`"string"`, text("\xff"), "string", `UTF-8`},
		{`"bytes"`, text("12"), "long", `does not fit type long`},
		{uuidType, []byte("0123456789abcdef"), "binary", `{"v":"MDEyMzQ1Njc4OWFiY2RlZg=="}`},
		{logical("long", "local-timestamp-micros"), longs(0), "timestamp", `{"v":"1969-12-31T23:00:00Z"}`},
		{logical("long", "timestamp-micros"), longs(0), "timestamp_ntz", `zone would be lost`},
		{logical("long", "timestamp-millis"), longs(math.MaxInt64), "timestamp", `years 1 to 9999`},
		{logical("int", "date"), longs(1), "string", `{"v":"1970-01-02"}`},
		{`["null","long"]`, longs(0), "long!", `not nullable`},
		{`["null","long"]`, longs(2), "long", `no such branch`},
		{`["int","string"]`, longs(0, 4), "string", `{"v":"4"}`},
		{array(`"long"`), longs(0), "long", `it is of type array`},
		{`"long"`, longs(0), "array<long>", `it is of type long`},
		{longMap, slices.Concat(longs(2), text("1"), longs(5), text("2"), longs(6, 0)), "map<long,long>", `{"v":{"1":5,"2":6}}`},
		{longMap, slices.Concat(longs(2), text("k"), longs(5), text("k"), longs(6, 0)), "map<string,long>", `key twice`},
		{`"long"`, longs(1, 1), "long", `bytes after its last field`},

		{`"string"`, longs(math.MaxInt64), "string", `cut short`},
		{`"string"`, longs(-1), "string", `cut short`},
		{array(`"null"`), longs(math.MaxInt64, 0), "array<long>", `raise memory_limit`},
		{array(`"null"`), longs(math.MinInt64, 0, 0), "array<long>", `cut short`},
		{array(`"long"`), longs(1000, 1), "array<long>", `cut short`},
		{array(`"long"`), longs(-1, 9, 1, 0), "array<long>", `size that it states`},
		{array(`"null"`), longs(1<<23+1, 0), "array<struct<a:long,b:long>>", `raise memory_limit`},
	} {
		message := r.Add(sr.TypeAvro, record("R", "v", c.avro)).Frame(c.payload...)
		registrytest.Expect(t, format, rowtest.Schema(t, "v:"+c.column), message, c.want)
	}
}

func TestSchemasThatCannotBeMapped(t *testing.T) {
	r := registrytest.New(t)
	format := avro.New(r.Client, decode.Options{})
	doubling := record("T0", "a", `"long"`)
	for i := range 40 {
		doubling = record(fmt.Sprint("T", i+1), "a", doubling, "b", fmt.Sprintf(`"T%d"`, i))
	}
	nested := func(levels int) string {
		return record("R", "v", strings.Repeat(`{"type":"array","items":`, levels-1)+`"long"`+strings.Repeat("}", levels-1))
	}
	for want, id := range map[string]registrytest.ID{
		`nested deeper than the limit`:       r.Add(sr.TypeAvro, record("Endless", "v", `"Endless"`)),
		`"id" and "ID" belong in one column`: r.Add(sr.TypeAvro, record("R", "id", `"long"`, "ID", `"long"`)),
		`limits.columns`:                     r.Add(sr.TypeAvro, doubling),
		`limits.nesting`:                     r.Add(sr.TypeAvro, nested(65)),
		`it is of type array`:                r.Add(sr.TypeAvro, nested(64)),
		`Missing`:                            r.Add(sr.TypeAvro, record("R", "v", `"Missing"`)),
		`it is PROTOBUF, not Avro`:           r.Add(sr.TypeProtobuf, "message M {}"),
		`is not in the registry (ID 404)`:    404,
	} {
		registrytest.Expect(t, format, rowtest.Schema(t, "v:long"), id.Frame(0), want)
	}
}

func TestReferences(t *testing.T) {
	r := registrytest.New(t)
	format := avro.New(r.Client, decode.Options{})
	point := r.Add(sr.TypeAvro, record("geo.Point", "x", `"long"`)).As("geo.Point")
	born := r.Add(sr.TypeAvro, record("geo.Born", "at", `"Point"`), point).As("geo.Born")
	moved := r.Add(sr.TypeAvro, record("app.Moved", "from", `"geo.Point"`, "to", `"geo.Point"`), point).As("app.Moved")
	message := r.Add(sr.TypeAvro, `["geo.Born","app.Moved"]`, born, moved).Frame(longs(1, 3, 4)...)
	registrytest.Expect(t, format, registrytest.Infer(t, format, nil, message), message, `{"Born":null,"Moved":{"from":{"x":3},"to":{"x":4}}}`)

	bare := r.Add(sr.TypeAvro, `"string"`).Frame(text("hi")...)
	registrytest.Expect(t, format, registrytest.Infer(t, format, nil, bare), bare, `{"value":"hi"}`)
}

func TestVersionsInOneTopic(t *testing.T) {
	r := registrytest.New(t)
	format := avro.New(r.Client, decode.Options{})
	old := r.Add(sr.TypeAvro, record("R", "Order Id", `"int"`, "n", `"int"`, "cost", decimal(4, 2))).Frame(slices.Concat(longs(1, 2), text("\x03"))...)
	id := r.Add(sr.TypeAvro, record("R", "cost", decimal(4, 1), "N", `"double"`, "order_id", `"long"`, "note", `"string"`))
	recent := id.Frame(slices.Concat(text("\x04"), double(0.5), longs(6), text("hi"))...)

	base := rowtest.Schema(t, "ORDER_ID:integer!")
	s := registrytest.Infer(t, format, base, old, recent)
	if want := rowtest.Schema(t, "ORDER_ID:integer!,n:double,cost:decimal(5,2),note:string"); !s.Equal(want) {
		t.Fatalf("inferred %s", s.Root.Type)
	}
	if registrytest.Infer(t, format, s, recent, old) != s {
		t.Error("a schema that gained nothing was replaced")
	}
	d := format.NewDecoder(s)
	for i := range 4 {
		want := []string{`{"ORDER_ID":1,"n":2,"cost":0.03,"note":null}`, `{"ORDER_ID":6,"n":0.5,"cost":0.40,"note":"hi"}`}[i%2]
		if row, err := registrytest.Row(t, d, s, [][]byte{old, recent}[i%2]); row != want {
			t.Errorf("got %s %v, want %s", row, err, want)
		}
	}

	inference := format.NewInference(base)
	if inference.Observe("", recent[:len(recent)-1]) == nil {
		t.Error("a damaged record was observed")
	}
	if after, _ := inference.Schema(); after != base {
		t.Errorf("a damaged record left %s", after.Root.Type)
	}
}

func TestUnknownFieldsAndLimits(t *testing.T) {
	r := registrytest.New(t)
	id := r.Add(sr.TypeAvro, record("R", "a", `"long"`, "b", `["null",`+record("B", "c", `"long"`)+`]`, "d", array(`"long"`)))
	void, full := id.Frame(longs(1, 0, 0)...), id.Frame(longs(1, 1, 7, 0)...)
	s := rowtest.Schema(t, "a:long")

	var ignored, untyped int
	options := decode.Options{OnIgnored: func(n int) { ignored += n }, OnUntyped: func(n int) { untyped += n }}
	registrytest.Expect(t, avro.New(r.Client, options), s, void, `{"a":1}`)
	if _, err := registrytest.Decode(t, avro.New(r.Client, options), s, full); !errors.Is(err, decode.ErrNoColumn) || !strings.Contains(err.Error(), `"b.c"`) {
		t.Errorf("got %v", err)
	}
	options.IgnoreUnknown = true
	registrytest.Expect(t, avro.New(r.Client, options), s, full, `{"a":1}`)
	if ignored != 1 || untyped != 3 {
		t.Errorf("counted %d ignored and %d untyped", ignored, untyped)
	}

	registrytest.Expect(t, avro.New(r.Client, decode.Options{MaxRecordBytes: len(void) - 1}), s, void, "limits.record_size")
	narrow := avro.New(r.Client, decode.Options{MaxColumns: 2})
	for _, base := range []*schema.Schema{nil, s} {
		err := errors.Join(narrow.Prepare(t.Context(), "", void), narrow.NewInference(base).Observe("", void))
		if err == nil || !strings.Contains(err.Error(), "limits.columns") {
			t.Errorf("got %v", err)
		}
	}
}

func TestBytesAtTheTopHaveNoLength(t *testing.T) {
	r := registrytest.New(t)
	format := avro.New(r.Client, decode.Options{})
	for payload, want := range map[string]string{"hi": `{"value":"aGk="}`, "\x02a": `{"value":"AmE="}`, "": `{"value":""}`} {
		for _, text := range []string{`"bytes"`, `{"type":"bytes"}`} {
			message := r.Add(sr.TypeAvro, text).Frame([]byte(payload)...)
			registrytest.Expect(t, format, registrytest.Infer(t, format, nil, message), message, want)
		}
	}
}

func TestARecursiveFieldIsKeptAsJSON(t *testing.T) {
	r := registrytest.New(t)
	format := avro.New(r.Client, decode.Options{MaxNesting: 4, MaxRowBytes: 1 << 16})
	list := record("List", "n", `"long"`, "next", `["null","List"]`)
	tree := record("Tree", "label", `["string","bytes",`+logical("int", "date")+`]`, "kids", `{"type":"map","values":"Tree"}`, "voids", array(`"null"`))
	for _, c := range []struct {
		avro    string
		payload []byte
		want    string
	}{
		{list, longs(1, 0), `{"n":1,"next":null}`},
		{list, longs(1, 1, 2, 1, 3, 0), `{"n":1,"next":"{\"n\":2,\"next\":{\"n\":3,\"next\":null}}"}`},
		{list, longs(1, 1, 2, 1), `cut short`},
		{list, longs(1, 1, 2, 5), `no such branch`},
		{list, append(slices.Repeat(longs(1, 1), 5), longs(1, 0)...), `limits.nesting`},
		{
			tree, slices.Concat(longs(2, 0, 1), text("a"), longs(0), text(`"`), longs(2), text("b"), longs(1), text("hi"), longs(0, 0), text("c"), longs(2, 1, 0, 0, 0, 2, 0, 0, 0)),
			`{"label":{"string":null,"bytes":null,"int":"1970-01-01"},"kids":{"a":` + strconv.Quote(`{"label":{"string":"\""},"kids":{`+
				`"b":{"label":{"bytes":"aGk="},"kids":{},"voids":[]},"c":{"label":{"int":"1970-01-02"},"kids":{},"voids":[]}},"voids":[null,null]}`) + `}}`,
		},
		{tree, slices.Concat(longs(2, 0, 1), text("a"), longs(2, 0, 0, math.MaxInt64)), `memory_limit`},
	} {
		id := r.Add(sr.TypeAvro, c.avro)
		s := registrytest.Infer(t, format, nil, id.Frame(map[string][]byte{list: longs(1, 0), tree: longs(2, 0, 0, 0)}[c.avro]...))
		registrytest.Expect(t, format, s, id.Frame(c.payload...), c.want)
	}
}

func TestATableWithoutTimestampNTZGetsNoSuchColumn(t *testing.T) {
	r := registrytest.New(t)
	local := logical("long", "local-timestamp-millis")
	id := r.Add(sr.TypeAvro, record("R", "at", `["null",`+local+`]`, "all", array(local), "declared", local, "n", `"long"`))
	void, base := id.Frame(longs(0, 0, 0, 7)...), rowtest.Schema(t, "declared:timestamp")

	format := avro.New(r.Client, decode.Options{NoTimestampNTZ: true})
	s := registrytest.Infer(t, format, base, void, id.Frame(longs(1, 5, 0, 0, 7)...))
	registrytest.Expect(t, format, s, void, `{"declared":"1970-01-01T00:00:00Z","n":7}`)
	for _, full := range [][]byte{id.Frame(longs(1, 5, 0, 0, 7)...), id.Frame(longs(0, 1, 5, 0, 0, 7)...)} {
		registrytest.Expect(t, format, s, full, `'delta.feature.timestampNtz' = 'supported'`)
		registrytest.Expect(t, avro.New(r.Client, decode.Options{NoTimestampNTZ: true, IgnoreUnknown: true}), s, full, `{"declared":"1970-01-01T00:00:00Z","n":7}`)
	}
	if s := registrytest.Infer(t, avro.New(r.Client, decode.Options{}), s, void); len(s.Leaves) != 4 {
		t.Errorf("with the feature, inferred %s", s.Root.Type)
	}
}

func TestADamagedLengthLeaksNoOtherField(t *testing.T) {
	r := registrytest.New(t)
	format := avro.New(r.Client, decode.Options{})
	for _, c := range []struct {
		first   string
		payload []byte
	}{{`"string"`, append(longs(8), text("4815162")...)}, {`"int"`, longs(4815162342)}} {
		message := r.Add(sr.TypeAvro, record("R", "v", c.first, "secret", `"string"`)).Frame(c.payload...)
		_, err := registrytest.Decode(t, format, rowtest.Schema(t, "v:long,secret:string"), message)
		if err == nil || !strings.Contains(err.Error(), `field "v"`) || strings.Contains(err.Error(), "4815") {
			t.Errorf("got %v", err)
		}
	}
}

func TestElementsWithoutBytesOrColumnsAreBounded(t *testing.T) {
	r := registrytest.New(t)
	message := r.Add(sr.TypeAvro, record("R", "v", array(`"null"`))).Frame(longs(math.MaxInt64, 0)...)
	registrytest.Expect(t, avro.New(r.Client, decode.Options{}), rowtest.Schema(t, "w:long"), message, "expands past the limit")
}
