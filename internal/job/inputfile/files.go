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
	options Options
	files   []file
	noted   map[string]bool
}

type file struct {
	path       string
	size       int64
	partitions []partition
	// text is nil for Parquet.
	text textFormat
}

// textFormat is a file of records.
type textFormat interface {
	// read yields each record as JSON that suits s, which may be nil, and how far into the file it is.
	// It adds the line to an error. A record is valid until the next.
	read(s *schema.Schema, ignoreUnknown bool, yield func(record []byte, bytesRead int64) error) error
}

// Open finds the format of each file.
func Open(paths []string, o Options) (*Files, error) {
	if err := o.normalize(); err != nil {
		return nil, fault.Usage(err)
	}
	fs := &Files{options: o, noted: map[string]bool{}}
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
		text, formatErr := formatOf(path, o)
		partitions, err := partitionsOf(path)
		f := file{path, info.Size(), partitions, text}
		if err := cmp.Or(formatErr, err); err != nil {
			return nil, f.named(err)
		}
		fs.files = append(fs.files, f)
	}
	return fs, nil
}

func formatOf(path string, o Options) (textFormat, error) {
	switch format := strings.ToLower(cmp.Or(o.Format, strings.TrimPrefix(filepath.Ext(path), "."))); format {
	case "parquet":
		return nil, nil
	case "json", "jsonl", "ndjson":
		return jsonFile{path, o.Decode}, nil
	case "tsv":
		o.Separator = cmp.Or(o.Separator, "\t")
		return &csvFile{path: path, options: o}, nil
	case "csv":
		return &csvFile{path: path, options: o}, nil
	default:
		return nil, fault.Usagef("the format %q is unknown; pass --format json, csv, tsv or parquet", format)
	}
}

func (f file) named(err error) error { return fmt.Errorf("%q: %w", f.path, err) }

// note tells the user something about a file, unless it has been said.
func (fs *Files) note(f file, text string) {
	line := fmt.Sprintf("%q: %s", f.path, text)
	if text != "" && fs.options.Note != nil && !fs.noted[line] {
		fs.noted[line] = true
		fs.options.Note(line)
	}
}

const (
	noRows   = "the file has no rows"
	noValues = "column %q is left out, because it has no value to take a type from"
)

// Size is the bytes in all the files.
func (fs *Files) Size() (size int64) {
	for _, f := range fs.files {
		size += f.size
	}
	return size
}

// Schema returns base, which may be nil, with the columns that the files and their partition folders add.
// Those of Parquet files come first, since they need no guess at their types.
func (fs *Files) Schema(base *schema.Schema) (_ *schema.Schema, err error) {
	for _, f := range fs.files {
		if f.text == nil {
			base, err = fs.extendByParquet(base, f)
			if err != nil {
				return nil, f.named(err)
			}
		}
	}
	in := json.Format(fs.options.Decode).NewInference(base)
	for _, f := range fs.files {
		if err := fs.observe(in, base, f); err != nil {
			return nil, f.named(err)
		}
	}
	s, err := in.Schema()
	if errors.Is(err, decode.ErrNoColumns) && len(fs.files) == 1 {
		return nil, fs.files[0].named(err)
	} else if err != nil {
		return nil, err
	}
	fs.noteColumns(base, s)
	return s, nil
}

// noteColumns says what may surprise the user in the way that base became s.
func (fs *Files) noteColumns(base, s *schema.Schema) {
	seen := map[string]bool{}
	for _, f := range fs.files {
		if c, ok := f.text.(*csvFile); ok {
			for _, p := range c.profiles {
				fs.note(f, p.note(base, s))
			}
		}
		for _, p := range f.partitions {
			switch {
			case seen[p.name]:
			case receiver(s, p.name) == nil && p.value == "":
				fs.note(f, fmt.Sprintf(noValues, p.name))
			case receiver(s, p.name) != nil && receiver(base, p.name) == nil:
				fs.note(f, fmt.Sprintf("the folder %q gives the new column %q", p.folder, p.name))
			}
			seen[p.name] = true
		}
	}
}

// observe shows a file's records and partition values to an inference that started from base.
func (fs *Files) observe(in decode.Inference, base *schema.Schema, f file) error {
	if f.text != nil {
		empty := true
		err := f.text.read(base, false, func(record []byte, _ int64) error {
			empty = false
			return in.Observe("", record)
		})
		if err != nil {
			return err
		}
		if empty {
			fs.note(f, noRows)
			return nil
		}
	}
	for _, p := range f.partitions {
		if err := in.Observe("", p.record(base)); err != nil {
			return fmt.Errorf("folder %q: %w", p.folder, err)
		}
	}
	return nil
}

// Batches yields the rows of the files in order, in schema s. A batch is valid
// until the next. progress, which may be nil, is told how much of Size was read.
func (fs *Files) Batches(s *schema.Schema, progress func(bytesRead int64)) iter.Seq2[*column.Batch, error] {
	return func(yield func(*column.Batch, error) bool) {
		batch := column.NewBatch(s)
		var earlier int64
		for _, f := range fs.files {
			empty := true
			err := fs.readWithPartitions(batch, f, func(bytesRead int64) error {
				empty = empty && batch.Rows() == 0
				if batch.Rows() > 0 && !yield(batch, nil) {
					return errStopped
				}
				batch.Truncate(0)
				if progress != nil {
					progress(earlier + bytesRead)
				}
				return nil
			})
			if err != nil {
				if !errors.Is(err, errStopped) {
					yield(nil, f.named(err))
				}
				return
			}
			if empty {
				fs.note(f, noRows)
			}
			earlier += f.size
		}
	}
}

// flushFunc takes the rows out of a batch that is being filled.
type flushFunc func(bytesRead int64) error

// readWithPartitions is read, with the values of the file's partition folders.
func (fs *Files) readWithPartitions(batch *column.Batch, f file, flush flushFunc) error {
	if f.partitions == nil {
		return fs.read(batch, f, flush)
	}
	s, err := withOptionalPartitions(batch.Schema, f.partitions)
	if err != nil {
		return err
	}
	rows := column.NewBatch(s)
	return fs.read(rows, f, func(bytesRead int64) error {
		for _, p := range f.partitions {
			if err := p.fill(rows, fs.options.Decode); err != nil {
				return fmt.Errorf("folder %q: %w", p.folder, err)
			}
		}
		if err := batch.Append(rows); err != nil {
			return err
		}
		rows.Truncate(0)
		return flush(bytesRead)
	})
}

// read adds the rows of f to batch, and calls flush whenever that is full and at the end.
func (fs *Files) read(batch *column.Batch, f file, flush flushFunc) (err error) {
	o := fs.options.Decode
	if f.text == nil {
		err = readParquet(batch, f, o, flush)
	} else {
		decoder := json.Format(o).NewDecoder(batch.Schema)
		err = f.text.read(batch.Schema, o.IgnoreUnknown, func(record []byte, bytesRead int64) error {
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

// receiver returns the column of s that takes a field, or nil. s may be nil.
func receiver(s *schema.Schema, field string) *schema.Node {
	if s == nil {
		return nil
	}
	return s.Root.Receiver(field)
}
