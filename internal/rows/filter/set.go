package filter

import (
	"math"
	"slices"
	"sort"
	"strings"
	"sync"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/stats"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
	"github.com/qbeast-ingest/qbeast-ingest/transform"
)

// test asks whether a column's value is in a set. Every comparison with constants comes down to one.
type test struct {
	column *schema.Node
	// edges are sorted, and by turns start and end a run of the set. A key is in it if an odd number are at or below it.
	edges []scalar.Key
	null  bool

	// wordEdges are the edges as whole words, for the column types that are one.
	wordEdges []int64
	// spans has the set's coordinates in each *qbeast.Revision that has been asked about.
	spans sync.Map
}

// among returns the test for the values that stand in a relation to one of keys.
// Only equality and its opposite take several keys.
func among(n *schema.Node, r relation, keys ...scalar.Key) *test {
	t := &test{column: n}
	slices.SortFunc(keys, scalar.Key.Compare)
	if r.holds(-1) {
		t.edges = append(t.edges, scalar.Lowest)
	}
	for _, k := range slices.CompactFunc(keys, func(a, b scalar.Key) bool { return a.Compare(b) == 0 }) {
		if r.holds(-1) != r.holds(0) {
			t.edges = append(t.edges, k)
		}
		if r.holds(0) != r.holds(+1) {
			t.edges = append(t.edges, k.Next())
		}
	}
	for _, edge := range t.edges {
		switch {
		case edge.Compare(scalar.Key{Word: math.MaxInt64}) > 0:
		case edge.Compare(scalar.Key{Word: math.MinInt64}) < 0:
			t.wordEdges = append(t.wordEdges, math.MinInt64)
		default:
			t.wordEdges = append(t.wordEdges, edge.Word+int64(min(len(edge.Bytes), 1)))
		}
	}
	return t
}

func isNull(n *schema.Node, null bool) *test {
	if null {
		return &test{column: n, null: true}
	}
	return among(n, less|equal|greater)
}

// passed counts the edges at or below k.
func (t *test) passed(k scalar.Key) int {
	return sort.Search(len(t.edges), func(i int) bool { return t.edges[i].Compare(k) > 0 })
}

func (t *test) narrow(batch *column.Batch, keep []bool) {
	n := batch.Schema.Find(t.column)
	c := batch.Columns[n.FirstLeaf]
	switch {
	case t.null || n.Type.IsNested():
		for row := range keep {
			first, _ := c.Entries(row)
			keep[row] = keep[row] && c.Def[first] < n.Def == t.null
		}
	case n.Type.IsBytes():
		for row := range keep {
			keep[row] = keep[row] && !c.IsNull(row) && t.passed(scalar.At(c, row))&1 == 1
		}
	default:
		t.narrowWords(c, keep)
	}
}

func (t *test) narrowWords(c *column.Column, keep []bool) {
	floating, present := c.Leaf.Type.IsFloating(), c.Leaf.Def
	for row, word := range c.Words {
		if floating {
			word = scalar.FloatOrder(word)
		}
		// This search has no branch that depends on the value, for a processor to guess wrongly.
		passed, left := 0, len(t.wordEdges)
		for ; left > 0; left /= 2 {
			step := 0
			if t.wordEdges[passed+left/2] <= word {
				step = left - left/2
			}
			passed += step
		}
		keep[row] = keep[row] && c.Def[row] == present && passed&1 == 1
	}
}

func (t *test) mayHold(possible func(*test) bool) bool { return possible(t) }

func (t *test) overlaps(r stats.Range) bool {
	if t.null {
		return !r.NoNulls
	}
	passed := t.passed(r.Min)
	return !r.NoValues && (passed&1 == 1 || passed < t.passed(r.Max))
}

type span struct{ low, high float64 }

// meets reports whether a cube has room for a value of the set.
func (t *test) meets(r *qbeast.Revision, cube qbeast.CubeID) bool {
	dimension := slices.IndexFunc(r.Transformers, func(by transform.Transformer) bool { return strings.EqualFold(by.Column, t.column.Name) })
	if dimension < 0 || t.column.Parent.Parent != nil || t.column.Type.IsNested() {
		return true
	}
	spans, ok := t.spans.Load(r)
	if !ok {
		spans = t.coordinates(r.Transformations[dimension])
		t.spans.Store(r, spans)
	}
	return slices.ContainsFunc(spans.([]span), func(s span) bool { return cube.Overlaps(len(r.Transformers), dimension, s.low, s.high) })
}

func (t *test) coordinates(by transform.Transformation) (spans []span) {
	add := func(first, last *column.Column) {
		low, high := qbeast.Span(by, first, last)
		spans = append(spans, span{low, high})
	}
	if t.null && t.column.Nullable {
		null := column.New(t.column)
		null.AppendNull(0, 0)
		add(null, null)
	}
	for run := range slices.Chunk(t.edges, 2) {
		switch first := run[0].Column(t.column.Type); {
		case len(run) == 1:
			add(first, nil)
		case run[1].Compare(run[0].Next()) == 0:
			add(first, first)
		default:
			add(first, run[1].Column(t.column.Type))
		}
	}
	return spans
}
