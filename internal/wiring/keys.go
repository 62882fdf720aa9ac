package wiring

import (
	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/keyindex"
)

// KeyCache returns a new cache of key indexes. A process should have one.
func KeyCache(c config.Config) *keyindex.Cache {
	return keyindex.NewCache(c.KeyCache.Directory, int64(c.KeyCache.Size))
}

func isKeyed(p config.Pipeline) bool {
	return (len(p.Key.Columns) > 0 || p.Envelope == "debezium") && p.Key.Keep != "all"
}
