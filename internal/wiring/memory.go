package wiring

import (
	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
)

// A pipeline's memory is four equal shares: a batch that is filling, one that is
// being committed, one that is being indexed, and fetches and encoded files.
func share(c config.Config) int64 { return int64(c.MemoryLimit) / int64(4*len(c.Pipelines)) }

func batchSize(c config.Config) int64 { return min(share(c), column.MaxSize) }

// FetchBytes returns how much to ask each of so many brokers for. One batch of records passes whatever its size.
func FetchBytes(c config.Config, brokers int) int32 {
	// A fetch is decompressed and unpacked into records while the last of the one before are still in use.
	const growth = 24
	return int32(min(max(share(c)/growth/int64(max(brokers, 1)), 1), 8<<20))
}
