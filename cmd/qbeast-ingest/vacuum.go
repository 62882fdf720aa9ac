package main

import (
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/upkeep/vacuum"
)

func vacuumCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "vacuum TABLE",
		Short: "Delete the files and log entries that are past the table's retention",
		Long: "Delete from a table and its dead letters the data files removed longer ago than delta.deletedFileRetentionDuration\n" +
			"(7 days), the log older than delta.logRetentionDuration (30 days), and uploads that were not committed within\n" +
			"7 days. Time travel to those versions ends. It is safe beside the daemon, which does the same to tables that it created.",
		Example: "  qbeast-ingest vacuum s3://lake/events --dry-run",
		Args:    cobra.ExactArgs(1),
	}
	s := newSettings(cmd)
	dryRun := cmd.Flags().Bool("dry-run", false, "list what would be deleted, and change nothing")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, out := cmd.Context(), cmd.OutOrStdout()
		t, err := s.open(args[0], writableQbeast)
		if err != nil {
			return err
		}
		letters, err := t.deadLetters(ctx)
		if err == nil && !*dryRun {
			err = t.probe(ctx)
		}
		if err != nil {
			return err
		}
		var icebergErr error
		if !*dryRun { // If its snapshots cannot expire, their files are spared.
			icebergErr = t.tidyIceberg(ctx, t.pipeline.Iceberg.MaxSnapshots)
		}
		var all table.Totals
		for _, v := range []vacuum.Vacuum{{Table: t.Table}, vacuum.Vacuum{}.OfLetters(letters)} {
			if *dryRun {
				v.DryRun, v.Deleted = true, func(name string) { fmt.Fprintln(out, printable(v.Table.Location()+"/"+name)) }
			}
			var deleted table.Totals
			deleted, err = v.Run(ctx)
			all = all.Plus(deleted)
			if err != nil {
				break
			}
		}
		verb := map[bool]string{false: "Deleted", true: "Would delete"}[*dryRun]
		if all.Files > 0 {
			fmt.Fprintf(out, "%s %s, %s.\n", verb, count(all.Files, "file"), humanize.IBytes(uint64(all.Bytes)))
		} else if err == nil {
			fmt.Fprintln(out, "Nothing is past its retention.")
		}
		if cmd.PostRunE = nil; err == nil && icebergErr != nil {
			return fmt.Errorf("no Iceberg snapshot has expired, so their files stay: %w", icebergErr)
		}
		return err
	}
	return cmd
}
