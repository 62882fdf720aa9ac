package kafka

import (
	"math/bits"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// fetchPools recycle the memory of fetched records, which would otherwise be most of the daemon's garbage.
type fetchPools struct {
	bytes   slicePool[byte]
	records slicePool[kgo.Record]
}

var pools fetchPools

func (p *fetchPools) GetDecompressBytes(compressed []byte, _ kgo.CompressionCodecType) []byte {
	return p.bytes.get(4 * len(compressed))
}
func (p *fetchPools) PutDecompressBytes(b []byte)   { p.bytes.put(b) }
func (p *fetchPools) GetRecords(n int) []kgo.Record { return p.records.get(n) }
func (p *fetchPools) PutRecords(r []kgo.Record)     { p.records.put(r) }

// slicePool keeps slices by size, because the client clears a slice's whole
// capacity, and a small batch should not pay for a large one's.
type slicePool[T any] struct{ byBits [64]sync.Pool }

func (p *slicePool[T]) get(capacity int) []T {
	class := bits.Len(uint(capacity))
	if s, ok := p.byBits[class].Get().(*[]T); ok {
		return *s
	}
	// The client may have outgrown the slices of this size, and returned the next.
	if s, ok := p.byBits[class+1].Get().(*[]T); ok {
		return *s
	}
	return make([]T, 0, 1<<class)
}

func (p *slicePool[T]) put(s []T) {
	s = s[:0]
	p.byBits[bits.Len(uint(cap(s)))-1].Put(&s)
}
