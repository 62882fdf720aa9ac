// Package filter finds the rows of a table for which a Spark SQL condition is true, and the files that can hold none.
package filter

import (
	"fmt"
	"slices"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/expr"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/stats"
)

// budget is the bytes that a condition may compute for one batch.
const budget = 1 << 30

// Filter is a condition on the columns of one schema. It is safe for concurrent use.
type Filter struct {
	// condition is nil in [All].
	condition *expr.Expression
	columns   []*schema.Node
	// schema has only those columns. It is nil if there are none.
	schema *schema.Schema
}

// All is the filter that every row passes.
var All = &Filter{}

// Compile parses a condition, and checks its names and types against s. It refuses now().
func Compile(text string, s *schema.Schema) (*Filter, error) { return CompileAt(text, s, time.Time{}) }

// CompileAt is [Compile] for a query, in which now() is the given time.
func CompileAt(text string, s *schema.Schema, now time.Time) (*Filter, error) {
	condition, err := expr.CompileCondition(text, s, expr.Options{Now: now})
	if err != nil {
		return nil, err
	}
	return &Filter{condition, condition.Columns(), s.Project(condition.Columns())}, nil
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
	return &Filter{expr.Below(n, scalar.Key{Word: limit}), columns, (&schema.Schema{Root: root}).Project(columns)}
}

// Columns are the nodes that the filter reads.
func (f *Filter) Columns() []*schema.Node { return f.columns }

// Schema has only those columns. It is nil if there are none.
func (f *Filter) Schema() *schema.Schema { return f.schema }

// Match reports for each row whether it passes, in the memory of scratch. The
// batch has the filter's columns with the table's types, and may have others.
// The error is that of a row for which the condition cannot be computed.
func (f *Filter) Match(batch *column.Batch, scratch []bool) ([]bool, error) {
	keep := slices.Grow(scratch[:0], batch.Rows())[:batch.Rows()]
	if f.condition == nil {
		for row := range keep {
			keep[row] = true
		}
		return keep, nil
	}
	failures, err := f.condition.Match(batch, keep, budget)
	if len(failures) > 0 {
		err = fmt.Errorf("the condition fails on a row, %w", failures[0].Err)
	}
	return keep, err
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
	return f.MayHold(func(t *expr.Test) bool { return t.Overlaps(ranges(t.Column)) })
}

// MayHold reports whether the condition can be true, given which of its tests can.
func (f *Filter) MayHold(possible func(*expr.Test) bool) bool {
	return f.condition == nil || f.condition.MayHold(possible)
}
