package expr

import (
	"bytes"
	"math"
	"slices"
	"sort"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/stats"
)

// Test asks whether a value is in a set. Every comparison with constants comes down to one, which is what lets it skip files.
type Test struct {
	// Column is nil if the value is computed.
	Column *schema.Node
	// Edges are sorted, and by turns start and end a run of the set. A key is in it if an odd number are at or below it.
	Edges []scalar.Key
	// Null is set in the test for null, which has no edges.
	Null bool
}

// passed counts the edges at or below k.
func (t *Test) passed(k scalar.Key) int {
	return sort.Search(len(t.Edges), func(i int) bool { return t.Edges[i].Compare(k) > 0 })
}

// Overlaps reports whether a value within r may pass.
func (t *Test) Overlaps(r stats.Range) bool {
	if t.Null {
		return !r.NoNulls
	}
	passed := t.passed(r.Min)
	return !r.NoValues && (passed&1 == 1 || passed < t.passed(r.Max))
}

// Below returns the condition that a column is less than a key.
func Below(n *schema.Node, limit scalar.Key) *Expression {
	operand := term{node: reference{column: n}, typ: n.Type}
	return &Expression{root: operand.among(less, limit), columns: []*schema.Node{n}}
}

func mayHold(n node, possible func(*Test) bool) bool {
	switch n := n.(type) {
	case *constant:
		return n.truths()[0] == yes
	case *membership:
		return n.Column == nil || possible(&n.Test)
	case *nullTest:
		return n.Column == nil || possible(&n.Test)
	case *junction:
		isOr := n.decisive == yes
		return isOr == slices.ContainsFunc(n.parts, func(part node) bool { return mayHold(part, possible) == isOr })
	default:
		return true
	}
}

func columnOf(n node) *schema.Node {
	r, _ := n.(reference)
	return r.column
}

// nullTest is IS NULL, or else IS NOT NULL.
type nullTest struct {
	Test
	operand node
}

func newNullTest(operand node, wantsNull bool) *nullTest {
	t := &nullTest{Test{Column: columnOf(operand), Null: wantsNull}, operand}
	if !wantsNull {
		t.Edges = []scalar.Key{scalar.Lowest}
	}
	if t.Column != nil {
		t.operand = reference{column: t.Column, outline: true}
	}
	return t
}

func (t *nullTest) eval(s *scope, rows []int32) vector {
	truths := make([]int32, len(rows))
	for i, slot := range t.operand.eval(s, rows).slots {
		truth := no
		if slot == null == t.Null {
			truth = yes
		}
		truths[i] = truth
	}
	return vector{slots: truths, values: truthValues}
}

// membership is null for a null, and otherwise whether the value is in the set.
type membership struct {
	Test
	operand node
	// wordEdges are the edges as whole words, for the types that are one.
	wordEdges []int64
}

// among returns whether t stands in a relation to one of keys. Only equality takes several.
func (t term) among(r relation, keys ...scalar.Key) term {
	var edges []scalar.Key
	slices.SortFunc(keys, scalar.Key.Compare)
	if r.holds(-1) {
		edges = append(edges, scalar.Lowest)
	}
	for _, k := range slices.CompactFunc(keys, func(a, b scalar.Key) bool { return a.Compare(b) == 0 }) {
		if r.holds(-1) != r.holds(0) {
			edges = append(edges, k)
		}
		if r.holds(0) != r.holds(+1) {
			edges = append(edges, k.Next())
		}
	}
	return t.fold(newMembership(t.node, edges), booleanType, t)
}

func newMembership(operand node, edges []scalar.Key) *membership {
	t := &membership{Test: Test{Column: columnOf(operand), Edges: edges}, operand: operand}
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

func (t *membership) complement() *membership {
	if len(t.Edges) > 0 && t.Edges[0].Compare(scalar.Lowest) == 0 {
		return newMembership(t.operand, t.Edges[1:])
	}
	return newMembership(t.operand, slices.Concat([]scalar.Key{scalar.Lowest}, t.Edges))
}

func (t *membership) eval(s *scope, rows []int32) vector {
	v := t.operand.eval(s, rows)
	truths := slices.Clone(v.slots)
	switch {
	case v.values == nil:
	case isText(v.values.Leaf.Type):
		t.searchTexts(v.values, truths)
	case v.values.Offsets != nil:
		for i, slot := range truths {
			if slot != null {
				truths[i] = int32(t.passed(scalar.At(v.values, int(slot))) & 1)
			}
		}
	case len(t.wordEdges) == 1 || len(t.wordEdges) == 2 && t.wordEdges[0] < t.wordEdges[1]:
		t.testRun(v.values, truths)
	default:
		t.searchWords(v.values, truths)
	}
	return vector{slots: truths, values: truthValues}
}

// testRun replaces slots with their truths, for a set that is one run of words.
func (t *membership) testRun(c *column.Column, slots []int32) {
	first, last := t.wordEdges[0], int64(math.MaxInt64)
	if len(t.wordEdges) == 2 {
		last = t.wordEdges[1] - 1
	}
	words, floating := c.Words, c.Leaf.Type.IsFloating()
	for i, slot := range slots {
		if slot == null {
			continue
		}
		word, truth := words[slot], no
		if floating {
			word = scalar.FloatOrder(word)
		}
		if uint64(word-first) <= uint64(last-first) {
			truth = yes
		}
		slots[i] = truth
	}
}

// searchWords is [membership.testRun] for any set.
func (t *membership) searchWords(c *column.Column, slots []int32) {
	words, floating := c.Words, c.Leaf.Type.IsFloating()
	for i, slot := range slots {
		if slot == null {
			continue
		}
		word := words[slot]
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
		slots[i] = int32(passed & 1)
	}
}

// searchTexts is [membership.searchWords] for strings and binaries, among which the lowest key is the empty one.
func (t *membership) searchTexts(c *column.Column, slots []int32) {
	for i, slot := range slots {
		if slot == null {
			continue
		}
		text, passed, end := c.Bytes(int(slot)), 0, len(t.Edges)
		for passed < end {
			if middle := (passed + end) / 2; bytes.Compare(t.Edges[middle].Bytes, text) <= 0 {
				passed = middle + 1
			} else {
				end = middle
			}
		}
		slots[i] = int32(passed & 1)
	}
}
