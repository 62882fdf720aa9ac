// Package picture draws a chart as SVG. Its size follows from its content: the title, the legend
// and the labels each get the room that their text needs, and none of it is taken from the plot.
package picture

import (
	"io"
	"math"
	"slices"
	"strings"
)

// Shape is how a picture shows values.
type Shape int

// Lying bars leave room for long labels.
const (
	Lines Shape = iota
	UprightBars
	LyingBars
)

const (
	// MaxSeries is the most that colours can tell apart.
	MaxSeries = 24
	// MaxValue keeps the length of an axis finite.
	MaxValue = 1e300
)

// Picture is panels, one under the other, that share their places and their series.
type Picture struct {
	Shape Shape
	// Places are in the order of their axis.
	Places []Place
	// Ticks returns evenly spaced places to label, from one up to most. Lying bars label all their places instead.
	Ticks  func(most int) []Place
	Series []Series
	Panels []Panel
}

// Label is a printable name. Short is drawn, and Full is for tooltips.
type Label struct{ Short, Full string }

// Place is a row of the chart.
type Place struct {
	Label
	// At is the distance from the first place. Bars are 1 apart.
	At float64
}

// Series is a column of the chart. If it is the only one, it may have no label.
type Series struct {
	Label
	// IsRest marks one that gathers what the others leave. Two at most are, and they are grey.
	IsRest bool
}

// Panel is one measure, with a scale of its own.
type Panel struct {
	Title string
	// Values[series][place] are within [MaxValue] of zero.
	Values [][]Value
	// Stacked puts the bars of a place end to end. Their values must not be negative.
	Stacked bool
}

// Value is one result. The zero Value is a result that is missing.
type Value struct {
	// Text is for tooltips.
	Text string
	// Number counts only if IsDrawn.
	Number  float64
	IsDrawn bool
}

// Sizes are in pixels.
const (
	margin     = 20
	gap        = 8
	lineHeight = 20
	swatch     = 12
	leastWidth = 1100
)

// palette starts with ten hues that differ well, and goes on with lighter and darker ones.
var palette = strings.Fields(`#1f77b4 #ff7f0e #2ca02c #d62728 #9467bd #8c564b #e377c2 #bcbd22 #17becf #1b2a6b
	#aec7e8 #ffbb78 #98df8a #ff9896 #c5b0d5 #c49c94 #f7b6d2 #dbdb8d #9edae5 #637939 #843c39 #7b4173 #8c6d31 #006d6f`)

// WriteSVG draws the picture, whose text stays text.
func (p *Picture) WriteSVG(out io.Writer) error {
	scales := make([]scale, len(p.Panels))
	var tickWidth, textWidth float64
	for i, panel := range p.Panels {
		scales[i] = newScale(panel)
		tickWidth, textWidth = max(tickWidth, widest(scales[i].ticks())), max(textWidth, widthOf(panel.Title, titleSize))
	}
	left, least, right := p.columns(tickWidth)
	width := math.Ceil(max(leastWidth, left+least+right, 2*margin+max(textWidth, p.legendEntryWidth())))

	var c canvas
	y := float64(margin)
	for i, panel := range p.Panels {
		c.text("heading", margin, y+lineHeight/2, Label{Short: panel.Title})
		y = p.drawLegend(&c, y+lineHeight+gap, width)
		area := plot{Picture: p, Panel: panel, canvas: &c, scale: scales[i], box: box{x: left, y: y + gap, width: width - left - right}}
		y = area.draw() + margin
	}
	return c.writeTo(out, width, y)
}

// columns returns the room to the left and right of the plots, and the least that they need themselves.
// A label at either end of an axis may stand out by half of its width.
func (p *Picture) columns(tickWidth float64) (left, least, right float64) {
	labelWidth := widest(p.Places)
	if p.Shape == LyingBars {
		return margin + max(labelWidth+gap, tickWidth/2), max(leastPlotWidth, mostSteps*(tickWidth+2*gap)), margin + tickWidth/2
	}
	return margin + max(tickWidth+gap, labelWidth/2), max(leastPlotWidth, 2*labelWidth), margin + labelWidth/2
}

func (p *Picture) legendEntryWidth() (width float64) {
	for _, s := range p.Series {
		width = max(width, swatch+gap+widthOf(s.Short, textSize)+2*gap)
	}
	return width
}

// drawLegend lists the series from top down, in as many columns as fit, and returns where it ends.
func (p *Picture) drawLegend(c *canvas, top, width float64) float64 {
	if len(p.Series) == 0 || p.Series[0].Short == "" {
		return top
	}
	entry := p.legendEntryWidth()
	columns := max(int((width-2*margin)/entry), 1)
	for i, s := range p.Series {
		x, y := margin+float64(i%columns)*entry, top+(float64(i/columns)+0.5)*lineHeight
		c.rect("swatch", box{x, y - swatch/2, swatch, swatch}, p.colour(i), "")
		c.text("start", x+swatch+gap, y, s.Label)
	}
	return top + float64((len(p.Series)+columns-1)/columns)*lineHeight
}

func (p *Picture) colour(series int) string {
	switch {
	case !p.Series[series].IsRest:
		return palette[series]
	case slices.ContainsFunc(p.Series[series+1:], func(s Series) bool { return s.IsRest }):
		return "#666666"
	default:
		return "#aaaaaa"
	}
}
