package filter

import (
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

type condition interface {
	// narrow clears keep for each row for which the condition is false or null.
	narrow(batch *column.Batch, keep []bool)
	// mayHold reports whether the condition can be true, given which of its tests can.
	mayHold(possible func(*Test) bool) bool
}

type constant bool

func (c constant) narrow(_ *column.Batch, keep []bool) {
	if !c {
		clear(keep)
	}
}

func (c constant) mayHold(func(*Test) bool) bool { return bool(c) }

type allOf []condition

func (all allOf) narrow(batch *column.Batch, keep []bool) {
	for _, c := range all {
		c.narrow(batch, keep)
	}
}

func (all allOf) mayHold(possible func(*Test) bool) bool {
	return !slices.ContainsFunc(all, func(c condition) bool { return !c.mayHold(possible) })
}

type anyOf []condition

func (options anyOf) narrow(batch *column.Batch, keep []bool) {
	undecided, passed := slices.Clone(keep), make([]bool, len(keep))
	clear(keep)
	for _, c := range options {
		copy(passed, undecided)
		c.narrow(batch, passed)
		for row, ok := range passed {
			if ok {
				keep[row], undecided[row] = true, false
			}
		}
	}
}

func (options anyOf) mayHold(possible func(*Test) bool) bool {
	return slices.ContainsFunc(options, func(c condition) bool { return c.mayHold(possible) })
}

// join returns the AND of parts, or else their OR.
func join(and bool, parts ...condition) condition {
	switch {
	case len(parts) == 1:
		return parts[0]
	case and:
		return allOf(parts)
	default:
		return anyOf(parts)
	}
}

// relation is the outcomes of a comparison that make it true.
type relation uint8

const (
	less relation = 1 << iota
	equal
	greater
)

func (r relation) holds(order int) bool { return r>>(order+1)&1 == 1 }

func (r relation) negatedIf(negated bool) relation {
	if negated {
		return r ^ (less | equal | greater)
	}
	return r
}

// mirrored is the relation with its operands swapped.
func (r relation) mirrored() relation { return r&equal | r&less<<2 | r&greater>>2 }

// pair compares two columns.
type pair struct {
	left, right *schema.Node
	relation    relation
}

func (p pair) narrow(batch *column.Batch, keep []bool) {
	left, right := batch.Columns[batch.Schema.Find(p.left).FirstLeaf], batch.Columns[batch.Schema.Find(p.right).FirstLeaf]
	key := scalar.At
	if p.left.Type.IsFloating() != p.right.Type.IsFloating() {
		key = func(c *column.Column, row int) scalar.Key { return scalar.Float(scalar.Number(c, row)) }
	}
	for row := range keep {
		keep[row] = keep[row] && !left.IsNull(row) && !right.IsNull(row) && p.relation.holds(key(left, row).Compare(key(right, row)))
	}
}

func (pair) mayHold(func(*Test) bool) bool { return true }

// areComparable reports whether [pair] can compare columns of these types.
func areComparable(a, b schema.Type) bool {
	if scalar.IsNumber(a) && scalar.IsNumber(b) {
		return a.IsFloating() || b.IsFloating() || a.Scale == b.Scale && a.IsWide() == b.IsWide()
	}
	return a.Kind == b.Kind && !a.IsNested()
}
