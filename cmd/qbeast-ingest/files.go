package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/qbeast-ingest/qbeast-ingest/internal/job/inputfile"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/wiring"
)

// fileFlags say how to read files of rows.
type fileFlags struct{ options inputfile.Options }

func newFileFlags(cmd *cobra.Command) *fileFlags {
	f, flags := &fileFlags{}, cmd.Flags()
	flags.StringVar(&f.options.Format, "format", "", "`FORMAT` of the files: json, csv, tsv or parquet (default: by their names)")
	flags.StringVar(&f.options.Separator, "separator", "", "`CHARACTER` between the cells of a CSV file, or tab")
	flags.StringVar(&f.options.DecimalSeparator, "decimal-separator", "", "`MARK` before the fraction in a CSV file: . or ,")
	flags.StringVar(&f.options.DateOrder, "date-order", "", "`ORDER` of dates such as 01/02/2026 in a CSV file: dmy or mdy")
	flags.IntVar(&f.options.HeaderLine, "header-line", 0, "`LINE` of a CSV file that names the columns")
	f.options.Stdin = cmd.InOrStdin()
	f.options.Note = func(note string) { fmt.Fprintln(cmd.ErrOrStderr(), "note:", printable(note)) }
	return f
}

func (f *fileFlags) optionsFor(t *target) (o inputfile.Options, err error) {
	o = f.options
	o.Memory = int64(t.config.MemoryLimit) / 4 // This share is for a daemon's buffer, and a command has none.
	o.OpenStore = func(location string) (store.Store, error) {
		s, err := wiring.Store(t.config, location, t.logger)
		if err != nil {
			return nil, err
		}
		s.Patience = commandPatience
		return s, nil
	}
	layout, err := wiring.FileLayout(t.config, t.pipeline)
	o.Decode = layout.Format.Options()
	return o, err
}

// open returns files that stay open until ctx ends.
func (f *fileFlags) open(ctx context.Context, sources []string, t *target) (*inputfile.Files, error) {
	o, err := f.optionsFor(t)
	if err != nil {
		return nil, err
	}
	files, err := inputfile.Open(ctx, sources, o)
	if err == nil {
		context.AfterFunc(ctx, files.Close)
	}
	return files, err
}
