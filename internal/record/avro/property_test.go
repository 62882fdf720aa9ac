package avro_test

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	library "github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/avro"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/registry/registrytest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

const everything = `{"type":"record","name":"All","namespace":"test","fields":[
	{"name":"yes","type":"boolean"},
	{"name":"small","type":"int"},
	{"name":"big","type":["long","null"]},
	{"name":"single","type":"float"},
	{"name":"double","type":"double"},
	{"name":"blob","type":"bytes"},
	{"name":"pair","type":{"type":"fixed","name":"Pair","size":2}},
	{"name":"suit","type":{"type":"enum","name":"Suit","symbols":["HEARTS","SPADES"]}},
	{"name":"price","type":{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}},
	{"name":"wealth","type":{"type":"fixed","name":"Wide","size":17,"logicalType":"decimal","precision":38,"scale":2}},
	{"name":"debt","type":{"type":"bytes","logicalType":"decimal","precision":38,"scale":2}},
	{"name":"day","type":{"type":"int","logicalType":"date"}},
	{"name":"millis","type":{"type":"long","logicalType":"timestamp-millis"}},
	{"name":"nanos","type":{"type":"long","logicalType":"timestamp-nanos"}},
	{"name":"clock","type":{"type":"long","logicalType":"time-micros"}},
	{"name":"id","type":{"type":"fixed","name":"ID","size":16,"logicalType":"uuid"}},
	{"name":"choice","type":["null","long","string",{"type":"array","items":"boolean"}]},
	{"name":"items","type":{"type":"array","items":["null",{"type":"record","name":"Item","fields":[
		{"name":"text","type":["null","string"]},
		{"name":"grid","type":{"type":"array","items":{"type":"array","items":"int"}}}]}]}},
	{"name":"byName","type":["null",{"type":"map","values":"Item"}]}]}`

type generator struct{ *rand.Rand }

func (g generator) long() int64 { return int64(g.Uint64()) >> g.IntN(64) }

func (g generator) bytes(n int) []byte {
	data := make([]byte, n)
	for i := range data {
		data[i] = byte(g.Uint32())
	}
	return data
}

func (g generator) oneOf(values ...any) any { return values[g.IntN(len(values))] }

func (g generator) list(element func() any) []any {
	list := make([]any, g.IntN(4))
	for i := range list {
		list[i] = element()
	}
	return list
}

func (g generator) item() any {
	return map[string]any{
		"text": g.oneOf(nil, "", "é\"\n😀"),
		"grid": g.list(func() any { return g.list(func() any { return int32(g.long()) }) }),
	}
}

func (g generator) record() map[string]any {
	wide := func() *big.Rat {
		return new(big.Rat).Mul(big.NewRat(g.long(), 100), big.NewRat(g.long(), 1))
	}
	byName := map[string]any{}
	for range g.IntN(4) {
		byName[fmt.Sprint(g.IntN(100))] = g.item()
	}
	return map[string]any{
		"yes": g.oneOf(true, false), "small": int32(g.long()), "big": g.oneOf(nil, g.long()),
		"single": math.Float32frombits(g.Uint32()), "double": g.oneOf(math.Float64frombits(g.Uint64()), math.Inf(-1)),
		"blob": g.bytes(g.IntN(5)), "pair": g.bytes(2), "suit": g.oneOf("HEARTS", "SPADES"),
		"price": big.NewRat(g.long()%1e9, 100), "wealth": wide(), "debt": wide(),
		"day": int32(g.long() % 700_000), "millis": g.long() % 6e13, "nanos": g.long(), "clock": g.Int64N(86_400e6),
		"id":     [16]byte(g.bytes(16)),
		"choice": g.oneOf(nil, g.long(), "text", g.list(func() any { return g.oneOf(true, false) })),
		"items":  g.list(func() any { return g.oneOf(nil, g.item()) }),
		"byName": g.oneOf(nil, byName),
	}
}

// plain turns what the library decodes into what JSON would say.
func plain(value any) any {
	switch v := value.(type) {
	case map[string]any:
		for key, member := range v {
			v[key] = plain(member)
		}
	case []any:
		for i, element := range v {
			v[i] = plain(element)
		}
	case []byte:
		return append([]byte{}, v...)
	case float32:
		return strconv.FormatFloat(float64(v), 'g', -1, 32)
	case float64:
		return strconv.FormatFloat(v, 'g', -1, 64)
	case *big.Rat:
		return v.FloatString(2)
	case [16]byte:
		return uuid.UUID(v)
	case time.Duration:
		return time.Time{}.Add(v).Format("15:04:05.000000")
	}
	return value
}

// referee reads payloads both with our decoder and with the library.
type referee struct {
	library *library.Schema
	id      registrytest.ID
	schema  *schema.Schema
	decoder decode.Decoder
}

func newReferee(tb testing.TB) referee {
	tb.Helper()
	registry := registrytest.New(tb)
	r := referee{library: library.MustParse(everything), id: registry.Add(sr.TypeAvro, everything)}
	format := avro.New(registry.Client, decode.Options{})
	r.schema = registrytest.Infer(tb, format, nil, r.id.Frame(r.payload(tb, 0)...))
	r.decoder = format.NewDecoder(r.schema)
	return r
}

func (r referee) payload(tb testing.TB, seed uint64) []byte {
	tb.Helper()
	payload, err := r.library.Encode(generator{rand.New(rand.NewPCG(seed, 1))}.record())
	if err != nil {
		tb.Fatalf("seed %d: %v", seed, err)
	}
	return payload
}

// stricter are our reasons to refuse what the library reads.
var stricter = []string{
	"UTF-8", "key twice", "years 1 to 9999", "not a time of day", "does not fit type decimal", "decimal has",
	"not a boolean", "size that it states",
}

// compare returns our reason to refuse the payload, if we have one.
func (r referee) compare(t *testing.T, payload []byte) error {
	t.Helper()
	row, err := registrytest.Row(t, r.decoder, r.schema, r.id.Frame(payload...))
	var want map[string]any
	rest, theirs := r.library.Decode(payload, &want)
	switch valid := theirs == nil && len(rest) == 0; {
	case err == nil && valid:
		switch choice := want["choice"].(type) {
		case int64:
			want["choice"] = map[string]any{"long": choice}
		case string:
			want["choice"] = map[string]any{"string": choice}
		case []any:
			want["choice"] = map[string]any{"array": choice}
		}
		registrytest.Agree(t, r.schema, row, plain(want))
	case err == nil && (theirs == nil || !strings.Contains(theirs.Error(), "overflows 32 bits")): // We take an int that is padded to a long's length.
		t.Fatalf("we read %x as %s; the library left %d bytes: %v", payload, row, len(rest), theirs)
	case valid && !slices.ContainsFunc(stricter, func(reason string) bool { return strings.Contains(err.Error(), reason) }):
		t.Fatalf("the library reads %x; we say: %v", payload, err)
	}
	return err
}

func TestAgreesWithTheLibrary(t *testing.T) {
	r := newReferee(t)
	for seed := range uint64(1000) {
		payload := r.payload(t, seed)
		if err := r.compare(t, payload); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		g := rand.New(rand.NewPCG(seed, 2))
		if r.compare(t, payload[:g.IntN(len(payload))]) == nil {
			t.Fatalf("seed %d: a part of the record was accepted", seed)
		}
		payload[g.IntN(len(payload))] = byte(g.Uint32())
		_ = r.compare(t, payload) // Either verdict will do, if the library shares it.
	}
}

func FuzzAvro(f *testing.F) {
	r := newReferee(f)
	for seed := range uint64(20) {
		f.Add(r.payload(f, seed))
	}
	f.Fuzz(func(t *testing.T, payload []byte) { _ = r.compare(t, payload) })
}
