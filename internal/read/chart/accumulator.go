package chart

import (
	"math"
	"math/big"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// accumulator is what a measure keeps of each cell's values, beside their count.
type accumulator interface {
	// resize makes room for so many cells.
	resize(cells int)
	// add puts the value of each of rows, which is not null, in the cell at the same place.
	add(cells []id, c *column.Column, rows []uint32)
	// merge adds each cell of another accumulator of the same measure to the one that into names, if any.
	merge(from accumulator, into []id)
	// number is the result of a cell that has values, roughly, or 1 if it is not a number.
	number(cell id) float64
	// result is that of a cell that has values. A sum is divided by the share of the rows that were seen.
	result(cell id, share *big.Rat) scalar.Cell
}

// newAccumulator returns nil for a count.
func newAccumulator(m measure) accumulator {
	switch {
	case m.function == count:
		return nil
	case m.function == distinctCount:
		return &distinct{}
	case m.function == minimum:
		return &extremes{t: m.node.Type, direction: -1}
	case m.function == maximum:
		return &extremes{t: m.node.Type, direction: +1}
	case m.node.Type.IsFloating():
		return &floatSums{}
	default:
		return &exactSums{scale: m.node.Type.Scale}
	}
}

// states has one for each cell.
type states[T any] []T

func (s *states[T]) resize(cells int) { *s = append(*s, make([]T, cells-len(*s))...) }

// each pairs the states of from with those that they are merged into.
func (s states[T]) each(from states[T], into []id, merge func(to, from *T)) {
	for cell, target := range into {
		if target >= 0 {
			merge(&s[target], &from[cell])
		}
	}
}

// floatSum keeps what rounding loses, so that the order in which rows arrive seldom shows in the result.
type floatSum struct{ rounded, lost float64 }

func (s *floatSum) add(x float64) {
	next := s.rounded + x
	taken := next - s.rounded
	s.rounded, s.lost = next, s.lost+((s.rounded-(next-taken))+(x-taken))
}

func (s floatSum) value() float64 {
	if math.IsInf(s.rounded, 0) {
		return s.rounded
	}
	return s.rounded + s.lost
}

type floatSums struct{ states[floatSum] }

func (f *floatSums) add(cells []id, c *column.Column, rows []uint32) {
	for i, row := range rows {
		f.states[cells[i]].add(c.Float(int(row)))
	}
}

func (f *floatSums) merge(from accumulator, into []id) {
	f.each(from.(*floatSums).states, into, func(to, from *floatSum) {
		to.add(from.rounded)
		to.lost += from.lost
	})
}

func (f *floatSums) number(cell id) float64 { return f.states[cell].value() }

func (f *floatSums) result(cell id, share *big.Rat) scalar.Cell {
	divisor, _ := share.Float64()
	return double(f.number(cell) / divisor)
}

func double(f float64) scalar.Cell {
	return scalar.Cell{Kind: schema.Double, Text: scalar.FloatText(f, 64)}
}

// exactSum is word plus spilled, which takes what would overflow.
type exactSum struct {
	word    int64
	spilled *big.Int
}

func (s *exactSum) add(n int64) {
	if next := s.word + n; (next^s.word)&(next^n) >= 0 {
		s.word = next
	} else {
		s.spill(big.NewInt(n))
	}
}

func (s *exactSum) spill(n *big.Int) {
	s.spilled, s.word = n.Add(n, s.value()), 0
}

func (s *exactSum) value() *big.Int {
	n := big.NewInt(s.word)
	if s.spilled != nil {
		n.Add(n, s.spilled)
	}
	return n
}

type exactSums struct {
	states[exactSum]
	scale int
}

func (e *exactSums) add(cells []id, c *column.Column, rows []uint32) {
	for i, row := range rows {
		if c.Offsets == nil {
			e.states[cells[i]].add(c.Words[row])
		} else {
			e.states[cells[i]].spill(c.Unscaled(int(row)))
		}
	}
}

func (e *exactSums) merge(from accumulator, into []id) {
	e.each(from.(*exactSums).states, into, func(to, from *exactSum) {
		if from.spilled == nil {
			to.add(from.word)
		} else {
			to.spill(from.value())
		}
	})
}

func (e *exactSums) number(cell id) float64 {
	unscaled := float64(e.states[cell].word)
	if e.states[cell].spilled != nil {
		unscaled, _ = e.states[cell].value().Float64()
	}
	return unscaled / math.Pow10(e.scale)
}

func (e *exactSums) result(cell id, share *big.Rat) scalar.Cell {
	return scaledUp(e.states[cell].value(), e.scale, share)
}

// scaledUp divides a decimal by share, and rounds it to the same scale.
func scaledUp(unscaled *big.Int, scale int, share *big.Rat) scalar.Cell {
	if share.IsInt() {
		return scalar.Cell{Kind: schema.Decimal, Text: column.DecimalText(unscaled, scale)}
	}
	number := new(big.Rat).SetFrac(unscaled, scalar.PowerOfTen(scale))
	return scalar.Cell{Kind: schema.Decimal, Text: number.Quo(number, share).FloatString(scale)}
}

type extreme struct {
	key   scalar.Key
	isSet bool
}

type extremes struct {
	states[extreme]
	t schema.Type
	// direction is -1 for a minimum and +1 for a maximum.
	direction int
}

func (e *extremes) offer(to *extreme, key scalar.Key) {
	if !to.isSet || key.Compare(to.key) == e.direction {
		*to = extreme{key.Clone(), true}
	}
}

func (e *extremes) add(cells []id, c *column.Column, rows []uint32) {
	for i, row := range rows {
		e.offer(&e.states[cells[i]], scalar.At(c, int(row)))
	}
}

func (e *extremes) merge(from accumulator, into []id) {
	e.each(from.(*extremes).states, into, func(to, from *extreme) {
		if from.isSet {
			e.offer(to, from.key)
		}
	})
}

func (e *extremes) number(cell id) float64 {
	if !scalar.IsNumber(e.t) {
		return 1
	}
	return scalar.Number(e.states[cell].key.Column(e.t), 0)
}

func (e *extremes) result(cell id, _ *big.Rat) scalar.Cell { return e.states[cell].key.Cell(e.t) }

// distinct counts exactly, by keeping each pair of a cell and a value.
type distinct struct {
	states[int64]
	values, pairs dictionary
	ids           states[id]
}

func (d *distinct) note(cell, value id) {
	if known := d.pairs.len(); int(d.pairs.ofWord(pair(cell, value))) == known {
		d.states[cell]++
	}
}

func (d *distinct) add(cells []id, c *column.Column, rows []uint32) {
	d.ids = d.ids[:0]
	d.ids.resize(len(rows))
	d.values.ofColumn(d.ids, c, rows)
	for i, value := range d.ids {
		d.note(cells[i], value)
	}
}

func (d *distinct) merge(from accumulator, into []id) {
	other := from.(*distinct)
	values := d.values.addAll(&other.values)
	for _, word := range other.pairs.words {
		if cell, value := unpair(word); into[cell] >= 0 {
			d.note(into[cell], values[value])
		}
	}
}

func (d *distinct) number(cell id) float64 { return float64(d.states[cell]) }

func (d *distinct) result(cell id, _ *big.Rat) scalar.Cell {
	return scalar.Key{Word: d.states[cell]}.Cell(schema.Type{Kind: schema.Long})
}
