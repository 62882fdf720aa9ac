// Package statuspage writes the status page and the picture of an index, as HTML
// that has no script and needs no other file.
package statuspage

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/health"
	"github.com/qbeast-ingest/qbeast-ingest/internal/job/inspect"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/keyed"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/deadletter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/view/indexmap"
	"github.com/qbeast-ingest/qbeast-ingest/staging"
)

// Pipeline is what the status page says of one. It must hold nothing of a record, beyond the bounds of indexed columns.
type Pipeline struct {
	Name, Topics, Table string
	State               health.State
	// Problem is "" while it is running well. OtherProblems are whatever else is failing.
	Problem       string
	OtherProblems []string

	Partitions    int
	RowsPerSecond float64
	Lag           int64
	LagAge        time.Duration
	// HeldBack is the part of the lag that waits behind open transactions.
	HeldBack    int64
	HeldBackAge time.Duration

	Staged, Indexed table.Totals
	StagedAge       time.Duration
	Policy          staging.Policy

	// Key is nil unless the table has one.
	Key *inspect.KeyReport
	// Routed are the tables of a route, which Staged and Indexed sum up.
	Routed []Routed
	// Iceberg is nil unless the tables are published.
	Iceberg *Iceberg
	Counts  Counts
	// Commits are the latest first.
	Commits []Commit
	// DeadLetters counts them all, and Reasons the latest.
	DeadLetters int64
	Reasons     []*deadletter.Group
	Map         *indexmap.Map
	// NoReasons and NoMap say why those are missing, if they are.
	NoReasons, NoMap error
}

// Iceberg is how far the tables are published.
type Iceberg struct {
	// Name is "" without a catalog.
	Name string
	// IsOwn is set if this replica publishes any of them. Only then is Lag known.
	IsOwn bool
	Lag   time.Duration
}

// Routed is one table of a route.
type Routed struct {
	Location        string
	Staged, Indexed table.Totals
}

// Counts say what became of the records that this replica has committed. Read is the sum of Written, Filtered, Dead and Skipped.
type Counts struct {
	Read, Written, Rescued, Filtered, Dead, Skipped, Rows int64
	Changes                                               keyed.Counts
}

// Commit is one that this replica made.
type Commit struct {
	table.Commit
	At time.Time
}

// Status writes the status page, which reloads itself. Its links choose a
// pipeline's axes with the query parameters pipeline, x and y.
func Status(out io.Writer, pipelines []Pipeline) error {
	return templates.ExecuteTemplate(out, "status", pipelines)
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
	longestLabel          = 20
)

var (
	//go:embed page.html
	markup string
	//go:embed page.css
	style string

	templates = template.Must(template.New("").Funcs(template.FuncMap{
		"style":  func() template.CSS { return template.CSS(style) },
		"count":  humanize.Comma,
		"rate":   rate,
		"size":   func(bytes int64) string { return humanize.IBytes(uint64(bytes)) },
		"span":   func(d time.Duration) time.Duration { return d.Round(time.Second) },
		"took":   func(c Commit) time.Duration { return (c.Writing + c.Committing).Round(time.Millisecond) },
		"clock":  func(t time.Time) string { return t.UTC().Format(time.TimeOnly) },
		"label":  label,
		"shade":  shade,
		"x":      func(at float64) string { return coordinate(at * plotWidth) },
		"y":      func(at float64) string { return coordinate((1 - at) * plotHeight) },
		"width":  func(s indexmap.Span) string { return coordinate(max(s.Length()*plotWidth, leastSide)) },
		"height": func(s indexmap.Span) string { return coordinate(max(s.Length()*plotHeight, leastSide)) },
	}).Parse(markup))
)

func rate(perSecond float64) string {
	if perSecond < 100 {
		return humanize.FtoaWithDigits(perSecond, 2)
	}
	return humanize.Comma(int64(perSecond))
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

func label(value string) string {
	if runes := []rune(value); len(runes) > longestLabel {
		return string(runes[:longestLabel-1]) + "…"
	}
	return value
}
