package sink

import (
	"context"
	"errors"

	"github.com/qbeast-ingest/qbeast-ingest/internal/staging"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/deadletter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// flush is a sealed batch on its way to the table.
type flush struct {
	to       *Destination
	batch    *staging.Batch
	rejects  *deadletter.Batch
	direct   bool
	moves    []offsets.Move
	topicIDs map[string]int64
}

func (f flush) commit(ctx context.Context) error {
	d := f.to
	return d.Letters.Commit(ctx, d.Ledger.App, f.rejects, func(handOver table.Advances) error {
		advances := func(stored txn.AppVersions) ([]txn.Advance, error) {
			consumed, err := d.Ledger.Advances(stored, f.moves, f.topicIDs)
			rejected, handOverErr := handOver(stored)
			return append(consumed, rejected...), errors.Join(err, handOverErr)
		}
		err := d.Outlast(ctx, func() error {
			_, err := d.Table.Append(ctx, f.batch.Rows, f.direct, advances)
			return err
		})
		if err == nil {
			d.Committed(f.batch)
		}
		return err
	})
}

// The breaker trips when, in breakerFlushes in a row, over half of the records and at least breakerLetters are rejected.
const (
	breakerFlushes = 3
	breakerLetters = 1000
)

// breaker stops a pipeline before a wrong format or schema turns a whole topic into dead letters.
type breaker struct{ badFlushes int }

func (b *breaker) trips(batch *staging.Batch) bool {
	if b.badFlushes++; batch.Rejected < breakerLetters || batch.Rejected <= int64(batch.Rows.Rows()) {
		b.badFlushes = 0
	}
	return b.badFlushes >= breakerFlushes
}
