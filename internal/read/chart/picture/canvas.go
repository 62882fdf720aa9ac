package picture

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"io"
	"strings"

	"github.com/rivo/uniseg"
)

const (
	textSize  = 13
	titleSize = 16
)

// style leaves the pointer to the bands and the bars, which have the tooltips.
const style = `.band{pointer-events:all}.band:hover{fill:#0000000f}.series{pointer-events:none}`

// widthOf is about the most that text takes. The viewer chooses the font,
// so this goes by DejaVu Sans and Verdana, the widest of the usual ones.
func widthOf(text string, size float64) float64 {
	var ems float64
	for state := -1; text != ""; {
		var cluster string
		var cells int
		cluster, text, cells, state = uniseg.FirstGraphemeClusterInString(text, state)
		switch first := cluster[0]; {
		case first >= 0xf0 || cells > 1 && first == 0xe2: // Emoji.
			ems += 1.4
		case first >= 0x80:
			ems += 1.1 * float64(max(cells-1, 1))
		case strings.IndexByte(" !'(),-./:;I[]fijlrt|", first) >= 0:
			ems += 0.46
		case strings.IndexByte("%@MWmw", first) >= 0:
			ems += 1.08
		case '0' <= first && first <= '9' || 'a' <= first && first <= 'z':
			ems += 0.64
		default:
			ems += 0.84
		}
	}
	return ems * size
}

func widest(places []Place) (width float64) {
	for _, place := range places {
		width = max(width, widthOf(place.Short, textSize))
	}
	return width
}

// canvas collects the elements of a picture whose size is not known yet.
type canvas struct{ bytes.Buffer }

func (c *canvas) escape(text string) {
	_ = xml.EscapeText(c, []byte(text)) // A buffer takes everything.
}

// end closes an element, after its tooltip if it has one.
func (c *canvas) end(element, tooltip string) {
	if tooltip = strings.TrimSpace(tooltip); tooltip != "" {
		c.WriteString("<title>")
		c.escape(tooltip)
		c.WriteString("</title>")
	}
	fmt.Fprintf(c, "</%s>\n", element)
}

// text draws a label whose middle is at the height y. kind is "heading", or the part of the label that is at x.
func (c *canvas) text(kind string, x, y float64, label Label) {
	if label.Short == "" {
		return
	}
	size, anchor := float64(textSize), kind
	if kind == "heading" {
		size, anchor = titleSize, "start"
	}
	fmt.Fprintf(c, `<text x="%.1f" y="%.1f" font-size="%g" text-anchor="%s">`, x, y+0.35*size, size, anchor)
	c.escape(label.Short)
	if label.Full == label.Short {
		label.Full = ""
	}
	c.end("text", label.Full)
}

func (c *canvas) rect(class string, b box, fill, tooltip string) {
	fmt.Fprintf(c, `<rect class="%s" x="%.2f" y="%.2f" width="%.2f" height="%.2f" fill="%s">`, class, b.x, b.y, b.width, b.height, fill)
	c.end("rect", tooltip)
}

func (c *canvas) line(class string, from, to point) {
	stroke := "#888888"
	if class == "grid" {
		stroke = "#e2e2e2"
	}
	fmt.Fprintf(c, `<line class="%s" x1="%.2f" y1="%.2f" x2="%.2f" y2="%.2f" stroke="%s"/>`+"\n", class, from.x, from.y, to.x, to.y, stroke)
}

func (c *canvas) polyline(points []point, colour string, hasDots bool) {
	fmt.Fprintf(c, `<g class="series" fill="%s"><polyline fill="none" stroke="%[1]s" stroke-width="1.5" stroke-linejoin="round" points="`, colour)
	for _, p := range points {
		fmt.Fprintf(c, "%.2f,%.2f ", p.x, p.y)
	}
	c.WriteString(`"/>`)
	for i := 0; hasDots && i < len(points); i++ {
		fmt.Fprintf(c, `<circle cx="%.2f" cy="%.2f" r="2.5"/>`, points[i].x, points[i].y)
	}
	c.WriteString("</g>\n")
}

func (c *canvas) writeTo(out io.Writer, width, height float64) error {
	_, err := fmt.Fprintf(out, `<svg xmlns="http://www.w3.org/2000/svg" width="%.0f" height="%.0f" viewBox="0 0 %.0[1]f %.0[2]f" font-family="sans-serif" fill="#333333">
<style>%s</style>
<rect width="100%%" height="100%%" fill="#ffffff"/>
%s</svg>
`, width, height, style, c.Bytes())
	return err
}
