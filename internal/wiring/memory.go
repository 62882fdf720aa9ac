package wiring

import (
	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/route"
)

// A pipeline's memory is four equal shares: a batch that is filling, one that is
// being committed, one that is being indexed, and fetches and encoded files.
func share(c config.Config) int64 { return int64(c.MemoryLimit) / int64(4*len(c.Pipelines)) }

func batchSize(c config.Config) int64 { return min(share(c), column.MaxSize) }

// FetchMemory is the bytes that a pipeline's fetched records may take.
func FetchMemory(c config.Config) int64 { return share(c) }

// lettersBatchSize is for rewrites of dead letters, which run beside those of their table.
func lettersBatchSize(c config.Config) int64 { return batchSize(c) / 8 }

// bufferSize allows for a route or a key, under which rows are copied out of the batch that is being committed.
func bufferSize(c config.Config, p config.Pipeline) int64 {
	if route.Column(p.Table) != "" || isKeyed(p) {
		return batchSize(c) * 2 / 3
	}
	return batchSize(c)
}
