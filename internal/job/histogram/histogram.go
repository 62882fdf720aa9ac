// Package histogram finds the bins of a column, in the form of qbeast-spark's columnStats.
package histogram

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
	"github.com/qbeast-ingest/qbeast-ingest/transform"
)

// Rows are the rows of a table or of a file.
type Rows struct {
	Schema *schema.Schema
	// Read yields batches that have at least the given columns, if they are stored.
	Read func(columns *schema.Schema) iter.Seq2[*column.Batch, error]
}

// Of returns that many bins, with about equally many rows in each, or with 0 every distinct value.
func Of(ctx context.Context, rows Rows, wanted qbeast.Column, bins int) (qbeast.ColumnStats, error) {
	node, err := rows.Schema.Column(wanted.Name)
	if err != nil {
		return nil, fault.Usage(err)
	}
	t, err := transformerFor(node, wanted.Kind)
	if err != nil {
		return nil, fault.Usage(err)
	}
	var builder transform.HistogramBuilder
	values := column.NewBatch(rows.Schema.Select(func(n *schema.Node) bool { return n == node }))
	for batch, err := range rows.Read(values.Schema) {
		if err != nil {
			return nil, err
		}
		values.Truncate(0)
		if err := cmp.Or(ctx.Err(), values.Append(batch)); err != nil {
			return nil, err
		}
		builder.Add(new(qbeast.Values(values.Columns[0])))
	}
	hint, err := builder.Hint(bins)
	var edges json.RawMessage
	switch distinct := len(hint.Numbers) + len(hint.Strings); {
	case err != nil:
		return nil, fmt.Errorf("column %q: %w; ask for fewer with --bins", t.Column, err)
	case distinct < 2:
		return nil, fmt.Errorf("column %q: it has %d distinct values, and bins need two", t.Column, distinct)
	case t.Type == transform.String:
		edges, err = json.Marshal(hint.Strings)
	default:
		edges, err = json.Marshal(hint.Numbers)
	}
	return qbeast.ColumnStats{qbeast.StatsKeys(t)[0]: edges}, err
}

// transformerFor lets the column's type decide if kind is zero.
func transformerFor(n *schema.Node, kind transform.Kind) (transform.Transformer, error) {
	switch {
	case kind == "" && n.Type.Kind == schema.String:
		kind = transform.Histogram
	case kind == "":
		kind = transform.Quantiles
	case kind != transform.Histogram && kind != transform.Quantiles:
		return transform.Transformer{}, fmt.Errorf("%s has no bins; ask for histogram or quantiles", kind)
	}
	return qbeast.NewTransformer(n, kind)
}
