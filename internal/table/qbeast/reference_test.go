package qbeast

import (
	"fmt"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/indexer"
	"github.com/qbeast-ingest/qbeast-ingest/internal/reference"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
)

func TestWeightsAreThoseOfQbeastSpark(t *testing.T) {
	type vectors struct {
		Cases []struct {
			Types  []string
			Values []*string
			Weight Weight
		}
	}
	for n, c := range reference.Vectors[vectors](t, "weights").Cases {
		columns := make([]*column.Column, len(c.Types))
		for i, value := range c.Values {
			columns[i] = reference.Column(t, c.Types[i], value)
		}
		if got := indexer.Weigh(valuesOf(columns))[0]; got != c.Weight {
			t.Errorf("case %d, of %v: got %d, want %d", n, c.Types, got, c.Weight)
		}
	}
}

func TestPointsThatQbeastSparkRejectsGoToTheOverflow(t *testing.T) {
	m := newModel(t, "x:double")
	m.append(Settings{Columns: on(t, "x"), ColumnStats: `{"x_min":0,"x_max":1}`}, `{"x":0}`, `{"x":1}`)
	for _, c := range reference.Vectors[struct{ Rejected []struct{ Point []string } }](t, "cubes").Rejected {
		w, err := m.index().Rewrite(m.schema, m.index().Revisions[1], NewTree(1))
		must(t, err)
		m.commit(w, []string{fmt.Sprintf(`{"x":%q}`, c.Point[0])})
	}
	m.wantRows("0:0 1:2 1000000:3")
}
