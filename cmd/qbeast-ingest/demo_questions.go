package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/read/chart"
	"github.com/qbeast-ingest/qbeast-ingest/internal/read/query"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/filter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/local"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
)

const (
	demoChart  = "count over category by event_type"
	demoWhere  = "price > 500 AND event_time < TIMESTAMP '2026-01-01 06:00:00'"
	demoSample = 0.01
)

// askDemo shows a chart of the demo's table, and how little of it a filter and a sample read.
func askDemo(ctx context.Context, dir string, out io.Writer) error {
	objects, err := local.New(dir)
	if err != nil {
		return err
	}
	t, err := existingDelta(ctx, objects, table.Options{})
	if err != nil {
		return err
	}
	plan, err := query.New(t, filter.All, query.Whole)
	if err != nil {
		return err
	}
	c, err := chart.Run(ctx, plan, demoChart)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "\n$ %s chart %s %s\n", program, shellWord(dir), shellWord(demoChart))
	if err := c.Pivoted().Print(out, terminalWidth(out)); err != nil {
		return err
	}

	where, err := compileWhere(demoWhere, t.Schema(), time.Time{})
	if err != nil {
		return err
	}
	for _, q := range []struct {
		flag   string
		where  *filter.Filter
		sample qbeast.Sample
	}{{fmt.Sprintf("--where %q", demoWhere), where, query.Whole}, {fmt.Sprint("--sample ", demoSample), filter.All, demoSample}} {
		plan, err := query.New(t, q.where, q.sample)
		if err != nil {
			return err
		}
		r, err := plan.Count(ctx)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "\n$ %s query %s --count %s\n%s, found by reading %s of the table's rows, in %d of its %s.\n", program, shellWord(dir), q.flag,
			count(r.Matched, "row"), percent(r.Read.Rows, r.Table.Rows), r.Read.Files, count(r.Table.Files, "file"))
	}
	return nil
}
