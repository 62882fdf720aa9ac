package sink

import (
	"context"

	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/buffer"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/deadletter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// flush is a sealed batch on its way to the table.
type flush struct {
	to       *Destination
	batch    *buffer.Batch
	direct   bool
	moves    []offsets.Move
	topicIDs map[string]int64
}

func (f flush) commit(ctx context.Context) error {
	d, rejects := f.to, deadletter.NewBatch()
	for _, m := range f.batch.Misfits {
		rejects.Add(m.Record, m.Cause)
	}
	letters, err := d.Letters.Upload(ctx, d.Ledger.App, rejects)
	if err != nil {
		return err
	}
	consumed := change.AdvancerFunc(func(stored txn.AppVersions) ([]txn.Advance, error) {
		return d.Ledger.Advances(stored, f.moves, f.topicIDs)
	})
	err = d.Outlast(ctx, func() error {
		_, err := d.Table.Commit(ctx, change.Append{Rows: f.batch.Rows, Direct: f.direct, Progress: change.Progress{consumed, letters}})
		return err
	})
	if err == nil {
		d.Committed(f.batch)
	}
	return letters.Finish(ctx, err)
}

// The breaker trips when, in breakerFlushes in a row, over half of the records and at least breakerLetters are rejected.
const (
	breakerFlushes = 3
	breakerLetters = 1000
)

// breaker stops a pipeline before a wrong format or schema turns a whole topic into dead letters.
type breaker struct{ badFlushes int }

func (b *breaker) trips(batch *buffer.Batch) bool {
	if b.badFlushes++; len(batch.Misfits) < breakerLetters || int64(len(batch.Misfits)) <= batch.Written+batch.Filtered {
		b.badFlushes = 0
	}
	return b.badFlushes >= breakerFlushes
}
