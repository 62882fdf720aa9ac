package sink

import (
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/buffer"
)

// The breaker trips when, in breakerFlushes in a row, over half of the records and at least breakerLetters are rejected.
const (
	breakerFlushes = 3
	breakerLetters = 1000
)

// breaker stops a pipeline before a wrong format or schema turns a whole topic into dead letters.
type breaker struct{ badFlushes int }

func (b *breaker) trips(batch *buffer.Batch) bool {
	b.badFlushes++
	if len(batch.Misfits) < breakerLetters || int64(len(batch.Misfits)) <= batch.Written+batch.Filtered {
		b.badFlushes = 0
	}
	return b.badFlushes >= breakerFlushes
}
