package ingest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"golang.org/x/time/rate"
)

const (
	retryPause      = time.Second
	longestPause    = 30 * time.Second
	warningInterval = 10 * time.Second
)

// outage tracks something that a pipeline depends on, and waits for.
type outage struct {
	what     string
	logger   *slog.Logger
	current  latest[error]
	warnings rate.Sometimes
}

func newOutage(what string, logger *slog.Logger) *outage {
	return &outage{what: what, logger: logger, warnings: rate.Sometimes{Interval: warningInterval}}
}

// report notes how the last attempt went.
func (o *outage) report(err error) {
	switch {
	case err == nil:
		o.current.set(nil)
	case !errors.Is(err, context.Canceled):
		o.current.set(fmt.Errorf("%s: %w", o.what, err))
		o.warnings.Do(func() { o.logger.Warn(o.what+"; trying again", "error", err) })
	}
}

// outlast repeats attempt until it succeeds or ctx ends.
func (o *outage) outlast(ctx context.Context, attempt func() error) error {
	for wait := retryPause / 4; ; wait = min(2*wait, longestPause) {
		err := attempt()
		if o.report(err); err == nil {
			return nil
		}
		if !pause(ctx, wait) {
			return err
		}
	}
}

// pause reports whether ctx outlasted d.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
