package typed_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
)

func carts(t *testing.T) map[string]*stream {
	t.Helper()
	return streams(t, `{"type":"record","name":"Cart","fields":[
		{"name":"at","type":"long"}, {"name":"code","type":"string"},
		{"name":"items","type":{"type":"array","items":{"type":"record","name":"Item","fields":[
			{"name":"count","type":"string"},
			{"name":"extra","type":{"type":"record","name":"Extra","fields":[{"name":"note","type":"string"}]}}]}}}]}`,
		`syntax = "proto3";
		message Cart { int64 at = 1; string code = 2; repeated Item items = 3; }
		message Item { string count = 1; Extra extra = 2; }
		message Extra { string note = 1; }`,
		[]string{
			`{"at":1767225600,"code":"7","items":[{"count":"1","extra":{"note":"a"}},{"count":"2","extra":{"note":"b"}}]}`,
			`{"at":1767225601,"code":"x","items":[{"count":"y","extra":{"note":"c"}}]}`,
		})
}

func TestEveryFormatTakesDeclaredTypes(t *testing.T) {
	rules, err := decode.ParseTypes(map[string]string{"at": "timestamp(s)", "items.extra": "json"})
	rules.At([]string{"code"}).Skip = true
	for name, s := range carts(t) {
		s.format = s.withOptions(decode.Options{Rules: rules})
		in := s.format.NewInference(nil)
		err = errors.Join(err, s.format.Prepare(t.Context(), "", s.records[0]), in.Observe("", s.records[0]))
		inferred, schemaErr := in.Schema()
		if err := errors.Join(err, schemaErr); err != nil {
			t.Fatal(err)
		}
		batch := column.NewBatch(inferred)
		s.ingest(t, s.format.NewDecoder(inferred), batch)
		want := []string{
			`{"at":"2026-01-01T00:00:00Z","items":[{"count":"1","extra":"{\"note\":\"a\"}"},{"count":"2","extra":"{\"note\":\"b\"}"}]}`,
			`{"at":"2026-01-01T00:00:01Z","items":[{"count":"y","extra":"{\"note\":\"c\"}"}]}`,
		}
		if got := rowtest.JSON(batch); !slices.Equal(got, want) {
			t.Errorf("%s gave %s, want %s", name, got, want)
		}
	}
}

func TestEveryFormatRescuesAlike(t *testing.T) {
	table := rowtest.Schema(t, "at:long,_rescued_data:string,code:long,items:array<struct<count:long>>")
	want := []string{
		`{"at":1767225600,"_rescued_data":"{\"items\":[{\"extra\":{\"note\":\"a\"}},{\"extra\":{\"note\":\"b\"}}]}","code":7,"items":[{"count":1},{"count":2}]}`,
		`{"at":1767225601,"_rescued_data":"{\"code\":\"x\",\"items\":[{\"count\":\"y\",\"extra\":{\"note\":\"c\"}}]}","code":null,"items":[{"count":null}]}`,
	}
	for name, s := range carts(t) {
		s.format = s.withOptions(decode.Options{RescueMisfits: true, RescueUnknown: true})
		batch := column.NewBatch(table)
		s.ingest(t, s.format.NewDecoder(table), batch)
		if got := rowtest.JSON(batch); !slices.Equal(got, want) {
			t.Errorf("%s gave %s, want %s", name, got, want)
		}
		for _, options := range []decode.Options{{RescueUnknown: true}, {RescueMisfits: true}} {
			format := s.format.With(func(o *decode.Options) {
				o.RescueMisfits, o.RescueUnknown = options.RescueMisfits, options.RescueUnknown
			})
			if err := format.NewDecoder(table).Decode(batch, "", s.records[1]); err == nil || batch.Rows() != 2 {
				t.Errorf("%s rescued more than %+v allows", name, options)
			}
		}
	}
}
