// Package inputfile reads rows from JSON, CSV and Parquet files. It turns each CSV
// row into a JSON record, so that files and topics share one set of rules.
package inputfile

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/json"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// A batch of text records ends at whichever of these it reaches first.
const (
	batchRows  = 8192
	batchBytes = 4 << 20
)

// errStopped unwinds a read whose consumer wants no more.
var errStopped = errors.New("stopped")

// Files is a list of files that can be read any number of times. It keeps none
// open between reads, and is not safe for concurrent use.
type Files struct {
	options        Options
	files          []file
	titles, strays []string
}

type file struct {
	path string
	size int64
	// text is nil for Parquet.
	text textFormat
}

// textFormat is a file of records. Both methods give each record as JSON, and
// add the line to an error. A record is valid until the next.
type textFormat interface {
	// observe shows the records to an inference that started from base.
	observe(in decode.Inference, base *schema.Schema) error
	// read yields the records for a decoder of s, and how far into the file it is.
	read(s *schema.Schema, yield func(record []byte, bytesRead int64) error) error
}

// Open finds the format of each file, and the header of those that have one.
func Open(paths []string, o Options) (*Files, error) {
	if err := o.settle(); err != nil {
		return nil, fault.Usage(err)
	}
	fs := &Files{options: o}
	for _, path := range paths {
		info, err := os.Stat(path)
		switch {
		case err != nil && strings.Contains(path, "://"):
			return nil, fault.Usagef("only local files can be read; download the file first")
		case err != nil:
			return nil, err
		case slices.Contains([]string{".gz", ".zst", ".bz2", ".xz", ".zip"}, strings.ToLower(filepath.Ext(path))):
			return nil, fault.Usagef("%q is compressed; unpack it first", path)
		case !info.Mode().IsRegular():
			return nil, fault.Usagef("%q is not a regular file; name the files of a directory one by one, and save a pipe's output first", path)
		}
		f := file{path: path, size: info.Size()}
		if f.text, err = fs.formatOf(path); err != nil {
			return nil, f.named(err)
		}
		fs.files = append(fs.files, f)
	}
	return fs, nil
}

func (fs *Files) formatOf(path string) (textFormat, error) {
	o := fs.options
	switch format := strings.ToLower(cmp.Or(o.Format, strings.TrimPrefix(filepath.Ext(path), "."))); format {
	case "parquet":
		return nil, nil
	case "json", "jsonl", "ndjson":
		return jsonFile{path, o.Decode}, nil
	case "csv", "tsv":
		c, err := openCSV(path, o, format == "tsv")
		if err == nil && c.titled {
			fs.titles = append(fs.titles, fmt.Sprintf("%q: took line %d as the header, and what is above it as a title; --header-line names another", path, c.headerLine))
		}
		return c, err
	default:
		return nil, fault.Usagef("the format %q is unknown; pass --format json, csv, tsv or parquet", format)
	}
}

func (f file) named(err error) error { return fmt.Errorf("%q: %w", f.path, err) }

// Notes are for the user: the titles that were passed over and, after Schema,
// the columns that a few cells made strings.
func (fs *Files) Notes() []string { return slices.Concat(fs.titles, fs.strays) }

// Size is the bytes in all the files.
func (fs *Files) Size() (size int64) {
	for _, f := range fs.files {
		size += f.size
	}
	return size
}

// Schema returns base, which may be nil, with the columns that the files add.
// Those of Parquet files come first, since they need no guess at their types.
func (fs *Files) Schema(base *schema.Schema) (_ *schema.Schema, err error) {
	for _, f := range fs.files {
		if f.text == nil {
			if base, err = extendByParquet(base, f, fs.options.Decode); err != nil {
				return nil, f.named(err)
			}
		}
	}
	in := json.Format(fs.options.Decode).NewInference(base)
	for _, f := range fs.files {
		if f.text != nil {
			if err := f.text.observe(in, base); err != nil {
				return nil, f.named(err)
			}
		}
	}
	s, err := in.Schema()
	if err != nil {
		return nil, err
	}
	fs.strays = nil
	for _, f := range fs.files {
		if c, ok := f.text.(*csvFile); ok {
			fs.strays = append(fs.strays, c.strays(base, s)...)
		}
	}
	return s, nil
}

// Batches yields the rows of the files in order, in schema s. A batch is valid
// until the next. progress, which may be nil, is told how much of Size was read.
func (fs *Files) Batches(s *schema.Schema, progress func(bytesRead int64)) iter.Seq2[*column.Batch, error] {
	return func(yield func(*column.Batch, error) bool) {
		batch := column.NewBatch(s)
		var earlier int64
		flush := func(bytesRead int64) error {
			if batch.Rows() > 0 && !yield(batch, nil) {
				return errStopped
			}
			if batch.Truncate(0); progress != nil {
				progress(earlier + bytesRead)
			}
			return nil
		}
		for _, f := range fs.files {
			if err := fs.fill(batch, f, flush); err != nil {
				if !errors.Is(err, errStopped) {
					yield(nil, f.named(err))
				}
				return
			}
			earlier += f.size
		}
	}
}

// fill adds the rows of f to batch, and calls flush whenever that is full and at the end.
func (fs *Files) fill(batch *column.Batch, f file, flush func(bytesRead int64) error) (err error) {
	if f.text == nil {
		err = readParquet(batch, f, fs.options.Decode, flush)
	} else {
		decoder := json.Format(fs.options.Decode).NewDecoder(batch.Schema)
		err = f.text.read(batch.Schema, func(record []byte, bytesRead int64) error {
			if err := decoder.Decode(batch, "", record); err != nil || batch.Rows() < batchRows && batch.Size() < batchBytes {
				return err
			}
			return flush(bytesRead)
		})
	}
	if err != nil {
		return err
	}
	return flush(f.size)
}
