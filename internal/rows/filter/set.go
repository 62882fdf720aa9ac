package filter

import (
	"math"
	"slices"
	"sort"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/stats"
)

// Test asks whether a column's value is in a set. Every comparison with constants comes down to one.
type Test struct {
	Column *schema.Node
	// Edges are sorted, and by turns start and end a run of the set. A key is in it if an odd number are at or below it.
	Edges []scalar.Key
	// Null is set in the test for null, which has no edges.
	Null bool

	// wordEdges are the edges as whole words, for the column types that are one.
	wordEdges []int64
}

// among returns the test for the values that stand in a relation to one of keys.
// Only equality and its opposite take several keys.
func among(n *schema.Node, r relation, keys ...scalar.Key) *Test {
	t := &Test{Column: n}
	slices.SortFunc(keys, scalar.Key.Compare)
	if r.holds(-1) {
		t.Edges = append(t.Edges, scalar.Lowest)
	}
	for _, k := range slices.CompactFunc(keys, func(a, b scalar.Key) bool { return a.Compare(b) == 0 }) {
		if r.holds(-1) != r.holds(0) {
			t.Edges = append(t.Edges, k)
		}
		if r.holds(0) != r.holds(+1) {
			t.Edges = append(t.Edges, k.Next())
		}
	}
	for _, edge := range t.Edges {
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

func isNull(n *schema.Node, null bool) *Test {
	if null {
		return &Test{Column: n, Null: true}
	}
	return among(n, less|equal|greater)
}

// passed counts the edges at or below k.
func (t *Test) passed(k scalar.Key) int {
	return sort.Search(len(t.Edges), func(i int) bool { return t.Edges[i].Compare(k) > 0 })
}

func (t *Test) narrow(batch *column.Batch, keep []bool) {
	n := batch.Schema.Find(t.Column)
	c := batch.Columns[n.FirstLeaf]
	switch {
	case t.Null || n.Type.IsNested():
		for row := range keep {
			first, _ := c.Entries(row)
			keep[row] = keep[row] && c.Def[first] < n.Def == t.Null
		}
	case n.Type.IsBytes():
		for row := range keep {
			keep[row] = keep[row] && !c.IsNull(row) && t.passed(scalar.At(c, row))&1 == 1
		}
	default:
		t.narrowWords(c, keep)
	}
}

func (t *Test) narrowWords(c *column.Column, keep []bool) {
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

func (t *Test) mayHold(possible func(*Test) bool) bool { return possible(t) }

// Overlaps reports whether a value within r may pass.
func (t *Test) Overlaps(r stats.Range) bool {
	if t.Null {
		return !r.NoNulls
	}
	passed := t.passed(r.Min)
	return !r.NoValues && (passed&1 == 1 || passed < t.passed(r.Max))
}
