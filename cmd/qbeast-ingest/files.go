package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/internal/job/inputfile"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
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
	return f
}

func (f *fileFlags) open(paths []string, p config.Pipeline) (_ *inputfile.Files, err error) {
	if f.options.Decode, err = wiring.DecodeOptions(p); err != nil {
		return nil, err
	}
	return inputfile.Open(paths, f.options)
}

// inferFrom returns base with the columns that files add, and says what was decided on the way.
func inferFrom(files *inputfile.Files, base *schema.Schema, out io.Writer) (*schema.Schema, error) {
	s, err := files.Schema(base)
	printNotes(files, out)
	return s, err
}

func printNotes(files *inputfile.Files, out io.Writer) {
	for _, note := range files.Notes() {
		fmt.Fprintln(out, "note:", printable(note))
	}
}
