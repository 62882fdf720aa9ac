package storetest

import (
	"bytes"
	"cmp"
	"context"
	"io/fs"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
)

// Op names a method of [store.Store].
type Op string

// The operations.
const (
	Get    Op = "Get"
	ReadAt Op = "ReadAt"
	Put    Op = "Put"
	Create Op = "Create"
	List   Op = "List"
	Delete Op = "Delete"
)

// Call is a request on its way to a store.
type Call struct {
	Op Op
	// Name is the object, or the directory of a List.
	Name string
	// Data is a copy of what a Put or Create writes, so a hook can make it land later.
	Data []byte
}

// Outcome is what becomes of a call. The zero value lets it through.
type Outcome struct {
	// Delay comes first. If the context ends during it, the call fails without landing.
	Delay time.Duration
	// Err, if set, is what the caller gets.
	Err error
	// Lands makes the call take effect in spite of Err.
	Lands bool
}

// Faulty is a [store.Store] whose every call is first shown to Hook, on the
// caller's goroutine. The hook may block, and may use the inner store.
type Faulty struct {
	store.Store
	Hook func(context.Context, Call) Outcome
}

func (f Faulty) do(ctx context.Context, call Call, land func() error) error {
	if f.Hook == nil {
		return land()
	}
	outcome := f.Hook(ctx, call)
	if outcome.Delay > 0 {
		select {
		case <-time.After(outcome.Delay):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if outcome.Err != nil && !outcome.Lands {
		return outcome.Err
	}
	return cmp.Or(outcome.Err, land())
}

func fetch[T any](ctx context.Context, f Faulty, call Call, land func() ([]T, error)) (result []T, err error) {
	err = f.do(ctx, call, func() (err error) {
		result, err = land()
		return err
	})
	if err != nil {
		return nil, err
	}
	return result, nil
}

// Get implements [store.Store].
func (f Faulty) Get(ctx context.Context, name string) ([]byte, error) {
	return fetch(ctx, f, Call{Op: Get, Name: name}, func() ([]byte, error) { return f.Store.Get(ctx, name) })
}

// ReadAt implements [store.Store].
func (f Faulty) ReadAt(ctx context.Context, name string, p []byte, offset int64) error {
	return f.do(ctx, Call{Op: ReadAt, Name: name}, func() error { return f.Store.ReadAt(ctx, name, p, offset) })
}

// Put implements [store.Store].
func (f Faulty) Put(ctx context.Context, name string, data []byte) error {
	return f.do(ctx, Call{Put, name, bytes.Clone(data)}, func() error { return f.Store.Put(ctx, name, data) })
}

// Create implements [store.Store].
func (f Faulty) Create(ctx context.Context, name string, data []byte) error {
	return f.do(ctx, Call{Create, name, bytes.Clone(data)}, func() error { return f.Store.Create(ctx, name, data) })
}

// List implements [store.Store].
func (f Faulty) List(ctx context.Context, dir, after string) ([]fs.FileInfo, error) {
	return fetch(ctx, f, Call{Op: List, Name: dir}, func() ([]fs.FileInfo, error) { return f.Store.List(ctx, dir, after) })
}

// Delete implements [store.Store].
func (f Faulty) Delete(ctx context.Context, name string) error {
	return f.do(ctx, Call{Op: Delete, Name: name}, func() error { return f.Store.Delete(ctx, name) })
}
