package inputfile

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
)

// Options say how files are read. The strings and HeaderLine are flags as the user gave them, and may be empty.
type Options struct {
	Decode decode.Options
	// Format (--format) is json, jsonl, ndjson, csv, tsv or parquet.
	Format string
	// Separator (--separator) is one character, or "tab".
	Separator string
	// DecimalSeparator (--decimal-separator) is "." or ",".
	DecimalSeparator string
	// DateOrder (--date-order) is dmy or mdy.
	DateOrder string
	// HeaderLine (--header-line) is the line, from 1, that has the names of the columns.
	HeaderLine int

	// Stdin is read for the source "-".
	Stdin io.Reader
	// OpenStore returns the store at a URL.
	OpenStore func(location string) (store.Store, error)
	// Table is the location of the table that the rows go to. A folder that holds it is read without it.
	Table string
	// Memory is about how many bytes reading ahead may take.
	Memory int64
	// Note, which may be nil, is told what the user should know about a file that is read all the same.
	Note func(string)
}

// normalize checks o and brings it to one spelling.
func (o *Options) normalize() error {
	o.Decode, o.DateOrder = o.Decode.WithDefaults(), strings.ToLower(o.DateOrder)
	if o.Separator == "tab" || o.Separator == `\t` {
		o.Separator = "\t"
	}
	switch {
	case utf8.RuneCountInString(o.Separator) > 1 || strings.ContainsAny(o.Separator, "\"\r\n\x00\uFFFD"):
		return fmt.Errorf(`--separator is %q, and must be "tab" or one character other than a quote`, o.Separator)
	case o.DecimalSeparator != "" && o.DecimalSeparator != "." && o.DecimalSeparator != ",":
		return fmt.Errorf(`--decimal-separator is %q, and must be "." or ","`, o.DecimalSeparator)
	case o.DateOrder != "" && o.DateOrder != "dmy" && o.DateOrder != "mdy":
		return fmt.Errorf("--date-order is %q, and must be dmy or mdy", o.DateOrder)
	case o.HeaderLine < 0:
		return fmt.Errorf("--header-line is %d, and lines count from 1", o.HeaderLine)
	}
	return nil
}
