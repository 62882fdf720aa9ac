package main

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/job/optimize"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
)

func optimizeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "optimize TABLE",
		Short: "Rewrite indexed files for a better layout, or index the staging area",
		Long: "Rewrite the files of the newest revision, or of those chosen, so that their rows are packed together and\n" +
			"sit in the cubes that today's table calls for. No row changes, and it is safe beside the daemon.",
		Example: `  qbeast-ingest optimize ./events --revision 0    # index the staging area
  qbeast-ingest optimize s3://lake/events --all --min-file-size 32MiB`,
		Args: cobra.MinimumNArgs(1),
	}
	var chosen optimize.Selection
	var minSize, maxSize config.Size
	s, flags := newSettings(cmd), cmd.Flags()
	revision := flags.Int64("revision", 0, "rewrite the revision with this `NUMBER`; 0 is the staging area (default: the newest)")
	flags.BoolVar(&chosen.All, "all", false, "rewrite every revision, and index the staging area")
	flags.StringArrayVar(&chosen.Paths, "file", nil, "rewrite the data file at this `PATH`, and those that follow")
	flags.Func("min-file-size", "leave files of this `SIZE` or more alone", minSize.Set)
	flags.Func("max-file-size", "write files of about this `SIZE` at most (default: the cube size decides)", maxSize.Set)
	cmd.MarkFlagsMutuallyExclusive("revision", "all", "file")
	s.memoryFlag()

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 1 && len(chosen.Paths) == 0 {
			return fault.Usagef("optimize takes one table, and %q is a second; name files with --file", args[1])
		}
		chosen.Paths, chosen.MinSize, chosen.MaxSize = append(chosen.Paths, args[1:]...), int64(minSize), int64(maxSize)
		if flags.Changed("revision") {
			chosen.Revision = revision
		}
		t, err := s.open(args[0], writableQbeast)
		if err != nil {
			return err
		}
		files, err := chosen.Of(t.Table)
		if err != nil {
			return err
		}
		if len(files) == 0 {
			fmt.Fprintln(cmd.OutOrStdout(), "Nothing to do.")
			t.noteStaged(cmd.OutOrStdout())
			return nil
		}
		if err := t.probe(cmd.Context()); err != nil {
			return err
		}
		rewrite := func(files []*table.File) error {
			return t.optimize(cmd.Context(), files, chosen.MaxSize, cmd.OutOrStdout(), cmd.ErrOrStderr())
		}
		staged := slices.DeleteFunc(slices.Clone(files), (*table.File).IsIndexed)
		if !chosen.All || len(staged) == 0 {
			return rewrite(files)
		}
		// Staged rows join their revision first, to be packed with the rest of it.
		if err := rewrite(staged); err != nil {
			return err
		}
		files, err = chosen.Of(t.Table)
		if err != nil || len(files) == 0 {
			return err
		}
		return rewrite(files)
	}
	return cmd
}

func (t *target) optimize(ctx context.Context, files []*table.File, maxFileSize int64, stdout, stderr io.Writer) error {
	var done int64
	bar := newProgress(stderr, "indexing", table.TotalsOf(files...).Bytes)
	removed, added, err := optimize.Job{
		RoundSize: int64(t.pipeline.Staging.Size), MaxFileSize: maxFileSize,
		Progress: func(f *table.File) {
			done += f.Size
			bar.set(done)
		},
	}.Run(ctx, t.Table, files)
	bar.close()
	if removed.Files > 0 {
		fmt.Fprintf(stdout, "Rewrote %s as %s.\n", count(removed.Files, "file"), describe(added))
	} else if err == nil {
		fmt.Fprintln(stdout, "Nothing to do: another writer got there first.")
	}
	return err
}

func (t *target) noteStaged(out io.Writer) {
	if staged := t.Snapshot().Staged; staged.Files > 0 {
		fmt.Fprintf(out, "The staging area holds %s. They can be queried, and '%s optimize %s --revision 0' indexes them.\n",
			describe(staged), program, shellWord(t.pipeline.Table))
	}
}
