// Package share divides the memory of a process among its pipelines, by need.
//
// Nothing here waits. Each pipeline has a reserve that no other can take, so one
// whose store or hook hangs while it holds much can slow the others, and cannot stop them.
package share

import (
	"slices"
	"sync"
)

// The parts of an even share that are reserved. A rewrite keeps more, since it cannot grow once it has begun.
const (
	bufferReserve  = 4
	rewriteReserve = 2
)

// Pool is the memory for one batch at each stage, which a lone pipeline has to itself. It is safe for concurrent use.
type Pool struct {
	size int64

	mu      sync.Mutex
	members []*Share
	// isLent is set while a rewrite has the memory that is nobody's reserve.
	isLent bool
}

// NewPool returns one of so many bytes for each stage.
func NewPool(size int64) *Pool { return &Pool{size: size} }

// Share is one pipeline's place in a pool.
type Share struct {
	pool *Pool
	// held is the bytes of its batches. The pool's mutex guards it.
	held int64
}

// Join adds a pipeline, until it leaves.
func (p *Pool) Join() *Share {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := &Share{pool: p}
	p.members = append(p.members, s)
	return s
}

// Leave gives the share to the others.
func (s *Share) Leave() {
	p := s.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	p.members = slices.DeleteFunc(p.members, func(other *Share) bool { return other == s })
}

func (p *Pool) even() int64 { return p.size / int64(max(len(p.members), 1)) }

// Buffer notes how large the pipeline's batches are now, and returns how large they may be.
//
// Each of the others is left room to double, as far as that is fair. So one that fills its buffer gets
// more for the next, and all that keep doing so end up with equal parts. What another still holds is never given out.
func (s *Share) Buffer(held int64) int64 {
	p := s.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	s.held = held
	reserve, free, left := p.even()/bufferReserve, p.size, p.size
	var wants []int64
	for _, other := range p.members {
		if other == s {
			continue
		}
		free -= max(other.held, reserve)
		if want := 2 * other.held; want > reserve {
			wants = append(wants, want)
		} else {
			left -= reserve
		}
	}
	slices.Sort(wants)
	for len(wants) > 0 && wants[0] < left/int64(len(wants)+1) {
		left, wants = left-wants[0], wants[1:]
	}
	return max(min(left/int64(len(wants)+1), free), reserve)
}

// Fetches returns the bytes that fetched records may take. They grow only with the
// batches, or pipelines that meet their backlogs together would each fetch as if it were alone.
func (s *Share) Fetches() int64 {
	p := s.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	return min(max(p.even(), s.held), p.size)
}

// Rewrite lends bytes for a rewrite: the pipeline's reserve, and all that is not reserved unless another rewrite has that.
func (s *Share) Rewrite() (bytes int64, giveBack func()) {
	p := s.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	reserve := p.even() / rewriteReserve
	if len(p.members) <= 1 {
		return p.size, func() {}
	} else if p.isLent {
		return reserve, func() {}
	}
	p.isLent = true
	return p.size - reserve*int64(len(p.members)-1), func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.isLent = false
	}
}
