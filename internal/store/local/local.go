package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Local is a directory on a file system that has hard links.
type Local struct{ root string }

// NewLocal returns the store at dir, which is made by the first write.
func NewLocal(dir string) (*Local, error) {
	root, err := filepath.Abs(dir)
	return &Local{root: root}, err
}

func (l *Local) path(name string) string { return filepath.Join(l.root, filepath.FromSlash(name)) }

// Location implements [Store].
func (l *Local) Location() string { return l.root }

// Get implements [Store].
func (l *Local) Get(_ context.Context, name string) ([]byte, error) { return os.ReadFile(l.path(name)) }

// ReadAt implements [Store].
func (l *Local) ReadAt(_ context.Context, name string, p []byte, offset int64) error {
	f, err := os.Open(l.path(name))
	if err != nil {
		return err
	}
	defer f.Close()
	if _, err = f.ReadAt(p, offset); errors.Is(err, io.EOF) {
		return &fs.PathError{Op: "read", Path: f.Name(), Err: ErrShort}
	}
	return err
}

// Put implements [Store].
func (l *Local) Put(_ context.Context, name string, data []byte) error {
	return publish(l.path(name), data, os.Rename)
}

// Create implements [Store]. A rename would overwrite, and O_EXCL would show a half-written file.
func (l *Local) Create(_ context.Context, name string, data []byte) error {
	return publish(l.path(name), data, os.Link)
}

// publish writes data under a hidden name, and gives it the real one once it is on disk.
func publish(path string, data []byte, name func(hidden, path string) error) error {
	dir := filepath.Dir(path)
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
	if err = name(f.Name(), path); errors.Is(err, fs.ErrNotExist) { // A purge has taken it, so trying again will do.
		return fmt.Errorf("%s was deleted while it was being written", f.Name())
	}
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

// List implements [Store].
func (l *Local) List(_ context.Context, dir, after string) ([]fs.FileInfo, error) {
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

// Delete implements [Store].
func (l *Local) Delete(_ context.Context, name string) error {
	return unlessMissing(os.Remove(l.path(name)))
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
