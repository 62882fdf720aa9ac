package buffer_test

import (
	"strings"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/json"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/shape"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/constraint"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/buffer"
)

func TestARecordThatBreaksAConstraintIsAMisfit(t *testing.T) {
	table := rowtest.Schema(t, "n:long,twice:long!,shop:string!")
	set := append(constraint.Of(table, map[string]string{"delta.constraints.small": "twice < 10"}, []string{"shop"}),
		constraint.Constraint{Label: "twice", Expression: "2 * n", Generates: "twice"})
	for _, layout := range []record.Layout{evolving, {Format: json.Format{}}, shaped(t, evolving, shape.Settings{Where: "n <> 0"})} {
		b, err := buffer.New(buffer.Options{Layout: layout.WithConstraints(set)}, table)
		if err != nil {
			t.Fatal(err)
		}
		f := newFeed(t, layout, "")
		f.Buffer = b
		f.mustAdd(first, `{"n":1,"shop":"a"}`, `{"n":5,"shop":"a"}`, `{"n":2,"twice":4,"shop":"b"}`, `{"n":2,"twice":5,"shop":"a"}`, `{"n":3,"shop":""}`, `{"n":4,"shop":"c"}`)
		batch := f.seal(table, `{"n":1,"twice":2,"shop":"a"}`, `{"n":2,"twice":4,"shop":"b"}`, `{"n":4,"twice":8,"shop":"c"}`)
		if batch.Written != 3 || len(batch.Misfits) != 3 {
			t.Fatalf("the batch is %+v", batch)
		}
		for i, reason := range []string{`"small"`, "another value for twice", `partition column "shop"`} {
			if cause := batch.Misfits[i].Cause; !strings.Contains(cause.Error(), reason) {
				t.Errorf("got %v, want %q", cause, reason)
			}
		}
	}
}
