// Package inputfile finds JSON, CSV and Parquet files and Delta tables, and reads their rows. It turns each
// CSV row into a JSON record, so that files and topics share one set of rules.
package inputfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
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

var errChanged = errors.New("the file changed while it was being read")

// Files is a list of files that can be read any number of times. It is not safe for concurrent use.
type Files struct {
	options Options
	files   []file
	noted   map[string]bool
	spools  []*os.File
}

type file struct {
	Origin
	content    io.ReaderAt
	partitions []partition
	// text is nil for Parquet, and for a Delta table, which has delta in place of content.
	text  textFormat
	delta *deltaRows
}

// textFormat is a file of records.
type textFormat interface {
	// read yields each record as JSON that suits s, which may be nil, and how far into the file it is.
	// It adds the line to an error. A record is valid until the next.
	read(s *schema.Schema, ignoreUnknown bool, yield func(record []byte, bytesRead int64) error) error
}

// Open finds the files of the sources, and the format of each. A source is "-", or a file, a folder,
// a pattern or a Delta table, local or in a store. The files are read under ctx, and must be closed.
func Open(ctx context.Context, sources []string, o Options) (*Files, error) {
	if err := o.normalize(); err != nil {
		return nil, fault.Usage(err)
	}
	fs := &Files{options: o, noted: map[string]bool{}}
	if err := fs.open(ctx, sources); err != nil {
		fs.Close()
		return nil, err
	}
	return fs, nil
}

func (fs *Files) open(ctx context.Context, sources []string) error {
	for _, source := range sources {
		if err := fs.find(ctx, source); err != nil {
			return err
		}
	}
	fs.dropRepeats()
	for i, f := range fs.files {
		if f.IsTable {
			continue
		}
		text, formatErr := formatOf(f, fs.options)
		partitions, err := partitionsOf(f.Path)
		if err := cmp.Or(formatErr, err); err != nil {
			return f.named(err)
		}
		fs.files[i].text, fs.files[i].partitions = text, partitions
	}
	if i := slices.IndexFunc(fs.files, func(f file) bool { return f.text == nil }); i >= 0 && fs.options.Decode.Rescues() {
		fs.note(fs.files[i], noRescue)
	}
	return nil
}

// Close frees the copies of what came through pipes.
func (fs *Files) Close() {
	for _, spool := range fs.spools {
		_ = spool.Close() // Nothing in it is needed.
	}
}

// Origins returns those of the files, in order.
func (fs *Files) Origins() (origins []Origin) {
	for _, f := range fs.files {
		origins = append(origins, f.Origin)
	}
	return origins
}

// Skip leaves out the files for which skip returns true.
func (fs *Files) Skip(skip func(Origin) bool) {
	fs.files = slices.DeleteFunc(fs.files, func(f file) bool { return skip(f.Origin) })
}

// formatName returns --format, or else the ending of a path, before any that shows compression.
func formatName(path string, o Options) (string, error) {
	name := strings.ToLower(path)
	switch ending := filepath.Ext(name); ending {
	case ".gz", ".gzip", ".zst", ".zstd":
		name = strings.TrimSuffix(name, ending)
	case ".bz2", ".xz", ".zip", ".lz4", ".snappy":
		return "", fault.Usagef("it is compressed, and not with gzip or zstd; unpack it first")
	}
	switch format := strings.ToLower(cmp.Or(o.Format, strings.TrimPrefix(filepath.Ext(name), "."))); format {
	case "json", "jsonl", "ndjson":
		return "json", nil
	case "csv", "tsv", "parquet":
		return format, nil
	case "":
		return "", fault.Usagef("its name shows no format; pass --format json, csv, tsv or parquet")
	default:
		return "", fault.Usagef("the format %q is unknown; pass --format json, csv, tsv or parquet", format)
	}
}

func formatOf(f file, o Options) (textFormat, error) {
	content := io.NewSectionReader(f.content, 0, f.Size)
	switch format, err := formatName(f.Path, o); format {
	case "json":
		return jsonFile{content, o.Decode}, nil
	case "tsv":
		o.Separator = cmp.Or(o.Separator, "\t")
		return &csvFile{content: content, options: o}, nil
	case "csv":
		return &csvFile{content: content, options: o}, nil
	default:
		if err != nil && !f.IsNamed {
			err = fmt.Errorf("%w, or leave the file out with a pattern such as 'FOLDER/**/*.json'", err)
		}
		return nil, err
	}
}

func (f file) named(err error) error { return fmt.Errorf("%q: %w", f.Path, err) }

// note tells the user something about a file, unless it has been said.
func (fs *Files) note(f file, text string) {
	line := fmt.Sprintf("%q: %s", f.Path, text)
	if text != "" && fs.options.Note != nil && !fs.noted[line] {
		fs.noted[line] = true
		fs.options.Note(line)
	}
}

const (
	noRows   = "the file has no rows"
	noRescue = "nothing is rescued from Parquet files or Delta tables, so a value that does not fit fails the load"
	noValues = "column %q is left out, because it has no value to take a type from"
)

// Size is the bytes in all the files.
func (fs *Files) Size() (size int64) {
	for _, f := range fs.files {
		size += f.Size
	}
	return size
}

// Batches yields the rows of the files in order, in schema s. A batch is valid
// until the next. progress, which may be nil, is told how much of Size was read.
func (fs *Files) Batches(s *schema.Schema, progress func(bytesRead int64)) iter.Seq2[*column.Batch, error] {
	type part struct {
		rows *column.Batch
		// bytes is the part's share of its file.
		bytes       int64
		isEmptyFile bool
	}
	spare := sync.Pool{New: func() any { return column.NewBatch(s) }}
	next := func() *column.Batch {
		batch, _ := spare.Get().(*column.Batch)
		batch.Truncate(0)
		return batch
	}
	read := func(f file, emit func(part) error) error {
		batch, empty := next(), true
		defer spare.Put(batch)
		var earlier int64
		err := fs.readWithPartitions(batch, f, func(bytesRead int64) error {
			p := part{rows: next(), bytes: bytesRead - earlier}
			*p.rows, *batch = *batch, *p.rows
			earlier, empty = bytesRead, empty && p.rows.Rows() == 0
			return emit(p)
		})
		if err == nil && empty && !f.IsTable {
			return emit(part{rows: next(), isEmptyFile: true})
		}
		return err
	}
	return func(yield func(*column.Batch, error) bool) {
		var done int64
		err := inOrder(fs.dataFiles(), fs.options.Memory, read, func(f file, p part) error {
			defer spare.Put(p.rows)
			if p.isEmptyFile {
				fs.note(f, noRows)
			} else if p.rows.Rows() > 0 && !yield(p.rows, nil) {
				return errStopped
			}
			done += p.bytes
			if progress != nil {
				progress(done)
			}
			return nil
		})
		if err != nil && !errors.Is(err, errStopped) {
			yield(nil, err)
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
	return flush(f.Size)
}

// receiver returns the column of s that takes a field, or nil. s may be nil.
func receiver(s *schema.Schema, field string) *schema.Node {
	if s == nil {
		return nil
	}
	return s.Root.Receiver(field)
}
