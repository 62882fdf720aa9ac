package store_test

import (
	"context"
	"errors"
	"io/fs"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/minio/minio-go/v7"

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

func response(status int, code string) storetest.Outcome {
	return failure(minio.ErrorResponse{StatusCode: status, Code: code})
}

func TestPassingFailuresAreWaitedOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		script := []storetest.Outcome{
			{Delay: 24 * time.Hour},
			response(500, "InternalError"), response(503, "SlowDown"), response(429, "TooManyRequests"),
			response(409, "ConditionalRequestConflict"), response(400, "RequestTimeout"),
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
		for _, refusal := range []storetest.Outcome{
			response(403, "AccessDenied"), response(301, "PermanentRedirect"),
			failure(syscall.EACCES), failure(syscall.EROFS), failure(syscall.ENAMETOOLONG), failure(syscall.ENOTSUP), failure(syscall.ENOSYS),
		} {
			script := []storetest.Outcome{refusal, {}, refusal}
			s := scripted(&script)
			for i, want := range []error{refusal.Err, nil, nil} {
				if err := s.Put(t.Context(), "a", nil); !errors.Is(err, want) {
					t.Errorf("write %d: got %v, want %v", i, err, want)
				}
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
		s.Patience = time.Minute
		done := make(chan error)
		go func() { done <- s.Put(t.Context(), "a", nil) }()
		time.Sleep(30 * time.Second)
		if err := s.Outage(); !errors.Is(err, syscall.ENOSPC) {
			t.Errorf("the outage is %v", err)
		}
		if err := <-done; !errors.Is(err, syscall.ENOSPC) || s.Outage() != nil {
			t.Errorf("the call gave %v, and left the outage %v", err, s.Outage())
		}
	})
}

func TestProbeNeedsNoRightToDelete(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		script := []storetest.Outcome{{}, {}, {}, response(403, "AccessDenied"), {}}
		if err := store.Probe(t.Context(), scripted(&script)); err != nil || len(script) != 1 {
			t.Errorf("got %v, with %d calls to go", err, len(script))
		}
	})
}
