package store_test

import (
	"context"
	"errors"
	"io/fs"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/health"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/storetest"
)

// scripted is a store whose next calls have the given outcomes.
func scripted(script *[]storetest.Outcome) *store.Retrying {
	return retrying(storetest.Faulty{Store: storetest.NewMemory(), Hook: func(context.Context, storetest.Call) (next storetest.Outcome) {
		if len(*script) > 0 {
			next, *script = (*script)[0], (*script)[1:]
		}
		return next
	}})
}

func failure(cause error) storetest.Outcome {
	return storetest.Outcome{Err: &fs.PathError{Op: "write", Path: "a", Err: cause}}
}

func refusal() storetest.Outcome { return failure(fault.Permanent(fs.ErrPermission)) }

func TestPassingFailuresAreWaitedOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		script := []storetest.Outcome{
			{Delay: 24 * time.Hour},
			failure(syscall.ENOSPC), failure(syscall.ECONNRESET),
		}
		start := time.Now()
		if err := scripted(&script).Create(t.Context(), "a", nil); err != nil || len(script) > 0 || time.Since(start) > time.Minute {
			t.Errorf("got %v after %v, with %d failures to go", err, time.Since(start), len(script))
		}
	})
}

func TestRefusalIsAMistakeOnlyBeforeTheFirstWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		script := []storetest.Outcome{refusal(), {}, refusal()}
		s := scripted(&script)
		for i, want := range []error{fs.ErrPermission, nil, nil} {
			if err := s.Put(t.Context(), "a", nil); !errors.Is(err, want) {
				t.Errorf("write %d: got %v, want %v", i, err, want)
			}
		}
	})
}

func TestSlowLinkGetsLongerAttempts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := retrying(storetest.Faulty{Store: storetest.NewMemory(), Hook: func(context.Context, storetest.Call) storetest.Outcome {
			return storetest.Outcome{Delay: 2 * time.Minute}
		}})
		s.Patience = time.Hour
		if err := s.Put(t.Context(), "a", nil); err != nil {
			t.Error(err)
		}
	})
}

func TestOutageLastsAsLongAsTheCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := retrying(storetest.Faulty{Store: storetest.NewMemory(), Hook: func(context.Context, storetest.Call) storetest.Outcome {
			return failure(syscall.ENOSPC)
		}})
		account := newAccount()
		s.Patience, s.Health = time.Minute, account.Check(health.Store)
		done := make(chan error)
		go func() { done <- s.Put(t.Context(), "a", nil) }()
		time.Sleep(30 * time.Second)
		if problems := account.Problems(); len(problems) != 1 || !errors.Is(problems[0], syscall.ENOSPC) {
			t.Errorf("the problems are %v", problems)
		}
		if err := <-done; !errors.Is(err, syscall.ENOSPC) || account.Problems() != nil {
			t.Errorf("the call gave %v, and left the outage %v", err, account.Problems())
		}
	})
}

func TestProbeNeedsNoRightToDelete(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		script := []storetest.Outcome{{}, {}, {}, refusal(), {}}
		if err := store.Probe(t.Context(), scripted(&script)); err != nil || len(script) != 1 {
			t.Errorf("got %v, with %d calls to go", err, len(script))
		}
	})
}
