package sink

import (
	"sync/atomic"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/staging"
)

// Policy is a staging policy that can be replaced while it is in use.
type Policy struct {
	current atomic.Pointer[edition]
	// filled is when, in Unix nanoseconds, a buffer last filled before its flush was due.
	filled atomic.Int64
}

type edition struct {
	policy   staging.Policy
	replaced chan struct{}
}

// NewPolicy returns one that starts as first.
func NewPolicy(first staging.Policy) *Policy {
	p := &Policy{}
	p.Set(first)
	return p
}

// Get returns the policy in force.
func (p *Policy) Get() staging.Policy { return p.current.Load().policy }

// Set replaces it.
func (p *Policy) Set(next staging.Policy) {
	if old := p.current.Swap(&edition{next, make(chan struct{})}); old != nil {
		close(old.replaced)
	}
}

// Replaced is closed by the next Set.
func (p *Policy) Replaced() <-chan struct{} { return p.current.Load().replaced }

// HasBacklog reports whether records are arriving as fast as they can be taken.
func (p *Policy) HasBacklog() bool {
	return time.Since(time.Unix(0, p.filled.Load())) < p.Get().FlushInterval
}
