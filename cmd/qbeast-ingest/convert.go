package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/qbeast-ingest/qbeast-ingest/internal/job/convert"
)

func convertCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "convert TABLE",
		Short: "Make a Delta table a Qbeast table, without rewriting data",
		Long: "Make a plain Delta table a Qbeast table. Its files become the staging area, and none is rewritten.\n" +
			"On a table from before qbeast-spark 0.6.0, bring the files' tags up to date.",
		Example: "  qbeast-ingest convert s3://lake/orders --columns-to-index customer_id,placed_at",
		Args:    cobra.ExactArgs(1),
	}
	s := newSettings(cmd)
	s.indexFlags()
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		t, err := s.open(args[0], existingDelta)
		if err != nil {
			return err
		}
		if err := t.probe(cmd.Context()); err != nil {
			return err
		}
		done, err := convert.Run(cmd.Context(), t.Table)
		if err != nil {
			return err
		}
		out := cmd.OutOrStdout()
		if done.Upgraded > 0 {
			fmt.Fprintf(out, "Upgraded the tags of %s.\n", count(int64(done.Upgraded), "file"))
		}
		if done.Declared {
			fmt.Fprintf(out, "Converted. The staging area holds %s; '%s optimize %s --revision 0' indexes them.\n",
				describe(t.Snapshot().Staged), program, shellWord(args[0]))
		} else if done.Upgraded == 0 {
			fmt.Fprintln(out, "Nothing to do: it is a Qbeast table already.")
		}
		return nil
	}
	return cmd
}
