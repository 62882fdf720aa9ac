package chart_test

import (
	"encoding/xml"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/read/chart"
	"github.com/qbeast-ingest/qbeast-ingest/internal/read/query"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
)

// drawing is what a viewer reads of a picture.
type drawing struct {
	box
	Texts []element `xml:"text"`
	Rects []element `xml:"rect"`
	Lines []element `xml:"line"`
	// Series are the unbroken parts of lines.
	Series []struct {
		Dots []element `xml:"circle"`
	} `xml:"g"`
}

func (d drawing) dots() (all []element) {
	for _, s := range d.Series {
		all = append(all, s.Dots...)
	}
	return all
}

type box struct {
	X      length `xml:"x,attr"`
	Y      length `xml:"y,attr"`
	Width  length `xml:"width,attr"`
	Height length `xml:"height,attr"`
}

// length is 0 for a percentage, which only the background has.
type length float64

func (l *length) UnmarshalText(text []byte) error {
	f, err := strconv.ParseFloat(strings.Replace(string(text), "100%", "0", 1), 64)
	*l = length(f)
	return err
}

type element struct {
	box
	Class   string `xml:"class,attr"`
	Anchor  string `xml:"text-anchor,attr"`
	Size    length `xml:"font-size,attr"`
	X1      length `xml:"x1,attr"`
	CX      length `xml:"cx,attr"`
	CY      length `xml:"cy,attr"`
	Text    string `xml:",chardata"`
	Tooltip string `xml:"title"`
}

func (a box) overlaps(b box) bool {
	return a.X < b.X+b.Width && b.X < a.X+a.Width && a.Y < b.Y+b.Height && b.Y < a.Y+a.Height
}

func (a box) holds(b box) bool {
	const slack = 1.02 // The least length of a bar, and rounding.
	return b.X >= a.X-slack && b.Y >= a.Y-slack && b.X+b.Width <= a.X+a.Width+slack && b.Y+b.Height <= a.Y+a.Height+slack
}

// advances are in hundredths of the font's size: DejaVu Sans's, and those of the usual fonts for Japanese and emoji.
var advances = map[length]string{
	28: "'ijl", 29: "IJ", 32: " ,.", 34: `/:;\|`, 36: "f-", 41: "()[]t!r", 53: `"*_sz?`, 59: "cLFkvxy", 62: "PTYaoe", 64: "ESbdghnpqu$0123456789{}",
	70: "KAVBRXZC", 79: "UHNDG&OQ", 86: "w#+<=>^~M", 100: "%mW@…日本語のカ", 109: "Щ", 125: "😀",
}

func (e element) inked() box {
	b := box{X: e.X, Y: e.Y - 0.93*e.Size, Height: 1.17 * e.Size}
	for _, r := range e.Text {
		for advance, runes := range advances {
			if strings.ContainsRune(runes, r) {
				b.Width += advance * e.Size / 100
			}
		}
	}
	b.X -= b.Width * map[string]length{"middle": 0.5, "end": 1}[e.Anchor]
	return b
}

func of(elements []element, class string) []element {
	return slices.DeleteFunc(slices.Clone(elements), func(e element) bool { return e.Class != class })
}

func draw(t *testing.T, tbl *table.Table, text string) (c *chart.Chart, d drawing) {
	t.Helper()
	c, err := run(t, tbl, text, query.Whole)
	must(t, err)
	var svg strings.Builder
	must(t, c.WriteSVG(&svg))
	must(t, xml.Unmarshal([]byte(svg.String()), &d))
	return c, d
}

func randomChart(t *testing.T, r *rand.Rand) (*table.Table, string) {
	t.Helper()
	pick := func(options ...string) string { return options[r.IntN(len(options))] }
	labels := func(most int) (all []string) {
		alphabet, longest := []rune(pick("il. ", "WM@m", "日本語のカ", "😀a", "Щb", "abc <&> XYZ 019")), 1+r.IntN(70)
		for range 1 + r.IntN(most) {
			label := make([]rune, 1+r.IntN(longest))
			for i := range label {
				label[i] = alphabet[r.IntN(len(alphabet))]
			}
			all = append(all, string(label))
		}
		return all
	}
	rows, columns := labels(30), labels(30)
	size, shift, period := math.Pow10(r.IntN(26)-8), float64(r.IntN(3))/2, time.Duration(math.Pow10(7+r.IntN(12)))
	var records []string
	for range 1 + r.IntN(150) {
		at := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(r.Int64N(int64(period)))).Truncate(time.Microsecond)
		records = append(records, fmt.Sprintf(`{"r":%q,"c":%q,"v":%g,"n":%d,"at":%q,"day":%q}`,
			pick(rows...), pick(columns...), (r.Float64()-shift)*size, r.IntN(40), at.Format(time.RFC3339Nano), at.Format(time.DateOnly)))
	}
	s := rowtest.Schema(t, "r:string,c:string,v:double,n:long,at:timestamp,day:date")
	return stage(t, rowtest.Batch(t, s, records...)), pick("avg(v)", "sum(v)", "count, max(v)") +
		pick(" over r", " over r", " over n", " over v bins=12", " over at", " over at bins=60", " over at span=1mon", " over day") +
		pick("", " by c", " by c limit=23")
}

func TestEveryPictureCanBeRead(t *testing.T) {
	for seed := range uint64(100) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			tbl, text := randomChart(t, rand.New(rand.NewPCG(seed, 1)))
			t.Log(text)
			c, d := draw(t, tbl, text)
			checkTexts(t, d)
			for _, plot := range of(d.Rects, "plot") {
				checkPlot(t, d, plot.box, strings.Contains(text, "over r"))
			}
			checkEveryResultIsDrawn(t, c, d)
		})
	}
}

// checkTexts wants each inside the picture, and clear of the others, of the swatches and of the plots.
func checkTexts(t *testing.T, d drawing) {
	t.Helper()
	taken := slices.Concat(of(d.Rects, "plot"), of(d.Rects, "swatch"))
	for _, text := range d.Texts {
		text.box = text.inked()
		if !d.holds(text.box) {
			t.Errorf("%q at %v is cut off at %v", text.Text, text.box, d.box)
		}
		if i := slices.IndexFunc(taken, func(e element) bool { return e.overlaps(text.box) }); i >= 0 {
			t.Errorf("%q at %v overprints %+v", text.Text, text.box, taken[i])
		}
		taken = append(taken, text)
	}
}

// checkPlot wants room, and bars that can be seen and are in proportion to the values in their tooltips.
func checkPlot(t *testing.T, d drawing, plot box, isLying bool) {
	t.Helper()
	if plot.Width < 600 || plot.Height < 24 || !d.holds(plot) {
		t.Errorf("the plot is %v in %v", plot, d.box)
	}
	var lengths, values []float64
	for _, bar := range of(d.Rects, "bar") {
		if !plot.overlaps(bar.box) {
			continue
		}
		if !plot.holds(bar.box) || min(bar.Width, bar.Height) < 0.99 {
			t.Errorf("the bar %q is %v in %v", bar.Tooltip, bar.box, plot)
		}
		value, err := strconv.ParseFloat(strings.ReplaceAll(bar.Tooltip[strings.LastIndexAny(bar.Tooltip, " \n")+1:], ",", ""), 64)
		must(t, err)
		if isLying {
			bar.Height = bar.Width
		}
		lengths, values = append(lengths, float64(bar.Height)), append(values, math.Abs(value))
	}
	for i, got := range lengths {
		if want := values[i] / slices.Max(values) * slices.Max(lengths); math.Abs(got-want) > 2 {
			t.Errorf("a bar of %g has the length %.1f, want %.1f", values[i], got, want)
		}
	}
	var ticks []length
	for _, tick := range of(d.Lines, "tick") {
		if len(ticks) > 0 && tick.X1 <= ticks[len(ticks)-1] {
			break // The next panel starts.
		}
		if ticks = append(ticks, tick.X1); len(ticks) > 2 && math.Abs(float64(tick.X1-ticks[len(ticks)-2]-ticks[1]+ticks[0])) > 0.05 {
			t.Errorf("the ticks %v are uneven", ticks)
		}
	}
	if !isLying && len(ticks) == 0 {
		t.Error("there are no ticks")
	}
}

func checkEveryResultIsDrawn(t *testing.T, c *chart.Chart, d drawing) {
	t.Helper()
	want := 0
	for _, row := range c.Pivoted().Rows {
		for _, result := range row[1:] {
			if f, _ := strconv.ParseFloat(result.Text, 64); f != 0 {
				want++
			}
		}
	}
	plots := of(d.Rects, "plot")
	for _, dot := range d.dots() {
		if !slices.ContainsFunc(plots, func(plot element) bool { return plot.holds(box{X: dot.CX, Y: dot.CY}) }) {
			t.Errorf("the point %v,%v lies outside the plots", dot.CX, dot.CY)
		}
	}
	told := 0
	for _, band := range of(d.Rects, "band") {
		for _, line := range strings.Split(band.Tooltip, "\n")[1:] {
			if line != "0" && !strings.HasSuffix(line, ": 0") {
				told++
			}
		}
	}
	if bars := len(of(d.Rects, "bar")); told != want || len(d.Series) == 0 && bars != want {
		t.Errorf("%d results have %d tooltips and %d bars", want, told, bars)
	}
}

func TestALargeLegendLeavesTheBarsTheirRoom(t *testing.T) {
	var records []string
	for i := range 11 {
		records = append(records, fmt.Sprintf(`{"region":"north","dept":"%02d%s","price":%d}`, i, strings.Repeat("d", 48), i+1))
	}
	_, d := draw(t, newTable(t, "region:string,dept:string,price:long", records...), "avg(price) over region by dept limit=11")
	bars := of(d.Rects, "bar")
	if len(bars) != 11 || bars[0].Height < 7 || bars[0].Tooltip != "north\n00"+strings.Repeat("d", 48)+": 1.000" {
		t.Errorf("got the bars %+v", bars)
	}
}

func TestATimeAxisHasItsEmptyBucketsAndRoundTicks(t *testing.T) {
	tbl := newTable(t, "at:timestamp,v:long",
		`{"at":"2026-01-01T01:10:00Z","v":5}`, `{"at":"2026-01-01T04:00:00Z","v":7}`, `{"at":"2026-01-02T01:00:00Z","v":9}`)
	for text, want := range map[string]struct {
		bands, dots int
		ticks       string
	}{
		"timechart span=1h count":  {25, 25, "2026-01-01 06:00|2026-01-01 12:00|2026-01-01 18:00|2026-01-02 00:00"},
		"timechart span=1h avg(v)": {25, 3, "2026-01-01 06:00|2026-01-01 12:00|2026-01-01 18:00|2026-01-02 00:00"},
		"timechart span=1ms count": {7, 7, "2026-01-01 06:00|2026-01-01 12:00|2026-01-01 18:00|2026-01-02 00:00"},
		"count over at":            {3, 3, "2026-01-01 06:00|2026-01-01 12:00|2026-01-01 18:00|2026-01-02 00:00"},
	} {
		_, d := draw(t, tbl, text)
		var ticks []string
		for _, e := range d.Texts {
			if e.Anchor == "middle" {
				ticks = append(ticks, e.Text)
			}
		}
		if bands, got := len(of(d.Rects, "band")), strings.Join(ticks, "|"); bands != want.bands || len(d.dots()) != want.dots || got != want.ticks {
			t.Errorf("%s: got %d places, %d points and the ticks %s; want %v", text, bands, len(d.dots()), got, want)
		}
	}

	c, _ := draw(t, tbl, "timechart span=1h count, max(v)")
	const want = "at count max(v) | 2026-01-01T01:00:00Z 1 5 | 2026-01-01T02:00:00Z 0 - | 2026-01-01T03:00:00Z 0 - | " +
		"2026-01-01T04:00:00Z 1 7 | … 20 empty 0 - | 2026-01-02T01:00:00Z 1 9"
	if got := flat(c.Timeline()); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
