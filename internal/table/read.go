package table

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/datafile"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// A file up to this size is fetched in one request.
const wholeFileBytes = 8 << 20

// Read yields those columns of a file that s has, in the file's own schema. A batch is valid until the next.
func (t *Table) Read(ctx context.Context, f *File, s *schema.Schema) iter.Seq2[*column.Batch, error] {
	return func(yield func(*column.Batch, error) bool) {
		fail := func(err error) {
			if errors.Is(err, fs.ErrNotExist) && t.hasLost(ctx, f) {
				err = fmt.Errorf("%w: the file was removed and vacuumed", txn.ErrConflict)
			}
			yield(nil, fmt.Errorf("data file %q: %w", f.Path, err))
		}
		reader, err := t.open(ctx, f, s)
		if err != nil {
			fail(err)
			return
		}
		for batch, err := range reader.Batches() {
			if err != nil {
				fail(err)
				return
			}
			if !yield(batch, nil) {
				return
			}
		}
	}
}

// hasLost reports whether a file is known to have left the table.
func (t *Table) hasLost(ctx context.Context, f *File) (lost bool) {
	_, err := t.Refresh(ctx)
	return err == nil && t.withTurn(ctx, func() error { lost = t.view.files[txn.DecodePath(f.Path)] == nil; return nil }) == nil && lost
}

func (t *Table) open(ctx context.Context, f *File, s *schema.Schema) (*datafile.Reader, error) {
	name, err := t.objectName(f.Path)
	if err != nil {
		return nil, err
	}
	var source io.ReaderAt = store.ReaderAt{Context: ctx, Store: t.store, Name: name}
	if f.Size <= wholeFileBytes {
		data, err := t.store.Get(ctx, name)
		if err != nil {
			return nil, err
		}
		if int64(len(data)) != f.Size {
			return nil, fmt.Errorf("it has %d bytes, and the log says %d", len(data), f.Size)
		}
		source = bytes.NewReader(data)
	}
	reader, err := datafile.Open(source, f.Size, s)
	if err == nil && f.Rows > 0 && reader.Rows() != f.Rows {
		return nil, fmt.Errorf("it has %d rows, and the log says %d", reader.Rows(), f.Rows)
	}
	return reader, err
}

// Ranged returns a file's bytes, each read of which is one request.
func (t *Table) Ranged(ctx context.Context, f *File) (io.ReaderAt, error) {
	name, err := t.objectName(f.Path)
	return store.ReaderAt{Context: ctx, Store: t.store, Name: name}, err
}

// objectName returns the name in the store of the file at a path from the log, which may be absolute.
func (t *Table) objectName(path string) (string, error) {
	name := txn.DecodePath(path)
	if scheme, rest, ok := strings.Cut(name, ":/"); ok || strings.HasPrefix(name, "/") {
		if !ok {
			rest = scheme
		}
		root := strings.TrimLeft(strings.TrimPrefix(t.Location(), "s3:"), "/")
		if name, ok = strings.CutPrefix(strings.TrimLeft(rest, "/"), root+"/"); !ok {
			name = ".."
		}
	}
	if !fs.ValidPath(name) {
		return "", errors.New("it lies outside the table's location")
	}
	return name, nil
}

// Scan is [Table.Read] for all the table's files.
func (t *Table) Scan(ctx context.Context, s *schema.Schema) iter.Seq2[*column.Batch, error] {
	return func(yield func(*column.Batch, error) bool) {
		files, err := t.Files(ctx)
		if err != nil {
			yield(nil, err)
			return
		}
		for _, f := range files {
			for batch, err := range t.Read(ctx, f, s) {
				if !yield(batch, err) || err != nil {
					return
				}
			}
		}
	}
}
