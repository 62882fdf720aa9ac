package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"os"

	"github.com/spf13/cobra"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
	"github.com/qbeast-ingest/qbeast-ingest/transform"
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
		all, read, err := openRows(s, reading, args[0])
		if err != nil {
			return err
		}
		node, err := all.Column(wanted[0].Name)
		if err != nil {
			return fault.Usage(err)
		}
		survey, err := transform.NewSurvey(node, wanted[0].Kind)
		if err != nil {
			return fault.Usage(err)
		}
		values := column.NewBatch(all.Select(func(n *schema.Node) bool { return n == node }))
		for batch, err := range read(values.Schema) {
			if values.Truncate(0); err == nil {
				err = cmp.Or(cmd.Context().Err(), values.Append(batch))
			}
			if err != nil {
				return err
			}
			survey.Add(values.Columns[0])
		}
		stats, err := survey.ColumnStats(*bins)
		if err != nil {
			return err
		}
		text, err := json.Marshal(stats)
		fmt.Fprintf(cmd.OutOrStdout(), "%s\n", text)
		return err
	}
	return cmd
}

// rowReader yields batches that have at least the given columns, if they are stored.
type rowReader func(columns *schema.Schema) iter.Seq2[*column.Batch, error]

// openRows reads a file, or else a table.
func openRows(s *settings, reading *fileFlags, location string) (*schema.Schema, rowReader, error) {
	if info, err := os.Stat(location); err == nil && !info.IsDir() {
		t, err := s.load(location)
		if err != nil {
			return nil, nil, err
		}
		files, err := reading.open([]string{location}, t.pipeline)
		if err != nil {
			return nil, nil, err
		}
		all, err := inferFrom(files, nil, s.cmd.ErrOrStderr())
		return all, func(*schema.Schema) iter.Seq2[*column.Batch, error] { return files.Batches(all, nil) }, err
	}
	t, err := s.open(location, existingDelta)
	if err != nil {
		return nil, nil, err
	}
	return t.Schema(), func(columns *schema.Schema) iter.Seq2[*column.Batch, error] { return t.Scan(s.cmd.Context(), columns) }, nil
}
