package storetest

import (
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/health"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/remote"
)

// PageSize makes a listing of a few objects take several pages.
const PageSize = 4

// Transport is an [http.RoundTripper].
type Transport func(*http.Request) (*http.Response, error)

// RoundTrip implements [http.RoundTripper].
func (t Transport) RoundTrip(request *http.Request) (*http.Response, error) { return t(request) }

// RunRemote is [Run] for a store behind HTTP, and also checks how it takes the faults of a network.
// open returns an empty store that uses the wire.
func RunRemote(t *testing.T, open func(*testing.T, remote.Wire) store.Store) {
	t.Helper()
	Run(t, func(t *testing.T) store.Store {
		t.Helper()
		return open(t, remote.Wire{PageSize: PageSize})
	})
	run := func(name string, check func(*network)) {
		t.Run(name, func(t *testing.T) {
			n := &network{}
			n.suite = suite{t, open(t, remote.Wire{Transport: n, PageSize: PageSize})}
			n.wantList("", "") // This gets any token, and finds the region.
			check(n)
		})
	}
	run("a call is one request, and a listing one for each page", (*network).counts)
	run("a create whose answer is lost finds its own object", (*network).lostAnswer)
	run("throttling is waited out", (*network).throttling)
}

// network is a suite whose requests are counted, and can be made to fail.
type network struct {
	suite
	requests atomic.Int64
	// fault, if set, takes the next request.
	fault atomic.Pointer[Transport]
}

func (n *network) RoundTrip(request *http.Request) (*http.Response, error) {
	n.requests.Add(1)
	if fault := n.fault.Swap(nil); fault != nil {
		return (*fault)(request)
	}
	return remote.Wire{}.RoundTrip(request)
}

func (n *network) retrying() store.Store {
	return &store.Retrying{Store: n.store, Health: health.NewAccount(slog.New(slog.DiscardHandler), time.Minute).Check(health.Store)}
}

func (n *network) counts() {
	n.requests.Store(0)
	must(n, n.store.Create(n.Context(), "large", make([]byte, largeSize)))
	must(n, n.store.ReadAt(n.Context(), "large", make([]byte, 10), largeSize-10))
	must(n, n.store.Delete(n.Context(), "large"))
	for _, name := range "abcdefghi" {
		n.put(string(name), "")
	}
	n.wantObject("a", "")
	if got := n.requests.Swap(0); got != 13 {
		n.Errorf("13 calls took %d requests", got)
	}
	if found, err := n.store.List(n.Context(), "", ""); err != nil || len(found) != 9 || n.requests.Load() < 3 {
		n.Errorf("a listing of three pages took %d requests, and gave %d objects and %v", n.requests.Load(), len(found), err)
	}
}

func (n *network) lostAnswer() {
	lose := Transport(func(request *http.Request) (*http.Response, error) {
		if answer, err := (remote.Wire{}).RoundTrip(request); err == nil {
			answer.Body.Close()
		}
		return nil, io.ErrUnexpectedEOF
	})
	n.fault.Store(&lose)
	if err := n.store.Create(n.Context(), "once", []byte("ours")); err == nil || errors.Is(err, fs.ErrExist) {
		n.Errorf("got %v, so the store has repeated the request by itself", err)
	}
	n.fault.Store(&lose)
	n.wantError(n.retrying().Create(n.Context(), "repeated", []byte("ours")), fs.ErrExist)
	n.wantObject("once", "ours")
	n.wantObject("repeated", "ours")
}

func (n *network) throttling() {
	patient, ctx := n.retrying(), n.Context()
	for i, call := range []func() error{
		func() error { return patient.Create(ctx, "a", []byte("a")) },
		func() error { return patient.ReadAt(ctx, "a", make([]byte, 1), 0) },
		func() error { _, err := patient.List(ctx, "", ""); return err },
		func() error { return patient.Delete(ctx, "a") },
	} {
		n.fault.Store(new(Transport(func(request *http.Request) (*http.Response, error) {
			if request.Body != nil {
				request.Body.Close()
			}
			status := []int{http.StatusServiceUnavailable, http.StatusTooManyRequests}[i%2]
			return &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader("")), Request: request}, nil
		})))
		must(n, call())
	}
	n.wantList("", "")
}
