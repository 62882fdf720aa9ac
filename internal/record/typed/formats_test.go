package typed_test

import (
	stdjson "encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	library "github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/avro"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/json"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/protobuf"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/registry/registrytest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// stream is some rows in one format.
type stream struct {
	format      decode.Format
	withOptions func(decode.Options) decode.Format
	records     [][]byte
}

// streams encodes the same rows in each format.
func streams(tb testing.TB, avroSchema, protoSchema string, rows []string) map[string]*stream {
	tb.Helper()
	r := registrytest.New(tb)
	newJSON := func(o decode.Options) decode.Format { return json.Format(o) }
	all := map[string]*stream{
		"json":     {withOptions: newJSON},
		"framed":   {withOptions: newJSON},
		"avro":     {withOptions: func(o decode.Options) decode.Format { return avro.New(r.Client, o) }},
		"protobuf": {withOptions: func(o decode.Options) decode.Format { return protobuf.New(r.Client, o) }},
	}
	for _, s := range all {
		s.format = s.withOptions(decode.Options{})
	}
	avroID, avroType := r.Add(sr.TypeAvro, avroSchema), library.MustParse(avroSchema)
	protoID, message := r.Add(sr.TypeProtobuf, protoSchema), registrytest.Message(tb, protoSchema)
	for _, row := range rows {
		var value any
		decoder := stdjson.NewDecoder(strings.NewReader(row))
		decoder.UseNumber()
		if err := decoder.Decode(&value); err != nil {
			tb.Fatal(err)
		}
		encoded, err := avroType.AppendEncode(avroID.Frame(), value)
		if err != nil {
			tb.Fatal(err)
		}
		for name, record := range map[string][]byte{
			"json": []byte(row), "framed": registrytest.ID(9).Frame([]byte(row)...), "avro": encoded, "protobuf": protoID.Protobuf(tb, message, row),
		} {
			all[name].records = append(all[name].records, record)
		}
	}
	return all
}

// ingest replaces the rows of batch with the stream's.
func (s *stream) ingest(tb testing.TB, d decode.Decoder, batch *column.Batch) {
	tb.Helper()
	batch.Truncate(0)
	ctx := tb.Context()
	for _, record := range s.records {
		if err := s.format.Prepare(ctx, "", record); err != nil {
			tb.Fatal(err)
		}
		if err := d.Decode(batch, "", record); err != nil {
			tb.Fatal(err)
		}
	}
}

func orders(tb testing.TB) map[string]*stream {
	tb.Helper()
	return streams(tb, `{"type":"record","name":"Order","fields":[
		{"name":"id","type":"long"},
		{"name":"at","type":{"type":"long","logicalType":"timestamp-micros"}},
		{"name":"state","type":{"type":"enum","name":"State","symbols":["OPEN","PAID"]}},
		{"name":"buyer","type":["null",{"type":"record","name":"Buyer","fields":[{"name":"name","type":"string"},{"name":"vip","type":"boolean"}]}]},
		{"name":"lines","type":{"type":"array","items":{"type":"record","name":"Line","fields":[
			{"name":"count","type":"int"},{"name":"price","type":"double"},{"name":"tags","type":{"type":"array","items":"string"}}]}}},
		{"name":"extra","type":{"type":"map","values":"long"}}]}`,
		`syntax = "proto3"; import "google/protobuf/timestamp.proto";
		message Order { int64 id = 1; google.protobuf.Timestamp at = 2; State state = 3; Buyer buyer = 4; repeated Line lines = 5; map<string, int64> extra = 6; }
		enum State { OPEN = 0; PAID = 1; }
		message Buyer { string name = 1; bool vip = 2; }
		message Line { int32 count = 1; double price = 2; repeated string tags = 3; }`,
		[]string{
			`{"id":9007199254740993,"at":"2026-01-31T23:59:00.000001Z","state":"PAID","buyer":{"name":"Zoë","vip":true},` +
				`"lines":[{"count":2,"price":0.1,"tags":["a","b"]},{"count":-1,"price":3.5,"tags":[]}],"extra":{"k":1}}`,
			`{"id":0,"at":"1969-12-31T23:59:59.5Z","state":"OPEN","buyer":null,"lines":[],"extra":{}}`,
			`{"id":-1,"at":"1970-01-01T00:00:00Z","state":"OPEN","buyer":{"name":"","vip":false},"lines":[{"count":0,"price":0,"tags":[""]}],"extra":{"":0}}`,
		})
}

func TestFormatsGiveEqualBatches(t *testing.T) {
	all := orders(t)
	// JSON cannot tell a map from a struct, so that column is declared.
	base := rowtest.Schema(t, "extra:map<string,long>")
	want := rowtest.Schema(t, "extra:map<string,long>,id:long,at:timestamp,state:string,buyer:struct<name:string,vip:boolean>,"+
		"lines:array<struct<count:long,price:double,tags:array<string>>>")
	reference := column.NewBatch(want)
	all["json"].ingest(t, json.Format{}.NewDecoder(want), reference)
	for name, s := range all {
		inferred := registrytest.Infer(t, s.format, base, s.records...)
		if !inferred.Equal(want) {
			t.Fatalf("%s: inferred %s", name, inferred.Root.Type)
		}
		batch := column.NewBatch(inferred)
		s.ingest(t, s.format.NewDecoder(inferred), batch)
		if !slices.EqualFunc(batch.Columns, reference.Columns, sameEntries) {
			t.Errorf("%s:\n got %s\nwant %s", name, rowtest.JSON(batch), rowtest.JSON(reference))
		}
	}
}

// withJSONColumns has strings that take JSON in place of the nested columns of orders.
func withJSONColumns(t *testing.T) *schema.Schema {
	t.Helper()
	fields := rowtest.Schema(t, "id:long,at:timestamp,state:string,buyer:string,lines:string,extra:string").Root.Type.Fields
	for i := range fields[3:] {
		fields[3+i].SetTakesJSON(true)
	}
	s, err := schema.New(fields)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestNestedValuesLandAsTheSameJSONText(t *testing.T) {
	all, s := orders(t), withJSONColumns(t)
	want := column.NewBatch(s)
	all["json"].ingest(t, json.Format{}.NewDecoder(s), want)
	for name, stream := range all {
		if inferred := registrytest.Infer(t, stream.format, s, stream.records...); inferred != s {
			t.Errorf("%s: inferred %s", name, inferred.Root.Type)
		}
		batch := column.NewBatch(s)
		stream.ingest(t, stream.format.NewDecoder(s), batch)
		if !slices.EqualFunc(batch.Columns, want.Columns, sameEntries) {
			t.Errorf("%s:\n got %s\nwant %s", name, rowtest.JSON(batch), rowtest.JSON(want))
		}
		plain := rowtest.Schema(t, "id:long,at:timestamp,state:string,buyer:string,lines:string,extra:string")
		registrytest.Expect(t, stream.format, plain, stream.records[0], "does not fit type string")
	}
}

func TestARowMayTakeJustTheLimit(t *testing.T) {
	all := orders(t)
	nested := rowtest.Schema(t, "id:decimal(30,0),at:timestamp,state:string,buyer:struct<name:string,vip:string>,"+
		"lines:array<struct<count:long,absent:string,price:double,tags:array<string>>>,extra:map<string,long>")
	for _, s := range []*schema.Schema{nested, withJSONColumns(t)} {
		for name, stream := range all {
			batch := column.NewBatch(s)
			stream.records = stream.records[:1]
			stream.ingest(t, stream.format.NewDecoder(s), batch)
			size := int(batch.Size() - column.NewBatch(s).Size())
			t.Run(name, func(t *testing.T) {
				registrytest.Expect(t, stream.withOptions(decode.Options{MaxRowBytes: size}), s, stream.records[0], rowtest.JSON(batch)[0])
				registrytest.Expect(t, stream.withOptions(decode.Options{MaxRowBytes: size - 1}), s, stream.records[0], "raise memory_limit")
			})
		}
	}
}

func sameEntries(a, b *column.Column) bool {
	return slices.Equal(a.Def, b.Def) && slices.Equal(a.Rep, b.Rep) &&
		slices.Equal(a.Words, b.Words) && slices.Equal(a.Offsets, b.Offsets) && slices.Equal(a.Data, b.Data)
}

func TestRecordsAllocateNothing(t *testing.T) {
	all := orders(t)
	for _, s := range []*schema.Schema{
		registrytest.Infer(t, all["avro"].format, nil, all["avro"].records...),
		rowtest.Schema(t, "id:decimal(30,2),at:string,state:binary,buyer:struct<name:string,vip:string>,"+
			"lines:array<struct<count:double,price:decimal(5,2),tags:array<string>>>,extra:map<string,byte>"),
	} {
		for _, name := range []string{"avro", "protobuf"} {
			d, batch := all[name].format.NewDecoder(s), column.NewBatch(s)
			if allocations := testing.AllocsPerRun(10, func() { all[name].ingest(t, d, batch) }); allocations != 0 {
				t.Errorf("%s into %s: %v allocations", name, s.Root.Type, allocations)
			}
		}
	}
}

// events are rows like those of the benchmark workload.
func events(tb testing.TB) map[string]*stream {
	tb.Helper()
	g := rand.New(rand.NewPCG(1, 1))
	rows := make([]string, 1000)
	for i := range rows {
		brand := fmt.Sprintf(`"brand%04d"`, g.IntN(2000))
		if i%11 == 3 {
			brand = "null"
		}
		rows[i] = fmt.Sprintf(`{"seq":%d,"event_time":%q,"event_type":"view","product_id":%d,"category_id":%d,`+
			`"category_code":"dept%d.aisle%d.shelf%d","brand":%s,"price":%.2f,"user_id":%d,"user_session":"%016x%016x"}`,
			i, time.UnixMilli(1_767_225_600_000+20*int64(i)).UTC().Format("2006-01-02T15:04:05.000Z"), 1e6+g.IntN(1e6), 2053013552226107603+g.Int64N(400)<<24,
			g.IntN(12), g.IntN(37), g.IntN(400), brand, 200*g.Float64(), 5e8+g.IntN(5e6), g.Uint64(), g.Uint64())
	}
	return streams(tb, `{"type":"record","name":"Event","fields":[
		{"name":"seq","type":"long"},{"name":"event_time","type":{"type":"long","logicalType":"timestamp-millis"}},
		{"name":"event_type","type":"string"},{"name":"product_id","type":"long"},{"name":"category_id","type":"long"},
		{"name":"category_code","type":"string"},{"name":"brand","type":["null","string"]},{"name":"price","type":"double"},
		{"name":"user_id","type":"long"},{"name":"user_session","type":"string"}]}`,
		`syntax = "proto3"; import "google/protobuf/timestamp.proto";
		message Event { int64 seq = 1; google.protobuf.Timestamp event_time = 2; string event_type = 3; int64 product_id = 4; int64 category_id = 5;
			string category_code = 6; optional string brand = 7; double price = 8; int64 user_id = 9; string user_session = 10; }`, rows)
}

func BenchmarkEvents(b *testing.B) {
	all := events(b)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		b.Run(name, func(b *testing.B) {
			s := all[name]
			inferred := registrytest.Infer(b, s.format, nil, s.records...)
			d, batch := s.format.NewDecoder(inferred), column.NewBatch(inferred)
			s.ingest(b, d, batch)
			b.ReportAllocs()
			for b.Loop() {
				s.ingest(b, d, batch)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(s.records)), "ns/record")
		})
	}
}

func BenchmarkPrepare(b *testing.B) {
	s, ctx := orders(b)["avro"], b.Context()
	registrytest.Infer(b, s.format, nil, s.records...)
	b.ReportAllocs()
	for b.Loop() {
		if err := s.format.Prepare(ctx, "", s.records[0]); err != nil {
			b.Fatal(err)
		}
	}
}
