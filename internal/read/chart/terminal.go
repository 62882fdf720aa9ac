package chart

import (
	"fmt"
	"io"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/view/sheet"
)

const (
	headerWidth  = 20
	longestBar   = 40
	shortestBar  = 3
	shownDigits  = 4
	mostDecimals = 6
)

// textColumn is a column of a table as a terminal shows it, header first.
type textColumn struct {
	cells []scalar.Cell
	width int
	// lengths has each result's share of its measure's largest, if it has bars.
	lengths []float64
	longest float64
}

// Print writes the table for a terminal of that width, with rounded numbers and a bar beside each.
func (t *Table) Print(out io.Writer, width int) error {
	columns := t.textColumns()
	var footnotes string
	if roomForBars(columns, width) < 1 {
		footnotes = footnote(columns[t.labels:])
	}
	barWidth := min(roomForBars(columns, width), longestBar)

	fmt.Fprintf(out, "%s\n\n", strings.TrimSpace(sheet.Printable(t.chart.title(t.chart.spec.measures...))+"\n"+t.chart.Caveat()))
	if len(t.Rows) == 0 {
		_, err := fmt.Fprintln(out, "There are no rows to chart.")
		return err
	}
	rows := make([][]scalar.Cell, len(t.Rows)+1)
	for line := range rows {
		for _, c := range columns {
			rows[line] = append(rows[line], c.cell(line, barWidth))
		}
	}
	if err := sheet.WriteAll(out, sheet.Aligned, rows[0], rows[1:]); err != nil || footnotes == "" {
		return err
	}
	_, err := fmt.Fprint(out, "\n", footnotes)
	return err
}

// roomForBars is the width that each bar can have.
func roomForBars(columns []textColumn, width int) int {
	bars := 0
	for _, c := range columns {
		width -= c.width + len(sheet.Gap)
		if c.lengths != nil {
			bars++
		}
	}
	return width/max(bars, 1) - 1
}

// footnote puts a number in place of each long header, and returns the lines that explain them.
func footnote(columns []textColumn) string {
	var lines []string
	for i := range columns {
		if c := &columns[i]; sheet.Width(c.cells[0].Text) > headerWidth {
			number := fmt.Sprintf("[%d]", len(lines)+1)
			lines = append(lines, number+" "+c.cells[0].Text+"\n")
			c.cells[0].Text = number
			c.measure()
		}
	}
	return strings.Join(lines, "")
}

func (c *textColumn) measure() {
	c.width = 0
	for _, cell := range c.cells {
		c.width = max(c.width, sheet.Width(cell.Text))
	}
}

func (t *Table) textColumns() []textColumn {
	largest := make([]float64, len(t.chart.spec.measures))
	for _, row := range t.Rows {
		for i, measure := range t.measures {
			if f, ok := plottable(row[t.labels+i]); ok {
				largest[measure] = max(largest[measure], math.Abs(f))
			}
		}
	}
	columns := make([]textColumn, len(t.Header))
	for i, name := range simplify(t.Header) {
		c := &columns[i]
		for _, row := range t.Rows {
			c.cells = append(c.cells, row[i])
		}
		c.cells = slices.Insert(displayLabels(c.cells), 0, scalar.String(name.Text))
		if i >= t.labels {
			measure := t.measures[i-t.labels]
			c.round(largest[measure], t.chart.isEstimate(measure))
			if t.labels == 0 {
				c.lengths = nil // A result alone has nothing to be compared with.
			}
		}
		c.measure()
	}
	return columns
}

// round prepares a column of results, the largest of whose measure is given.
func (c *textColumn) round(largest float64, isEstimate bool) {
	if largest > 0 {
		c.lengths = make([]float64, len(c.cells))
	}
	for line, cell := range c.cells {
		f, ok := plottable(cell)
		if cell.IsNull() {
			c.cells[line] = scalar.String("")
		}
		if !ok {
			continue
		}
		c.cells[line].Text = rounded(cell, f, largest)
		if isEstimate {
			c.cells[line].Text = "~" + c.cells[line].Text
		}
		if largest > 0 {
			c.lengths[line], c.longest = f/largest, max(c.longest, math.Abs(f/largest))
		}
	}
}

// rounded groups the digits of a number, and gives a float as many decimals as the largest beside it calls for.
func rounded(cell scalar.Cell, f, largest float64) string {
	text := cell.Text
	if cell.Kind == schema.Float || cell.Kind == schema.Double {
		decimals := 2
		if largest > 0 {
			decimals = max(shownDigits-1-int(math.Floor(math.Log10(largest))), decimals)
		}
		if decimals > mostDecimals || math.Abs(f) >= 1e15 {
			return strconv.FormatFloat(f, 'g', shownDigits, 64)
		}
		text = strconv.FormatFloat(f, 'f', decimals, 64)
	}
	digits := strings.TrimPrefix(text, "-")
	whole, _, _ := strings.Cut(digits, ".")
	n, _ := new(big.Int).SetString(whole, 10)
	return strings.Replace(text, whole, humanize.BigComma(n), 1)
}

func (c *textColumn) cell(line, barWidth int) scalar.Cell {
	cell := c.cells[line]
	if c.lengths == nil {
		return cell
	}
	share := c.lengths[line]
	if barWidth < shortestBar && share != 0 {
		share /= c.longest // There are only eight heights, so each column gets a scale of its own.
	}
	return scalar.String(strings.Repeat(" ", c.width-sheet.Width(cell.Text)) + cell.Text + " " + bar(share, barWidth))
}

// bar draws a share from -1 to 1, and shades a negative one. If there is no room for a horizontal bar, it is one vertical character.
func bar(share float64, width int) string {
	switch {
	case share == 0:
		return ""
	case share < 0:
		return strings.Repeat("░", max(int(math.Round(-share*float64(width))), 1))
	case width < shortestBar:
		return string([]rune("▁▂▃▄▅▆▇█")[int(math.Round(share*7))])
	}
	eighths := max(int(math.Round(share*float64(width)*8)), 1)
	return strings.Repeat("█", eighths/8) + strings.TrimSpace(string([]rune(" ▏▎▍▌▋▊▉")[eighths%8]))
}
