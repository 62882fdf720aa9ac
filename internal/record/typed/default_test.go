package typed_test

import (
	"slices"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
)

func TestADefaultFillsOnlyAnAbsentFieldInEachFormat(t *testing.T) {
	table := rowtest.WithDefaults(t, "n:long,shop:string!,note:string,_rescued_data:string", map[string]string{"n": "7", "shop": "'web'", "note": "'none'"})
	want := []string{
		`{"n":1,"shop":"web","note":"a","_rescued_data":null}`,
		`{"n":2,"shop":"web","note":null,"_rescued_data":null}`,
		`{"n":null,"shop":"web","note":"b","_rescued_data":"{\"n\":\"many\"}"}`,
	}
	for name, s := range streams(t,
		`{"type":"record","name":"R","fields":[{"name":"n","type":"string"},{"name":"note","type":["null","string"]}]}`,
		`syntax = "proto3"; message R { string n = 1; optional string note = 2; }`,
		[]string{`{"n":"1","note":"a"}`, `{"n":"2","note":null}`, `{"n":"many","note":"b"}`}) {
		s.format = s.withOptions(decode.Options{RescueMisfits: true})
		batch := column.NewBatch(table)
		s.ingest(t, s.format.NewDecoder(table), batch)
		if got := rowtest.JSON(batch); !slices.Equal(got, want) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}
