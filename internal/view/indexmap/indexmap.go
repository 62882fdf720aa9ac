// Package indexmap lays out a table's files as boxes over two indexed columns.
// A query opens the files whose boxes it touches.
package indexmap

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/stats"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
)

// mostFiles bounds the work, and is about as many boxes as can be told apart.
const mostFiles = 500

// Map is the newest files of a table.
type Map struct {
	// Columns are those that an axis may have.
	Columns []string
	X, Y    Axis
	// Boxes are in the order to draw them: the largest first.
	Boxes []Box
	// Omitted counts the older files that have no box.
	Omitted int
}

// Box is a file.
type Box struct {
	*table.File
	X, Y Span
}

// Area is from 0 to 1.
func (b Box) Area() float64 { return b.X.Length() * b.Y.Length() }

// IsStaged reports whether the file is still to be indexed.
func (b Box) IsStaged() bool { return b.Revision == qbeast.Staging }

// Options choose what is drawn.
type Options struct {
	// X and Y are indexed columns. They default to the first ones.
	X, Y string
	// Revision, if it is not nil, is the only one to draw.
	Revision *int64
}

// Draw maps a table from its log.
func Draw(state *table.Snapshot, options Options) (*Map, error) {
	files, m := state.Files(), &Map{}
	for _, c := range state.Index.Settings.Columns {
		m.Columns = append(m.Columns, c.Name)
	}
	columns, err := m.choose(state.Schema, options.X, options.Y)
	if err != nil {
		return nil, err
	}
	files = slices.DeleteFunc(files, func(f *table.File) bool { return options.Revision != nil && f.Revision != *options.Revision })
	m.Omitted = max(len(files)-mostFiles, 0)
	files = files[m.Omitted:]

	bounds := make([][]stats.Range, len(columns))
	for _, f := range files {
		ranges := stats.Summarize(state.Schema, f.Stats())
		for i, n := range columns {
			bounds[i] = append(bounds[i], ranges(n))
		}
	}
	var xs, ys []Span
	m.X, xs = measure(columns[0], files, bounds[0])
	if len(columns) > 1 {
		m.Y, ys = measure(columns[1], files, bounds[1])
	} else {
		m.Y, ys = stack(len(files))
	}
	for i, f := range files {
		m.Boxes = append(m.Boxes, Box{f, xs[i], ys[i]})
	}
	slices.SortStableFunc(m.Boxes, func(a, b Box) int { return cmp.Compare(b.Area(), a.Area()) })
	return m, nil
}

// choose returns the axes' columns, of which there is one if only one is indexed.
func (m *Map) choose(s *schema.Schema, x, y string) (columns []*schema.Node, _ error) {
	if s == nil || len(m.Columns) == 0 {
		return nil, errors.New("the table has no indexed columns yet")
	}
	is := func(name string) func(string) bool {
		return func(other string) bool { return schema.Fold(name) == schema.Fold(other) }
	}
	unchosen := slices.DeleteFunc(slices.DeleteFunc(slices.Clone(m.Columns), is(x)), is(y))
	for _, name := range []string{x, y} {
		if name == "" && len(unchosen) > 0 {
			name, unchosen = unchosen[0], unchosen[1:]
		} else if name == "" {
			continue
		}
		n := s.Root.Child(name)
		if n == nil || !slices.ContainsFunc(m.Columns, is(name)) {
			return nil, fmt.Errorf("%q is not an indexed column; those are %q", name, m.Columns)
		}
		columns = append(columns, n)
	}
	return columns, nil
}
