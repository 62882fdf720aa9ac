package main

import (
	"context"
	"io"
	"math"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/read/query"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/syntax"
	"github.com/qbeast-ingest/qbeast-ingest/internal/view/sheet"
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
	q := newQuestion(cmd)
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
				report, err = plan.Count(ctx)
				if err == nil {
					_, err = io.WriteString(out, strconv.FormatInt(report.Matched, 10)+"\n")
				}
				return report, err
			}
			columns := plan.State.Schema.Root.Children
			if cmd.Flags().Changed("select") && *selected != "*" {
				columns, err = syntax.Columns(*selected, plan.State.Schema)
				if err != nil {
					return report, fault.Usagef("--select: %w", err)
				}
			}
			var header []scalar.Cell
			for _, n := range columns {
				header = append(header, scalar.String(n.Path()))
			}
			w := sheet.New(out, q.output, header)
			report, err = plan.Select(ctx, columns, *limit, w.Write)
			if err != nil {
				return report, err
			}
			return report, w.Flush()
		})
	}
	return cmd
}
