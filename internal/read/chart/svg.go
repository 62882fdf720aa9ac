package chart

import (
	"bytes"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/go-analyze/charts"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/read/query"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/view/sheet"
)

// Sizes are in pixels. Each measure gets a panel, because each has its own scale.
const (
	pictureWidth = 1100
	panelHeight  = 520
	// frameHeight is the room for a panel's title, legend and axis.
	frameHeight = 170
	barHeight   = 22
	thinBar     = 7
	// axisCharacters is how much text fits under a line, with room between the labels.
	axisCharacters = 78
)

// More than these cannot be told apart in a picture.
const (
	maxSeries = 24
	maxPoints = 10_000
	maxBars   = 300
	// Past maxVerticalBars bars, numbers are drawn as lines.
	maxVerticalBars = 120
)

// textStyle draws text smaller than the room that the library makes for it, which no option of the library does.
// It measures Roboto at 16 pixels, and a viewer without that font may use DejaVu Sans, which is 13% wider.
const textStyle = "<style>text{font-size:13px!important}</style>"

// palette starts with ten hues that differ well, and goes on with lighter and darker ones.
var palette = strings.Fields(`1f77b4 ff7f0e 2ca02c d62728 9467bd 8c564b e377c2 bcbd22 17becf 1b2a6b
	aec7e8 ffbb78 98df8a ff9896 c5b0d5 c49c94 f7b6d2 dbdb8d 9edae5 637939 843c39 7b4173 8c6d31 006d6f`)

var greys = []string{"666666", "aaaaaa"}

// maxDrawn keeps the length of an axis finite.
const maxDrawn = 1e300

type shape int

const (
	lines shape = iota
	verticalBars
	// horizontalBars leave room for long labels.
	horizontalBars
)

// picture is a chart on its way to the plotting library.
type picture struct {
	*Chart
	shape shape
	// points has the chart's row at each place on the axis, or -1 for a bucket without rows.
	points []int
	labels []string
}

// WriteSVG draws the chart: lines over time, vertical bars over numbers, and horizontal bars over anything else.
func (c *Chart) WriteSVG(out io.Writer) error {
	p, err := c.newPicture()
	if err != nil {
		return err
	}
	height := 0
	for measure := range c.spec.measures {
		height += p.height(measure)
	}
	canvas := charts.NewPainter(charts.PainterOptions{OutputFormat: charts.ChartOutputSVG, Width: pictureWidth, Height: height})
	top := 0
	for measure := range c.spec.measures {
		panel := canvas.Child(charts.PainterBoxOption(charts.NewBox(0, top, pictureWidth, top+p.height(measure))))
		if err := p.draw(panel, measure); err != nil {
			return err
		}
		top += p.height(measure)
	}
	svg, err := canvas.Bytes()
	if err == nil {
		_, err = out.Write(bytes.Replace(svg, []byte("</svg>"), []byte(textStyle+"</svg>\n"), 1))
	}
	return err
}

func (c *Chart) newPicture() (*picture, error) {
	for _, m := range c.spec.measures {
		if (m.function == minimum || m.function == maximum) && !scalar.IsNumber(m.node.Type) {
			return nil, fault.Usagef("%s is not a number, so it cannot be drawn; choose another --output", m.name)
		}
	}
	p, most := &picture{Chart: c, shape: horizontalBars}, maxBars
	labels := p.placeRows()
	if n := c.spec.row.node; n != nil && canBucket(n.Type) {
		p.shape, most = verticalBars, maxPoints
		if len(labels) > 1 && (scalar.IsTime(n.Type) || len(labels)*len(c.columns) > maxVerticalBars) {
			p.shape = lines
		}
	}
	switch {
	case len(c.columns) > maxSeries:
		return nil, fault.Usagef("a picture holds at most %d columns, and the chart has %d; give a lower limit", maxSeries, len(c.columns))
	case len(labels) > most:
		return nil, fault.Usagef("this picture holds at most %d rows, counting empty buckets; give a wider span, or narrow it with --where", most)
	}
	for _, label := range displayLabels(labels) {
		p.labels = append(p.labels, label.Text)
	}
	return p, nil
}

// placeRows sets the points, and returns their labels. Empty buckets get a place too, so that the axis is even.
func (p *picture) placeRows() (labels []scalar.Cell) {
	for row, label := range p.rows {
		if row > 0 && p.buckets != nil && uint64(p.buckets[row]-p.buckets[row-1]) <= maxPoints && len(labels) <= maxPoints {
			for index := p.buckets[row-1] + 1; index < p.buckets[row]; index++ {
				p.points, labels = append(p.points, -1), append(labels, p.spec.row.buckets.lowerBound(index))
			}
		}
		p.points, labels = append(p.points, row), append(labels, label)
	}
	return labels
}

// series returns a measure's values, column by column.
func (p *picture) series(measure int) (all [][]float64, lowest float64) {
	for column := range p.columns {
		values := make([]float64, len(p.points))
		for i, row := range p.points {
			result := p.spec.measures[measure].emptyResult()
			if row >= 0 {
				result = p.at(row, column, measure)
			}
			if f, ok := plottable(result); ok {
				values[i], lowest = f, min(lowest, f)
			} else {
				values[i] = charts.GetNullValue()
			}
		}
		all = append(all, values)
	}
	return all, lowest
}

// stacks reports whether a row's bars add up to something, and can stand on each other.
func (p *picture) stacks(measure int) bool {
	_, lowest := p.series(measure)
	return p.spec.measures[measure].isAdditive() && lowest == 0 && len(p.columns) > 1
}

func (p *picture) height(measure int) int {
	perRow := max(barHeight, thinBar*(len(p.columns)+2))
	if p.shape != horizontalBars {
		return panelHeight
	} else if p.stacks(measure) {
		perRow = barHeight
	}
	return frameHeight + max(len(p.points), 3)*perRow
}

func (p *picture) draw(panel *charts.Painter, measure int) error {
	values, lowest := p.series(measure)
	if slices.ContainsFunc(slices.Concat(values...), func(f float64) bool { return math.Abs(f) > maxDrawn && f != charts.GetNullValue() }) {
		return fault.Usagef("%s is too large for an axis; leave the outliers out with --where", p.spec.measures[measure].name)
	}
	title := charts.TitleOption{Text: sheet.Shorten(p.title(p.spec.measures[measure]), 2*labelWidth)}
	if p.isEstimate(measure) {
		title.Text += ", estimated from a " + p.sampleName()
	} else if p.sample != query.Whole {
		title.Text += ", in a " + p.sampleName()
	}
	legend := charts.LegendOption{Offset: charts.OffsetStr{Top: charts.PositionBottom}, Symbol: charts.SymbolSquare}
	if p.spec.column.node != nil {
		for _, label := range displayLabels(p.columns) {
			legend.SeriesNames = append(legend.SeriesNames, label.Text)
		}
	}
	valueAxis := []charts.ValueAxisOption{{ValueFormatter: tick}}
	if lowest == 0 {
		valueAxis[0].Min = new(0.0)
	}
	axis, padding := charts.CategoryAxisOption{Labels: p.labels}, charts.NewBox(20, 20, 40, 20)
	if p.shape == lines {
		axis.LabelCount = min(len(p.labels), axisCharacters/max(len(p.labels[len(p.labels)-1]), 7))
		return panel.LineChart(charts.LineChartOption{
			Theme: p.theme(), Padding: padding, Title: title, Legend: legend, XAxis: axis, YAxis: valueAxis,
			SeriesList: charts.NewSeriesListLine(values), LineStrokeWidth: 1.5, Symbol: charts.Symbol{Shape: charts.SymbolDot, Size: 1.5},
		})
	}
	if p.shape == horizontalBars { // The library draws these from the bottom up.
		axis.Labels, axis.LabelCount = slices.Clone(p.labels), len(p.labels)
		slices.Reverse(axis.Labels)
		valueAxis[0] = horizontalAxis(values, lowest, p.stacks(measure))
		for _, series := range values {
			slices.Reverse(series)
		}
	}
	return panel.BarChart(charts.BarChartOption{
		Theme: p.theme(), Padding: padding, Title: title, Legend: legend, CategoryAxis: axis, ValueAxis: valueAxis,
		SeriesList: charts.NewSeriesListBar(values), Horizontal: p.shape == horizontalBars, StackSeries: new(p.stacks(measure)),
	})
}

// horizontalAxis has a few round steps. The library would take more, and then push the last label into its neighbour.
func horizontalAxis(values [][]float64, lowest float64, stacked bool) charts.ValueAxisOption {
	const mostSteps = 5
	var highest float64
	sums := map[int]float64{}
	for _, series := range values {
		for i, f := range series {
			if f == charts.GetNullValue() {
				continue
			}
			sums[i] += f
			if stacked {
				f = sums[i]
			}
			highest = max(highest, f)
		}
	}
	if highest-lowest < 1/maxDrawn {
		lowest, highest = 0, 1
	}
	for unit := math.Pow10(int(math.Floor(math.Log10(highest-lowest))) - 1); ; unit *= 10 {
		for _, step := range []float64{unit, 2 * unit, 5 * unit} {
			if from, to := math.Floor(lowest/step), math.Ceil(highest/step); to-from <= mostSteps {
				return charts.ValueAxisOption{ValueFormatter: tick, Min: new(from * step), Max: new(to * step), LabelCount: int(to-from) + 1}
			}
		}
	}
}

// theme gives each column a colour, and the gathered ones greys.
func (p *picture) theme() charts.ColorPalette {
	var colors []charts.Color
	for _, hex := range slices.Concat(palette[:max(len(p.columns)-p.gathered, 1)], greys[len(greys)-p.gathered:]) {
		colors = append(colors, charts.ColorFromHex(hex))
	}
	return charts.GetDefaultTheme().WithSeriesColors(colors)
}

// tick labels the axis of values.
func tick(f float64) string {
	switch size := math.Abs(f); {
	case size < 1 || size >= 1e12:
		return strconv.FormatFloat(f, 'g', 6, 64)
	case size >= 1e6:
		return humanize.Commaf(math.Round(f)/1e6) + "M"
	default:
		return humanize.Commaf(math.Round(f*1e3) / 1e3)
	}
}
