package store

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io/fs"
	"log/slog"
	"net/http"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/qbeast-ingest/qbeast-ingest/internal/chance"
)

const (
	// An attempt gets attemptTimeout, plus the time to move its bytes at slowestRate a second.
	attemptTimeout = 20 * time.Second
	slowestRate    = 1 << 20
	firstPause     = 100 * time.Millisecond
	longestPause   = 5 * time.Second
)

// Retrying is a [Store] that waits out the failures of another. Every call is
// safe to repeat, though a repeated Create may find its own object.
//
// Until a write has succeeded, a refusal (no such bucket, no permission) is
// taken for a mistake in the settings and returned at once. Later it is an outage like any other.
type Retrying struct {
	Store
	Logger *slog.Logger
	// Patience is how long one call keeps trying. Zero means until its context ends.
	Patience time.Duration

	proven atomic.Bool
	outage atomic.Pointer[error]
}

// Outage returns the failure that a call is waiting out, or nil.
func (r *Retrying) Outage() error {
	if err := r.outage.Load(); err != nil {
		return *err
	}
	return nil
}

func retry[T any](ctx context.Context, r *Retrying, size int, call func(context.Context) (T, error)) (T, error) {
	timeout := attemptTimeout + time.Duration(size/slowestRate)*time.Second
	var failure *error
	defer func() { r.outage.CompareAndSwap(failure, nil) }()

	start := time.Now()
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		attempt, cancel := context.WithTimeout(ctx, timeout)
		result, err := call(attempt)
		if attempt.Err() != nil {
			timeout += timeout / 2 // The object may be large, or the link slow.
		}
		cancel()
		if err == nil || isAnswer(err) || isRefusal(err) && !r.proven.Load() || r.Patience > 0 && time.Since(start)+pause > r.Patience {
			return result, err
		}
		if ctx.Err() == nil {
			failure = &err
			r.outage.Store(failure)
			r.Logger.Warn("the store failed; trying again", "error", err)
		}
		select {
		case <-time.After(chance.Around(pause)):
		case <-ctx.Done():
			return result, context.Cause(ctx)
		}
	}
}

func isAnswer(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist) || errors.Is(err, ErrShort)
}

func isRefusal(err error) bool {
	if response, ok := errors.AsType[minio.ErrorResponse](err); ok {
		switch status := response.StatusCode; status {
		case http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests:
			return false
		default:
			return status >= 300 && status < 500 && response.Code != "RequestTimeout" || status == http.StatusNotImplemented
		}
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return untrusted || errors.Is(err, http.ErrSchemeMismatch) || errors.Is(err, errNoBucket) ||
		errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.EROFS) ||
		errors.Is(err, syscall.ENAMETOOLONG) || errors.Is(err, errors.ErrUnsupported) // Such as a mount without hard links.
}

func (r *Retrying) do(ctx context.Context, size int, call func(context.Context) error) error {
	_, err := retry(ctx, r, size, func(ctx context.Context) (struct{}, error) { return struct{}{}, call(ctx) })
	return err
}

func (r *Retrying) write(ctx context.Context, name string, data []byte, call func(context.Context, string, []byte) error) error {
	err := r.do(ctx, len(data), func(ctx context.Context) error { return call(ctx, name, data) })
	if err == nil {
		r.proven.Store(true)
	}
	return err
}

// Get implements [Store].
func (r *Retrying) Get(ctx context.Context, name string) ([]byte, error) {
	return retry(ctx, r, 0, func(ctx context.Context) ([]byte, error) { return r.Store.Get(ctx, name) })
}

// ReadAt implements [Store].
func (r *Retrying) ReadAt(ctx context.Context, name string, p []byte, offset int64) error {
	return r.do(ctx, len(p), func(ctx context.Context) error { return r.Store.ReadAt(ctx, name, p, offset) })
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
func (r *Retrying) List(ctx context.Context, dir, after string) ([]fs.FileInfo, error) {
	return retry(ctx, r, 0, func(ctx context.Context) ([]fs.FileInfo, error) { return r.Store.List(ctx, dir, after) })
}

// Delete implements [Store]. A refusal is always returned: a writer need not have the right to delete.
func (r *Retrying) Delete(ctx context.Context, name string) error {
	var refusal error
	err := r.do(ctx, 0, func(ctx context.Context) (err error) {
		if err = r.Store.Delete(ctx, name); isRefusal(err) {
			refusal, err = err, nil
		}
		return err
	})
	return cmp.Or(err, refusal)
}
