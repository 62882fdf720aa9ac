package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/filter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/deadletter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/deletion"
	"github.com/qbeast-ingest/qbeast-ingest/internal/upkeep/vacuum"
)

func deleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delete TABLE --where EXPR",
		Short: "Delete the rows that meet a condition",
		Long: "Delete the rows that meet a condition, rewriting only the files that hold one. It is safe beside the daemon.\n" +
			"If it is interrupted, some of the rows may be left: run it again.",
		Example: `  qbeast-ingest delete ./events --where "event_time < DATE '2026-01-01'" --dry-run
  qbeast-ingest delete s3://lake/events --where "email = 'ann@example.com'" --purge --letters-containing ann@example.com`,
		Args: cobra.ExactArgs(1),
	}
	c := newCorrection(cmd)
	where := cmd.Flags().String("where", "", "`CONDITION` in Spark SQL, as for query")
	purge := cmd.Flags().Bool("purge", false, "also erase the old files that hold such rows, which ends time travel to them")
	texts := cmd.Flags().StringArray("letters-containing", nil, "with --purge, also erase the dead letters that hold this `TEXT`; may be repeated")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if strings.TrimSpace(*where) == "" {
			return fault.Usagef("say which rows to delete with --where; --where TRUE deletes them all")
		}
		if len(*texts) > 0 && !*purge || slices.Contains(*texts, "") {
			return fault.Usagef("--letters-containing needs --purge, and a text that is not empty")
		}
		t, options, err := c.start(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		job := deletion.Deletion{Correction: options, Purges: *purge, RoundSize: int64(t.pipeline.Staging.Size)}
		job.Where = func(s *schema.Schema) (*filter.Filter, error) { return compileWhere(*where, s, time.Time{}) }
		if !*purge { // The log would keep the values that the condition names.
			job.Predicate = *where
		}
		deleted, err := job.Run(cmd.Context(), t.Table)
		c.bars.close()
		if deleted != (deletion.Result{}) {
			c.reportDeleted(deleted)
		} else if err == nil {
			fmt.Fprintln(cmd.OutOrStdout(), "No row matches.")
		}
		if err != nil || !*purge {
			return err
		}
		return c.purge(cmd.Context(), t, *where, *texts, deleted)
	}
	return cmd
}

func (c *correction) reportDeleted(deleted deletion.Result) {
	out := c.cmd.OutOrStdout()
	fmt.Fprintf(out, "%s %s.\n", c.verb("Deleted", "Would delete"), count(deleted.Rows, "row"))
	if deleted.Dropped.Files > 0 {
		fmt.Fprintf(out, "%s %s whole.\n", c.verb("Dropped", "Would drop"), describe(deleted.Dropped))
	}
	if deleted.Rewritten.Files > 0 {
		fmt.Fprintf(out, "%s %s.\n", c.verb("Rewrote", "Would rewrite"), describe(deleted.Rewritten))
	}
}

func (c *correction) purge(ctx context.Context, t *target, condition string, texts []string, deleted deletion.Result) error {
	where, err := compileWhere(condition, t.Schema(), time.Time{})
	if err != nil {
		return err
	}
	keeper := t
	if own := t.Snapshot().Property(table.MemberProperty); own != "" { // The letters of a route's tables are all in one place.
		keeper, err = c.open(own, writableQbeast)
	}
	if err != nil {
		return fmt.Errorf("the rows are deleted, but the dead letters of their route cannot be searched: %w", err)
	}
	letters, err := keeper.deadLetters(ctx)
	if err != nil {
		return err
	}
	if err := c.purgeLetters(ctx, letters, texts); err != nil {
		return err
	}
	fmt.Fprintf(c.cmd.ErrOrStderr(), "%s the old copies of these rows. Time travel to the versions that had them %s.\n", c.verb("Erasing", "Would erase"), c.verb("ends", "would end"))
	v := vacuum.Vacuum{Table: t.Table, DryRun: c.dryRun, Searched: func(done, total int64) { c.bars.set("purging", done, total) }}
	v.Release = func(ctx context.Context) error { return t.tidyIceberg(ctx, 1) }
	rows, err := v.Purge(ctx, where)
	var replayed vacuum.Purged
	c.bars.close()
	if err == nil {
		replayed, err = v.OfLetters(letters).Purge(ctx, filter.All)
	}
	c.bars.close()
	if err != nil {
		return fmt.Errorf("the rows are deleted, but old copies may be left; run this again: %w", err)
	}
	files, bytes := rows.Erased.Files+replayed.Erased.Files, rows.Erased.Bytes+replayed.Erased.Bytes
	if c.dryRun { // These would be old copies by then.
		files, bytes = files+deleted.Dropped.Files+deleted.Rewritten.Files, bytes+deleted.Dropped.Bytes+deleted.Rewritten.Bytes
	}
	fmt.Fprintf(c.cmd.OutOrStdout(), "%s %s (%s).\n", c.verb("Erased", "Would erase"), count(files, "old file"), humanize.IBytes(uint64(bytes)))
	if len(rows.Spared) > 0 {
		return fmt.Errorf("another program has uploaded %q, which may hold such rows; once it has committed them or is gone, run this again or delete them", rows.Spared)
	}
	return nil
}

func (c *correction) purgeLetters(ctx context.Context, letters *deadletter.Table, texts []string) error {
	if len(texts) > 0 {
		erased, err := letters.Erase(ctx, texts, c.dryRun)
		if err == nil {
			fmt.Fprintf(c.cmd.OutOrStdout(), "%s %s.\n", c.verb("Erased", "Would erase"), count(erased, "dead letter"))
		}
		return err
	}
	if !c.dryRun {
		if err := letters.Settle(ctx); err != nil {
			return err
		}
	}
	left := letters.Snapshot().Totals().Rows
	if left > 0 {
		fmt.Fprintf(c.cmd.ErrOrStderr(), "Not searched: %s, which may hold such values too. --letters-containing erases those that do.\n", count(left, "dead letter"))
	}
	if left == 0 || c.dryRun {
		return nil
	}
	return letters.NoteUnsearched(ctx)
}
