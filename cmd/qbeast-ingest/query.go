package main

import (
	"context"
	"io"
	"math"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/read/query"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/syntax"
)

func queryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "query TABLE",
		Short: "Print or count the rows of a filter or a sample",
		Long: "Print or count a table's rows, staged ones included, reading only the files, row groups and columns\n" +
			"that can hold them. For joins, sorting and the like, use a SQL engine.",
		Example: `  qbeast-ingest query ./events --where "brand IN ('acme', 'dune') AND price > 100" --select event_time,price --limit 10
  qbeast-ingest query s3://lake/events --sample 0.01 --count --explain`,
		Args: cobra.ExactArgs(1),
	}
	q := newQuestion(cmd, "table", "csv", "json")
	selected := cmd.Flags().String("select", "", "`COLUMNS` to print, with commas between them (default: all)")
	onlyCount := cmd.Flags().Bool("count", false, "print only the number of rows")
	limit := cmd.Flags().Int64("limit", 0, "stop after this `NUMBER` of rows (default: all)")
	cmd.MarkFlagsMutuallyExclusive("count", "select")
	cmd.MarkFlagsMutuallyExclusive("count", "limit")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !cmd.Flags().Changed("limit") {
			*limit = math.MaxInt64
		} else if *limit < 0 {
			return fault.Usagef("--limit must be at least 0")
		}
		return q.answer(args[0], func(ctx context.Context, plan *query.Plan, out io.Writer) (report query.Report, err error) {
			if *onlyCount {
				if report, err = plan.Count(ctx); err == nil {
					_, err = io.WriteString(out, strconv.FormatInt(report.Matched, 10)+"\n")
				}
				return report, err
			}
			columns := plan.State.Schema.Root.Children
			if cmd.Flags().Changed("select") && *selected != "*" {
				if columns, err = syntax.Columns(*selected, plan.State.Schema); err != nil {
					return report, fault.Usagef("--select: %w", err)
				}
			}
			return printRows(ctx, plan, columns, *limit, q.output, out)
		})
	}
	return cmd
}

func printRows(ctx context.Context, plan *query.Plan, columns []*schema.Node, limit int64, format string, out io.Writer) (query.Report, error) {
	var header []scalar.Cell
	for _, n := range columns {
		header = append(header, scalar.String(n.Path()))
	}
	w, left := sheets[format](out, header), limit
	report, err := query.InOrder(ctx, plan, columns, func(rows query.Rows) []scalar.Cell {
		rows.Selected = rows.Selected[:min(int64(len(rows.Selected)), limit)]
		return rows.Cells(columns)
	}, func(cells []scalar.Cell) error {
		for row := range slices.Chunk(cells, len(columns)) {
			if left > 0 {
				if err := w.Write(row); err != nil {
					return err
				}
				left--
			}
		}
		if left == 0 {
			return query.ErrEnough
		}
		return nil
	})
	if err != nil {
		return report, err
	}
	return report, w.Flush()
}
