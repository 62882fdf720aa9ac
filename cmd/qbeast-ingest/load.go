package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/job/inputfile"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/staging"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/wiring"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

type loader struct {
	mode            string
	overwriteSchema bool
	appID           string
	version         int64

	*target
	stdout, stderr io.Writer
}

var errLoadedBefore = errors.New("loaded before")

func loadCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "load TABLE FILE…",
		Short: "Append or overwrite from JSON, CSV and Parquet files, in one commit",
		Example: `  qbeast-ingest load ./sales 2026-*.csv --columns-to-index day,price --staging-size 0
  qbeast-ingest load s3://lake/events backfill.parquet --txn-app-id backfill --txn-version 1`,
		Args: cobra.MinimumNArgs(2),
	}
	s, l, flags := newSettings(cmd), &loader{}, cmd.Flags()
	s.indexFlags()
	s.schemaFlag()
	s.memoryFlag()
	flags.StringVar(&l.mode, "mode", "append", "`MODE`: append, or overwrite all rows")
	flags.BoolVar(&l.overwriteSchema, "overwrite-schema", false, "with --mode overwrite, replace the table's schema too")
	flags.StringVar(&l.appID, "txn-app-id", "", "`ID` under which the table remembers this load")
	flags.Int64Var(&l.version, "txn-version", 0, "do nothing if the table has this `NUMBER`, or a higher one, under that ID")
	cmd.MarkFlagsRequiredTogether("txn-app-id", "txn-version")
	reading := newFileFlags(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		l.stdout, l.stderr = cmd.OutOrStdout(), cmd.ErrOrStderr()
		switch {
		case l.mode != "append" && l.mode != "overwrite":
			return fault.Usagef("--mode: %q is not append or overwrite", l.mode)
		case l.overwriteSchema && l.mode != "overwrite":
			return fault.Usagef("--overwrite-schema needs --mode overwrite")
		case flags.Changed("txn-app-id") && (l.appID == "" || l.version < 0):
			return fault.Usagef("--txn-app-id must not be empty, nor --txn-version negative")
		}
		if l.target, err = s.open(args[0], l.open); err != nil {
			return err
		}
		if _, err = l.advances(l.State().Apps); err == nil {
			var files *inputfile.Files
			if files, err = reading.open(args[1:], l.pipeline); err == nil {
				err = l.run(cmd.Context(), files)
			}
		}
		if errors.Is(err, errLoadedBefore) {
			fmt.Fprintf(l.stdout, "Nothing loaded: the table already has version %d of %q.\n", l.State().Apps.Of(l.appID), l.appID)
			return nil
		}
		return err
	}
	return cmd
}

// open lets an overwrite bring other columns to index.
func (l *loader) open(ctx context.Context, s store.Store, options table.Options) (*table.Table, error) {
	if l.mode == "append" {
		return table.Open(ctx, s, options)
	}
	t, err := table.OpenDelta(ctx, s, options)
	if err != nil {
		return nil, err
	}
	return t, t.RequireQbeast()
}

func (l *loader) advances(stored txn.AppVersions) ([]txn.Advance, error) {
	switch {
	case l.appID == "":
		return nil, nil
	case stored.Of(l.appID) >= l.version:
		return nil, errLoadedBefore
	default:
		return []txn.Advance{{AppID: l.appID, From: stored.Of(l.appID), To: l.version}}, nil
	}
}

// schemaFor returns the schema to read files with.
func (l *loader) schemaFor(files *inputfile.Files) (*schema.Schema, error) {
	base := l.Schema()
	if l.overwriteSchema {
		base = l.options.Schema
	}
	keepsSchema := l.mode == "overwrite" && !l.overwriteSchema && l.State().Exists()
	if base == nil || l.pipeline.UnknownFields == "add" {
		s, err := inferFrom(files, base, l.stderr)
		if err == nil && keepsSchema && !s.Equal(base) {
			return nil, errors.New("the files have columns that the table lacks, and an overwrite keeps the schema; add --overwrite-schema to replace it")
		}
		return s, err
	}
	printNotes(files, l.stderr)
	return base, nil
}

func (l *loader) run(ctx context.Context, files *inputfile.Files) error {
	s, err := l.schemaFor(files)
	if err != nil {
		return err
	}
	if err := l.probe(ctx); err != nil {
		return err
	}
	bar, policy := newProgress(l.stderr, "loading", files.Size()), wiring.Policy(l.config, l.pipeline)
	load := table.Load{Schema: s, Rows: files.Batches(s, bar.set), StagingSize: policy.Size, Advances: l.advances, Overwrite: l.mode == "overwrite"}
	if !load.Overwrite && l.HasNewSettings() {
		load.StagingSize = 0 // Staging the rows would drop the settings.
	}
	commit, err := l.Load(ctx, load)
	if bar.close(); err != nil {
		return err
	}
	if commit.Removed.Files > 0 {
		fmt.Fprintf(l.stdout, "Removed %s.\n", describe(commit.Removed))
	}
	loaded := "no rows"
	if commit.Added.Files > 0 {
		loaded = describe(commit.Added)
	}
	fmt.Fprintf(l.stdout, "Loaded %s as version %d.\n", loaded, commit.Version)
	return l.indexDue(ctx, policy)
}

// indexDue does what the daemon would once the staging area is full.
func (l *loader) indexDue(ctx context.Context, policy staging.Policy) error {
	staged, err := l.Staged(ctx)
	if err != nil {
		return err
	}
	policy.MaxAge = 0
	if due := slices.Concat(staging.Rounds(policy, staged, time.Now())...); len(due) > 0 {
		if err := l.optimize(ctx, due, 0, l.stdout, l.stderr); err != nil {
			return fmt.Errorf("the rows are loaded, but the staging area was not indexed: %w", err)
		}
	}
	l.noteStaged(l.stdout)
	return nil
}
