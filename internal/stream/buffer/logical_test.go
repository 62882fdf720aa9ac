package buffer_test

import (
	"bytes"
	"encoding/binary"
	stdjson "encoding/json"
	"fmt"
	"math/big"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/avro"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/protobuf"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/registry/registrytest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/reference"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/buffer"
)

// expectColumns takes a name, a type and the first row's text for each column.
func expectColumns(t *testing.T, b *buffer.Batch, want ...string) {
	t.Helper()
	var got []string
	for _, n := range b.Rows.Schema.Root.Children {
		got = append(got, fmt.Sprint(n.Name, " ", n.Type, " ", scalar.NewPrinter(b.Rows, n, scalar.Text).At(0).Text))
	}
	if !slices.Equal(got, want) {
		t.Errorf("the columns are\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

const describedColumns = `{"field":"id","type":"int32","name":"io.debezium.time.Date"},
	{"field":"price","type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2","connect.decimal.precision":"9"}},
	{"field":"free","type":"struct","name":"io.debezium.data.VariableScaleDecimal"},
	{"field":"ms","type":"int64","name":"io.debezium.time.Timestamp"},
	{"field":"ns","type":"int64","name":"io.debezium.time.NanoTimestamp"},
	{"field":"end","type":"int64","name":"io.debezium.time.MicroTimestamp"},
	{"field":"start","type":"string","name":"io.debezium.time.ZonedTimestamp"},
	{"field":"last","type":"int32","name":"io.debezium.time.Date"},
	{"field":"iso","type":"string","name":"io.debezium.time.IsoDate"},
	{"field":"span","type":"int64","name":"io.debezium.time.MicroTime"},
	{"field":"real","type":"float"},
	{"field":"days","type":"array","items":{"type":"int32","name":"org.apache.kafka.connect.data.Date"}},
	{"field":"tags","type":"map","keys":{"type":"string"},"values":{"type":"bytes"}},
	{"field":"pairs","type":"map","keys":{"type":"int8"},"values":{"type":"boolean"}},
	{"field":"absent","type":"int16"}`

const describedRow = `{"id":20454,"free":{"scale":3,"value":"MDk="},"price":"z8c=","ms":-1,"ns":1767225600123456789,"end":9223372036825200000,"start":"-infinity",
	"last":-2147472692,"iso":"2026-01-02Z","span":-3020399000001,"real":0.1,"days":[1,null],"tags":{"a":"AQ=="},"pairs":[[1,true]]}`

func describedEvent(columns, row string) string {
	return `{"schema":{"type":"struct","fields":[{"field":"after","type":"struct","fields":[` + columns + `]}]},"payload":` + event("c", "null", row) + "}"
}

func TestLogicalTypesOfJSONWithItsSchema(t *testing.T) {
	layout := enveloped(t, connectJSON, false)
	f := newFeed(t, layout, "")
	const key = `{"schema":{"type":"struct","fields":[{"field":"id","type":"int32","name":"io.debezium.time.Date"}]},"payload":{"id":20454}}`
	f.addPairs(layout, key, describedEvent(describedColumns, describedRow), key, "",
		key, describedEvent(describedColumns, `{"id":20454,"ms":"soon"}`), key, describedEvent(describedColumns, `{"id":20454,"x":1}`), key, describedEvent(`{"field":"id"}`, `{}`))
	expectColumns(t, f.expectChanges("0:put a0, 1:tombstone a", "not of the type", "does not declare", "no known type"),
		"id date 2026-01-01", "price decimal(9,2) -123.45", "free string 12.345", "ms timestamp_ntz 1969-12-31T23:59:59.999",
		"ns timestamp_ntz 2026-01-01T00:00:00.123456", "end timestamp_ntz 9999-12-31T23:59:59.999999", "start timestamp 0001-01-01T00:00:00Z",
		"last date 9999-12-31", "iso date 2026-01-02", "span string -838:59:59.000001", "real float 0.1",
		`days array<date> ["1970-01-02",null]`, `tags map<string,binary> {"a":"AQ=="}`, `pairs map<long,boolean> {"1":true}`, "absent long ")

	layout.Format = layout.Format.With(func(o *decode.Options) { o.NoTimestampNTZ = true })
	f = newFeed(t, layout, "id:long")
	f.addPairs(layout, `{"id":1}`, describedEvent(`{"field":"id","type":"int32"},{"field":"at","type":"int64","name":"io.debezium.time.Timestamp"}`, `{"id":1,"at":1767225600123}`))
	b, err := f.Seal(rowtest.Schema(t, "id:long"))
	if err != nil {
		t.Fatal(err)
	}
	expectColumns(t, b, "id long 1", "at timestamp 2026-01-01T00:00:00.123Z")
}

func TestTypesSayWhatJSONWithoutASchemaMeans(t *testing.T) {
	layout := enveloped(t, withTypes(t, connectJSON, "id", "decimal(9, 2, base64)", "free", "decimal(30,4,base64)", "bare", "decimal(9,2,base64)",
		"us", "timestamp_ntz(us)", "end", "timestamp(ms)", "day", "date(days)", "clock", "time(ms)"), false)
	f := newFeed(t, layout, "")
	f.addPairs(layout, `{"id":"z8c="}`, event("c", "null", `{"id":"z8c=","free":{"scale":3,"value":"MDk="},"bare":1234,"us":1767225600123456,"end":9223372036825200000,"day":20454,"clock":86400000,"at":"infinity","word":"infinity"}`),
		`{"id":"z8c="}`, event("u", "null", `{"id":"z8c=","at":"2026-01-01T00:00:00Z"}`), `{"id":"z8c="}`, "", `{"id":"1.5"}`, "")
	expectColumns(t, f.expectChanges("0:put a0, 1:put a1, 2:tombstone a", "not the base64"),
		"id decimal(9,2) -123.45", "free decimal(30,4) 12.3450", "bare decimal(9,2) 1234.00", "us timestamp_ntz 2026-01-01T00:00:00.123456",
		"end timestamp 9999-12-31T23:59:59.999999Z", "day date 2026-01-01", "clock string 24:00:00.000", "at timestamp 9999-12-31T23:59:59.999999Z", "word string infinity")
}

// avroBody takes integers and strings.
func avroBody(values ...any) (body []byte) {
	for _, v := range values {
		if text, ok := v.(string); ok {
			body = append(binary.AppendVarint(body, int64(len(text))), text...)
		} else {
			body = binary.AppendVarint(body, int64(v.(int)))
		}
	}
	return body
}

const avroMillis = `{"type":"long","connect.version":1,"connect.name":"io.debezium.time.Timestamp"}`

func TestEventsInAvro(t *testing.T) {
	r := registrytest.New(t)
	value := r.Add(sr.TypeAvro, `{"type":"record","name":"Envelope","fields":[
		{"name":"before","type":["null",{"type":"record","name":"Value","fields":[
			{"name":"id","type":"int"}, {"name":"at","type":["null",`+avroMillis+`]},
			{"name":"zoned","type":{"type":"string","connect.name":"io.debezium.time.ZonedTimestamp"}},
			{"name":"big","type":{"type":"bytes","logicalType":"decimal","precision":64,"scale":1,"connect.name":"org.apache.kafka.connect.data.Decimal","connect.parameters":{"scale":"1"}}},
			{"name":"free","type":{"type":"record","name":"VariableScaleDecimal","namespace":"io.debezium.data","fields":[{"name":"scale","type":"int"},{"name":"value","type":"bytes"}]}},
			{"name":"tags","type":{"type":"array","items":"string"}}]}]},
		{"name":"after","type":["null","Value"]},
		{"name":"source","type":{"type":"record","name":"Source","fields":[{"name":"ts_ms","type":"long"},{"name":"lsn","type":["null","long"]}]}},
		{"name":"op","type":"string"}]}`)
	key := string(r.Add(sr.TypeAvro, `{"type":"record","name":"Key","fields":[{"name":"id","type":"int"}]}`).Frame(14))
	heartbeat := string(r.Add(sr.TypeAvro, `{"type":"record","name":"Heartbeat","fields":[{"name":"ts_ms","type":"long"}]}`).Frame(2))
	row := avroBody(1, 7, 1, 1767225600123, "2026-01-01T01:00:00+01:00", "\x30\x39", 3, "\x30\x39", 1, unavailable, 0)
	update := string(value.Frame(slices.Concat(row, row, avroBody(1767225600123, 1, 64, "u"))...))
	pairs := []string{key, update, key, string(value.Frame(avroBody(0, 0, 0, 0, "d")...)), key, "", "", heartbeat, key, update[:len(update)-1]}
	columns := []string{"id long 7", "at timestamp_ntz 2026-01-01T00:00:00.123", "zoned timestamp 2026-01-01T00:00:00Z", "big decimal(38,1) 1234.5", "free string 12.345", `tags array<string> ["` + unavailable + `"]`}

	base := record.Layout{Format: avro.New(r.Client, decode.Options{LogicalTypes: true}), Evolves: true}
	layout := enveloped(t, base, false)
	f := newFeed(t, layout, "")
	f.addPairs(layout, pairs...)
	b := f.expectChanges("0:put a0, 1:tombstone a, 2:tombstone a", "cut short")
	if expectColumns(t, b, columns...); len(b.Changes.Unchanged) != 1 || b.Notices != 1 {
		t.Errorf("the batch is %+v with %+v", b, b.Changes)
	}

	layout = enveloped(t, base, true)
	f = newFeed(t, layout, "")
	f.addPairs(layout, pairs...)
	b, err := f.Seal(nil)
	if err != nil || b.Written != 2 {
		t.Fatalf("sealing gave %+v and %v", b, err)
	}
	expectColumns(t, b, append(columns, "_change_op string update", "_change_time timestamp 2026-01-01T00:00:00.123Z", `_change_source string {"ts_ms":1767225600123,"lsn":64}`)...)
}

func TestAvroWithoutTheEnvelopeKnowsItsUnitAndKeepsItsTypes(t *testing.T) {
	r := registrytest.New(t)
	value := r.Add(sr.TypeAvro, `{"type":"record","name":"V","fields":[{"name":"a","type":`+avroMillis+`},{"name":"b","type":`+avroMillis+`},{"name":"c","type":`+avroMillis+`}]}`)
	layout := record.Layout{Format: avro.New(r.Client, decode.Options{EpochUnit: time.Microsecond, TrustEpochUnit: true}), Evolves: true}
	f := newFeed(t, layout, "a:timestamp,b:string")
	f.addPairs(layout, "", string(value.Frame(avroBody(1767225600123, 1767225600123, 1767225600123)...)))
	f.seal(nil, `{"a":"2026-01-01T00:00:00.123Z","b":"1767225600123","c":1767225600123}`)
}

func TestEventsInProtobuf(t *testing.T) {
	const schema = `syntax = "proto3"; package shop.orders; %s
		message Envelope {
			Value before = 1; Value after = 2; string op = 4;
			message Value { int32 id = 1; %s price = 2 %s; VariableScaleDecimal free = 3; %s clock = 4; int64 at = 5; int64 span = 6; }
			message VariableScaleDecimal { int32 scale = 1; bytes value = 2; }
		}
		message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }
		message Clock { int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4; }`
	const keySchema = `syntax = "proto3"; message Key { int32 id = 1; }`
	r := registrytest.New(t)
	value := r.Add(sr.TypeProtobuf, fmt.Sprintf(schema, `import "confluent/type/decimal.proto"; import "google/type/timeofday.proto";`, "confluent.type.Decimal",
		`[(confluent.field_meta) = { params: [ { value: "9", key: "precision" }, { value: "2", key: "scale" } ] }]`, "google.type.TimeOfDay"))
	message := registrytest.Message(t, fmt.Sprintf(schema, "", "Decimal", "", "Clock"))
	key := string(r.Add(sr.TypeProtobuf, keySchema).Protobuf(t, registrytest.Message(t, keySchema), `{}`))
	layout := enveloped(t, withTypes(t, record.Layout{Format: protobuf.New(r.Client, decode.Options{LogicalTypes: true})}, "at", "timestamp_ntz(us)", "span", "time(us)"), false)
	f := newFeed(t, layout, "")
	f.addPairs(layout,
		key, string(value.Protobuf(t, message, `{"op":"c","after":{"price":{"value":"z8c=","scale":2},"free":{"scale":3,"value":"MDk="},"clock":{"hours":1,"nanos":5000000},"at":1767225600123456,"span":1}}`)),
		key, string(value.Protobuf(t, message, `{"op":"u","after":{}}`)), key, string(value.Protobuf(t, message, `{"op":"d"}`)), key, string(value.Protobuf(t, message, `{"op":"c"}`)))
	expectColumns(t, f.expectChanges("0:put a0, 1:put a1, 2:tombstone a", "not a struct"),
		"id long 0", "price decimal(9,2) -123.45", "free string 12.345", "clock string 01:00:00.005", "at timestamp_ntz 2026-01-01T00:00:00.123456", "span string 00:00:00.000001")
}

type connectField struct {
	Type, Name, Field string
	Parameters        map[string]string
	Fields            []connectField
}

// expected works out a column's type and its value as JSON, with the standard library alone.
func (f connectField) expected(value any) (typ string, want any) {
	number, _ := value.(stdjson.Number)
	count, _ := number.Int64()
	switch f.Name {
	case "org.apache.kafka.connect.data.Decimal":
		if precision := f.Parameters["connect.decimal.precision"]; precision == "40" {
			return "string", number.String()
		} else if precision != "" {
			return "decimal(" + precision + "," + f.Parameters["scale"] + ")", value
		}
		return "decimal(38," + f.Parameters["scale"] + ")", value
	case "io.debezium.time.Date":
		return "date", time.Unix(0, 0).UTC().AddDate(0, 0, int(count)).Format(time.DateOnly)
	case "io.debezium.time.Timestamp":
		return "timestamp_ntz", time.UnixMilli(count).UTC().Format("2006-01-02T15:04:05.999999")
	case "io.debezium.time.MicroTimestamp":
		return "timestamp_ntz", time.UnixMicro(count).UTC().Format("2006-01-02T15:04:05.999999")
	case "io.debezium.time.ZonedTimestamp":
		return "timestamp", value
	case "io.debezium.time.MicroTime":
		return "string", time.UnixMicro(count).UTC().Format("15:04:05.000000")
	}
	switch {
	case f.Type == "struct":
		var parts []string
		for _, inner := range f.Fields {
			typ, _ := inner.expected(nil)
			parts = append(parts, inner.Field+":"+typ)
		}
		return "struct<" + strings.Join(parts, ",") + ">", value
	case f.Type == "bytes":
		return "binary", value
	case strings.HasPrefix(f.Type, "int"):
		return "long", value
	default:
		return f.Type, value
	}
}

// exact makes all spellings of a number equal.
func exact(value any) string {
	switch v := value.(type) {
	case stdjson.Number:
		r, _ := new(big.Rat).SetString(v.String())
		return r.String()
	case map[string]any:
		fields := map[string]string{}
		for name, inner := range v {
			fields[name] = exact(inner)
		}
		return fmt.Sprint(fields)
	default:
		return fmt.Sprintf("%#v", v)
	}
}

func TestEveryTypeOfMySQL(t *testing.T) {
	text, err := os.ReadFile(reference.Golden(t, "debezium/mysql-all-types.txt"))
	if err != nil {
		t.Fatal(err)
	}
	text = bytes.TrimSpace(text[bytes.IndexByte(text, '{'):])
	parse := func(text []byte, into any) {
		d := stdjson.NewDecoder(bytes.NewReader(text))
		if d.UseNumber(); d.Decode(into) != nil {
			t.Fatalf("%s is not JSON", text)
		}
	}
	var sent struct {
		Schema  connectField
		Payload struct{ After map[string]any }
	}
	parse(text, &sent)
	layout := enveloped(t, connectJSON, false)
	f := newFeed(t, layout, "")
	f.addPairs(layout, `{"_id":1}`, string(text))
	rows, fields := f.expectChanges("0:put a0").Rows, sent.Schema.Fields[1].Fields
	if len(rows.Schema.Root.Children) != len(fields) || len(fields) != len(sent.Payload.After) || len(fields) == 0 {
		t.Fatalf("%d fields gave %d columns", len(fields), len(rows.Schema.Root.Children))
	}
	for i, field := range fields {
		n := rows.Schema.Root.Children[i]
		var got any
		parse([]byte(scalar.NewPrinter(rows, n, scalar.Text).At(0).JSON()), &got)
		if typ, want := field.expected(sent.Payload.After[field.Field]); n.Name != field.Field || n.Type.String() != typ || exact(got) != exact(want) {
			t.Errorf("%s is the %s %v, want the %s %v", n.Name, n.Type, got, typ, want)
		}
	}
	t.Log(len(fields), "columns")
}
