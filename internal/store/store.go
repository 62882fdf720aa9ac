// Package store says what a table needs from the place where it is kept. Each such place is a folder below this one.
package store

import (
	"context"
	"errors"
	"io/fs"
)

// ErrShort means that an object ends before the range that was asked for.
var ErrShort = errors.New("the object is shorter than expected")

// Store is a set of named objects. Names are slash-separated and relative to
// the table. An object appears whole or not at all, and is durable once its
// write has returned. A write that fails may still have landed, or land later.
// A refusal that would be repeated, such as for a missing right, is a fault.Permanent error.
type Store interface {
	// Get returns an object, or an error that wraps [fs.ErrNotExist].
	Get(ctx context.Context, name string) ([]byte, error)
	// ReadAt fills p from the given offset of an object.
	ReadAt(ctx context.Context, name string, p []byte, offset int64) error
	// Put writes an object, replacing any of that name.
	Put(ctx context.Context, name string, data []byte) error
	// Create writes an object if there is none of that name. Of any number of
	// racing calls one wins, and the others' errors wrap [fs.ErrExist].
	Create(ctx context.Context, name string, data []byte) error
	// List returns, sorted, the objects and directories directly in dir whose
	// base names sort after the given one. A missing directory is empty.
	List(ctx context.Context, dir, after string) ([]fs.FileInfo, error)
	// Delete removes an object, if it is there.
	Delete(ctx context.Context, name string) error
	// Location is the absolute path or URL of the table.
	Location() string
}

// ReaderAt reads one object by ranges.
type ReaderAt struct {
	Context context.Context //nolint:containedctx // io.ReaderAt has no place for one.
	Store   Store
	Name    string
}

// ReadAt implements [io.ReaderAt] for ranges inside the object.
func (r ReaderAt) ReadAt(p []byte, offset int64) (int, error) {
	if err := r.Store.ReadAt(r.Context, r.Name, p, offset); err != nil {
		return 0, err
	}
	return len(p), nil
}
