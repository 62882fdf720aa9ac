package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/job/inspect"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
	"github.com/qbeast-ingest/qbeast-ingest/internal/view/indexmap"
	"github.com/qbeast-ingest/qbeast-ingest/internal/view/sheet"
	"github.com/qbeast-ingest/qbeast-ingest/internal/view/statuspage"
)

func inspectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "inspect TABLE",
		Short:   "Show a table's index: its columns, revisions, staging area and tree",
		Example: "  qbeast-ingest inspect ./events\n  qbeast-ingest inspect s3://lake/events --revision 2 --json\n  qbeast-ingest inspect ./events --html index.html --axes price,event_time",
		Args:    cobra.ExactArgs(1),
	}
	s := newSettings(cmd)
	revision := cmd.Flags().Int64("revision", 0, "show only the revision with this `NUMBER`; 0 is the staging area")
	asJSON := cmd.Flags().Bool("json", false, "print JSON, with each revision's transformations")
	htmlFile := cmd.Flags().String("html", "", "draw the files as boxes over two indexed columns, in an HTML `FILE`")
	axes := cmd.Flags().String("axes", "", "the columns for --html, as `X,Y` (default: the first two)")
	cmd.MarkFlagsMutuallyExclusive("json", "html")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var drawn indexmap.Options
		drawn.X, drawn.Y, _ = strings.Cut(*axes, ",")
		if *axes != "" && *htmlFile == "" {
			return fault.Usagef("--axes goes with --html")
		}
		t, err := s.open(args[0], existingQbeast)
		if err != nil {
			return err
		}
		report := inspect.Table(t.Table)
		measured := report.Newest
		if cmd.Flags().Changed("revision") {
			measured, drawn.Revision = *revision, revision
			report.Revisions = slices.DeleteFunc(report.Revisions, func(r inspect.RevisionReport) bool { return r.ID != measured })
			if len(report.Revisions) == 0 {
				return fault.Usagef("the table has no revision %d; its newest is %d", measured, report.Newest)
			}
		}
		if *htmlFile != "" {
			return writePicture(cmd, t.Table, report, drawn, *htmlFile)
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), report)
		}
		return printReport(cmd.OutOrStdout(), report, measured)
	}
	return cmd
}

func writePicture(cmd *cobra.Command, t *table.Table, report inspect.Report, options indexmap.Options, path string) error {
	m, err := indexmap.Draw(t.Snapshot(), options)
	if err != nil {
		return fault.Usage(err)
	}
	var html bytes.Buffer
	if err := statuspage.Index(&html, report, m); err != nil {
		return err
	}
	if err := os.WriteFile(path, html.Bytes(), 0o666); err != nil {
		return err
	}
	fmt.Fprintf(cmd.OutOrStdout(), "Drew %s in %s.\n", count(int64(len(m.Boxes)), "file"), printable(path))
	return nil
}

func printReport(out io.Writer, report inspect.Report, measured int64) error {
	g := sheet.NewTable(out)
	g.Row("Table", fmt.Sprintf("%s, version %d", report.Location, report.Version))
	g.Row("Indexed on", report.Columns)
	g.Row("Cube size", count(int64(report.CubeSize), "row"))
	g.Row("Indexed", describe(report.Indexed))
	g.Row("Staged", describe(report.Staged))
	if key := report.Key; key != nil {
		g.Row("Key", fmt.Sprintf("%s, with %s and %s so far", key.Key, count(key.Updates, "update"), count(key.Deletes, "delete")))
		g.Row("Dead", fmt.Sprintf("%s, %.1f%% of those stored", count(key.DeadRows, "row"), key.DeadPercent))
	}
	g.Row()
	g.Row("REVISION", "CREATED", "CUBE SIZE", "FILES", "ROWS", "SIZE")
	roles := map[int64]string{report.Newest: " (newest)"}
	roles[qbeast.Staging], roles[qbeast.Overflow] = " (staging)", " (overflow)"
	for _, r := range report.Revisions {
		g.Row(fmt.Sprint(r.ID, roles[r.ID]), time.UnixMilli(r.CreatedMillis).UTC().Format(time.RFC3339), r.CubeSize,
			r.Files, humanize.Comma(r.Rows), humanize.IBytes(uint64(r.Bytes)))
	}
	for _, r := range report.Revisions {
		if r.ID == measured && r.Metrics != nil {
			printMetrics(g, r.Metrics)
		}
	}
	return g.Flush()
}

// printMetrics uses qbeast-spark's names.
func printMetrics(g *sheet.Table, m *qbeast.Metrics) {
	g.Row()
	g.Row("revisionId:", m.Revision)
	g.Row("elementCount:", m.Rows)
	g.Row("dimensionCount:", m.Dimensions)
	g.Row("desiredCubeSize:", m.CubeSize)
	g.Row("indexingColumns:", m.Columns)
	g.Row("height:", fmt.Sprintf("%d (%d if balanced)", m.Height, m.IdealHeight))
	g.Row("avgFanout:", fmt.Sprintf("%.2f (%.0f if full)", m.Fanout, m.IdealFanout))
	g.Row("cubeCount:", m.CubeRows.Count)
	g.Row("blockCount:", m.BlockRows.Count)
	g.Row("fileCount:", m.FileBytes.Count)
	g.Row("bytes:", m.Bytes)

	g.Row()
	g.Row("SPREAD OF", "COUNT", "AVG", "STDDEV", "QUARTILES")
	spread := func(name string, s qbeast.Spread) { g.Row(name, s.Count, s.Mean, s.Deviation, quartiles(s)) }
	spread("rows in a cube", m.CubeRows)
	spread("rows in a block", m.BlockRows)
	spread("bytes in a file", m.FileBytes)
	spread("blocks in a cube", m.BlocksPerCube)
	spread("blocks in a file", m.BlocksPerFile)
	spread("rows in an inner cube", m.Inner.CubeRows)
	spread("rows in an inner block", m.Inner.BlockRows)
	spread("rows in a leaf cube", m.Leaves.CubeRows)
	spread("rows in a leaf block", m.Leaves.BlockRows)

	g.Row()
	g.Row("LEVEL", "DEPTH", "CUBES", "BLOCKS", "AVG ROWS", "STDDEV", "QUARTILES", "AVG WEIGHT")
	levels := func(name string, levels []qbeast.Level) {
		for _, l := range levels {
			g.Row(name, l.Depth, l.CubeRows.Count, l.Blocks, l.CubeRows.Mean, l.CubeRows.Deviation, quartiles(l.CubeRows), fmt.Sprintf("%.6f", l.Cut))
		}
	}
	levels("inner", m.Inner.Levels)
	levels("leaf", m.Leaves.Levels)
}

func quartiles(s qbeast.Spread) string { return strings.Trim(fmt.Sprint(s.Quartiles), "[]") }
