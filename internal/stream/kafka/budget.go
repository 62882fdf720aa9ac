package kafka

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// recordMemory is what a fetched record takes beside its key and value.
	recordMemory = 200
	// A fetch asks for at most largestFetch, and partitionFetch of each partition. One batch passes whatever its size.
	largestFetch   = 8 << 20
	partitionFetch = 2 << 20
	// usualGrowth is the least that fetched bytes are taken to grow by, when they are decompressed and made into records.
	usualGrowth = 12
	// leastLargestBatch lets any limit on memory take a batch that holds one of the largest records.
	leastLargestBatch = 32 << 20
)

var errOverBudget = errors.New("fetched records have taken their share of the memory")

// budget keeps fetched records within their memory, however well they were compressed.
//
// Kafka bounds a fetch by its compressed bytes, and the client decompresses all of it at once.
// So the budget sizes each fetch by how much the last batches grew. If a fetch grows more than that,
// it refuses the batches that have no room, and the client fetches them again later.
type budget struct {
	kgo.Decompressor
	memory                atomic.Int64
	largestBatch, brokers int64

	// held is the memory of the records that are fetched and not yet polled.
	held atomic.Int64
	mu   sync.Mutex
	// compressed and grown sum up the latest batches, before and after.
	compressed, grown int64
}

func newBudget(memory int64, brokers int) (*budget, error) {
	b := &budget{largestBatch: min(max(memory, leastLargestBatch), largestResponse), brokers: int64(max(brokers, 1))}
	b.memory.Store(memory)
	// Only a client can make a decompressor that has a limit. This one never dials.
	maker, err := kgo.NewClient(kgo.MaxDecompressBatchBytes(int(b.largestBatch)), kgo.WithPools(&pools), kgo.DisableClientMetrics())
	if err != nil {
		return nil, err
	}
	defer maker.Close()
	b.Decompressor, _ = maker.OptValue(kgo.WithDecompressor).(kgo.Decompressor)
	return b, nil
}

// Decompress implements [kgo.Decompressor].
func (b *budget) Decompress(batch []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if b.held.Load() >= b.memory.Load()/2 { // The other half is for the records that were polled last.
		return nil, errOverBudget
	}
	return b.Decompressor.Decompress(batch, codec)
}

// OnFetchBatchRead implements [kgo.HookFetchBatchRead].
func (b *budget) OnFetchBatchRead(_ kgo.BrokerMetadata, _ string, _ int32, batch kgo.FetchBatchMetrics) {
	if batch.NumRecords == 0 {
		return
	}
	grown := int64(batch.UncompressedBytes + batch.NumRecords*recordMemory)
	b.held.Add(grown)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.compressed, b.grown = b.compressed+int64(batch.CompressedBytes), b.grown+grown
	if b.grown > b.memory.Load() {
		b.compressed, b.grown = b.compressed/2, b.grown/2
	}
}

// release takes polled records out of the count. That leaves their framing and
// any aborted records in it, so it starts afresh whenever the client is drained.
func (b *budget) release(polled []Fetch, drained bool) {
	if drained {
		b.held.Store(0)
		return
	}
	var memory int
	for _, f := range polled {
		for _, r := range f.Records {
			memory += len(r.Key) + len(r.Value) + recordMemory
		}
	}
	b.held.Add(-int64(memory))
}

// fetchBytes is how much to ask each broker for.
func (b *budget) fetchBytes() int32 {
	b.mu.Lock()
	defer b.mu.Unlock()
	growth := max(usualGrowth, 3*b.grown/max(2*b.compressed, 1)) // Half as much again, so that few batches are refused.
	return int32(min(max(b.memory.Load()/2/growth/b.brokers, 1), largestFetch))
}
