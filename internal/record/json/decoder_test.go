package json_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/json"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// decodeOne returns the row that record becomes.
func decodeOne(t *testing.T, format json.Format, s *schema.Schema, record string) (string, error) {
	t.Helper()
	batch := column.NewBatch(s)
	if err := format.NewDecoder(s).Decode(batch, "", []byte(record)); err != nil {
		if _, typed := errors.AsType[*decode.Error](err); !typed || batch.Size() != column.NewBatch(s).Size() {
			t.Fatalf("%.80s: the error is untyped, or left part of a row: %v", record, err)
		}
		return "", err
	}
	return rowtest.JSON(batch)[0], nil
}

// valueCase is a value sent to a column, and what lands or part of the refusal.
type valueCase struct{ typ, sent, want, refusal string }

func checkValues(t *testing.T, format json.Format, cases []valueCase) {
	t.Helper()
	for _, c := range cases {
		row, err := decodeOne(t, format, rowtest.Schema(t, "v:"+c.typ), `{"v":`+c.sent+`}`)
		if c.refusal == "" && row != `{"v":`+c.want+`}` || c.refusal != "" && !says(err, c.refusal) {
			t.Errorf("%.80s as %s: got %s, %v; want %s%s", c.sent, c.typ, row, err, c.want, c.refusal)
		}
	}
}

func says(err error, text string) bool { return err != nil && strings.Contains(err.Error(), text) }

func TestValues(t *testing.T) {
	checkValues(t, json.Format{}, []valueCase{
		{"long", `"-9223372036854775808"`, "-9223372036854775808", ""},
		{"long", `9223372036854775808`, "", "out of range"},
		{"long", `1.20e2`, "120", ""},
		{"long", `1.5`, "", "rounded"},
		{"long", `""`, "", "not a number"},
		{"long!", `null`, "", "not nullable"},
		{"byte", `128`, "", "out of range"},
		{"double", `9007199254740993`, "", "rounded"},
		{"double", `9007199254740993.0`, "", "rounded"},
		{"double", `0.` + strings.Repeat("0", 10000) + `1e100010`, "", "out of range"},
		{"double", `"NaN"`, `"NaN"`, ""},
		{"float", `0.1`, "0.1", ""},
		{"decimal(38,2)", `-123456789012345678901234567890123456.7`, "-123456789012345678901234567890123456.70", ""},
		{"boolean", `"TRUE"`, "true", ""},
		{"string", `1.50`, `"1.50"`, ""},
		{"string", `"\ud83d\ude00\n"`, `"😀\n"`, ""},
		{"string", `"\ud83d"`, "", "not valid JSON"},
		{"string", "\"\xff\"", "", "not UTF-8"},
		{"string", `{}`, "", "it is an object"},
		{"binary", `"aGk="`, `"aGk="`, ""},
		{"date", `"2024-02-29 00:00:00"`, `"2024-02-29"`, ""},
		{"date", `"2024-02-29T01:00:00+01:00"`, "", "not a date"},
		{"date", `"2023-02-29"`, "", "not a date"},
		{"timestamp", `"2026-01-31t10:00:00,1234569z"`, `"2026-01-31T10:00:00.123456Z"`, ""},
		{"timestamp", `"2026-01-31 10:00 GMT-0130"`, `"2026-01-31T11:30:00Z"`, ""},
		{"timestamp", `"2026-01-31 10:00:00+00:00:30"`, `"2026-01-31T09:59:30Z"`, ""},
		{"timestamp", `"2026-01-31"`, `"2026-01-31T00:00:00Z"`, ""},
		{"timestamp", `1767225600`, "", "decode.epoch_unit"},
		{"timestamp_ntz", `"2026-01-31T10:00:00Z"`, "", "zone would be lost"},
		{"array<array<long>>", `[[1,null],[],null]`, `[[1,null],[],null]`, ""},
		{"struct<a_b:long,c:long>", `{"A B":1,"x":[null,{}]}`, `{"a_b":1,"c":null}`, ""},
		{"struct<a_b:long>", `{"a_b":1,"A B":2}`, "", "belong in one column"},
		{"map<string,map<string,long>>", `{"a":{"a":1},"A":{"a":2},"b":{}}`, `{"a":{"a":1},"A":{"a":2},"b":{}}`, ""},
		{"map<string,long>", `{"a":1,"b":2,"\u0061":3}`, "", "key twice"},
		{"map<long,long>", `{"1":1,"1.0":2}`, "", "key twice"},
	})
}

func TestTimeZone(t *testing.T) {
	madrid, err := time.LoadLocation("Europe/Madrid")
	if err != nil {
		t.Fatal(err)
	}
	checkValues(t, json.Format{TimeZone: madrid}, []valueCase{
		{"timestamp", `"2026-03-29 01:59:59"`, `"2026-03-29T00:59:59Z"`, ""},
		{"timestamp", `"2026-03-29 02:00:00"`, "", "skip that time"},
		{"timestamp", `"2026-03-29 03:00:00"`, `"2026-03-29T01:00:00Z"`, ""},
		{"timestamp", `"2026-10-25 02:30:00"`, "", "twice"},
		{"timestamp", `"2026-10-25 02:30:00Z"`, `"2026-10-25T02:30:00Z"`, ""},
		{"timestamp_ntz", `"2026-10-25 02:30:00"`, `"2026-10-25T02:30:00"`, ""},
	})
}

func TestEpochUnit(t *testing.T) {
	checkValues(t, json.Format{EpochUnit: time.Second}, []valueCase{
		{"timestamp", `1767225600.1234569`, `"2026-01-01T00:00:00.123456Z"`, ""},
		{"timestamp", `"1.7672256e9"`, `"2026-01-01T00:00:00Z"`, ""},
		{"timestamp", `0.00001239`, `"1970-01-01T00:00:00.000012Z"`, ""},
		{"timestamp", `1767225600000`, "", "check decode.epoch_unit, since it seems to count ms"},
	})
	checkValues(t, json.Format{EpochUnit: time.Millisecond}, []valueCase{
		{"timestamp", `1767225600`, "", "seems to count s; correct the producer or decode.epoch_unit, or set decode.trust_epoch_unit"},
		{"timestamp", `1767225600.5`, "", "seems to count s"},
		{"timestamp", `0`, `"1970-01-01T00:00:00Z"`, ""},
		{"timestamp", `86400000`, `"1970-01-02T00:00:00Z"`, ""},
		{"timestamp", `4102444800`, `"1970-02-17T11:34:04.8Z"`, ""},
		{"timestamp", `-1767225600`, `"1969-12-11T13:06:14.4Z"`, ""},
	})
	checkValues(t, json.Format{EpochUnit: time.Millisecond, TrustEpochUnit: true}, []valueCase{
		{"timestamp", `1767225600`, `"1970-01-21T10:53:45.6Z"`, ""},
	})
	checkValues(t, json.Format{EpochUnit: time.Nanosecond}, []valueCase{
		{"timestamp", `1767225600123456789`, `"2026-01-01T00:00:00.123456Z"`, ""},
		{"timestamp", `1767225600`, "", "seems to count s"},
		{"timestamp", `1767225600000`, "", "seems to count ms"},
		{"timestamp", `1767225600000000`, "", "seems to count us"},
		{"timestamp", `-1`, `"1969-12-31T23:59:59.999999Z"`, ""},
	})
}

func TestCountsOnlyAcceptedRecords(t *testing.T) {
	var ignored, untyped []int
	format := json.Format{
		IgnoreUnknown: true,
		OnIgnored:     func(n int) { ignored = append(ignored, n) },
		OnUntyped:     func(n int) { untyped = append(untyped, n) },
	}
	s := rowtest.Schema(t, "a:long")
	for _, record := range []string{`{"x":1,"y":{"z":[2]},"n":[],"a":1}`, `{"x":1,"n":null,"a":"no"}`, `{"a":1}`} {
		_, _ = decodeOne(t, format, s, record)
		_ = format.NewInference(s).Observe("", []byte(record))
	}
	if !slices.Equal(ignored, []int{2}) || !slices.Equal(untyped, []int{1}) {
		t.Errorf("ignored %v, untyped %v", ignored, untyped)
	}
}

func TestKindHoldsNothingOfTheRecord(t *testing.T) {
	for record, want := range map[string]string{
		`{"a":"secret"}`:   `field "a": the value does not fit type long: it is not a number`,
		`{"a":["secret"]}`: `field "a": the value does not fit type long: it is an array`,
		`{"secret":1}`:     "a field is unknown: it has no column in the table",
		`{"secret":1,`:     "the record is not valid JSON",
		`"secret"`:         "the record is not a JSON object",
	} {
		_, err := decodeOne(t, json.Format{}, rowtest.Schema(t, "a:long"), record)
		refusal, _ := errors.AsType[*decode.Error](err)
		if refusal.Kind() != want || errors.Is(err, decode.ErrNoColumn) != strings.Contains(want, "unknown") {
			t.Errorf("%s: got %v", record, err)
		}
	}
}

func nested(levels int) string {
	return `{"v":` + strings.Repeat("[", levels-1) + "1" + strings.Repeat("]", levels-1) + "}"
}

// numbered joins n copies of a format that has one %d.
func numbered(format string, n int) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(parts, ",")
}

func TestLimits(t *testing.T) {
	sized := func(n int) string { return `{"v":"` + strings.Repeat("x", n-8) + `"}` }
	wide := func(n int) string { return "{" + numbered(`"c%d":1`, n) + "}" }
	for _, c := range []struct {
		key    string
		limit  int
		record func(int) string
	}{{"limits.record_size", 1 << 16, sized}, {"limits.nesting", 64, nested}, {"limits.columns", 1000, wide}} {
		format := json.Format{MaxRecordBytes: 1 << 16}
		if c.key == "limits.columns" {
			format = json.Format{}
		}
		in := format.NewInference(nil)
		for _, size := range []int{c.limit + 1, 10 * c.limit} {
			if err := in.Observe("", []byte(c.record(size))); !says(err, c.key) {
				t.Errorf("inference past %s: %v", c.key, err)
			}
			if _, err := decodeOne(t, format, rowtest.Schema(t, "v:string"), c.record(size)); c.key != "limits.columns" && !says(err, c.key) {
				t.Errorf("decoding past %s: %v", c.key, err)
			}
		}
		if _, err := decodeOne(t, format, infer(t, in, c.record(c.limit)), c.record(c.limit)); err != nil {
			t.Errorf("at %s: %v", c.key, err)
		}
	}
}

func TestAnErrorHoldsNoOtherField(t *testing.T) {
	s := rowtest.Schema(t, "a:long,s:struct<x:long>,l:array<long>,m:map<long,long>,email:string")
	for record, want := range map[string]string{
		`{"a":{},"email":"§"}`:      `field "a": the value does not fit type long: it is an object`,
		`{"s":[],"email":"§"}`:      `field "s": the value does not fit type struct: it is an array`,
		`{"s":"{\"email\":\"§\"}"}`: `field "s": the value does not fit type struct: it is a string`,
		`{"l":[{"email":"§"}]}`:     `field "l.element": the value does not fit type long: it is an object`,
		`{"m":{"x":1},"email":"§"}`: `field "m.key": the value does not fit type long: it is not a number ("x")`,
		`[{"email":"§"}]`:           `the record is not a JSON object (it is an array)`,
		`email=§`:                   `the record is not a JSON object (it is something else)`,
		`{"a":"1,"§":"§"}`:          `the record is not valid JSON ("," or "}" should be at byte 10)`,
	} {
		if _, err := decodeOne(t, json.Format{}, s, record); err == nil || err.Error() != want {
			t.Errorf("%s: got %v, want %s", record, err, want)
		}
	}
}

func TestARecordInAnotherEncodingIsNamed(t *testing.T) {
	for record, want := range map[string]string{
		"\x1f\x8b\x08\x00":             "compressed with gzip; send it uncompressed",
		"\x28\xb5\x2f\xfd\x00":         "compressed with zstd",
		"\x00\x00\x00\x00\x07\x02\x04": "set format to avro or protobuf",
		" ":                            "it is empty",
	} {
		_, err := decodeOne(t, json.Format{}, rowtest.Schema(t, "a:long"), record)
		if observed := (json.Format{}).NewInference(nil).Observe("", []byte(record)); !says(err, want) || !says(observed, want) {
			t.Errorf("%q: got %v and %v, want %s", record, err, observed, want)
		}
	}
}

func TestMissingFieldsCannotFillTheMemory(t *testing.T) {
	format := json.Format{MaxRowBytes: 8 << 20}
	s := rowtest.Schema(t, "v:array<struct<"+numbered("c%d:string", 900)+">>")
	huge := []byte(`{"v":[{` + numbered(`"c%d":"x"`, 900) + `}` + strings.Repeat(",{}", 5<<20) + `]}`)

	batch := rowtest.Batch(t, s, `{"v":[{"c1":"kept"}]}`)
	if err := format.NewDecoder(s).Decode(batch, "", huge); !says(err, "raise memory_limit") {
		t.Errorf("got %v", err)
	}
	capacity := 0
	for _, c := range batch.Columns {
		capacity += cap(c.Def) + cap(c.Rep) + 4*cap(c.Offsets) + cap(c.Data)
	}
	if row := rowtest.JSON(batch); capacity > 64<<10 || len(row) != 1 || !strings.Contains(row[0], "kept") {
		t.Errorf("the batch keeps %d bytes, and the rows %.80s", capacity, row)
	}

	for _, base := range []*schema.Schema{nil, rowtest.Schema(t, "v:array<struct<c0:string>>"), s} {
		in := json.Format{MaxRowBytes: 32 << 20}.NewInference(base)
		if err := in.Observe("", huge); !says(err, "raise memory_limit") {
			t.Errorf("inference: got %v", err)
		}
		if after, _ := in.Schema(); after != base {
			t.Errorf("the record left %d columns", len(after.Leaves))
		}
	}
}

func TestAllocatesNothing(t *testing.T) {
	record := []byte(`{"Order Id":9007199254740993,"at":"2026-01-31 10:00","epoch":1767225600000,"price":0.30000000000000004,` +
		`"tags":{"é\n":[1],"b":[]},"Not Yet":null,"Extra":{"x":"y"}}`)
	s := rowtest.Schema(t, "order_id:long,at:timestamp,epoch:timestamp,price:double,tags:map<string,array<decimal(38,2)>>")
	format := json.Format{IgnoreUnknown: true, EpochUnit: time.Millisecond, TimeZone: time.FixedZone("", 3600)}
	batch, decoder, fresh, evolving := column.NewBatch(s), format.NewDecoder(s), format.NewInference(nil), format.NewInference(s)
	allocations := testing.AllocsPerRun(100, func() {
		batch.Truncate(0)
		if err := errors.Join(decoder.Decode(batch, "", record), fresh.Observe("", record), evolving.Observe("", record)); err != nil {
			t.Fatal(err)
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations for each record", allocations)
	}
}
