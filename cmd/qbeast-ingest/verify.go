package main

import (
	"cmp"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/qbeast-ingest/qbeast-ingest/internal/job/verify"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
)

// handOverPatience is how long a running daemon gets to publish the dead letters that it has just committed.
const handOverPatience = 5 * time.Second

func verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify TABLE",
		Short: "Check a table's log against its files",
		Long: "Read every row of a table and of its dead letters, and check sizes, row counts, statistics,\n" +
			"the index, that all dead letters are published, and that any Iceberg table has the same files.\n" +
			"Each fault is printed, and makes the exit code 1. It writes nothing, and is safe beside the daemon.",
		Example: "  qbeast-ingest verify s3://lake/events",
		Args:    cobra.ExactArgs(1),
	}
	s := newSettings(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		t, err := s.open(args[0], existingDelta)
		if err != nil {
			return err
		}
		letters, err := t.deadLetters(cmd.Context())
		if err != nil {
			return err
		}
		size := func(s *table.Snapshot) int64 { return s.Staged.Bytes + s.Indexed.Bytes }
		bar := newProgress(cmd.ErrOrStderr(), "verifying", size(t.Snapshot())+size(letters.Snapshot()))
		var checked table.Totals
		faults, err := verify.Table(cmd.Context(), t.Table, verify.Options{
			DeadLetters: letters, Patience: handOverPatience,
			Progress: func(f *table.File) {
				checked = table.Totals{Files: checked.Files + 1, Rows: checked.Rows + f.Rows, Bytes: checked.Bytes + f.Size}
				bar.set(checked.Bytes)
			},
		})
		bar.close()
		for _, fault := range faults {
			fmt.Fprintln(cmd.OutOrStdout(), printable(fault.String()))
		}
		var differences, verdicts []string
		if err == nil {
			differences, verdicts, err = t.verifyIceberg(cmd.Context())
		}
		for _, difference := range differences {
			fmt.Fprintln(cmd.OutOrStdout(), printable(difference))
		}
		if found := len(faults) + len(differences); err != nil || found > 0 {
			return cmp.Or(err, fmt.Errorf("found %s in %s", count(int64(found), "fault"), t.Location()))
		}
		fmt.Fprintf(cmd.OutOrStdout(), "No faults: checked %s, counting any dead letters.\n", describe(checked))
		for _, verdict := range verdicts {
			fmt.Fprintln(cmd.OutOrStdout(), printable(verdict))
		}
		return nil
	}
	return cmd
}
