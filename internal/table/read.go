package table

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/datafile"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/deletionvector"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// A file up to this size is fetched in one request.
const wholeFileBytes = 8 << 20

// Read yields those columns of a file that s has, in the file's own types, and without its deleted rows.
// The columns of s must be the table's, or have their physical names. A batch is valid until the next.
func (t *Table) Read(ctx context.Context, f *File, s *schema.Schema) Batches {
	return func(yield func(*column.Batch, error) bool) {
		fail := func(err error) { yield(nil, t.fileError(ctx, f, err)) }
		reader, err := t.OpenFile(ctx, f, s)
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

// ReadAs is [Table.Read] in s itself, with nulls for the columns that the file lacks.
func (t *Table) ReadAs(ctx context.Context, f *File, s *schema.Schema) Batches {
	return func(yield func(*column.Batch, error) bool) {
		rows := column.NewBatch(s)
		for part, err := range t.Read(ctx, f, s) {
			rows.Truncate(0)
			if err == nil {
				err = cmp.Or(ctx.Err(), rows.Append(part))
			}
			if !yield(rows, err) || err != nil {
				return
			}
		}
	}
}

// fileError explains why a file, or its deletion vector, could not be read.
func (t *Table) fileError(ctx context.Context, f *File, err error) error {
	if errors.Is(err, fs.ErrNotExist) && t.hasLost(ctx, f) {
		err = fmt.Errorf("%w: the file was removed and vacuumed", txn.ErrConflict)
	} else if ctx.Err() == nil { // The store has waited out whatever could pass.
		err = fault.Permanent(err)
	}
	return fmt.Errorf("data file %q: %w", f.Path, err)
}

// hasLost reports whether a file is known to have left the table.
func (t *Table) hasLost(ctx context.Context, f *File) bool {
	now, err := t.Refresh(ctx)
	return err == nil && !now.Has(f)
}

// OpenFile returns the reader behind [Table.Read].
func (t *Table) OpenFile(ctx context.Context, f *File, s *schema.Schema) (*datafile.Reader, error) {
	name, err := t.ObjectName(f.Path)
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
	return t.OpenFrom(ctx, source, f, s)
}

// OpenFrom is [Table.OpenFile] for a caller that fetches the file's bytes in its own way.
func (t *Table) OpenFrom(ctx context.Context, source io.ReaderAt, f *File, s *schema.Schema) (_ *datafile.Reader, err error) {
	entry := datafile.Entry{Mapping: t.Snapshot().Mapping.Mode}
	entry.Partition, err = f.Partition().Row(s)
	if err != nil {
		return nil, err
	}
	entry.Deleted, err = t.DeletedRows(ctx, f)
	if err != nil {
		return nil, err
	}
	reader, err := entry.Open(source, f.Size, s)
	if stated := f.Rows + f.Deleted(); err == nil && f.Rows > 0 && reader.Rows() != stated {
		return nil, fmt.Errorf("it has %d rows, and the log says %d", reader.Rows(), stated)
	}
	return reader, err
}

// DeletedRows returns the numbers in a file's deletion vector, or nil if it has none.
func (t *Table) DeletedRows(ctx context.Context, f *File) (*roaring64.Bitmap, error) {
	return deletionvector.Read(f.DeletionVector, func(path string, p []byte, offset int64) error { return t.readVector(ctx, path, p, offset) })
}

// Ranged returns a file's bytes, each read of which is one request.
func (t *Table) Ranged(ctx context.Context, f *File) (io.ReaderAt, error) {
	name, err := t.ObjectName(f.Path)
	return store.ReaderAt{Context: ctx, Store: t.store, Name: name}, err
}

// ObjectName returns the name in the store of the file at a path from the log, which may be absolute.
// The scheme is passed over, since engines have several for one store.
func (t *Table) ObjectName(path string) (string, error) {
	name := txn.DecodePath(path)
	if strings.Contains(name, ":/") || strings.HasPrefix(name, "/") {
		var isInside bool
		name, isInside = strings.CutPrefix(withoutScheme(name), withoutScheme(t.Location())+"/")
		if !isInside {
			name = ".."
		}
	}
	if !fs.ValidPath(name) {
		return "", errors.New("it lies outside the table's location")
	}
	return name, nil
}

func withoutScheme(location string) string {
	if _, rest, ok := strings.Cut(location, ":/"); ok && !strings.HasPrefix(location, "/") {
		location = rest
	}
	return strings.TrimLeft(location, "/")
}

// Scan is [Table.Read] for all the table's files.
func (t *Table) Scan(ctx context.Context, s *schema.Schema) Batches {
	return func(yield func(*column.Batch, error) bool) {
		for _, f := range t.Snapshot().Files() {
			for batch, err := range t.Read(ctx, f, s) {
				if !yield(batch, err) || err != nil {
					return
				}
			}
		}
	}
}

// CheckEntry fails if what the log says of a file is enough to tell that it cannot be read.
func (t *Table) CheckEntry(f *File) error {
	_, pathErr := t.ObjectName(f.Path)
	_, valuesErr := f.Partition().Row(t.Schema())
	vector, err := deletionvector.Path(f.DeletionVector)
	if vector != "" {
		_, err = t.ObjectName(vector)
	}
	if err != nil {
		err = fmt.Errorf("its deletion vector: %w", err)
	}
	return cmp.Or(pathErr, valuesErr, err)
}

// CheckSize fails if a file is longer than the log says. [Table.Read] notices that only in a small one.
func (t *Table) CheckSize(ctx context.Context, f *File) error {
	name, err := t.ObjectName(f.Path)
	if err != nil || f.Size <= wholeFileBytes {
		return err
	}
	switch err := t.store.ReadAt(ctx, name, make([]byte, 2), f.Size-1); {
	case err == nil:
		return fmt.Errorf("it has more than the %d bytes that the log says", f.Size)
	case errors.Is(err, store.ErrShort):
		return nil
	default:
		return err
	}
}
