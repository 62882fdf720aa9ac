package json_test

import (
	"bytes"
	stdjson "encoding/json"
	"fmt"
	"math/big"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/json"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// The standard library replaces half of a surrogate pair, which we refuse.
var surrogate = regexp.MustCompile(`\\u[dD][89a-fA-F]`)

func standard(text []byte) (value any) {
	decoder := stdjson.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	_ = decoder.Decode(&value) // The caller knows that it is valid.
	return value
}

// agree checks that record is valid exactly if encoding/json says so, and that
// it lands in its inferred schema as encoding/json reads it. It reports whether it landed.
func agree(t *testing.T, record []byte) bool {
	t.Helper()
	text := bytes.TrimPrefix(record, []byte("\uFEFF"))
	valid := stdjson.Valid(text) && utf8.Valid(text) && bytes.TrimSpace(text)[0] == '{'
	_, err := decodeOne(t, json.Format{IgnoreUnknown: true}, rowtest.Schema(t, "unused:string"), string(record))
	if !valid && err == nil || valid && says(err, "JSON") && !says(err, "fit type") && !surrogate.Match(text) {
		t.Fatalf("%q: valid is %t, but got %v", record, valid, err)
	}
	in := json.Format{}.NewInference(nil)
	observed := in.Observe("", record)
	s, err := in.Schema()
	if !valid && observed == nil || observed != nil && err == nil {
		t.Fatalf("%q: valid is %t, but inference gave %v and %v", record, valid, observed, err)
	}
	if err != nil {
		return false
	}
	row, err := decodeOne(t, json.Format{}, s, string(record))
	if says(err, ": it is a") { // An array mixes objects, arrays and single values.
		return false
	}
	if err != nil || !same(s.Root, standard(text), standard([]byte(row))) {
		t.Fatalf("%q as %s: got %s, %v", record, s.Root.Type, row, err)
	}
	return true
}

// same reports whether got is what a column n, which may be nil, should hold of sent.
func same(n *schema.Node, sent, got any) bool {
	switch sent := sent.(type) {
	case nil:
		return got == nil
	case map[string]any:
		members, _ := got.(map[string]any)
		for name, value := range sent {
			if n == nil || n.Child(name) == nil {
				if !same(nil, value, nil) {
					return false
				}
			} else if child := n.Child(name); !same(child, value, members[child.Name]) {
				return false
			}
		}
		return n == nil || members != nil
	case []any:
		elements, _ := got.([]any)
		for i, value := range sent {
			if n == nil && !same(nil, value, nil) || n != nil && (i >= len(elements) || !same(n.Children[0], value, elements[i])) {
				return false
			}
		}
		return n == nil || len(elements) == len(sent)
	default:
		return n != nil && sameScalar(n.Type.Kind, fmt.Sprint(sent), fmt.Sprint(got))
	}
}

func sameScalar(kind schema.Kind, sent, got string) bool {
	switch kind {
	case schema.Long, schema.Decimal:
		n, ok := new(big.Int).SetString(sent, 10)
		return ok && n.String() == got
	case schema.Double:
		f, err := strconv.ParseFloat(sent, 64)
		return err == nil && strconv.FormatFloat(f, 'g', -1, 64) == got
	case schema.Timestamp:
		at, err := time.Parse(time.RFC3339, sent) // It knows fewer spellings.
		return err != nil || at.UTC().Truncate(time.Microsecond).Format(time.RFC3339Nano) == got
	default:
		return sent == got
	}
}

func randomNumber(r *rand.Rand) string {
	digits := func() string {
		text := make([]byte, 1+r.IntN(1+r.IntN(24)))
		for i := range text {
			text[i] = "000123456789"[r.IntN(12)]
		}
		return string(text)
	}
	whole, _ := new(big.Int).SetString(digits(), 10)
	text := "-"[:r.IntN(2)] + whole.String()
	if r.IntN(2) == 0 {
		text += "." + digits()
	}
	if r.IntN(3) == 0 {
		text += fmt.Sprintf("e%+d", r.IntN(41)-20)
	}
	return text
}

func randomValue(r *rand.Rand, kind, depth int) string {
	var parts []string
	switch kind {
	case 0:
		return randomNumber(r)
	case 1:
		text, _ := stdjson.Marshal(strings.Repeat("x", r.IntN(12)) + string([]rune{r.Int32N(128), r.Int32N(0x11000)}))
		return string(text)
	case 2:
		return time.Unix(r.Int64N(1<<34)-1<<33, r.Int64N(1e9)).In(time.FixedZone("", (r.IntN(96)-48)*900)).Format(`"` + time.RFC3339Nano + `"`)
	case 3:
		return []string{"null", "true", "false"}[r.IntN(3)]
	case 4:
		element := r.IntN(max(4, 8-depth)) % 6
		for range r.IntN(4) {
			parts = append(parts, randomValue(r, element, depth+1))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	default:
		for _, i := range r.Perm(max(4, 8-depth))[r.IntN(3):] {
			parts = append(parts, fmt.Sprintf(`"Field %d":%s`, i, randomValue(r, i%6, depth+1)))
		}
		return "{" + strings.Join(parts, ",") + "}"
	}
}

func TestRandomRecordsAgreeWithTheStandardLibrary(t *testing.T) {
	const records = 1000
	r, landed := rand.New(rand.NewPCG(1, 2)), 0
	for range records {
		record := []byte(randomValue(r, 5, 0))
		if agree(t, record) {
			landed++
		}
		record[r.IntN(len(record))] = byte(r.IntN(256))
		agree(t, record)
	}
	if landed < records/2 {
		t.Errorf("only %d of %d records landed", landed, records)
	}
}

func TestRandomNumbersAgreeWithBig(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	power := func(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }
	for range 5000 {
		text, precision := randomNumber(r), 1+r.IntN(38)
		scale := r.IntN(precision + 1)
		exact, _ := new(big.Rat).SetString(text)
		scaled := new(big.Rat).Mul(exact, new(big.Rat).SetInt(power(scale)))
		millis := new(big.Rat).Mul(exact, big.NewRat(1000, 1))
		micros := new(big.Int).Div(millis.Num(), millis.Denom())
		at := time.UnixMicro(micros.Int64()).UTC()
		for _, c := range []struct {
			typ, want string
			fits      bool
		}{
			{"long", exact.Num().String(), exact.IsInt() && exact.Num().IsInt64()},
			{fmt.Sprintf("decimal(%d,%d)", precision, scale), column.DecimalText(scaled.Num(), scale), scaled.IsInt() && scaled.Num().CmpAbs(power(precision)) < 0},
			{"timestamp", strconv.Quote(at.Format(time.RFC3339Nano)), micros.IsInt64() && at.Year() >= 0 && at.Year() <= 9999},
		} {
			row, err := decodeOne(t, json.Format{EpochUnit: time.Millisecond, TrustEpochUnit: true}, rowtest.Schema(t, "v:"+c.typ), `{"v":`+text+`}`)
			if c.fits != (err == nil) || c.fits && row != `{"v":`+c.want+`}` {
				t.Fatalf("%s as %s: got %s, %v", text, c.typ, row, err)
			}
		}
	}
}

func FuzzJSON(f *testing.F) {
	r := rand.New(rand.NewPCG(5, 6))
	for range 8 {
		f.Add([]byte(randomValue(r, 5, 3)))
	}
	f.Add([]byte(`{"m":{"1":[{"t":"2026-01-31 10:00 UTC+01","d":1e3}],"2":null},"b":"aGk=","day":"2026-01-31","f":"\ud83d\ude00"}`))
	typed := rowtest.Schema(f, "m:map<short,array<struct<t:timestamp,d:decimal(30,4)>>>,b:binary,day:date,f:string")
	f.Fuzz(func(t *testing.T, record []byte) {
		agree(t, record)
		// What lands in a given schema is printed in a form that lands the same again.
		if row, err := decodeOne(t, json.Format{IgnoreUnknown: true, EpochUnit: time.Second}, typed, string(record)); err == nil {
			if again, err := decodeOne(t, json.Format{}, typed, row); again != row && !says(err, "not a time") { // An offset can leave the year 9999.
				t.Fatalf("%q gave %s, and that gave %s, %v", record, row, again, err)
			}
		}
	})
}
