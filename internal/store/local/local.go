// Package local keeps a table in a directory.
package local

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
)

// Store is a directory on a file system that has hard links.
type Store struct{ root string }

// New returns the store at dir, which is made by the first write.
func New(dir string) (*Store, error) {
	root, err := filepath.Abs(dir)
	return &Store{root: root}, err
}

func (l *Store) path(name string) string { return filepath.Join(l.root, filepath.FromSlash(name)) }

// Location implements [store.Store].
func (l *Store) Location() string { return l.root }

// Get implements [store.Store].
func (l *Store) Get(_ context.Context, name string) ([]byte, error) {
	data, err := os.ReadFile(l.path(name))
	return data, classify(err)
}

// ReadAt implements [store.Store].
func (l *Store) ReadAt(_ context.Context, name string, p []byte, offset int64) error {
	f, err := os.Open(l.path(name))
	if err != nil {
		return classify(err)
	}
	defer f.Close()
	_, err = f.ReadAt(p, offset)
	if errors.Is(err, io.EOF) {
		return &fs.PathError{Op: "read", Path: f.Name(), Err: store.ErrShort}
	}
	return err
}

// Put implements [store.Store].
func (l *Store) Put(_ context.Context, name string, data []byte) error {
	return l.classifyWrite(publish(l.path(name), data, os.Rename))
}

// Create implements [store.Store]. A rename would overwrite, and O_EXCL would show a half-written file.
func (l *Store) Create(_ context.Context, name string, data []byte) error {
	return l.classifyWrite(publish(l.path(name), data, os.Link))
}

// publish writes data under a hidden name, and gives it the real one once it is on disk.
func publish(target string, data []byte, name func(hidden, target string) error) error {
	dir := filepath.Dir(target)
	if err := makeDir(dir); err != nil {
		return err
	}
	f, err := os.Create(filepath.Join(dir, "."+rand.Text()+".tmp"))
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = f.Write(data)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	err = name(f.Name(), target)
	// Also if the name is taken: that may be by an attempt of ours whose sync failed.
	return cmp.Or(syncDir(dir), err)
}

// makeDir is [os.MkdirAll], with each new directory made durable in its parent.
func makeDir(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeDir(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncDir(filepath.Dir(dir))
}

func syncDir(dir string) error {
	d, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(d.Sync(), d.Close())
}

// List implements [store.Store].
func (l *Store) List(_ context.Context, dir, after string) ([]fs.FileInfo, error) {
	entries, err := os.ReadDir(l.path(dir))
	if err != nil {
		return nil, unlessMissing(err)
	}
	var found []fs.FileInfo
	for _, entry := range entries {
		if entry.Name() <= after {
			continue
		}
		info, err := entry.Info()
		if err == nil {
			found = append(found, info)
		} else if unlessMissing(err) != nil {
			return nil, err
		}
	}
	return found, nil
}

// Delete implements [store.Store]. A partition's folder goes with its last file, as in an object store.
func (l *Store) Delete(_ context.Context, name string) error {
	if err := os.Remove(l.path(name)); err != nil {
		return unlessMissing(err)
	}
	dir := path.Dir(name)
	for strings.Contains(path.Base(dir), "=") && syscall.Rmdir(l.path(dir)) == nil {
		dir = path.Dir(dir)
	}
	return nil
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return classify(err)
}

// classifyWrite has a write tried again if a purge has taken its hidden file, or a vacuum its empty folder.
func (l *Store) classifyWrite(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		if _, rootErr := os.Stat(l.root); rootErr == nil {
			return errors.New("a file or its folder was deleted while it was being written: " + err.Error())
		}
	}
	return classify(err)
}

// classify marks the errors that waiting does not mend. A mount without hard links gives [errors.ErrUnsupported].
func classify(err error) error {
	if fault.IsAny(err, fs.ErrPermission, syscall.ENOTDIR, syscall.EISDIR, syscall.EROFS, syscall.ENAMETOOLONG, errors.ErrUnsupported) {
		return fault.Permanent(err)
	}
	return err
}
