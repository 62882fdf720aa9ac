package ingest_test

import (
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// gate is a webhook that holds up commits until it is opened.
type gate struct {
	*httptest.Server
	open     func()
	arrivals atomic.Int64
}

func newGate(t *testing.T) *gate {
	t.Helper()
	opened := make(chan struct{})
	g := &gate{open: sync.OnceFunc(func() { close(opened) })}
	g.Server = httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		g.arrivals.Add(1)
		<-opened
	}))
	t.Cleanup(g.Close)
	t.Cleanup(g.open)
	return g
}

func (g *gate) isReached() bool { return g.arrivals.Load() > 0 }

// watchFetches returns whether a consumer has asked for an offset, which it does once it has polled all before it.
func (s *site) watchFetches(offset int64) (asked func() bool) {
	fetches := s.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Observe: true, Count: -1, When: func(request kmsg.Request) bool {
		topics := request.(*kmsg.FetchRequest).Topics
		return len(topics) > 0 && topics[0].Partitions[0].FetchOffset >= offset
	}})
	return func() bool { return fetches.Hits() > 0 }
}
