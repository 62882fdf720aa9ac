package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/job/load"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/keyed"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/route"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/wiring"
)

func loadCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "load TABLE SOURCE…",
		Short: "Append or overwrite from JSON, CSV and Parquet files, in one commit",
		Long: `Append or overwrite from JSON, CSV and Parquet files, in one commit.

A SOURCE is a file, a folder, a pattern or a Delta table, local or in a store, or - for
standard input. Of a folder, a pattern or a table, only what is new since the last load is appended.`,
		Example: `  qbeast-ingest load ./sales 2026-*.csv --columns-to-index day,price --staging-size 0
  qbeast-ingest load s3://lake/events 's3://raw/events/day=2026-*/*.json.gz'
  qbeast-ingest load s3://lake/events backfill.parquet --txn-app-id backfill --txn-version 1`,
		Args: cobra.MinimumNArgs(2),
	}
	s, job, flags := newSettings(cmd), &load.Job{}, cmd.Flags()
	s.indexFlags()
	s.partitionFlag()
	s.schemaFlag()
	s.keyFlags()
	s.memoryFlag()
	mode := flags.String("mode", "append", "`MODE`: append, or overwrite all rows")
	flags.BoolVar(&job.OverwriteSchema, "overwrite-schema", false, "with --mode overwrite, replace the table's schema too")
	flags.BoolVar(&job.AllowEmpty, "allow-empty", false, "with --mode overwrite, empty the table if the files have no rows")
	flags.StringVar(&job.AppID, "txn-app-id", "", "`ID` under which the table remembers this load")
	flags.Int64Var(&job.Version, "txn-version", 0, "do nothing if the table has this `NUMBER`, or a higher one, under that ID")
	cmd.MarkFlagsRequiredTogether("txn-app-id", "txn-version")
	reading := newFileFlags(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		job.Sources, job.Overwrite = args[1:], *mode == "overwrite"
		switch {
		case *mode != "append" && !job.Overwrite:
			return fault.Usagef("--mode: %q is not append or overwrite", *mode)
		case job.OverwriteSchema && !job.Overwrite:
			return fault.Usagef("--overwrite-schema needs --mode overwrite")
		case flags.Changed("txn-app-id") && (job.AppID == "" || job.Version < 0):
			return fault.Usagef("--txn-app-id must not be empty, nor --txn-version negative")
		}
		t, err := s.open(args[0], job.Open)
		if err != nil {
			return err
		}
		if route.Column(args[0]) != "" || t.Snapshot().Property(table.RouteProperty) != "" {
			return fault.Usagef("load does not route rows; name one table")
		}
		if pipelines, _, _ := wiring.RulesByTopic(t.pipeline, t.Snapshot()); len(pipelines) > 1 && !t.hasTopics() {
			return fault.Usagef("the table's topics have different rules for making rows; say whose to take with --config, or with --set topics=TOPIC")
		}
		stored, err := t.inheritRules()
		if err != nil {
			return err
		}
		if !stored && !t.hasTopics() && !t.pipeline.Gives("unknown_fields") && offsets.Entries(t.Snapshot().Apps) != nil {
			job.ColumnDoubt = fault.Usagef("the files have columns that the table lacks, and " + noRules + "; " + rulesAdvice)
		}
		if t.pipeline.Gives("key.columns") && len(t.pipeline.Key.Columns) > 0 && !t.Key().IsSet() && !t.hasTopics() && offsets.Entries(t.Snapshot().Apps) != nil {
			return fault.Usagef("a pipeline feeds this table without a key, and would stop if the table got one; set key.columns in that pipeline first")
		}
		job.Rules = t.pipeline.Rules("")
		job.Schema, job.Staging = t.options.Schema, wiring.Policy(t.config, t.pipeline)
		job.Layout, err = wiring.FileLayout(t.config, t.pipeline)
		if err != nil {
			return err
		}
		job.Reading, err = reading.optionsFor(t)
		if err != nil {
			return err
		}
		return t.runLoad(cmd.Context(), job, cmd.OutOrStdout(), cmd.ErrOrStderr())
	}
	return cmd
}

func (t *target) runLoad(ctx context.Context, job *load.Job, stdout, stderr io.Writer) error {
	bars := activities{out: stderr}
	job.Progress = func(done, total int64) { bars.set("loading", done, total) }
	note := job.Reading.Note
	job.Reading.Note = func(text string) {
		bars.close()
		note(text)
	}
	commit, err := job.Run(ctx, t.Table)
	bars.close()
	switch {
	case errors.Is(err, load.ErrLoadedBefore):
		fmt.Fprintf(stdout, "Nothing loaded: the table already has version %d of %q.\n", t.Snapshot().Apps.Of(job.AppID), job.AppID)
		return nil
	case errors.Is(err, load.ErrNothingNew):
		fmt.Fprintln(stdout, "Nothing loaded: no file is new to the table.")
		return nil
	case err != nil:
		return err
	}
	if commit.Removed.Files > 0 {
		fmt.Fprintf(stdout, "Removed %s.\n", describe(commit.Removed))
	}
	loaded := "no rows"
	if commit.Added.Files > 0 {
		loaded = describe(commit.Added)
	}
	fmt.Fprintf(stdout, "Loaded %s as version %d.\n", loaded, commit.Version)
	if c := commit.Changes; c != (keyed.Counts{}) {
		fmt.Fprintf(stdout, "By the key %s, that was %s, %s and %s, with %s ignored.\n",
			printable(t.Key().String()), count(c.Inserted, "insert"), count(c.Updated, "update"), count(c.Deleted, "delete"), count(c.Ignored, "record"))
	}

	if due := job.Due(t.Table); len(due) > 0 {
		err = t.optimize(ctx, due, 0, stdout, stderr)
	}
	if err != nil {
		return fmt.Errorf("the rows are loaded, but the staging area was not indexed: %w", err)
	}
	t.noteStaged(stdout)
	return nil
}
