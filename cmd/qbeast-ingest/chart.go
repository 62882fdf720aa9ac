package main

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/read/chart"
	"github.com/qbeast-ingest/qbeast-ingest/internal/read/query"
	"github.com/qbeast-ingest/qbeast-ingest/internal/view/sheet"
)

const chartHelp = `Aggregate a table's rows into a pivoted table with bars, or a picture. SPEC is one of

  AGG, … over ROW [span=N | bins=N] [by COLUMN]
  AGG, … by ROW [span=N | bins=N][, COLUMN]
  timechart [span=N | bins=N] AGG, … [by COLUMN]

AGG is count, count(x), sum(x), avg(x), min(x), max(x) or distinct_count(x). A span is a number,
or a time such as 15m, 1d or 1mon. These options, shown with their defaults, stand first or last:

  limit=top10    the columns to keep, by the sum of their cells; also "bottom 5", or 0 for all
  useother=true  gather the remaining columns under otherstr='OTHER'
  usenull=true   gather the rows whose COLUMN is null under nullstr='NULL'`

func chartCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "chart TABLE 'SPEC'",
		Short: "Aggregate a table's rows into a chart",
		Long:  chartHelp,
		Example: `  qbeast-ingest chart ./events 'avg(price) over category by event_type'
  qbeast-ingest chart ./events 'count over price span=25' --where 'price < 500' --sample 0.01
  qbeast-ingest chart ./events 'timechart span=1h sum(price) by brand limit=5' --output svg > sales.svg`,
		Args: cobra.ExactArgs(2),
	}
	q := newQuestion(cmd, "svg")
	long := cmd.Flags().Bool("long", false, "give row, column and value for each cell that has rows, instead of pivoting")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *long && q.output == "svg" {
			return fault.Usagef("--long is for tables, not for --output svg")
		}
		return q.answer(args[0], func(ctx context.Context, plan *query.Plan, out io.Writer) (query.Report, error) {
			c, err := chart.Run(ctx, plan, args[1])
			switch {
			case err != nil:
				return query.Report{}, err
			case q.output == "svg":
				return c.Report, c.WriteSVG(out)
			}
			layOut := c.Pivoted
			if *long {
				layOut = c.Long
			} else if q.output == sheet.Aligned {
				layOut = c.Timeline
			}
			if q.output == sheet.Aligned {
				return c.Report, layOut().Print(out, terminalWidth(out))
			}
			if caveat := c.Caveat(); caveat != "" {
				fmt.Fprintln(cmd.ErrOrStderr(), caveat)
			}
			t := layOut()
			return c.Report, sheet.WriteAll(out, q.output, t.Header, t.Rows)
		})
	}
	return cmd
}

// terminalWidth is 100 for what is not a terminal.
func terminalWidth(out io.Writer) int {
	if file, ok := out.(*os.File); ok {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
			return width
		}
	}
	return 100
}
