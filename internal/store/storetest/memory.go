// Package storetest has stores for tests, and the suite that every store must pass.
package storetest

import (
	"bytes"
	"cmp"
	"context"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
)

// Memory is a [store.Store] that does no I/O, and so can run under testing/synctest.
type Memory struct {
	// Name is its location, and Clock tells its time, unless they are unset.
	Name  string
	Clock func() time.Time

	mu sync.RWMutex
	// objects are sorted by name, and never change once they are here.
	objects []*object
}

// NewMemory returns an empty store.
func NewMemory() *Memory { return &Memory{} }

// Location implements [store.Store].
func (m *Memory) Location() string { return cmp.Or(m.Name, "/memory") }

func (m *Memory) find(name string) (int, bool) {
	return slices.BinarySearchFunc(m.objects, name, func(o *object, name string) int { return strings.Compare(o.name, name) })
}

func (m *Memory) read(ctx context.Context, name string) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	i, found := m.find(name)
	if !found {
		return nil, &fs.PathError{Op: "read", Path: name, Err: fs.ErrNotExist}
	}
	return m.objects[i].data, nil
}

// Get implements [store.Store].
func (m *Memory) Get(ctx context.Context, name string) ([]byte, error) {
	data, err := m.read(ctx, name)
	return bytes.Clone(data), err
}

// ReadAt implements [store.Store].
func (m *Memory) ReadAt(ctx context.Context, name string, p []byte, offset int64) error {
	data, err := m.read(ctx, name)
	if err == nil && copy(p, data[min(offset, int64(len(data))):]) < len(p) {
		return &fs.PathError{Op: "read", Path: name, Err: store.ErrShort}
	}
	return err
}

// Put implements [store.Store].
func (m *Memory) Put(ctx context.Context, name string, data []byte) error {
	return m.write(ctx, name, data, true)
}

// Create implements [store.Store].
func (m *Memory) Create(ctx context.Context, name string, data []byte) error {
	return m.write(ctx, name, data, false)
}

func (m *Memory) write(ctx context.Context, name string, data []byte, replace bool) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	written := &object{name: name, data: bytes.Clone(data), modified: time.Now()}
	if m.Clock != nil {
		written.modified = m.Clock()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	switch i, found := m.find(name); {
	case !found:
		m.objects = slices.Insert(m.objects, i, written)
	case replace:
		m.objects[i] = written
	default:
		return &fs.PathError{Op: "write", Path: name, Err: fs.ErrExist}
	}
	return nil
}

// List implements [store.Store]. Its cost follows the size of the answer, not of the store.
func (m *Memory) List(ctx context.Context, dir, after string) (found []fs.FileInfo, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	prefix := strings.TrimLeft(path.Join("/", dir)+"/", "/")
	m.mu.RLock()
	defer m.mu.RUnlock()
	for i, _ := m.find(prefix + after); i < len(m.objects) && strings.HasPrefix(m.objects[i].name, prefix); {
		entry := m.objects[i]
		name, _, isDir := strings.Cut(entry.name[len(prefix):], "/")
		if i++; isDir {
			entry = &object{name: name, mode: fs.ModeDir}
			i, _ = m.find(prefix + name + string('/'+1))
		}
		if name > after {
			found = append(found, entry)
		}
	}
	slices.SortFunc(found, func(a, b fs.FileInfo) int { return strings.Compare(a.Name(), b.Name()) })
	return found, nil
}

// Delete implements [store.Store].
func (m *Memory) Delete(ctx context.Context, name string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if i, found := m.find(name); found {
		m.objects = slices.Delete(m.objects, i, i+1)
	}
	return nil
}

type object struct {
	name     string
	data     []byte
	modified time.Time
	mode     fs.FileMode
}

func (o *object) Name() string       { return path.Base(o.name) }
func (o *object) Size() int64        { return int64(len(o.data)) }
func (o *object) ModTime() time.Time { return o.modified }
func (o *object) Mode() fs.FileMode  { return o.mode }
func (o *object) IsDir() bool        { return o.mode.IsDir() }
func (o *object) Sys() any           { return nil }
