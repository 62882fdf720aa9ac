package chart

import (
	"cmp"
	"context"
	"math/big"
	"slices"
	"strconv"
	"sync"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/read/query"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
)

// At most maxParts goroutines aggregate at once, and each keeps about partSize entries of its own.
const (
	maxParts = 8
	partSize = 250_000
)

// Chart is a result, with rows and columns in the order of their values.
type Chart struct {
	// Report is that of the pass that aggregated. Choosing a span for bins takes another.
	Report query.Report

	spec   spec
	sample qbeast.Sample
	// A split that was not given has one label, which is null.
	rows, columns []scalar.Cell
	// gathered counts the last columns, which stand for null and for the others.
	gathered int
	// buckets has each row's index, if the rows have a span or are times.
	buckets []int64
	// cells[row*len(columns)+column] has each measure's result, or nil if no row of the table fell there.
	cells [][]scalar.Cell
}

// Run reads the rows of a plan, and pivots them as text says. text is a chart or a timechart.
func Run(ctx context.Context, plan *query.Plan, text string) (*Chart, error) {
	s, err := parse(text, plan.State.Schema, plan.State.Index.Settings.Columns)
	if err != nil {
		return nil, fault.Usagef("the chart: %w", err)
	}
	for _, split := range []*split{&s.row, &s.column} {
		if err := split.chooseSpan(ctx, plan); err != nil {
			return nil, err
		}
	}
	all, report, err := s.aggregate(ctx, plan)
	if err != nil {
		return nil, err
	}
	c := &Chart{Report: report, spec: *s, sample: plan.Sample}
	return c, c.fill(all.limited())
}

// aggregate has each goroutine fill a grid of its own, which joins the result at the end, or when it grows large.
func (s *spec) aggregate(ctx context.Context, plan *query.Plan) (*grid, query.Report, error) {
	empty := func() *grid { return newGrid(s, &dictionary{}, &dictionary{}) }
	var mutex sync.Mutex
	// A reader stays with one part, which then knows the codes of its file.
	all, parts := empty(), make([]struct {
		sync.Mutex
		*grid
	}, maxParts)
	for i := range parts {
		parts[i].grid = empty()
	}
	splits, measured := s.columns()
	report, err := plan.EachGrouped(ctx, splits, measured, func(rows query.Rows) error {
		part := &parts[rows.Reader%len(parts)]
		part.Lock()
		defer part.Unlock()
		if err := part.add(rows); err != nil || part.kept() < partSize {
			return err
		}
		mutex.Lock()
		defer mutex.Unlock()
		err := all.addAll(part.grid)
		part.grid = empty()
		return err
	})
	for i := 0; i < len(parts) && err == nil; i++ {
		err = all.addAll(parts[i].grid)
	}
	return all, report, err
}

// limited returns a grid in which the columns past the limit are one, or gone.
func (g *grid) limited() *grid {
	s := g.spec
	if s.limit == 0 || g.columns.len() <= s.limit {
		return g
	}
	totals := make([]floatSum, g.columns.len())
	for cell, word := range g.cells.words {
		if _, column := unpair(word); column >= 0 {
			totals[column].add(g.number(0, id(cell)))
		}
	}
	ranks := func(a, b id) int {
		order := scalar.Float(totals[b].value()).Compare(scalar.Float(totals[a].value()))
		if s.fromBottom {
			order = -order
		}
		if order == 0 {
			return s.column.key(g.columns, a).Compare(s.column.key(g.columns, b))
		}
		return order
	}
	rest := droppedID
	if s.useOther {
		rest = otherID
	}
	places := slices.Repeat([]id{rest}, len(totals))
	for _, column := range first(s.limit, id(len(totals)), ranks) {
		places[column] = column
	}
	limited := newGrid(s, g.rows, g.columns)
	limited.merge(g, func(row, column id) (id, id) {
		if column >= 0 {
			column = places[column]
		}
		return row, column
	})
	return limited
}

// first returns the n lowest of the ids below end, without sorting them all.
func first(n int, end id, compare func(a, b id) int) (best []id) {
	isCut := false
	for i := range end {
		if !isCut || compare(i, best[n-1]) < 0 {
			best = append(best, i)
		}
		if len(best) == 2*n || i == end-1 {
			slices.SortFunc(best, compare)
			best, isCut = best[:n], true
		}
	}
	return best
}

func (c *Chart) fill(g *grid) error {
	rowAt, columnAt := map[id]int{}, map[id]int{}
	var rows, columns, gathered []id
	for _, word := range g.cells.words {
		row, column := unpair(word)
		if _, seen := rowAt[row]; !seen {
			rowAt[row], rows = 0, append(rows, row)
		}
		if _, seen := columnAt[column]; !seen && column >= 0 {
			columns = append(columns, column)
		} else if !seen {
			gathered = append(gathered, column)
		}
		columnAt[column] = 0
		if err := checkCells(len(rowAt), len(columnAt), len(g.accumulators)); err != nil {
			return err
		}
	}

	c.spec.row.sort(g.rows, rows)
	for at, row := range rows {
		rowAt[row], c.rows = at, append(c.rows, c.spec.row.label(g.rows, row))
		if c.spec.row.buckets != nil || c.isOverTime() {
			c.buckets = append(c.buckets, g.rows.words[row])
		}
	}
	c.spec.column.sort(g.columns, columns)
	for at, column := range columns {
		columnAt[column], c.columns = at, append(c.columns, c.spec.column.label(g.columns, column))
	}
	c.gathered = len(gathered)
	slices.SortFunc(gathered, func(a, b id) int { return cmp.Compare(b, a) })
	for _, column := range gathered {
		name := map[id]string{nullID: c.spec.nullText, otherID: c.spec.otherText}[column]
		columnAt[column], c.columns = len(c.columns), append(c.columns, uniqueName(c.columns, name))
	}
	if c.spec.column.node == nil {
		c.columns = []scalar.Cell{{}} // Also if there are no rows.
	}

	// The fraction is taken as it was written: 0.1 is a tenth.
	share, _ := new(big.Rat).SetString(strconv.FormatFloat(float64(c.sample), 'e', -1, 64))
	c.cells = make([][]scalar.Cell, len(c.rows)*len(c.columns))
	for cell, word := range g.cells.words {
		row, column := unpair(word)
		results := make([]scalar.Cell, len(g.accumulators))
		for measure := range results {
			results[measure] = g.result(measure, id(cell), share)
		}
		c.cells[rowAt[row]*len(c.columns)+columnAt[column]] = results
	}
	return nil
}

// uniqueName returns name, in parentheses if it is taken.
func uniqueName(taken []scalar.Cell, name string) scalar.Cell {
	for slices.ContainsFunc(taken, func(c scalar.Cell) bool { return c.Text == name }) {
		name = "(" + name + ")"
	}
	return scalar.String(name)
}

// emptyResult is the result of a cell without values.
func (m measure) emptyResult() scalar.Cell {
	if m.function == count || m.function == distinctCount {
		return scalar.Cell{Kind: schema.Long, Text: "0"}
	}
	return scalar.Cell{}
}
