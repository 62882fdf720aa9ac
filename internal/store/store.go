// Package store keeps a table's objects in a local directory or under an S3 prefix.
package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"
)

// ErrShort means that an object ends before the range that was asked for.
var ErrShort = errors.New("the object is shorter than expected")

// Store is a set of named objects. Names are slash-separated and relative to
// the table. An object appears whole or not at all, and is durable once its
// write has returned. A write that fails may still have landed, or land later.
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

// Open returns the store at location, which is a directory or s3://bucket/prefix.
// It makes no request.
func Open(location string, options S3Options) (Store, error) {
	if err := CheckNoKeys(location); err != nil {
		return nil, err
	}
	scheme, rest, found := strings.Cut(location, "://")
	switch {
	case !found && mistyped.MatchString(location):
		return nil, fmt.Errorf("%q would be a directory below this one; write s3://bucket/prefix, a full path, or ./ before it", location)
	case !found:
		return NewLocal(location)
	case scheme == "file":
		return NewLocal(rest)
	case scheme == "s3" || scheme == "s3a":
		bucket, prefix, _ := strings.Cut(rest, "/")
		return NewS3(bucket, prefix, options)
	default:
		return nil, fmt.Errorf("a table cannot be stored on %q; give a directory or s3://bucket/prefix", scheme+"://")
	}
}

// mistyped matches a URL that lost a slash, and a home directory that no shell has expanded.
var mistyped = regexp.MustCompile(`^(\w\w+:/|~(/|$))`)

// withKeys matches a URL with a user, or with a password, which may have a slash in it.
var withKeys = regexp.MustCompile(`^\w+://[^/]*(@|:.*@)`)

// CheckNoKeys refuses a location with credentials in it. Locations are logged, and stored in the table.
func CheckNoKeys(location string) error {
	if withKeys.MatchString(location) {
		return errors.New("a table's location cannot hold credentials; set s3.access_key_id and s3.secret_access_key")
	}
	return nil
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
