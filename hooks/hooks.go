// Package hooks runs a user's code before each commit.
//
// A hook fires after a commit's data files are written, and before any reader
// can see them. The commit waits for it. If it fails, panics or times out, the commit
// is not made, its files are deleted, and its rows are written again later.
//
// A hook that has fired is no promise of a commit, and it can fire again for
// the same rows, in other files: after another hook's failure, a crash, or a
// race that another writer won. It fires again for the same files only if their
// commit had to wait for, or catch up with, an alteration or a reindexing. An
// append and an indexing may run their hooks at the same time.
package hooks

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// defaultTimeout is the time limit of a hook that has none of its own.
const defaultTimeout = 30 * time.Second

// Commit is what a hook sees. Commands and webhooks get it as JSON.
type Commit struct {
	// Table is the table's absolute path or URL.
	Table     string `json:"table"`
	Operation string `json:"operation"`
	// Actions must not be changed.
	Actions []txn.Action `json:"actions"`
}

// Tags land in the commit's commitInfo.tags. Where hooks set the same key, the later one wins.
type Tags map[string]string

// Hook is code that runs before each commit.
type Hook interface {
	// Name identifies the hook in errors and metrics.
	Name() string
	// PreCommit returns tags for the commit, or an error to abort it. It should return when ctx ends.
	PreCommit(ctx context.Context, commit Commit) (Tags, error)
}

// WithTimeout gives a hook another time limit than 30 seconds.
func WithTimeout(hook Hook, timeout time.Duration) Hook { return timed{hook, timeout} }

type timed struct {
	Hook
	timeout time.Duration
}

// Error is the failure of a hook.
type Error struct {
	Hook  string
	Cause error
}

func (e *Error) Error() string { return fmt.Sprintf("hook %q aborted the commit: %v", e.Hook, e.Cause) }

func (e *Error) Unwrap() error { return e.Cause }

// Run calls hooks in order, and stops at the first that fails, with an [*Error].
func Run(ctx context.Context, hooks []Hook, commit Commit) (Tags, error) {
	all := Tags{}
	for _, hook := range hooks {
		tags, err := run(ctx, hook, commit)
		if err != nil {
			return nil, &Error{hook.Name(), err}
		}
		maps.Copy(all, tags)
	}
	return all, nil
}

// run keeps to the time limit even if the hook does not.
func run(ctx context.Context, hook Hook, commit Commit) (Tags, error) {
	timeout := defaultTimeout
	if t, ok := hook.(timed); ok {
		timeout = t.timeout
	}
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("it took longer than %s", timeout))
	defer cancel()

	var tags Tags
	done := make(chan error, 1)
	go func() {
		var err error
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("it panicked: %v", cause)
			}
			done <- err
		}()
		err = errors.New("it ended its goroutine") // This stays if the hook calls runtime.Goexit.
		tags, err = hook.PreCommit(ctx, commit)
	}()
	select {
	case err := <-done:
		if err == nil || ctx.Err() == nil {
			return tags, err
		}
	case <-ctx.Done():
	}
	return nil, context.Cause(ctx)
}
