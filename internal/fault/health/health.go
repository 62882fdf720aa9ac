// Package health keeps one account of everything that a pipeline is waiting for.
// The log, the status page, /readyz and the metrics all read it.
package health

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/retry"
)

// logInterval keeps a failure that is repeated from filling the log.
const logInterval = 10 * time.Second

// Cause is a kind of thing that can hold up a pipeline.
type Cause struct {
	// Name is its label in the metrics.
	Name string
	// What says what is not happening, and Advice what to do if that lasts.
	What, Advice string
	// Background means that commits go on meanwhile, so the pipeline counts as ready until it is stuck.
	Background bool
}

// Problem is a failure that has not healed.
type Problem struct { //nolint:errname // It is a line of the account first, and an error second.
	Cause Cause
	Err   error
	Since time.Time
	// Stuck means that the failure cannot heal by itself, or has not in the time allowed.
	Stuck bool
}

func (p Problem) Error() string {
	if !p.Stuck {
		return fmt.Sprintf("%s: %v", p.Cause.What, p.Err)
	}
	return fmt.Sprintf("%s, since %s: %v; %s", p.Cause.What, p.Since.UTC().Format(time.RFC3339), p.Err, p.Cause.Advice)
}

func (p Problem) Unwrap() error { return p.Err }

// Account is the problems of one pipeline or command. It is safe for concurrent use.
type Account struct {
	logger     *slog.Logger
	stuckAfter time.Duration

	mu sync.Mutex
	// failing is in the order in which the failures began.
	failing []*Check
}

// NewAccount returns one in which a failure counts as stuck once it has lasted for stuckAfter.
func NewAccount(logger *slog.Logger, stuckAfter time.Duration) *Account {
	return &Account{logger: logger, stuckAfter: stuckAfter}
}

// StuckAfter is how long a failure may last.
func (a *Account) StuckAfter() time.Duration { return a.stuckAfter }

// Problems returns those that stand now, the oldest first.
func (a *Account) Problems() (problems []Problem) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, c := range a.failing {
		problems = append(problems, c.problem())
	}
	return problems
}

// Check follows one activity. Its failure stands in the account until it reports a success.
type Check struct {
	account *Account
	cause   Cause

	// The account's mutex guards the rest.
	err           error
	since, logged time.Time
}

// Check returns a new check, which is healthy.
func (a *Account) Check(cause Cause) *Check { return &Check{account: a, cause: cause} }

// Report notes how the latest attempt went. One that was cancelled tells nothing.
func (c *Check) Report(err error) { c.ReportSince(time.Now(), err) }

// ReportSince is [Check.Report] for a failure that is known to have begun earlier.
func (c *Check) ReportSince(since time.Time, err error) {
	if errors.Is(err, context.Canceled) {
		return
	}
	a := c.account
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case err == nil && c.err != nil:
		a.failing = slices.DeleteFunc(a.failing, func(other *Check) bool { return other == c })
	case err != nil && c.err == nil:
		a.failing, c.since = append(a.failing, c), since
	}
	c.err = err
	if err == nil || time.Since(c.logged) < logInterval {
		return
	}
	c.logged = time.Now()
	if c.problem().Stuck {
		a.logger.Error(c.cause.What+"; "+c.cause.Advice, "since", c.since, "error", err)
	} else {
		a.logger.Warn(c.cause.What+"; trying again", "error", err)
	}
}

func (c *Check) problem() Problem {
	return Problem{c.cause, c.err, c.since, fault.IsPermanent(c.err) || time.Since(c.since) >= c.account.stuckAfter}
}

// Retry is [retry.Policy.While], with the failure in the account for as long as it is being waited out.
// Calls may be concurrent: the success of one does not hide the failure of another.
func (c *Check) Retry(ctx context.Context, policy retry.Policy, again func(error) bool, attempt func() error) error {
	own := c.account.Check(c.cause)
	defer own.Report(nil)
	return policy.While(ctx, func(err error) bool {
		if !again(err) {
			return false
		}
		own.Report(cmp.Or(ctx.Err(), err))
		return true
	}, attempt)
}
