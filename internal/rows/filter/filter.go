// Package filter finds the rows for which a Spark SQL condition is true, and the files that can hold none.
//
// Negations are pushed down to the comparisons while parsing: NOT x < 5 becomes x >= 5, which a null fails
// just as well. So only "true" is ever asked of a condition, and SQL's third value needs no place.
package filter

import (
	"slices"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/stats"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/syntax"
)

// Filter is a condition on the columns of one schema. It is safe for concurrent use.
type Filter struct {
	root    condition
	columns []*schema.Node
	// schema has only those columns. It is nil if there are none.
	schema *schema.Schema
}

// All is the filter that every row passes.
var All = &Filter{root: constant(true)}

// Compile parses a condition, and checks its names and types against s.
func Compile(text string, s *schema.Schema) (*Filter, error) {
	scanner, err := syntax.Scan(text)
	if err != nil {
		return nil, err
	}
	p := &parser{Scanner: scanner, schema: s}
	root, err := p.disjunction(false)
	if err != nil {
		return nil, err
	}
	if p.Peek(0).Kind != syntax.End {
		return nil, p.Expected("AND, OR or the end")
	}
	return &Filter{root, p.columns, s.Project(p.columns)}, nil
}

// Before passes the rows in which a timestamp or date column lies before t, taken to the second. A date does so only when its whole day does.
func Before(n *schema.Node, t time.Time) *Filter {
	limit := t.Truncate(time.Second).UnixMicro()
	if n.Type.Kind == schema.Date {
		limit = t.Truncate(24*time.Hour).UnixMicro() / scalar.MicrosPerDay
	}
	root := n
	for root.Parent != nil {
		root = root.Parent
	}
	columns := []*schema.Node{n}
	return &Filter{among(n, less, scalar.Key{Word: limit}), columns, (&schema.Schema{Root: root}).Project(columns)}
}

// Columns are the nodes that the filter reads.
func (f *Filter) Columns() []*schema.Node { return f.columns }

// Match reports for each row whether it passes, in the memory of scratch. The
// batch has the filter's columns with the table's types, and may have others.
// The error is that of a row for which the condition cannot be computed.
func (f *Filter) Match(batch *column.Batch, scratch []bool) ([]bool, error) {
	keep := slices.Grow(scratch[:0], batch.Rows())[:batch.Rows()]
	for i := range keep {
		keep[i] = true
	}
	f.root.narrow(batch, keep)
	return keep, nil
}

// Ranges reads what an add action's statistics say of the filter's columns.
func (f *Filter) Ranges(statistics string) stats.Ranges {
	if f.schema == nil {
		return func(*schema.Node) stats.Range { return stats.Unknown }
	}
	return stats.Summarize(f.schema, statistics)
}

// MayMatch is false if no row within the ranges can pass.
func (f *Filter) MayMatch(ranges stats.Ranges) bool {
	return f.MayHold(func(t *Test) bool { return t.Overlaps(ranges(t.Column)) })
}

// MayHold reports whether the condition can be true, given which of its tests can.
func (f *Filter) MayHold(possible func(*Test) bool) bool { return f.root.mayHold(possible) }
