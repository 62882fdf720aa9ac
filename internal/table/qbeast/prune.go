package qbeast

import (
	"slices"
	"strings"
	"sync"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/expr"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/filter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/stats"
	"github.com/qbeast-ingest/qbeast-ingest/transform"
)

// Pruner finds the files whose cubes have no room for a row that passes a filter. It is safe for concurrent use.
type Pruner struct {
	where *filter.Filter
	// spans has the []span of each testInRevision that has been asked about.
	spans sync.Map
}

type testInRevision struct {
	test     *expr.Test
	revision *Revision
}

type span struct{ low, high float64 }

// NewPruner returns the pruner for a filter.
func NewPruner(where *filter.Filter) *Pruner { return &Pruner{where: where} }

// MayMatch is false if no row within the ranges, and in one of these blocks of a revision, can pass.
// For a staged file, or an undeclared revision, it is [filter.Filter.MayMatch].
func (p *Pruner) MayMatch(ranges stats.Ranges, r *Revision, blocks []Block) bool {
	if r == nil || len(blocks) == 0 {
		return p.where.MayMatch(ranges)
	}
	return slices.ContainsFunc(blocks, func(b Block) bool {
		return b.Rows > 0 && p.where.MayHold(func(t *expr.Test) bool { return p.meets(t, r, b.Cube) && t.Overlaps(ranges(t.Column)) })
	})
}

// meets reports whether a cube has room for a value that passes a test.
func (p *Pruner) meets(t *expr.Test, r *Revision, cube CubeID) bool {
	dimension := slices.IndexFunc(r.Transformers, func(by transform.Transformer) bool { return strings.EqualFold(by.Column, t.Column.Name) })
	if dimension < 0 || t.Column.Parent.Parent != nil || t.Column.Type.IsNested() {
		return true
	}
	spans, ok := p.spans.Load(testInRevision{t, r})
	if !ok {
		spans = spansOf(t, r.Transformations[dimension])
		p.spans.Store(testInRevision{t, r}, spans)
	}
	return slices.ContainsFunc(spans.([]span), func(s span) bool { return cube.Overlaps(len(r.Transformers), dimension, s.low, s.high) })
}

// spansOf returns the coordinates of the values that pass a test.
func spansOf(t *expr.Test, by transform.Transformation) (spans []span) {
	add := func(first, last *column.Column) {
		low, high := Span(by, first, last)
		spans = append(spans, span{low, high})
	}
	if t.Null && t.Column.Nullable {
		null := column.New(t.Column)
		null.AppendNull(0, 0)
		add(null, null)
	}
	for run := range slices.Chunk(t.Edges, 2) {
		switch first := run[0].Column(t.Column.Type); {
		case len(run) == 1:
			add(first, nil)
		case run[1].Compare(run[0].Next()) == 0:
			add(first, first)
		default:
			add(first, run[1].Column(t.Column.Type))
		}
	}
	return spans
}
