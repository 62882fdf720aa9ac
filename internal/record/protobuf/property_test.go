package protobuf_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/protobuf"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/registry/registrytest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

const everything = `edition = "2023";
import "google/protobuf/duration.proto";
import "google/protobuf/empty.proto";
import "google/protobuf/struct.proto";
import "google/protobuf/timestamp.proto";
import "google/protobuf/wrappers.proto";
option features.field_presence = IMPLICIT;
message All {
  bool a = 1; int32 b = 2; sint32 c = 3; uint32 d = 4; sfixed32 e = 5; fixed32 f = 6;
  int64 g = 7; sint64 h = 8; uint64 i = 9; sfixed64 j = 10; fixed64 k = 11;
  float l = 12; double m = 13; string n = 14; bytes o = 15; Suit suit = 16;
  int32 present = 17 [features.field_presence = EXPLICIT];
  oneof choice { string word = 18; Item thing = 19; }
  Item item = 20;
  repeated Item items = 21;
  map<string, Item> by_name = 22;
  map<sint32, Suit> by_number = 23;
  Item group = 24 [features.message_encoding = DELIMITED];
  google.protobuf.Timestamp at = 25;
  repeated google.protobuf.Duration waits = 26;
  google.protobuf.UInt64Value wrapped = 27;
  google.protobuf.Empty marker = 28;
  google.protobuf.Value free = 5000;
}
message Item {
  string text = 1;
  repeated sint64 packed = 2;
  repeated float loose = 3 [features.repeated_field_encoding = EXPANDED];
  repeated string tags = 4;
}
enum Suit { HEARTS = 0; SPADES = 1; JOKER = -1; }`

type generator struct{ *rand.Rand }

func (g generator) fill(m protoreflect.Message) protoreflect.Message {
	fields := m.Descriptor().Fields()
	switch seconds, nanos := g.Int64N(6e10), g.Int32N(1e9); m.Descriptor().Name() {
	case "Timestamp", "Duration":
		if g.IntN(2) == 0 {
			seconds = -seconds
			if m.Descriptor().Name() == "Duration" {
				nanos = -nanos
			}
		}
		m.Set(fields.Get(0), protoreflect.ValueOf(seconds))
		m.Set(fields.Get(1), protoreflect.ValueOf(nanos))
		return m
	case "Value":
		texts := []string{`null`, `-1.5e-9`, `"\"\u0001é"`, `{"a":[1,true,{}],"":{"c":[]}}`}
		_ = protojson.Unmarshal([]byte(texts[g.IntN(len(texts))]), m.Interface()) // They are all JSON.
		return m
	}
	for i := range fields.Len() {
		switch f := fields.Get(i); {
		case g.IntN(3) == 0:
		case f.IsMap():
			for entries := m.Mutable(f).Map(); g.IntN(3) > 0; {
				entries.Set(g.value(f.MapKey()).MapKey(), g.value(f.MapValue()))
			}
		case f.IsList():
			for list := m.Mutable(f).List(); g.IntN(3) > 0; {
				list.Append(g.value(f))
			}
		default:
			m.Set(f, g.value(f))
		}
	}
	return m
}

func (g generator) value(f protoreflect.FieldDescriptor) protoreflect.Value {
	if f.Message() != nil {
		return protoreflect.ValueOf(g.fill(dynamicpb.NewMessage(f.Message())))
	}
	n := int64(g.Uint64()) >> g.IntN(64)
	switch zero := zeroOf(f); zero.(type) {
	case bool:
		return protoreflect.ValueOf(n > 0)
	case string:
		return protoreflect.ValueOf(fmt.Sprint("é", n))
	case []byte:
		return protoreflect.ValueOf(protowire.AppendVarint(nil, uint64(n)))
	case float32:
		return protoreflect.ValueOf(math.Float32frombits(g.Uint32()))
	case float64:
		return protoreflect.ValueOf(math.Float64frombits(g.Uint64()))
	case protoreflect.EnumNumber:
		return protoreflect.ValueOfEnum(protoreflect.EnumNumber(n % 3))
	default:
		return protoreflect.ValueOf(reflect.ValueOf(n).Convert(reflect.TypeOf(zero)).Interface())
	}
}

func zeroOf(f protoreflect.FieldDescriptor) any {
	value := dynamicpb.NewMessage(f.ContainingMessage()).NewField(f)
	if f.IsList() {
		value = value.List().NewElement()
	}
	return value.Interface()
}

// plain turns what the library decodes into what JSON would say.
func plain(m protoreflect.Message) any {
	fields := m.Descriptor().Fields()
	switch part := func(i int) protoreflect.Value { return m.Get(fields.Get(i)) }; m.Descriptor().Name() {
	case "Timestamp":
		return time.Unix(part(0).Int(), part(1).Int()).UTC()
	case "Duration":
		return new(big.Rat).Add(big.NewRat(part(0).Int(), 1), big.NewRat(part(1).Int(), 1e9)).FloatString(9)
	case "UInt64Value":
		return part(0).Uint()
	case "Empty":
		return true
	}
	row := map[string]any{}
	for i := range fields.Len() {
		switch f, name := fields.Get(i), string(fields.Get(i).Name()); {
		case f.IsMap():
			entries := map[string]any{}
			for key, value := range m.Get(f).Map().Range {
				entries[key.String()] = plainValue(f.MapValue(), value)
			}
			row[name] = entries
		case f.IsList():
			list := make([]any, m.Get(f).List().Len())
			for i := range list {
				list[i] = plainValue(f, m.Get(f).List().Get(i))
			}
			row[name] = list
		case name != "free" && (m.Has(f) || !f.HasPresence()):
			row[name] = plainValue(f, m.Get(f))
		}
	}
	return row
}

func plainValue(f protoreflect.FieldDescriptor, value protoreflect.Value) any {
	switch v := value.Interface().(type) {
	case protoreflect.Message:
		return plain(v)
	case protoreflect.EnumNumber:
		if symbol := f.Enum().Values().ByNumber(v); symbol != nil {
			return symbol.Name()
		}
	case []byte:
		return append([]byte{}, v...)
	case float32:
		return strconv.FormatFloat(float64(v), 'g', -1, 32)
	case float64:
		return strconv.FormatFloat(v, 'g', -1, 64)
	}
	return value.Interface()
}

// referee reads payloads both with our decoder and with the library.
type referee struct {
	message protoreflect.MessageDescriptor
	id      registrytest.ID
	schema  *schema.Schema
	decoder decode.Decoder
}

func newReferee(tb testing.TB) referee {
	tb.Helper()
	registry := registrytest.New(tb)
	r := referee{message: registrytest.Message(tb, everything), id: registry.Add(sr.TypeProtobuf, everything)}
	format := protobuf.New(registry.Client, decode.Options{})
	r.schema = registrytest.Infer(tb, format, nil, r.id.Frame(0))
	r.decoder = format.NewDecoder(r.schema)
	return r
}

// payload is a random message, with its fields in a random order.
func (r referee) payload(tb testing.TB, seed uint64) []byte {
	tb.Helper()
	g := generator{rand.New(rand.NewPCG(seed, 1))}
	payload, err := proto.MarshalOptions{Deterministic: true}.Marshal(g.fill(dynamicpb.NewMessage(r.message)).Interface())
	if err != nil {
		tb.Fatalf("seed %d: %v", seed, err)
	}
	var fields [][]byte
	for len(payload) > 0 {
		_, _, size := protowire.ConsumeField(payload)
		fields, payload = append(fields, payload[:size]), payload[size:]
	}
	g.Shuffle(len(fields), reflect.Swapper(fields))
	return slices.Concat(fields...)
}

// stricter are our reasons to refuse what the library reads, mostly by dropping or cutting a value.
var stricter = []string{
	"does not declare", "wire type", "oneof", "key twice", "out of range", "years 1 to 9999", "does not fit type decimal(21,9)",
	"exactly one value", "not finite", "nested deeper", "one key and one value", "UTF-8",
}

// compare returns our reason to refuse the payload, if we have one.
func (r referee) compare(t *testing.T, payload []byte) error {
	t.Helper()
	row, err := registrytest.Row(t, r.decoder, r.schema, append(r.id.Frame(0), payload...))
	if err != nil && slices.ContainsFunc(stricter, func(reason string) bool { return strings.Contains(err.Error(), reason) }) {
		return err
	}
	message := dynamicpb.NewMessage(r.message)
	if answered, theirs := unmarshal(payload, message); !answered {
		return err
	} else if (err == nil) != (theirs == nil) {
		t.Fatalf("%x: we say %v, and the library %v", payload, err, theirs)
	} else if err != nil {
		return err
	}
	want := plain(message).(map[string]any)
	if free := r.message.Fields().ByName("free"); message.Has(free) {
		want["free"] = sameJSON(t, row, message.Get(free).Message().Interface())
	}
	registrytest.Agree(t, r.schema, row, want)
	return nil
}

// unmarshal survives the library's panic on a map entry whose key repeats with another wire type.
func unmarshal(payload []byte, message proto.Message) (answered bool, err error) {
	defer func() { answered = recover() == nil }()
	return true, proto.Unmarshal(payload, message)
}

// sameJSON returns the text of the row's column free, having checked that it means value.
func sameJSON(t *testing.T, row string, value proto.Message) string {
	t.Helper()
	var (
		columns   struct{ Free string }
		got, want any
	)
	text, err := protojson.Marshal(value)
	if err != nil || json.Unmarshal(text, &want) != nil || json.Unmarshal([]byte(row), &columns) != nil ||
		json.Unmarshal([]byte(columns.Free), &got) != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %s, want %s (%v)", columns.Free, text, err)
	}
	return columns.Free
}

func TestAgreesWithTheLibrary(t *testing.T) {
	r := newReferee(t)
	merged := 0
	for seed := range uint64(600) {
		payload := r.payload(t, seed)
		if err := r.compare(t, payload); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		if r.compare(t, slices.Concat(payload, r.payload(t, ^seed))) == nil {
			merged++
		}
		g := rand.New(rand.NewPCG(seed, 2))
		payload[g.IntN(len(payload))] = byte(g.Uint32())
		_ = r.compare(t, payload) // Either verdict will do, if the library shares it.
	}
	if merged < 100 {
		t.Errorf("only %d pairs of messages were merged", merged)
	}
}

func FuzzProtobuf(f *testing.F) {
	r := newReferee(f)
	for seed := range uint64(20) {
		f.Add(r.payload(f, seed))
	}
	f.Fuzz(func(t *testing.T, payload []byte) { _ = r.compare(t, payload) })
}
