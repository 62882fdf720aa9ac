package main

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/qbeast-ingest/qbeast-ingest/internal/job/tune"
	"github.com/qbeast-ingest/qbeast-ingest/internal/view/sheet"
)

func tuneCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tune TABLE",
		Short: "Recommend a staging size, flush interval and cube size from a table's history",
		Long: "Measure the stream from the last day of a table's log, and predict what several staging sizes would cost. Nothing\n" +
			"is changed. The log does not hold the staging settings, so give the daemon's config or flags to compare with them.",
		Example: "  qbeast-ingest tune s3://lake/events --config ingest.yaml\n  qbeast-ingest tune ./events --staging-size 64MiB --set staging.max_age=1h --json",
		Args:    cobra.ExactArgs(1),
	}
	s := newSettings(cmd)
	s.flag("staging-size", "staging.size", "staging `SIZE` to compare with (default 256MiB)")
	s.flag("flush-interval", "staging.flush_interval", "flush interval to compare with, as a `DURATION` (default 10s)")
	s.flag("cube-size", "index.cube_size", "cube size to compare with, in `ROWS` (default: the table's)")
	replicas := cmd.Flags().Uint16("replicas", 0, "`NUMBER` of replicas to predict for (default: estimated from the log)")
	asJSON := cmd.Flags().Bool("json", false, "print JSON")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		t, err := s.open(args[0], existingQbeast)
		if err != nil {
			return err
		}
		history, err := tune.Read(cmd.Context(), t.Table)
		if err != nil {
			return err
		}
		history.Writers = cmp.Or(int(*replicas), history.Writers)
		staging := t.pipeline.Staging
		advice := history.Advise(tune.Settings{
			StagingSize: int64(staging.Size), MaxAge: tune.Seconds(staging.MaxAge.Seconds()), FlushInterval: tune.Seconds(staging.FlushInterval.Seconds()),
			CubeSize: cmp.Or(t.pipeline.Index.CubeSize, t.Snapshot().Index.Settings.CubeSize),
		})
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), advice)
		}
		return printAdvice(cmd.OutOrStdout(), advice)
	}
	return cmd
}

func printAdvice(out io.Writer, a tune.Advice) error {
	h, best, g := a.History, a.Recommended, sheet.NewTable(out)
	span := h.To.Sub(h.From)
	g.Row("History", fmt.Sprintf("%s by %s, in the %s up to %s", count(h.Flushes, "flush"), count(int64(h.Writers), "replica"), brief(span), h.To.Format(time.RFC3339)))
	g.Row("Stream", fmt.Sprintf("%s rows a second, which add %s a day", rough(h.RowsPerSecond), humanize.IBytes(uint64(best.BytesKept))))
	if span < 23*time.Hour {
		g.Row("Note", "that is less than a day, so it may miss the busy or the quiet hours")
	}
	if a.Configured.StagingSize > 0 && 10*h.DirectRows > h.Flushed.Rows {
		g.Row("Note", fmt.Sprintf("%d%% of the rows skipped staging; if they were a backlog, the live stream is slower than this", 100*h.DirectRows/h.Flushed.Rows))
	}

	g.Row()
	g.Row("STAGING SIZE", "FLUSH", "CUBE SIZE", "INDEXED AFTER", "FILES/DAY", "KEPT", "REWRITTEN/DAY", "REQUESTS/DAY")
	row := func(f tune.Forecast, role string) {
		g.Row(sizeSetting(f.StagingSize)+role, brief(f.FlushInterval.Duration()), humanize.Comma(int64(f.CubeSize)), brief(f.UntilIndexed.Duration()),
			rough(f.FilesWritten), rough(f.FilesKept), fmt.Sprintf("%s (%.1fx)", humanize.IBytes(uint64(f.BytesRewritten)), f.BytesRewritten/max(f.BytesKept, 1)),
			rough(f.Writes+f.Reads+f.Deletes)+map[bool]string{true: "  merging falls behind"}[f.MergingLags])
	}
	row(a.Configured, " (configured)")
	for _, f := range a.Candidates {
		row(f, map[bool]string{true: " (recommended)"}[f == best])
	}

	g.Row()
	g.Row("Recommended, with staging.max_age at " + brief(best.MaxAge.Duration()) + ":")
	g.Row("  staging.size: "+sizeSetting(best.StagingSize), "# the smallest that rewrites within a tenth of the least")
	g.Row("  staging.flush_interval: "+brief(best.FlushInterval.Duration()), "# for flushes worth their commits; shorten it if readers need rows sooner")
	g.Row(fmt.Sprint("  index.cube_size: ", best.CubeSize), "# for files that are worth a request, and many enough to skip")
	return g.Flush()
}

// sizeSetting writes a size as the config does.
func sizeSetting(bytes int64) string {
	return strings.NewReplacer(".0 ", "", " ", "").Replace(strings.TrimSuffix(humanize.IBytes(uint64(bytes)), " B"))
}

// brief writes 15m for 15m0s.
func brief(d time.Duration) string {
	if d >= time.Hour {
		d = d.Round(time.Minute)
	} else if d >= time.Second {
		d = d.Round(time.Second)
	}
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.Round(time.Millisecond).String())
}

// rough shows a fraction only where it matters.
func rough(n float64) string {
	if n < 10 {
		return fmt.Sprintf("%.2g", n)
	}
	return humanize.Comma(int64(math.Round(n)))
}
