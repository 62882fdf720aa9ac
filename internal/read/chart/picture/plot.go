package picture

import (
	"math"
	"strings"
)

const (
	leastPlotWidth = 600
	plotHeight     = 360
	// A place of lying bars is at least leastBand high, and has thinBar for each bar.
	leastBand = 24
	thinBar   = 9
	// Bars fill this share of their band, and are no thicker than thickBar.
	barShare = 0.8
	thickBar = 120
	// tallPlot is the height from which lying bars have their scale above them too.
	tallPlot = 600
	// dotSpacing is the least mean distance at which each point of a line gets a dot.
	dotSpacing = 6
	mostTicks  = 16
)

type point struct{ x, y float64 }

type box struct{ x, y, width, height float64 }

// plot is the area between a panel's axes. Its methods measure "along" the
// axis of places in pixels, and across it in values, whichever way it lies.
type plot struct {
	*Picture
	Panel
	box
	canvas *canvas
	scale  scale
}

// draw sets the height, and returns where the labels under the plot end.
func (p *plot) draw() (bottom float64) {
	p.height = plotHeight
	if p.Shape == LyingBars {
		p.height = float64(max(len(p.Places), 1) * max(leastBand, thinBar*(p.abreast()+1)))
		p.drawLyingAxes()
	} else {
		p.drawUprightAxes()
	}
	p.drawBands()
	if p.Shape == Lines {
		p.drawLines()
	} else {
		p.drawBars()
	}
	return p.y + p.height + gap + lineHeight
}

// abreast counts the bars that stand side by side at a place.
func (p *plot) abreast() int {
	if p.Stacked {
		return 1
	}
	return max(len(p.Series), 1)
}

func (p *plot) length() float64 {
	if p.Shape == LyingBars {
		return p.height
	}
	return p.width
}

// band is the pixels between places that are 1 apart. Half of one is left free at each end.
func (p *plot) band() float64 {
	if len(p.Places) == 0 {
		return p.length()
	}
	return p.length() / (p.Places[len(p.Places)-1].At + 1)
}

func (p *plot) along(place Place) float64 { return (place.At + 0.5) * p.band() }

func (p *plot) point(along, value float64) point {
	if p.Shape == LyingBars {
		return point{p.x + p.scale.share(value)*p.width, p.y + along}
	}
	return point{p.x + along, p.y + (1-p.scale.share(value))*p.height}
}

func (p *plot) between(from, to, low, high float64) box {
	a, b := p.point(from, low), p.point(to, high)
	return box{min(a.x, b.x), min(a.y, b.y), math.Abs(a.x - b.x), math.Abs(a.y - b.y)}
}

func (p *plot) drawGrid() {
	p.canvas.rect("plot", p.box, "none", "")
	for _, tick := range p.scale.ticks() {
		class := "grid"
		if tick.At == 0 {
			class = "axis"
		}
		p.canvas.line(class, p.point(0, tick.At), p.point(p.length(), tick.At))
	}
}

func (p *plot) drawLyingAxes() {
	isTall := p.height >= tallPlot
	if isTall {
		p.y += lineHeight
	}
	p.drawGrid()
	for _, tick := range p.scale.ticks() {
		x := p.point(0, tick.At).x
		p.canvas.text("middle", x, p.y+p.height+gap+lineHeight/2, tick.Label)
		if isTall {
			p.canvas.text("middle", x, p.y-lineHeight/2, tick.Label)
		}
	}
	for _, place := range p.Places {
		p.canvas.text("end", p.x-gap, p.y+p.along(place), place.Label)
	}
}

func (p *plot) drawUprightAxes() {
	p.drawGrid()
	for _, tick := range p.scale.ticks() {
		p.canvas.text("end", p.x-gap, p.point(0, tick.At).y, tick.Label)
	}
	bottom := p.y + p.height
	for _, tick := range p.fittingTicks() {
		x := p.x + p.along(tick)
		p.canvas.line("tick", point{x, bottom}, point{x, bottom + gap/2})
		p.canvas.text("middle", x, bottom+gap+lineHeight/2, tick.Label)
	}
}

// fittingTicks returns as many as leave room between their labels.
func (p *plot) fittingTicks() []Place {
	for most := mostTicks; most > 0 && len(p.Places) > 0; most-- {
		if ticks := p.Ticks(most); len(ticks) < 2 || p.along(ticks[1])-p.along(ticks[0]) >= widest(ticks)+2*gap {
			return ticks
		}
	}
	return nil
}

// drawBands gives each place a tooltip with all its values, for a pointer that is nearer to it than to any other.
func (p *plot) drawBands() {
	from := 0.0
	for i, place := range p.Places {
		to := p.length()
		if i+1 < len(p.Places) {
			to = (p.along(place) + p.along(p.Places[i+1])) / 2
		}
		tooltip := []string{place.Full}
		for series := range p.Series {
			if p.Values[series][i].Text != "" {
				tooltip = append(tooltip, p.describe(series, i))
			}
		}
		area := p.between(from, to, float64(p.scale.first)*p.scale.step, float64(p.scale.last)*p.scale.step)
		p.canvas.rect("band", area, "none", strings.Join(tooltip, "\n"))
		from = to
	}
}

func (p *plot) describe(series, place int) string {
	if name := p.Series[series].Full; name != "" {
		return name + ": " + p.Values[series][place].Text
	}
	return p.Values[series][place].Text
}

func (p *plot) drawBars() {
	thickness := min(p.band()*barShare/float64(p.abreast()), thickBar)
	// A bar is at least a pixel long, so that a small value differs from none.
	pixel := p.scale.step * float64(p.scale.last-p.scale.first) / (p.width + p.height - p.length())
	for i, place := range p.Places {
		from, base := p.along(place)-thickness*float64(p.abreast())/2, 0.0
		for series := range p.Series {
			v := p.Values[series][i]
			if v.IsDrawn && v.Number != 0 {
				end := base + math.Copysign(max(math.Abs(v.Number), pixel), v.Number)
				p.canvas.rect("bar", p.between(from, from+thickness, base, end), p.colour(series), place.Full+"\n"+p.describe(series, i))
			}
			if !p.Stacked {
				from += thickness
			} else if v.IsDrawn {
				base += v.Number
			}
		}
	}
}

// drawLines breaks a line where a value is missing. A point without neighbours always gets a dot.
func (p *plot) drawLines() {
	isSparse := float64(len(p.Places))*dotSpacing <= p.width
	for series, values := range p.Values {
		var run []point
		for i, v := range values {
			if !v.IsDrawn {
				continue
			}
			run = append(run, p.point(p.along(p.Places[i]), v.Number))
			if i+1 == len(values) || !values[i+1].IsDrawn {
				p.canvas.polyline(run, p.colour(series), isSparse || len(run) == 1)
				run = run[:0]
			}
		}
	}
}
