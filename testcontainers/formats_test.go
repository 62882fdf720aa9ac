package testcontainers

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/bufbuild/protocompile"
	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"
)

type order struct {
	ID        int64            `json:"id" avro:"id"`
	Placed    time.Time        `json:"placed" avro:"placed"`
	Paid      bool             `json:"paid" avro:"paid"`
	Signature []byte           `json:"signature" avro:"signature"`
	Customer  *customer        `json:"customer" avro:"customer"`
	Lines     []line           `json:"lines" avro:"lines"`
	Counts    map[string]int64 `json:"counts" avro:"counts"`
}

type customer struct {
	Name  string  `json:"name" avro:"name"`
	Email *string `json:"email" avro:"email"`
}

type line struct {
	Price float64  `json:"price" avro:"price"`
	Tags  []string `json:"tags" avro:"tags"`
}

// orderAt varies what is null and what is empty at each level.
func orderAt(i int) order {
	o := order{
		ID: int64(i), Placed: time.UnixMicro(1_767_225_600_000_000 + int64(i)*1_000_001).UTC(), Paid: i%2 == 0,
		Signature: []byte{0xff, 0, byte(i)}[:i%4], Lines: []line{}, Counts: map[string]int64{},
		Customer: []*customer{nil, {Name: ""}, {Name: "Zoë \"Z\"\n", Email: new("zoe@example.com")}}[i%3],
	}
	for j := range i % 5 {
		o.Lines = append(o.Lines, line{Price: float64(i*j) / 7, Tags: []string{"new", "", "贈り物"}[:j]})
	}
	for j := range i % 7 {
		o.Counts[fmt.Sprint("key ", j)] = math.MaxInt64 - int64(j)
	}
	return o
}

func TestFormatsGiveEqualTables(t *testing.T) {
	t.Parallel()
	needDeltaRS(t)
	l, registry := newLake(t), srfake.New()
	defer registry.Close()
	register := func(id int, kind sr.SchemaType, file string) string {
		text := string(readFile(t, file))
		registry.SeedSchema(filepath.Base(file), 1, id, sr.Schema{Type: kind, Schema: text})
		return text
	}
	avroSchema, err := avro.Parse(register(1, sr.TypeAvro, "testdata/order.avsc"))
	check(t, err)
	register(2, sr.TypeProtobuf, "testdata/order.proto")
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(&protocompile.SourceResolver{})}
	files, err := compiler.Compile(t.Context(), "testdata/order.proto")
	check(t, err)

	var orders []order
	records := map[string][][]byte{}
	for i := range 420 {
		orders = append(orders, orderAt(i))
		asJSON, err := json.Marshal(orders[i])
		check(t, err)
		asAvro, err := avroSchema.AppendEncode([]byte{0, 0, 0, 0, 1}, orders[i])
		check(t, err)
		message := dynamicpb.NewMessage(files[0].Messages().Get(0))
		check(t, protojson.Unmarshal(asJSON, message))
		asProtobuf, err := proto.MarshalOptions{}.MarshalAppend([]byte{0, 0, 0, 0, 2, 0}, message)
		check(t, err)
		for format, record := range map[string][]byte{"json": asJSON, "avro": asAvro, "protobuf": asProtobuf} {
			records[format] = append(records[format], record)
		}
	}

	ingest := func(format string, flags ...string) (schema string) {
		l.createTopic(format, 2)
		check(t, l.produce(format, records[format]...))
		l.catchUp(format, append(flags, "--format", format, "--columns-to-index", "id,placed", "--cube-size", "100", "--staging-size", "0")...)
		schema, rows := read[order](l, format)
		if len(rows) != len(orders) {
			t.Fatalf("%s: got %d rows, want %d", format, len(rows), len(orders))
		}
		slices.SortFunc(rows, func(a, b order) int { return cmp.Compare(a.ID, b.ID) })
		for i, row := range rows {
			if row.Placed = row.Placed.UTC(); !reflect.DeepEqual(row, orders[i]) {
				t.Fatalf("%s:\n got %#v\nwant %#v", format, row, orders[i])
			}
		}
		return schema
	}
	fromAvro := ingest("avro", "--schema-registry", registry.URL())
	fromProtobuf := ingest("protobuf", "--schema-registry", registry.URL())
	// JSON cannot say that an object is a map, or that a string is binary.
	schemaFile := writeFile(t, t.TempDir(), "order.json", output(t, l.cli("schema", "show", location("avro"))))
	if fromJSON := ingest("json", "--schema", schemaFile); fromJSON != fromAvro || fromProtobuf != fromAvro {
		t.Errorf("the schemas differ:\n    JSON %s\n    Avro %s\nProtobuf %s", fromJSON, fromAvro, fromProtobuf)
	}
}
