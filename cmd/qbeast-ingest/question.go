package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/read/query"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/filter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
	"github.com/qbeast-ingest/qbeast-ingest/internal/view/sheet"
)

// question is the flags that query and chart share.
type question struct {
	*settings
	where   string
	output  sheet.Format
	sample  float64
	explain bool
	when    *moment
}

// newQuestion takes the formats that the command has beside those of a sheet.
func newQuestion(cmd *cobra.Command, moreFormats ...string) *question {
	formats := append([]string{string(sheet.Aligned), string(sheet.CSV), string(sheet.JSON)}, moreFormats...)
	q := &question{settings: newSettings(cmd), output: sheet.Aligned, when: newMoment(cmd, "read")}
	cmd.Flags().StringVar(&q.where, "where", "", "keep the rows for which this Spark SQL `CONDITION` is true")
	cmd.Flags().Float64Var(&q.sample, "sample", 1, "keep this `FRACTION` of the rows: the same ones as qbeast-spark's sample")
	cmd.Flags().BoolVar(&q.explain, "explain", false, "say on stderr what was read and skipped, and why")
	cmd.Flags().Func("output", fmt.Sprintf("`FORMAT` of the result: %s (default %s)", strings.Join(formats, ", "), q.output), func(format string) error {
		q.output = sheet.Format(format)
		if !slices.Contains(formats, format) {
			return fmt.Errorf("use one of %s", strings.Join(formats, ", "))
		}
		return nil
	})
	return q
}

// answer plans the question for the table at a location, and has run answer it.
func (q *question) answer(location string, run func(context.Context, *query.Plan, io.Writer) (query.Report, error)) error {
	if !(q.sample > 0 && q.sample <= 1) {
		return fault.Usagef("--sample must be above 0 and at most 1, such as 0.01 for 1%%")
	}
	start := time.Now()
	t, err := q.open(location, existingDelta)
	if err != nil {
		return err
	}
	collectAt(400) // A scan keeps so little that it would otherwise collect all the time.
	t.Table, err = q.when.open(t.Table)
	if err != nil {
		return err
	}
	loaded, where := time.Now(), filter.All
	if q.cmd.Flags().Changed("where") {
		where, err = compileWhere(q.where, t.Schema(), start)
		if err != nil {
			return err
		}
	}
	plan, err := query.New(t.Table, where, qbeast.Sample(q.sample))
	if err != nil {
		return err
	}
	report, err := run(q.cmd.Context(), plan, q.cmd.OutOrStdout())
	if err != nil || !q.explain {
		return err
	}
	elapsed, out := time.Since(loaded), q.cmd.ErrOrStderr()
	fmt.Fprintln(out)
	if err := explain(out, report); err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "\n%s matched in version %d. The log took %.1f ms to load, and the answer %.1f ms.\n",
		count(report.Matched, "row"), plan.State.Version, 1000*loaded.Sub(start).Seconds(), 1000*elapsed.Seconds())
	return err
}

// compileWhere refuses now() if now is zero, as it is for a command that writes.
func compileWhere(text string, s *schema.Schema, now time.Time) (*filter.Filter, error) {
	where, err := filter.CompileAt(text, s, now)
	if err != nil {
		return nil, fault.Usagef("--where: %w", err)
	}
	return where, nil
}

func explain(out io.Writer, r query.Report) error {
	number := func(text string) scalar.Cell { return scalar.Cell{Kind: schema.Long, Text: text} }
	var rows [][]scalar.Cell
	for i, line := range []struct {
		name string
		query.Amount
	}{
		{"table", r.Table},
		{"read", r.Read},
		{"skipped by the sample's weights", r.BySample},
		{"skipped by file statistics", r.ByStatistics},
		{"skipped by the index's cubes", r.ByCubes},
		{"skipped by row group statistics", r.ByGroups},
		{"skipped as other columns", r.OtherColumns},
		{"counted from the log", r.FromLog},
		{"left after the limit", r.Unneeded},
	} {
		if i > 1 && line.Amount == (query.Amount{}) {
			continue
		}
		rows = append(rows, []scalar.Cell{
			scalar.String(line.name), number(humanize.Comma(line.Files)), number(humanize.Comma(line.Rows)), number(percent(line.Rows, r.Table.Rows)),
			number(humanize.IBytes(uint64(line.Bytes))), number(percent(line.Bytes, r.Table.Bytes)),
		})
	}
	header := []scalar.Cell{scalar.String(""), number("files"), number("rows"), number("of all"), number("bytes"), number("of all")}
	return sheet.WriteAll(out, sheet.Aligned, header, rows)
}

func percent(part, whole int64) string {
	if whole == 0 {
		return "-"
	}
	return fmt.Sprintf("%.1f%%", 100*float64(part)/float64(whole))
}
