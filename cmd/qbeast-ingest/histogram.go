package main

import (
	"encoding/json"
	"fmt"
	"iter"
	"os"

	"github.com/spf13/cobra"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/job/histogram"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
)

func histogramCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "histogram TABLE|FILE COLUMN[:histogram|:quantiles]",
		Short: "Print a column's bins, ready for --column-stats",
		Example: `  qbeast-ingest load ./sales sales.csv --columns-to-index brand:histogram \
      --column-stats "$(qbeast-ingest histogram sales.csv brand --bins 50)"`,
		Args: cobra.ExactArgs(2),
	}
	s := newSettings(cmd)
	bins := cmd.Flags().Int("bins", 0, "`NUMBER` of bins, each with about as many rows (default: every distinct value)")
	reading := newFileFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		wanted, err := qbeast.ParseColumns(args[1])
		switch {
		case err != nil:
			return fault.Usage(err)
		case len(wanted) > 1:
			return fault.Usagef("name one column")
		case cmd.Flags().Changed("bins") && *bins < 2:
			return fault.Usagef("--bins must be at least 2")
		}
		rows, err := openRows(s, reading, args[0])
		if err != nil {
			return err
		}
		stats, err := histogram.Of(cmd.Context(), rows, wanted[0], *bins)
		if err != nil {
			return err
		}
		text, err := json.Marshal(stats)
		fmt.Fprintf(cmd.OutOrStdout(), "%s\n", text)
		return err
	}
	return cmd
}

// openRows reads a file, or else a table.
func openRows(s *settings, reading *fileFlags, location string) (rows histogram.Rows, err error) {
	if info, err := os.Stat(location); err == nil && !info.IsDir() {
		t, err := s.load(location)
		if err != nil {
			return rows, err
		}
		files, err := reading.open(s.cmd.Context(), []string{location}, t)
		if err != nil {
			return rows, err
		}
		rows.Schema, err = files.Schema(nil)
		rows.Read = func(*schema.Schema) iter.Seq2[*column.Batch, error] { return files.Batches(rows.Schema, nil) }
		return rows, err
	}
	t, err := s.open(location, existingDelta)
	if err != nil {
		return rows, err
	}
	rows.Schema = t.Schema()
	rows.Read = func(columns *schema.Schema) iter.Seq2[*column.Batch, error] { return t.Scan(s.cmd.Context(), columns) }
	return rows, nil
}
