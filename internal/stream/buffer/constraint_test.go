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

// constrained is a table that has these constraints.
type constrained constraint.Set

func (c constrained) Constraints() constraint.Set { return constraint.Set(c) }
func (constrained) AllowsTimestampNTZ() bool      { return true }

func TestARecordThatBreaksAConstraintIsAMisfit(t *testing.T) {
	table := rowtest.Schema(t, "n:long,twice:long!,shop:string!")
	set := append(constraint.Of(table, map[string]string{"delta.constraints.small": "twice < 10"}, []string{"shop"}),
		constraint.Constraint{Label: "twice", Expression: "2 * n", Generates: "twice"})
	for _, layout := range []record.Layout{evolving, {Format: json.Format{}}, shaped(t, evolving, shape.Settings{Where: "n <> 0"})} {
		b, err := buffer.New(buffer.Options{Layout: layout.For(constrained(set))}, table)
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

func TestDefaultsWithShapingAndConstraints(t *testing.T) {
	table := rowtest.WithDefaults(t, "id:long,n:long!,shop:string", map[string]string{"n": "3 + 4", "shop": "'web'"})
	rules := constrained(constraint.Of(table, map[string]string{"delta.constraints.positive": "n > 0"}, nil))
	plain := []string{`{"id":1,"n":7,"shop":"web"}`, `{"id":2,"n":1,"shop":null}`}
	for _, c := range []struct {
		layout record.Layout
		want   []string
	}{
		{evolving, plain},
		{evolving.For(rules), plain},
		{shaped(t, evolving, shape.Settings{Where: "shop = 'web'"}), plain[:1]},
		{shaped(t, evolving, shape.Settings{Drop: []string{"n"}}).For(rules), []string{plain[0], `{"id":2,"n":7,"shop":null}`}},
		{shaped(t, evolving, shape.Settings{Columns: []shape.Column{{Name: "shop", Expression: "upper(shop)"}}}), []string{`{"id":1,"n":7,"shop":null}`, plain[1]}},
	} {
		b, err := buffer.New(buffer.Options{Layout: c.layout}, table)
		if err != nil {
			t.Fatal(err)
		}
		f := newFeed(t, c.layout, "")
		f.Buffer = b
		f.mustAdd(first, `{"id":1}`, `{"id":2,"n":1,"shop":null}`)
		f.seal(table, c.want...)
	}
}
