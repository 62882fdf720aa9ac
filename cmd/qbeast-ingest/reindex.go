package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/job/reindex"
)

func reindexCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reindex TABLE",
		Short: "Index a table on other columns, or with other transformations",
		Long: "Rewrite the whole table with a new index, which becomes visible in one commit. No row changes, and ingestion\n" +
			"goes on. If it is interrupted, the table stays as it was.",
		Example: "  qbeast-ingest reindex s3://lake/events --columns-to-index brand,price:quantiles,event_time",
		Args:    cobra.ExactArgs(1),
	}
	c := newCorrection(cmd)
	c.indexFlags()
	cmd.Flag("columns-to-index").Usage = "columns of the new index, as `NAME[:TYPE],...` or auto (default: the table's)"
	cmd.Flag("staging-size").Hidden = true

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		t, options, err := c.start(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		given := t.options.Index
		if given.Columns == nil && given.Auto == 0 && given.CubeSize == 0 && given.ColumnStats == "" {
			return fault.Usagef("say what to change, with --columns-to-index, --column-stats or --cube-size; the table is indexed on %s", t.Snapshot().Index.Settings.Columns)
		}
		commit, err := reindex.Run(cmd.Context(), t.Table, given, options)
		switch c.bars.close(); {
		case err != nil:
			return err
		case c.dryRun:
			fmt.Fprintf(cmd.OutOrStdout(), "Would rewrite %s.\n", describe(commit.Removed))
		case t.Snapshot().Index.Settings.Columns == nil:
			fmt.Fprintf(cmd.OutOrStdout(), "Staged %s, as version %d. The columns will be chosen once there are more rows.\n", describe(commit.Added), commit.Version)
		default:
			fmt.Fprintf(cmd.OutOrStdout(), "Reindexed %s on %s, as version %d.\n", describe(commit.Added), printable(t.Snapshot().Index.Settings.Columns.String()), commit.Version)
		}
		return nil
	}
	return cmd
}
