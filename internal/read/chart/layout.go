package chart

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/read/query"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
)

// Table is a chart laid out in rows: first its labels, then its results.
type Table struct {
	Header []scalar.Cell
	Rows   [][]scalar.Cell

	chart *Chart
	// labels counts the columns before the results, and measures has the measure of each column after them.
	labels   int
	measures []int
}

func (c *Chart) at(row, column, measure int) scalar.Cell {
	if row == emptyRow || c.cells[row*len(c.columns)+column] == nil {
		return c.spec.measures[measure].emptyResult()
	}
	return c.cells[row*len(c.columns)+column][measure]
}

// Pivoted has a row for each value of the row split, and a column for each measure and value of the column split.
func (c *Chart) Pivoted() *Table {
	t := &Table{chart: c}
	for measure, m := range c.spec.measures {
		for _, label := range c.columns {
			if label.IsNull() {
				label = scalar.String(m.name)
			} else if len(c.spec.measures) > 1 {
				label = scalar.String(m.name + ": " + label.Text)
			}
			t.Header, t.measures = append(t.Header, label), append(t.measures, measure)
		}
	}
	t.addLabel(c.spec.row)
	for row := range c.rows {
		t.addPivoted(row, c.rows[row:row+t.labels]...)
	}
	return t
}

func (t *Table) addPivoted(row int, labels ...scalar.Cell) {
	cells := slices.Clone(labels)
	for i, measure := range t.measures {
		cells = append(cells, t.chart.at(row, i%len(t.chart.columns), measure))
	}
	t.Rows = append(t.Rows, cells)
}

// longestGap is the most empty buckets in a run that each get a line.
const longestGap = 12

// Timeline is [Chart.Pivoted] for the eye. If the rows are times, it also has the empty buckets between them.
func (c *Chart) Timeline() *Table {
	t := c.Pivoted()
	if !c.isOverTime() {
		return t
	}
	rows := t.Rows
	t.Rows = nil
	for row, cells := range rows {
		if empty := c.emptyBefore(row); empty > longestGap {
			t.addPivoted(emptyRow, scalar.String(fmt.Sprintf("… %d empty", empty)))
		} else {
			for before := int64(empty); before > 0; before-- {
				t.addPivoted(emptyRow, c.rowBuckets().lowerBound(c.buckets[row]-before))
			}
		}
		t.Rows = append(t.Rows, cells)
	}
	return t
}

// Long has a row for each cell that has rows of the table: its row, its column and its measures.
func (c *Chart) Long() *Table {
	t := &Table{chart: c}
	for measure, m := range c.spec.measures {
		t.Header, t.measures = append(t.Header, scalar.String(m.name)), append(t.measures, measure)
	}
	t.addLabel(c.spec.column)
	t.addLabel(c.spec.row)
	for i, results := range c.cells {
		if results != nil {
			labels := slices.DeleteFunc([]scalar.Cell{c.rows[i/len(c.columns)], c.columns[i%len(c.columns)]}, scalar.Cell.IsNull)
			t.Rows = append(t.Rows, append(labels, results...))
		}
	}
	return t
}

// addLabel puts a split's name in front of the header, if the split was given.
func (t *Table) addLabel(s split) {
	if s.node != nil {
		t.Header = slices.Insert(t.Header, 0, uniqueName(t.Header, s.node.Path()))
		t.labels++
	}
}

func (c *Chart) isEstimate(measure int) bool {
	return c.sample != query.Whole && c.spec.measures[measure].isAdditive()
}

func (c *Chart) sampleName() string {
	return strconv.FormatFloat(100*float64(c.sample), 'g', 6, 64) + "% sample"
}

// Caveat says what a sample means for the results. It is empty without one.
func (c *Chart) Caveat() string {
	if c.sample == query.Whole {
		return ""
	}
	sample := c.sampleName()
	switch scaled := slices.DeleteFunc(slices.Clone(c.spec.measures), func(m measure) bool { return !m.isAdditive() }); len(scaled) {
	case 0:
		return fmt.Sprintf("The results are those of a %s.", sample)
	case len(c.spec.measures):
		return fmt.Sprintf("The results are estimates, scaled up from a %s.", sample)
	default:
		return fmt.Sprintf("Counts and sums are estimates, scaled up from a %s; the other results are the sample's own.", sample)
	}
}

// title says what the measures are split by.
func (c *Chart) title(measures ...measure) string {
	var names []string
	for _, m := range measures {
		names = append(names, m.name)
	}
	title := strings.Join(names, ", ")
	if n := c.spec.row.node; n != nil {
		title += " over " + n.Path()
	}
	if n := c.spec.column.node; n != nil {
		title += " by " + n.Path()
	}
	return title
}

// plottable returns a result that has a place on an axis.
func plottable(result scalar.Cell) (_ float64, ok bool) {
	f, err := strconv.ParseFloat(result.Text, 64)
	return f, result.IsNumber() && err == nil && math.Abs(f) <= math.MaxFloat64
}
