package expr

import (
	"maps"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// node is a step of an evaluation.
type node interface {
	// eval returns a value for each of the given rows of a scope, which are in ascending order.
	eval(s *scope, rows []int32) vector
}

// evaluation is one pass over a batch.
type evaluation struct {
	batch  *column.Batch
	loaded map[reference]vector
	failed map[int32]error
	// room is the bytes that may still be computed. Below 0, the result is worthless.
	room int64
}

// scope is the rows of the batch, or else the values of a variable, each of which belongs to a row of the outer scope.
type scope struct {
	*evaluation
	outer    *scope
	owners   []int32
	variable *variable
	values   vector
}

// entryBytes is what an element of an array is taken to cost in each vector or leaf.
const entryBytes = 12

func newScope(batch *column.Batch, budget int64) *scope {
	return &scope{evaluation: &evaluation{batch: batch, room: min(budget, column.MaxSize)}}
}

func (s *scope) inner(v *variable, values vector, owners []int32) *scope {
	return &scope{s.evaluation, s, owners, v, values}
}

func (e *evaluation) spend(bytes int64) bool {
	e.room -= bytes
	return e.room >= 0
}

func (s *scope) fail(row int32, err error) {
	for ; s.outer != nil; s = s.outer {
		row = s.owners[row]
	}
	if s.failed == nil {
		s.failed = map[int32]error{}
	}
	if s.failed[row] == nil {
		s.failed[row] = err
	}
}

func (e *evaluation) failures() (failures []Failure) {
	for _, row := range slices.Sorted(maps.Keys(e.failed)) {
		failures = append(failures, Failure{int(row), e.failed[row]})
	}
	return failures
}

// constant has one value.
type constant struct{ vector }

func (c *constant) eval(_ *scope, rows []int32) vector {
	v := c.vector
	if v.slots[0] == 0 && len(rows) <= sharedSlots {
		v.slots = sharedZeros[:len(rows):len(rows)]
	} else {
		v.slots = repeat(v.slots[0], len(rows))
	}
	return v
}

// unseen is a field that the schema lacks. It is null, but not a constant: what it leads to may fail on no row at all.
type unseen struct{}

func (unseen) eval(_ *scope, rows []int32) vector { return vector{slots: repeat(null, len(rows))} }

// reference is a column, or a field that has only structs above it.
type reference struct {
	column *schema.Node
	// outline leaves out what is inside the values.
	outline bool
}

func (r reference) eval(s *scope, rows []int32) vector {
	v, ok := s.loaded[r]
	if !ok {
		if n := s.batch.Schema.Find(r.column); r.outline {
			v = loadOutline(s.batch, n)
		} else {
			v = load(s.batch, n)
		}
		if s.loaded == nil {
			s.loaded = map[reference]vector{}
		}
		s.loaded[r] = v
	}
	if s.outer == nil && len(rows) == len(v.slots) {
		return v
	}
	for ; s.outer != nil; s = s.outer {
		rows = pick(s.owners, rows)
	}
	return v.take(rows)
}

// variable is the parameter of a lambda, or a value that is used twice.
type variable struct {
	name string
	typ  schema.Type
}

func (v *variable) eval(s *scope, rows []int32) vector {
	for ; s.variable != v; s = s.outer {
		rows = pick(s.owners, rows)
	}
	return s.values.take(rows)
}

// let computes a value once, for a body that uses it several times.
type let struct {
	variable    *variable
	value, body node
}

func (l *let) eval(s *scope, rows []int32) vector {
	return l.body.eval(s.inner(l.variable, l.value.eval(s, rows), rows), sequence(len(rows)))
}

// strict computes something that is null if an argument is. As in Spark, a null spares a row the later arguments.
type strict struct {
	arguments []node
	// compute gets at least one row, and no null.
	compute func(s *scope, rows []int32, arguments []vector) vector
}

func (c *strict) eval(s *scope, rows []int32) vector {
	count, positions := len(rows), sequence(len(rows))
	arguments := make([]vector, 0, len(c.arguments))
	for _, argument := range c.arguments {
		v := argument.eval(s, rows)
		arguments = append(arguments, v)
		if present := v.present(); len(present) < len(rows) {
			rows, positions = pick(rows, present), pick(positions, present)
			for i := range arguments {
				arguments[i] = arguments[i].take(present)
			}
		}
	}
	if len(rows) == 0 {
		return vector{slots: repeat(null, count)}
	}
	return c.compute(s, rows, arguments).spread(positions, count)
}

// lenient is [strict] for what takes nulls too.
type lenient strict

func (c *lenient) eval(s *scope, rows []int32) vector {
	arguments := make([]vector, len(c.arguments))
	for i, argument := range c.arguments {
		arguments[i] = argument.eval(s, rows)
	}
	return c.compute(s, rows, arguments)
}

// junction is an AND or an OR. Each part sees only the rows that those before it left open.
type junction struct {
	// decisive is the truth that settles a row: no for AND, and yes for OR.
	decisive int32
	parts    []node
}

// truthTables has AND and then OR. Both operands count from null, so that no branch depends on a value.
var truthTables = [2][3][3]int32{
	{{null, no, null}, {no, no, no}, {null, no, yes}},
	{{null, null, yes}, {null, no, yes}, {yes, yes, yes}},
}

func (j *junction) eval(s *scope, rows []int32) vector {
	result, table := slices.Clone(j.parts[0].eval(s, rows).truths()), &truthTables[j.decisive]
	for _, part := range j.parts[1:] {
		open, reached := sequence(len(rows)), rows
		if !isCheap(part) {
			open = j.open(result)
			reached = pick(rows, open)
		}
		for i, truth := range part.eval(s, reached).truths() {
			result[open[i]] = table[result[open[i]]-null][truth-null]
		}
	}
	return vector{slots: result, values: truthValues}
}

func (j *junction) open(truths []int32) []int32 {
	positions, count := make([]int32, len(truths)), 0
	for i, truth := range truths {
		positions[count] = int32(i)
		if truth != j.decisive {
			count++
		}
	}
	return positions[:count]
}

// isCheap reports whether a condition never fails, and takes less time for all rows than choosing some would.
func isCheap(n node) bool {
	switch n := n.(type) {
	case *membership:
		return n.Column != nil && !n.Column.Type.IsBytes()
	case *nullTest:
		return n.Column != nil
	default:
		return false
	}
}

// choice is CASE, if and coalesce: the value of the first branch that a row takes, or else null.
type choice struct {
	typ      schema.Type
	branches []branch
}

// branch is taken if when is true. Without a condition, it is taken if its value is not null.
type branch struct{ when, then node }

func (c *choice) eval(s *scope, rows []int32) vector {
	open, sources := sequence(len(rows)), repeat(null, len(rows))
	var parts []vector
	var count int32
	for _, b := range c.branches {
		var v vector
		var taken, rest []int32
		if reached := pick(rows, open); b.when == nil {
			v = b.then.eval(s, reached)
			taken, rest = divide(open, func(i int) bool { return !v.isNull(i) })
			v = v.take(v.present())
		} else {
			truths := b.when.eval(s, reached).truths()
			taken, rest = divide(open, func(i int) bool { return truths[i] == yes })
			v = b.then.eval(s, pick(rows, taken))
		}
		if len(taken) == len(rows) {
			return v
		}
		for _, position := range taken {
			sources[position], count = count, count+1
		}
		parts, open = append(parts, v), rest
		if len(open) == 0 {
			break
		}
	}
	return s.join(c.typ, parts).take(sources)
}

func divide(positions []int32, takes func(i int) bool) (taken, rest []int32) {
	for i, position := range positions {
		if takes(i) {
			taken = append(taken, position)
		} else {
			rest = append(rest, position)
		}
	}
	return taken, rest
}
