package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// selection is the files that optimize was asked for.
type selection struct {
	// revision is nil for the newest.
	revision *int64
	all      bool
	paths    []string
	// Files from minSize on are left alone, and those over maxSize are split.
	minSize, maxSize config.Size
}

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
	var chosen selection
	s, flags := newSettings(cmd), cmd.Flags()
	revision := flags.Int64("revision", 0, "rewrite the revision with this `NUMBER`; 0 is the staging area (default: the newest)")
	flags.BoolVar(&chosen.all, "all", false, "rewrite every revision, and index the staging area")
	flags.StringArrayVar(&chosen.paths, "file", nil, "rewrite the data file at this `PATH`, and those that follow")
	flags.Func("min-file-size", "leave files of this `SIZE` or more alone", chosen.minSize.Set)
	flags.Func("max-file-size", "write files of about this `SIZE` at most (default: the cube size decides)", chosen.maxSize.Set)
	cmd.MarkFlagsMutuallyExclusive("revision", "all", "file")
	s.memoryFlag()

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 1 && len(chosen.paths) == 0 {
			return fault.Usagef("optimize takes one table, and %q is a second; name files with --file", args[1])
		}
		if chosen.paths = append(chosen.paths, args[1:]...); flags.Changed("revision") {
			chosen.revision = revision
		}
		t, err := s.open(args[0], writableQbeast)
		if err != nil {
			return err
		}
		files, err := chosen.of(cmd.Context(), t.Table)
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
			return t.optimize(cmd.Context(), files, int64(chosen.maxSize), cmd.OutOrStdout(), cmd.ErrOrStderr())
		}
		staged := slices.DeleteFunc(slices.Clone(files), func(f *table.File) bool { return f.Revision != qbeast.Staging })
		if !chosen.all || len(staged) == 0 {
			return rewrite(files)
		}
		// Staged rows join their revision first, to be packed with the rest of it.
		if err := rewrite(staged); err != nil {
			return err
		}
		if files, err = chosen.of(cmd.Context(), t.Table); err != nil || len(files) == 0 {
			return err
		}
		return rewrite(files)
	}
	return cmd
}

func (s selection) of(ctx context.Context, t *table.Table) ([]*table.File, error) {
	files, err := t.Files(ctx)
	if err != nil {
		return nil, err
	}
	index := t.State().Index
	switch {
	case len(s.paths) > 0:
		return s.named(files, t.Location())
	case s.all:
		return s.worthRewriting(files), nil
	case s.revision == nil:
		s.revision = &index.Newest
	case *s.revision != 0 && index.Revisions[*s.revision] == nil:
		return nil, fault.Usagef("the table has no revision %d; it has %d", *s.revision, slices.Sorted(maps.Keys(index.Revisions)))
	}
	return s.worthRewriting(slices.DeleteFunc(files, func(f *table.File) bool { return f.Revision != *s.revision })), nil
}

// worthRewriting keeps the files that are too large, and those of the small ones that would gain by it.
func (s selection) worthRewriting(files []*table.File) []*table.File {
	chosen := map[*table.File]bool{}
	for _, f := range table.Unsettled(slices.DeleteFunc(slices.Clone(files), func(f *table.File) bool { return s.minSize > 0 && f.Size >= int64(s.minSize) })) {
		chosen[f] = true
	}
	return slices.DeleteFunc(files, func(f *table.File) bool {
		tooLarge := s.maxSize > 0 && f.Size > int64(s.maxSize) && f.Rows != 1
		return !tooLarge && !chosen[f]
	})
}

// named takes a path as the log has it, or with the table's location before it.
func (s selection) named(files []*table.File, location string) (found []*table.File, err error) {
	for _, path := range s.paths {
		absolute, _ := filepath.Abs(path)
		i := slices.IndexFunc(files, func(f *table.File) bool {
			name := txn.DecodePath(f.Path)
			return f.Path == path || name == strings.TrimPrefix(path, location+"/") || location+"/"+name == absolute
		})
		if i < 0 {
			return nil, fault.Usagef("%q is not a data file of the table as it now stands", path)
		}
		if !slices.Contains(found, files[i]) {
			found = append(found, files[i])
		}
	}
	return found, nil
}

func (t *target) optimize(ctx context.Context, files []*table.File, maxFileSize int64, stdout, stderr io.Writer) error {
	var total, done int64
	for _, f := range files {
		total += f.Size
	}
	bar := newProgress(stderr, "indexing", total)
	removed, added, err := t.Optimize(ctx, files, table.Optimization{
		RoundSize: int64(t.pipeline.Staging.Size), MaxFileSize: maxFileSize,
		Progress: func(f *table.File) {
			done += f.Size
			bar.set(done)
		},
	})
	if bar.close(); removed.Files > 0 {
		fmt.Fprintf(stdout, "Rewrote %s as %s.\n", count(removed.Files, "file"), describe(added))
	} else if err == nil {
		fmt.Fprintln(stdout, "Nothing to do: another writer got there first.")
	}
	return err
}

func (t *target) noteStaged(out io.Writer) {
	if staged := t.State().Staged; staged.Files > 0 {
		fmt.Fprintf(out, "The staging area holds %s. They can be queried, and '%s optimize %s --revision 0' indexes them.\n",
			describe(staged), program, shellWord(t.pipeline.Table))
	}
}
