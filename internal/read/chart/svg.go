package chart

import (
	"io"
	"math"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/read/chart/picture"
	"github.com/qbeast-ingest/qbeast-ingest/internal/read/query"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/view/sheet"
)

// More than these cannot be told apart in a picture.
const (
	maxPoints = 10_000
	maxBars   = 300
	// Past maxUprightBars bars, numbers are drawn as lines.
	maxUprightBars = 120
	// tooltipWidth is the most of a label that a tooltip shows.
	tooltipWidth = 5 * labelWidth
)

// WriteSVG draws the chart: lines over time, upright bars over numbers, and lying bars over anything else.
func (c *Chart) WriteSVG(out io.Writer) error {
	axis := c.newAxis()
	p, most := &picture.Picture{Shape: picture.LyingBars, Places: axis.places(), Ticks: axis.ticks}, maxBars
	if n := c.spec.row.node; n != nil && canBucket(n.Type) {
		p.Shape, most = picture.UprightBars, maxPoints
		if len(p.Places) > 1 && (scalar.IsTime(n.Type) || len(p.Places)*len(c.columns) > maxUprightBars) {
			p.Shape = picture.Lines
		}
	}
	switch {
	case len(c.columns) > picture.MaxSeries:
		return fault.Usagef("a picture holds at most %d columns, and the chart has %d; give a lower limit", picture.MaxSeries, len(c.columns))
	case len(c.rows) > most:
		return fault.Usagef("this picture holds at most %d rows, and the chart has %d; give a wider span, or narrow it with --where", most, len(c.rows))
	}
	for i, label := range pictureLabels(c.columns) {
		p.Series = append(p.Series, picture.Series{Label: label, IsRest: i >= len(c.columns)-c.gathered})
	}
	for measure := range c.spec.measures {
		panel, err := c.panel(measure, axis.rows)
		if err != nil {
			return err
		}
		panel.Stacked = panel.Stacked && p.Shape != picture.Lines
		p.Panels = append(p.Panels, panel)
	}
	return p.WriteSVG(out)
}

// panel has a measure's results in the given rows. Bars are stacked if they add up to something.
func (c *Chart) panel(measure int, rows []int) (picture.Panel, error) {
	m := c.spec.measures[measure]
	panel := picture.Panel{Title: sheet.Shorten(c.title(m), 2*labelWidth), Stacked: m.isAdditive()}
	if (m.function == minimum || m.function == maximum) && !scalar.IsNumber(m.node.Type) {
		return panel, fault.Usagef("%s is not a number, so it cannot be drawn; choose another --output", m.name)
	}
	if c.isEstimate(measure) {
		panel.Title += ", estimated from a " + c.sampleName()
	} else if c.sample != query.Whole {
		panel.Title += ", in a " + c.sampleName()
	}
	for column := range c.columns {
		values := make([]picture.Value, len(rows))
		for i, row := range rows {
			values[i] = pictureValue(c.at(row, column, measure), c.isEstimate(measure))
			panel.Stacked = panel.Stacked && values[i].Number >= 0
		}
		if slices.ContainsFunc(values, func(v picture.Value) bool { return math.Abs(v.Number) > picture.MaxValue }) {
			return panel, fault.Usagef("%s is too large for an axis; leave the outliers out with --where", m.name)
		}
		panel.Values = append(panel.Values, values)
	}
	return panel, nil
}

func pictureValue(result scalar.Cell, isEstimate bool) picture.Value {
	f, ok := plottable(result)
	if !ok {
		return picture.Value{Text: result.Text}
	}
	v := picture.Value{Text: rounded(result, f, math.Abs(f)), Number: f, IsDrawn: true}
	if isEstimate {
		v.Text = "~" + v.Text
	}
	return v
}

func pictureLabels(cells []scalar.Cell) []picture.Label {
	labels, full := make([]picture.Label, len(cells)), simplify(cells)
	for i, short := range displayLabels(cells) {
		labels[i] = picture.Label{Short: short.Text, Full: sheet.Shorten(full[i].Text, tooltipWidth)}
	}
	return labels
}
