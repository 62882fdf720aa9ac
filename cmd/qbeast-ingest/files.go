package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/internal/job/inputfile"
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
	f.options.Note = func(note string) { fmt.Fprintln(cmd.ErrOrStderr(), "note:", printable(note)) }
	return f
}

func (f *fileFlags) optionsFor(p config.Pipeline) (o inputfile.Options, err error) {
	o = f.options
	o.Decode, err = wiring.DecodeOptions(p)
	return o, err
}

func (f *fileFlags) open(paths []string, p config.Pipeline) (*inputfile.Files, error) {
	o, err := f.optionsFor(p)
	if err != nil {
		return nil, err
	}
	return inputfile.Open(paths, o)
}
