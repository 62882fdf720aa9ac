package fieldid_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/fieldid"
)

func TestAnIDIsNeverGivenToAnotherField(t *testing.T) {
	var set fieldid.Set
	for _, step := range []struct {
		columns string
		want    []int32
	}{
		{"id:long,price:long", []int32{1, 2}},
		{"id:long,shop:string", []int32{1, 3}},
		{"shop:string,price:double,ID:long", []int32{3, 4, 1}},
		{"id:long,price:long", []int32{1, 2}}, // A restore brings back the files that have these.
	} {
		numbered, grown := set.Number(rowtest.Schema(t, step.columns))
		var got []int32
		for _, n := range numbered.Root.Children {
			got = append(got, n.ID())
		}
		var err error
		if set, err = fieldid.Parse(grown.String()); err != nil || !slices.Equal(got, step.want) {
			t.Errorf("%s got the IDs %v and %v, want %v", step.columns, got, err, step.want)
		}
	}
}

func TestJoinKeepsTheFirstSetsIDs(t *testing.T) {
	first := fieldid.Set{"a": 1, "b": 2}
	for _, c := range []struct {
		other, want fieldid.Set
		agree       bool
	}{
		{nil, first, true},
		{fieldid.Set{"a": 1, "c": 3}, fieldid.Set{"a": 1, "b": 2, "c": 3}, true},
		{fieldid.Set{"c": 2}, first, false},
		{fieldid.Set{"b": 3}, first, false},
	} {
		if got, agree := first.Join(c.other); agree != c.agree || !maps.Equal(got, c.want) {
			t.Errorf("with %v, got %v and %t", c.other, got, agree)
		}
	}
}
