package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/job/deduplicate"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/keyed"
)

func deduplicateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "deduplicate TABLE --key COLUMNS --order-by COLUMN",
		Short: "Keep one row for each key, so that the table can take that key",
		Long: "Keep one row for each key, so that the table can take that key. It rewrites only the files that hold a duplicate.\n" +
			"If it is interrupted, run it again. 'restore' brings the duplicates back.",
		Example: "  qbeast-ingest deduplicate s3://lake/orders --key id --order-by updated_at --dry-run\n" +
			"  qbeast-ingest deduplicate ./events --key event_id --keep-any",
		Args: cobra.ExactArgs(1),
	}
	c := newCorrection(cmd)
	c.keyFlags()
	keepsAny := cmd.Flags().Bool("keep-any", false, "in place of --order-by, for duplicates that are alike")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		t, options, err := c.start(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		given, key := t.pipeline.Key, t.Snapshot().Key
		if len(given.Columns) > 0 {
			key = keyed.Key{Columns: given.Columns}
		}
		key.OrderBy = cmp.Or(given.OrderBy, key.OrderBy)
		switch {
		case !key.IsSet():
			return fault.Usagef("say which columns identify a row with --key")
		case key.OrderBy == "" && !*keepsAny:
			return fault.Usagef("a table does not remember the order of its rows; name the column that does with --order-by, or give --keep-any")
		}
		job := deduplicate.Job{Correction: options, Key: key, KeepsFirst: given.Keep == "first", RoundSize: int64(t.pipeline.Staging.Size)}
		done, err := job.Run(cmd.Context(), t.Table)
		c.bars.close()
		if out := cmd.OutOrStdout(); done.Rows > 0 {
			fmt.Fprintf(out, "%s %s of %s.\n", c.verb("Deleted", "Would delete"), count(done.Rows, "duplicate"), count(done.Keys, "key"))
			fmt.Fprintf(out, "%s %s.\n", c.verb("Rewrote", "Would rewrite"), describe(done.Rewritten))
		} else if err == nil {
			fmt.Fprintln(out, "No key has more than one row.")
		}
		return err
	}
	return cmd
}
