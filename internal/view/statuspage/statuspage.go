// Package statuspage writes the status page and the picture of an index, as HTML that needs no other file.
// The picture has no script. The status page has one to stay current, and reloads itself where scripts are off.
package statuspage

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/qbeast-ingest/qbeast-ingest/internal/job/inspect"
	"github.com/qbeast-ingest/qbeast-ingest/internal/view/indexmap"
)

// Status writes the status page. failedReload is zero unless the last reload found a mistake.
func Status(out io.Writer, pipelines []Pipeline, failedReload time.Time, view View) error {
	return templates.ExecuteTemplate(out, "status", newPage(pipelines, failedReload, view))
}

// Index writes a page with a table's map.
func Index(out io.Writer, report inspect.Report, m *indexmap.Map) error {
	return templates.ExecuteTemplate(out, "index", struct {
		inspect.Report
		Map *indexmap.Map
	}{report, m})
}

// The plot's size in the picture's units, and the least side that is still seen.
const (
	plotWidth, plotHeight = 560, 340
	leastSide             = 1.5
)

var (
	//go:embed *.html
	markup embed.FS
	//go:embed page.css
	style string
	//go:embed page.js
	script string

	templates = template.Must(template.New("").Funcs(template.FuncMap{
		"style":      func() template.CSS { return template.CSS(style) },
		"script":     func() template.JS { return template.JS(script) },
		"scriptHash": scriptHash,
		"anchor":     anchor,
		"count":      humanize.Comma,
		"counted":    counted,
		"reasons":    func(n int) string { return english.Plural(n, "more reason", "") },
		"partitions": func(n int) string { return english.Plural(n, "partition", "") },
		"letters":    countLetters,
		"rate":       rate,
		"size":       func(bytes int64) string { return humanize.IBytes(uint64(bytes)) },
		"span":       func(d time.Duration) time.Duration { return d.Round(time.Second) },
		"took":       func(c Commit) time.Duration { return (c.Writing + c.Committing).Round(time.Millisecond) },
		"clock":      clock,
		"argument":   argument,
		"shade":      shade,
		"percent":    func(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) },
		"tickGap":    func() float64 { return indexmap.TickGap },
		"x":          func(at float64) string { return coordinate(at * plotWidth) },
		"y":          func(at float64) string { return coordinate((1 - at) * plotHeight) },
		"width":      func(s indexmap.Span) string { return coordinate(max(s.Length()*plotWidth, leastSide)) },
		"height":     func(s indexmap.Span) string { return coordinate(max(s.Length()*plotHeight, leastSide)) },
	}).ParseFS(markup, "*.html"))

	plainArgument = regexp.MustCompile(`^[\w./:=@+-]+$`)
)

// scriptHash lets the browser run that script, and no other.
func scriptHash() string {
	hash := sha256.Sum256([]byte(script))
	return "sha256-" + base64.StdEncoding.EncodeToString(hash[:])
}

func counted(n int64, noun string) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(n), noun, "")
}

func rate(perSecond float64) string {
	if perSecond < 100 {
		return humanize.FtoaWithDigits(perSecond, 2)
	}
	return humanize.Comma(int64(perSecond))
}

// clock gives a time in UTC, with its date unless that is today's.
func clock(t time.Time) string {
	return strings.TrimPrefix(t.UTC().Format(time.DateTime), time.Now().UTC().Format(time.DateOnly+" "))
}

// argument quotes a text for a shell, if it needs that.
func argument(text string) string {
	if plainArgument.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// shade is a box's opacity, at which all of them together leave their outlines visible.
func shade(m *indexmap.Map) string {
	layers := 4.0
	for _, b := range m.Boxes {
		layers += b.Area()
	}
	return fmt.Sprintf("%.4f", 0.4/layers)
}

func coordinate(units float64) string { return fmt.Sprintf("%.1f", units) }
