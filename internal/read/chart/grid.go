package chart

import (
	"math/big"
	"math/bits"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/read/query"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
)

const (
	// maxCells is the most rows times columns times measures in a result.
	maxCells = 1_000_000
	// maxKept bounds memory: the cells before the limit applies, plus the values that distinct counts remember.
	maxKept = 10_000_000
	// maxPlaces is the most pairs of a row and a column whose cells are found by position, which is faster than hashing.
	maxPlaces = 1 << 18
)

// grid has the measures of some rows, for each pair of a row and a column that they fall in.
type grid struct {
	spec          *spec
	rows, columns *dictionary
	cells         dictionary
	// For each measure, counts has the number of values in each cell.
	counts       []states[int64]
	accumulators []accumulator

	// places has each cell plus one, or 0, at row<<shift + column + 1.
	places states[id]
	shift  int

	// Scratch memory, with a place for each row of a batch.
	selected, measured         []uint32
	rowIDs, columnIDs, cellIDs []id
}

func newGrid(s *spec, rows, columns *dictionary) *grid {
	g := &grid{spec: s, rows: rows, columns: columns, counts: make([]states[int64], len(s.measures))}
	for _, m := range s.measures {
		g.accumulators = append(g.accumulators, newAccumulator(m))
	}
	return g
}

func (g *grid) add(rows query.Rows) error {
	rows.Selected = g.countable(rows)
	n := len(rows.Selected)
	if n == 0 {
		return nil
	}
	g.rowIDs, g.columnIDs, g.cellIDs = slices.Grow(g.rowIDs[:0], n)[:n], slices.Grow(g.columnIDs[:0], n)[:n], slices.Grow(g.cellIDs[:0], n)[:n]
	if err := g.spec.row.number(g.rowIDs, g.rows, rows); err != nil {
		return err
	}
	if err := g.numberCells(rows); err != nil {
		return err
	}
	g.resize()
	for i, m := range g.spec.measures {
		var c *column.Column
		cells, selected := g.cellIDs, rows.Selected
		if m.node != nil {
			c = rows.Column(m.node)
			cells, selected = g.withValues(c, selected)
		}
		counts := g.counts[i]
		for _, cell := range cells {
			counts[cell]++
		}
		if g.accumulators[i] != nil {
			g.accumulators[i].add(cells, c, selected)
		}
	}
	return g.checkSize()
}

// numberCells fills cellIDs, after rowIDs.
func (g *grid) numberCells(rows query.Rows) error {
	if g.spec.column.node == nil { // Each row has one cell, which gets the same number.
		for only := g.columns.ofWord(0); g.cells.len() < g.rows.len(); {
			g.cells.ofWord(pair(id(g.cells.len()), only))
		}
		copy(g.cellIDs, g.rowIDs)
		return nil
	}
	err := g.spec.column.number(g.columnIDs, g.columns, rows)
	if err != nil {
		return err
	}
	shift := bits.Len(uint(g.columns.len()))
	if g.rows.len()<<shift > maxPlaces {
		for i, row := range g.rowIDs {
			g.cellIDs[i] = g.cells.ofWord(pair(row, g.columnIDs[i]))
		}
		return nil
	}
	if shift != g.shift {
		g.shift, g.places = shift, g.places[:0]
	}
	g.places.resize(g.rows.len() << shift)
	places, columns, cells := g.places, g.columnIDs[:len(g.rowIDs)], g.cellIDs[:len(g.rowIDs)]
	for i, row := range g.rowIDs {
		place := &places[row<<(shift&31)+columns[i]-nullID]
		if *place == 0 {
			*place = g.cells.ofWord(pair(row, columns[i])) + 1
		}
		cells[i] = *place - 1
	}
	return nil
}

// countable returns the rows that have a place in the chart, and a value for some measure.
func (g *grid) countable(rows query.Rows) []uint32 {
	g.selected = append(g.selected[:0], rows.Selected...)
	dropIfAllNull := func(columns ...*column.Column) {
		if !slices.ContainsFunc(columns, func(c *column.Column) bool { return !c.HasNulls() }) {
			g.selected = slices.DeleteFunc(g.selected, func(row uint32) bool {
				return !slices.ContainsFunc(columns, func(c *column.Column) bool { return !c.IsNull(int(row)) })
			})
		}
	}
	if n := g.spec.row.node; n != nil {
		dropIfAllNull(rows.Column(n))
	}
	if n := g.spec.column.node; n != nil && !g.spec.useNull {
		dropIfAllNull(rows.Column(n))
	}
	var measured []*column.Column
	for _, m := range g.spec.measures {
		if m.node == nil {
			return g.selected
		}
		measured = append(measured, rows.Column(m.node))
	}
	dropIfAllNull(measured...)
	return g.selected
}

// withValues returns those of rows in which c is not null, and their cells.
func (g *grid) withValues(c *column.Column, rows []uint32) (cells []id, _ []uint32) {
	if !c.HasNulls() {
		return g.cellIDs, rows
	}
	cells, g.measured = g.rowIDs[:0], g.measured[:0]
	for i, row := range rows {
		if !c.IsNull(int(row)) {
			cells, g.measured = append(cells, g.cellIDs[i]), append(g.measured, row)
		}
	}
	return cells, g.measured
}

func (g *grid) resize() {
	for i, t := range g.accumulators {
		g.counts[i].resize(g.cells.len())
		if t != nil {
			t.resize(g.cells.len())
		}
	}
}

// checkSize refuses a chart as soon as the rows seen so far make it too large.
func (g *grid) checkSize() error {
	columns := max(g.columns.len(), 1)
	if g.spec.limit > 0 {
		columns = min(columns, g.spec.limit)
	}
	rows := g.rows.len()
	if columns < g.columns.len() && !g.spec.useOther {
		rows = 1 // A row may yet go with the columns that it has cells in.
	}
	if err := checkCells(rows, columns, len(g.accumulators)); err != nil {
		return err
	}
	if g.kept() > maxKept {
		return fault.Usagef("the chart has more than %s cells and distinct values to keep before its limit applies; "+
			"narrow it with --where, or use a SQL engine", humanize.Comma(maxKept))
	}
	return nil
}

// kept counts what takes memory.
func (g *grid) kept() int {
	n := g.cells.len() * len(g.accumulators)
	for _, t := range g.accumulators {
		if d, ok := t.(*distinct); ok {
			n += d.pairs.len()
		}
	}
	return n
}

func checkCells(rows, columns, measures int) error {
	if rows*columns*measures > maxCells {
		return fault.Usagef("the chart has more than %s cells; give a wider span or a lower limit, or narrow it with --where", humanize.Comma(maxCells))
	}
	return nil
}

// addAll adds a grid of other rows.
func (g *grid) addAll(other *grid) error {
	rows, columns := g.rows.addAll(other.rows), g.columns.addAll(other.columns)
	g.merge(other, func(row, column id) (id, id) {
		if column >= 0 {
			column = columns[column]
		}
		return rows[row], column
	})
	return g.checkSize()
}

// merge adds each cell of another grid to the one that place names.
func (g *grid) merge(other *grid, place func(row, column id) (id, id)) {
	into := make([]id, other.cells.len())
	for cell, word := range other.cells.words {
		row, column := place(unpair(word))
		into[cell] = droppedID
		if column != droppedID {
			into[cell] = g.cells.ofWord(pair(row, column))
		}
	}
	g.resize()
	for i, t := range g.accumulators {
		g.counts[i].each(other.counts[i], into, func(to, from *int64) { *to += *from })
		if t != nil {
			t.merge(other.accumulators[i], into)
		}
	}
}

// number is a measure's result in a cell, roughly. It is 0 if the cell has no values.
func (g *grid) number(measure int, cell id) float64 {
	switch n := float64(g.counts[measure][cell]); {
	case n == 0 || g.accumulators[measure] == nil:
		return n
	case g.spec.measures[measure].function == average:
		return g.accumulators[measure].number(cell) / n
	default:
		return g.accumulators[measure].number(cell)
	}
}

// result is a measure's result in a cell, given the share of the rows that were seen.
func (g *grid) result(measure int, cell id, share *big.Rat) scalar.Cell {
	switch m, n := g.spec.measures[measure], g.counts[measure][cell]; {
	case n == 0:
		return m.emptyResult()
	case m.function == count:
		return scaledUp(big.NewInt(n), 0, share)
	case m.function == average:
		return double(g.number(measure, cell))
	default:
		return g.accumulators[measure].result(cell, share)
	}
}
