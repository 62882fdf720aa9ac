package typed_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/shape"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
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

func TestEveryFormatIsShapedAlike(t *testing.T) {
	steps := shape.Settings{
		Explode: "items", Columns: []shape.Column{{Name: "note", Expression: "upper(items.extra.note)"}},
		Where: "items.count <> '2'", Drop: []string{"at", "items.extra"},
	}
	want := []string{`{"code":"7","items":{"count":"1"},"note":"A"}`, `{"code":"x","items":{"count":"y"},"note":"C"}`}
	for name, s := range carts(t) {
		layout, err := record.Layout{Format: s.format}.WithShape(steps)
		records := []*kgo.Record{{Value: s.records[0]}, {Value: s.records[1]}}
		err = errors.Join(err, s.format.Prepare(t.Context(), "", s.records[0]))
		var table *schema.Schema
		for range 2 { // The second time is after a restart.
			w, _, evolveErr := layout.Evolve(table, nil, slices.Values(records))
			if err := errors.Join(err, evolveErr); err != nil {
				t.Fatal(err)
			}
			_, err = w.Write(records, true, 1<<20, new(record.Counts), nil)
			if got := rowtest.JSON(w.Rows()); err != nil || !slices.Equal(got, want) {
				t.Errorf("%s gave %s and %v, want %s", name, got, err, want)
			}
			table = w.Rows().Schema
		}
	}
}
