package wiring

import (
	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/route"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/share"
)

// The memory is four equal parts: for batches that are filling, those that are
// being committed, those that are being indexed, and fetches and encoded files.
const stages = 4

// evenShare is a pipeline's part of each. Limits that must not depend on the load go by it.
func evenShare(c config.Config) int64 { return int64(c.MemoryLimit) / int64(stages*len(c.Pipelines)) }

func batchSize(c config.Config) int64 { return min(evenShare(c), column.MaxSize) }

// lettersBatchSize is for rewrites of dead letters, which run beside those of their table.
func lettersBatchSize(c config.Config) int64 { return batchSize(c) / 8 }

// copyPercent allows for a route or a key, under which rows are copied out of the batch that is being committed.
func copyPercent(p config.Pipeline) int64 {
	if route.Column(p.Table) != "" || isKeyed(p) {
		return 150
	}
	return 100
}

func bufferSize(c config.Config, p config.Pipeline) int64 { return batchSize(c) * 100 / copyPercent(p) }

// MemoryPool returns the memory that the pipelines of a daemon share.
func MemoryPool(c config.Config) *share.Pool { return share.NewPool(int64(c.MemoryLimit) / stages) }

// BufferMemory is [share.Share.Buffer] in the terms of a pipeline's buffer.
func BufferMemory(s *share.Share, p config.Pipeline) func(held int64) int64 {
	percent := copyPercent(p)
	return func(held int64) int64 { return min(s.Buffer(held*percent/100), column.MaxSize) * 100 / percent }
}
