package alter_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/job/alter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/json"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// changes reads words such as "a:double", "a>b" and "-a", which retype, rename and drop.
func changes(t *testing.T, text string) (all []alter.Change) {
	t.Helper()
	for word := range strings.FieldsSeq(text) {
		var c alter.Change
		word, to, retypes := strings.Cut(strings.TrimPrefix(word, "-"), ":")
		c.Column, c.Name, _ = strings.Cut(word, ">")
		if retypes {
			c.Type = &rowtest.Schema(t, "x:"+to).Root.Children[0].Type
		}
		all = append(all, c)
	}
	return all
}

func plan(t *testing.T, from *schema.Schema, text string) *alter.Plan {
	t.Helper()
	p, err := alter.New(from, changes(t, text), decode.Options{EpochUnit: time.Millisecond})
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return p
}

// convert returns what a plan makes of records, or why it cannot.
func convert(t *testing.T, p *alter.Plan, records ...string) string {
	t.Helper()
	converter := p.Converter(p.To)
	old, rows := column.NewBatch(converter.Reads), column.NewBatch(p.To)
	if err := old.Append(rowtest.Batch(t, p.From, records...)); err != nil {
		t.Fatal(err)
	}
	converted, err := converter.Convert(old)
	if err == nil {
		err = rows.Append(converted)
	}
	if err != nil {
		return err.Error()
	}
	return strings.Join(rowtest.JSON(rows), " ")
}

func TestAValueChangesTypeOnlyIfItFitsExactly(t *testing.T) {
	const misfit = ""
	for _, c := range []struct{ from, value, to, want string }{
		{"long", "null", "double", "null"},
		{"long", "9007199254740992", "double", "9.007199254740992e+15"},
		{"long", "9007199254740993", "double", misfit},
		{"long", "9223372036854775807", "double", misfit},
		{"long", "16777217", "float", misfit},
		{"long", "-999", "decimal(5,2)", "-999.00"},
		{"long", "1000", "decimal(5,2)", misfit},
		{"long", "9223372036854775807", "decimal(38,10)", "9223372036854775807.0000000000"},
		{"long", "2147483648", "integer", misfit},
		{"long", "-7", "string", `"-7"`},
		{"long", "1767225600001", "timestamp", `"2026-01-01T00:00:00.001Z"`},
		{"double", "3", "long", "3"},
		{"double", "3.5", "long", misfit},
		{"double", "1152921504606846976", "long", "1152921504606846976"},
		{"double", `"NaN"`, "long", misfit},
		{"double", "19.99", "decimal(6,2)", "19.99"},
		{"double", "19.999", "decimal(6,2)", misfit},
		{"double", "0.5", "float", "0.5"},
		{"double", "0.1", "float", misfit},
		{"double", "0.1", "string", `"0.1"`},
		{"decimal(6,2)", "19.99", "double", "19.99"},
		{"decimal(30,20)", "0.12345678901234567891", "double", misfit},
		{"decimal(6,2)", "19.99", "decimal(6,1)", misfit},
		{"boolean", "true", "string", `"true"`},
		{"string", `"42"`, "long", "42"},
		{"string", `"007"`, "long", misfit},
		{"string", `"+7"`, "long", misfit},
		{"string", `"12e3"`, "long", misfit},
		{"string", `"1.10"`, "double", misfit},
		{"string", `"1.1"`, "decimal(4,2)", "1.10"},
		{"string", `"01.10"`, "decimal(4,2)", misfit},
		{"string", `"TRUE"`, "boolean", misfit},
		{"string", `""`, "long", misfit},
		{"string", `"19.99"`, "double", "19.99"},
		{"string", `"9007199254740993"`, "double", misfit},
		{"string", `"0.12345678901234567891"`, "double", misfit},
		{"string", `"2026-01-31T10:00:00.5+01:00"`, "timestamp", `"2026-01-31T09:00:00.5Z"`},
		{"string", `"2026-01-31T10:00:00.123456789Z"`, "timestamp", misfit},
		{"string", `"yesterday"`, "timestamp", misfit},
		{"timestamp", `"2026-01-31T10:00:00.000001Z"`, "string", `"2026-01-31T10:00:00.000001Z"`},
		{"timestamp", `"2026-01-31T10:00:00Z"`, "date", misfit},
		{"date", `"2026-01-31"`, "timestamp", `"2026-01-31T00:00:00Z"`},
		{"binary", `"/wA="`, "string", `"/wA="`},
		{"array<long>", "[1,null]", "string", `"[1,null]"`},
		{"array<long>", "null", "string", "null"},
		{"struct<a:long,b:string>", `{"a":1}`, "string", `"{\"a\":1,\"b\":null}"`},
	} {
		got := convert(t, plan(t, rowtest.Schema(t, "v:"+c.from), "v:"+c.to), `{"v":`+c.value+`}`)
		if named := !strings.HasPrefix(got, "{") && strings.Contains(got, `"v"`) && strings.Contains(got, strings.Trim(c.value, `"`)); c.want == misfit && !named {
			t.Errorf("%s %s as %s: got %s, want an error that names the value", c.from, c.value, c.to, got)
		} else if c.want != misfit && got != `{"v":`+c.want+`}` {
			t.Errorf("%s %s as %s: got %s, want %s", c.from, c.value, c.to, got, c.want)
		}
	}
}

func TestNestedColumnsAreAltered(t *testing.T) {
	from := rowtest.Schema(t, "id:long,user:struct<name:string,email:string>,items:array<struct<n:long,sku:string>>")
	got := convert(t, plan(t, from, "-user.email user.name>user.nick items.element.n>count:string -items.element.sku"),
		`{"id":1,"user":{"name":"a","email":"x"},"items":[{"n":1,"sku":"s"},null,{}]}`, `{"id":2,"items":[]}`, `{"user":{"email":"y"}}`)
	want := `{"id":1,"user":{"nick":"a"},"items":[{"count":"1"},null,{"count":null}]} {"id":2,"user":null,"items":[]} {"id":null,"user":{"nick":null},"items":null}`
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestANestedColumnThatBecameAStringGoesOnTakingItsValues(t *testing.T) {
	altered := plan(t, rowtest.Schema(t, "p:struct<a:long>,plain:long"), "p:string plain:string").To
	stored, err := altered.MarshalJSON()
	if err != nil {
		t.Fatal(err)
	}
	s, err := schema.Parse(stored)
	if err != nil {
		t.Fatal(err)
	}
	if !plan(t, s, "p:string").IsIdle() || plan(t, plan(t, s, "p:long").To, "p:string").To.Root.Child("p").TakesJSON() {
		t.Error("the column takes JSON for as long as it stays a string, and no longer")
	}
	got := rowtest.JSON(rowtest.Batch(t, plan(t, s, "p>q").To, `{"p":{"a":1, "b":[]}}`, `{"p":[1]}`, `{"p":"text"}`))
	if want := []string{`{"q":"{\"a\":1, \"b\":[]}","plain":null}`, `{"q":"[1]","plain":null}`, `{"q":"text","plain":null}`}; !slices.Equal(got, want) {
		t.Errorf("got %s, want %s", got, want)
	}
	if err := (json.Format{}).NewDecoder(s).Decode(column.NewBatch(s), "", []byte(`{"plain":{}}`)); err == nil {
		t.Error("a plain string column took an object")
	}
}

func TestADroppedFieldCannotComeBackAsText(t *testing.T) {
	s := plan(t, rowtest.Schema(t, "p:struct<user:struct<id:long,email:string>>"), "-p.user.email").To
	if _, err := alter.New(s, changes(t, "p:string"), decode.Options{}); err == nil || !strings.Contains(err.Error(), `dropped field "email"`) {
		t.Errorf("got %v", err)
	}
	plan(t, plan(t, s, "p.user.email:string").To, "p:string")
}

func TestRecordsKeepTheirOldFields(t *testing.T) {
	s := rowtest.Schema(t, "a:long,gone:string,b:long")
	for _, step := range []string{"a>x -gone", "x>y", "-y b>c", "a:long"} { // The column that remembers "gone" is itself dropped.
		s = plan(t, s, step).To
		if !plan(t, s, step).IsIdle() {
			t.Errorf("%q changes the schema a second time", step)
		}
	}
	records := []string{`{"B":1,"a":2,"gone":{"any":[]},"x":3}`, `{"c":4,"Y":5}`}
	if got, want := rowtest.JSON(rowtest.Batch(t, s, records...)), []string{`{"c":1,"a":2}`, `{"c":4,"a":null}`}; !slices.Equal(got, want) {
		t.Errorf("got %s, want %s", got, want)
	}
	if err := (json.Format{}).NewDecoder(s).Decode(column.NewBatch(s), "", []byte(`{"b":1,"c":2}`)); err == nil {
		t.Error("a record with both names of a column lost one value silently")
	}

	inference := json.Format{}.NewInference(s)
	if err := inference.Observe("", []byte(`{"b":1,"gone":"x","new":true}`)); err != nil {
		t.Fatal(err)
	}
	grown, err := inference.Schema()
	if err != nil {
		t.Fatal(err)
	}
	if got, want := rowtest.JSON(rowtest.Batch(t, grown, records[0]))[0], `{"c":1,"a":2,"new":null}`; got != want {
		t.Errorf("with a new column, got %s, want %s", got, want)
	}
}

func TestAChangeThatCannotBeMadeIsExplained(t *testing.T) {
	from := plan(t, rowtest.Schema(t, "a:long,old:long,gone:long,s:struct<x:long>,l:array<long>,kafka_offset:long"), "old>b -gone").To
	for text, want := range map[string]string{
		"c:long":              `there is no column "c"`,
		"a:double A:string":   "given twice",
		"a>b":                 "would both receive",
		"a>old":               "would both receive",
		"a>gone":              "the name of a dropped column",
		"a>s.a":               "cannot move",
		"a>x,y":               "Delta forbids",
		"s:long":              "can only become a string",
		"-s.x s:string":       "would keep its dropped field",
		"-s.x":                "drop the whole struct",
		"-a -b -s -l":         "must keep a column",
		"-l.element":          "part of the array",
		"kafka_offset:string": "can only be dropped",
		"a>kafka_key":         "fixed names",
	} {
		if _, err := alter.New(from, changes(t, text), decode.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
