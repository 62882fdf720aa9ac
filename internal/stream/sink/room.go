package sink

import (
	"cmp"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/staging"
)

// room is a sink's part of the memory.
type room struct {
	// lent is what [Destination.Memory] last allowed, or 0.
	lent int64
	// lastBatch is the memory of the batch that was sealed last. The next will likely need as much.
	lastBatch int64
	sealedAt  time.Time
}

// policy is the one in force, with a buffer that leaves room for other pipelines and for the table's list of files.
func (s *Sink) policy() staging.Policy {
	policy := s.to.Policy.Get()
	policy.BufferSize = s.to.Table.Snapshot().BatchMemory(cmp.Or(s.room.lent, policy.BufferSize))
	return policy
}

// claimRoom says how much memory the sink needs, and holds the buffer to what it gets. An idle sink gives up what it has kept.
func (s *Sink) claimRoom() {
	policy := s.to.Policy.Get()
	held := s.buffer.Measure(policy.Size)
	if s.room.lastBatch > 0 && held.Since.IsZero() && s.inFlight == nil && time.Since(s.room.sealedAt) >= policy.FlushInterval {
		s.room.lastBatch, s.lastFull = 0, nil
		s.buffer.Shrink()
	}
	if s.to.Memory != nil {
		s.room.lent = s.to.Memory(max(held.Memory, s.room.lastBatch))
	}
	s.buffer.Limit(s.policy().BufferSize)
}
