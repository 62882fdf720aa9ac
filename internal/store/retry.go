package store

import (
	"context"
	"io/fs"
	"sync/atomic"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/health"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/retry"
)

// An attempt gets attemptTimeout, plus the time to move its bytes at slowestRate a second.
const (
	attemptTimeout = 20 * time.Second
	slowestRate    = 1 << 20
)

// Retrying is a [Store] that waits out the failures of another. Every call is
// safe to repeat, though a repeated Create may find its own object.
//
// Until a write has succeeded, a refusal is taken for a mistake in the settings, and is returned at once.
// Later it is waited out too, since somebody may be about to mend it.
type Retrying struct {
	Store
	// Health shows the failures that are being waited out.
	Health *health.Check
	// Patience is how long one call keeps trying. Zero means until its context ends.
	Patience time.Duration

	waitsOutRefusals atomic.Bool
}

// WaitOutRefusals ends the time in which a refusal is returned at once, as a first write does.
func (r *Retrying) WaitOutRefusals() { r.waitsOutRefusals.Store(true) }

func (r *Retrying) do(ctx context.Context, size int, waitsOutRefusals bool, call func(context.Context) error) error {
	timeout := attemptTimeout + time.Duration(size/slowestRate)*time.Second
	policy := retry.Outage
	policy.Patience = r.Patience
	again := func(err error) bool {
		return !fault.IsAny(err, fs.ErrNotExist, fs.ErrExist, ErrShort) && (waitsOutRefusals || !fault.IsPermanent(err))
	}
	return r.Health.Retry(ctx, policy, again, func() error {
		attempt, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		err := call(attempt)
		if attempt.Err() != nil {
			timeout += timeout / 2 // The object may be large, or the link slow.
		}
		return err
	})
}

func (r *Retrying) write(ctx context.Context, name string, data []byte, call func(context.Context, string, []byte) error) error {
	err := r.do(ctx, len(data), r.waitsOutRefusals.Load(), func(ctx context.Context) error { return call(ctx, name, data) })
	if err == nil {
		r.WaitOutRefusals()
	}
	return err
}

// Get implements [Store].
func (r *Retrying) Get(ctx context.Context, name string) (data []byte, err error) {
	err = r.do(ctx, 0, r.waitsOutRefusals.Load(), func(ctx context.Context) (err error) {
		data, err = r.Store.Get(ctx, name)
		return err
	})
	return data, err
}

// ReadAt implements [Store].
func (r *Retrying) ReadAt(ctx context.Context, name string, p []byte, offset int64) error {
	return r.do(ctx, len(p), r.waitsOutRefusals.Load(), func(ctx context.Context) error { return r.Store.ReadAt(ctx, name, p, offset) })
}

// Put implements [Store].
func (r *Retrying) Put(ctx context.Context, name string, data []byte) error {
	return r.write(ctx, name, data, r.Store.Put)
}

// Create implements [Store].
func (r *Retrying) Create(ctx context.Context, name string, data []byte) error {
	return r.write(ctx, name, data, r.Store.Create)
}

// List implements [Store].
func (r *Retrying) List(ctx context.Context, dir, after string) (objects []fs.FileInfo, err error) {
	err = r.do(ctx, 0, r.waitsOutRefusals.Load(), func(ctx context.Context) (err error) {
		objects, err = r.Store.List(ctx, dir, after)
		return err
	})
	return objects, err
}

// Delete implements [Store]. A refusal is always returned, because a writer need not have the right to delete.
func (r *Retrying) Delete(ctx context.Context, name string) error {
	return r.do(ctx, 0, false, func(ctx context.Context) error { return r.Store.Delete(ctx, name) })
}
