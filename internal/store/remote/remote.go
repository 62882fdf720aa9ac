// Package remote is what the clouds' stores have in common. Each cloud supplies a [Bucket], and gets a store.
package remote

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
)

// Bucket is a cloud's flat set of keys. Its errors are those of [store.Store].
//
// It never repeats a request: the caller does, and a hidden repeat would report our own Create as lost.
type Bucket interface {
	// Read returns a part of an object, or all of it for the zero Range, and the size of that if it is known, or else -1.
	Read(ctx context.Context, key string, part Range) (io.ReadCloser, int64, error)
	// Write sends an object in one request, with a checksum. An upload in parts might drop the condition.
	Write(ctx context.Context, key string, data []byte, ifAbsent bool) error
	// List returns what is directly under a prefix, in any order. It may leave out the keys up to after.
	List(ctx context.Context, prefix, after string) ([]Entry, error)
	Delete(ctx context.Context, key string) error
}

// Range is a part of an object.
type Range struct{ Offset, Length int64 }

// Last is the offset of its last byte.
func (r Range) Last() int64 { return r.Offset + r.Length - 1 }

// Entry is a line of a listing. A folder's key ends with a slash.
type Entry struct {
	Key      string
	Size     int64
	Modified time.Time
}

// Store is a prefix in a bucket.
type Store struct {
	bucket       Bucket
	root, prefix string
}

// New returns the store under a prefix of the bucket whose URL is root.
func New(bucket Bucket, root, prefix string) *Store {
	return &Store{bucket: bucket, root: root, prefix: path.Clean("/" + prefix)}
}

func (s *Store) key(name string) string { return path.Join(s.prefix, name)[1:] }

// Location implements [store.Store]. With a slash and an object's name after it, it is that object's URL as query engines spell it.
func (s *Store) Location() string { return s.root + strings.TrimSuffix(s.prefix, "/") }

func (s *Store) failure(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: s.Location() + "/" + name, Err: err}
}

// Get implements [store.Store].
func (s *Store) Get(ctx context.Context, name string) ([]byte, error) {
	body, size, err := s.bucket.Read(ctx, s.key(name), Range{})
	if err != nil {
		return nil, s.failure("read", name, err)
	}
	defer body.Close()
	data := bytes.NewBuffer(make([]byte, 0, max(size, 0)+bytes.MinRead))
	_, err = data.ReadFrom(body)
	return data.Bytes(), s.failure("read", name, err)
}

// ReadAt implements [store.Store].
func (s *Store) ReadAt(ctx context.Context, name string, p []byte, offset int64) error {
	if len(p) == 0 {
		return nil // HTTP has no empty range.
	}
	body, size, err := s.bucket.Read(ctx, s.key(name), Range{offset, int64(len(p))})
	if err != nil {
		return s.failure("read", name, err)
	}
	defer body.Close()
	switch {
	case size > int64(len(p)):
		err = errors.New("the server ignored the range that was asked for")
	case size >= 0 && size < int64(len(p)):
		err = store.ErrShort
	default:
		_, err = io.ReadFull(body, p)
	}
	return s.failure("read", name, err)
}

// Put implements [store.Store].
func (s *Store) Put(ctx context.Context, name string, data []byte) error {
	return s.failure("write", name, s.bucket.Write(ctx, s.key(name), data, false))
}

// Create implements [store.Store].
func (s *Store) Create(ctx context.Context, name string, data []byte) error {
	return s.failure("write", name, s.bucket.Write(ctx, s.key(name), data, true))
}

// Delete implements [store.Store].
func (s *Store) Delete(ctx context.Context, name string) error {
	if err := s.bucket.Delete(ctx, s.key(name)); !errors.Is(err, fs.ErrNotExist) {
		return s.failure("delete", name, err)
	}
	return nil
}

// List implements [store.Store].
func (s *Store) List(ctx context.Context, dir, after string) ([]fs.FileInfo, error) {
	prefix, start := strings.TrimPrefix(s.key(dir)+"/", "/"), ""
	if after != "" {
		start = prefix + after
	}
	entries, err := s.bucket.List(ctx, prefix, start)
	if err != nil {
		return nil, s.failure("list", dir, err)
	}
	var found []fs.FileInfo
	for _, entry := range entries {
		// Where folders are objects, a listing may have the folder itself, and those in it twice.
		name, isInside := strings.CutPrefix(entry.Key, prefix)
		if name, isDir := strings.CutSuffix(name, "/"); isInside && name > after {
			found = append(found, object{name, entry.Size, entry.Modified, isDir})
		}
	}
	slices.SortFunc(found, func(a, b fs.FileInfo) int { return strings.Compare(a.Name(), b.Name()) })
	return slices.CompactFunc(found, func(a, b fs.FileInfo) bool { return a.IsDir() && b.IsDir() && a.Name() == b.Name() }), nil
}

// object is an entry of a listing that no file system describes.
type object struct {
	name     string
	size     int64
	modified time.Time
	isDir    bool
}

func (o object) Name() string       { return o.name }
func (o object) Size() int64        { return o.size }
func (o object) ModTime() time.Time { return o.modified }
func (o object) IsDir() bool        { return o.isDir }
func (o object) Sys() any           { return nil }

func (o object) Mode() fs.FileMode {
	if o.isDir {
		return fs.ModeDir
	}
	return 0
}
