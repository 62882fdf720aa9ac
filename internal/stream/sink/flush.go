package sink

import (
	"context"
	"errors"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/hooks"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/health"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/retry"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/keyed"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/buffer"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/deadletter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/route"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
)

// hookRetries spaces the attempts at a commit that a hook has aborted.
var hookRetries = retry.Policy{First: 250 * time.Millisecond, Longest: 30 * time.Second}

// Destination is where a pipeline's records go, and how.
type Destination struct {
	Table   *table.Table
	Letters *deadletter.Table
	Ledger  offsets.Ledger
	Policy  *Policy
	// Memory, if set, is told how large the batches are, and returns the size that replaces the policy's BufferSize.
	Memory func(held int64) int64
	// Route is set if Table is a route's own, and the rows go to others. CheckRoute then admits them.
	Route      *route.Route
	CheckRoute buffer.RouteCheck

	Layout record.Layout
	// Rules are those that the table must still have when a batch lands. If it has none, it takes them.
	Rules string
	// StopOnMisfit makes a record that does not fit an error, not a dead letter.
	StopOnMisfit bool
	// Hooks, if set, shows a hook's failure while the commit is tried again. Otherwise that failure ends the sink.
	Hooks *health.Check
}

// flush is a sealed batch on its way to the table.
type flush struct {
	batch    *buffer.Batch
	direct   bool
	consumed offsets.Progress
}

// commit makes the rows, the dead letters and the offsets part of the table in one step. It reports whether that step was made.
func (d Destination) commit(ctx context.Context, f flush) (landed bool, _ error) {
	if d.Route != nil {
		err := d.Route.Land(ctx, route.Flush{
			Batch: f.batch, Consumed: f.consumed, Rules: d.Rules, Letters: d.Letters, Commit: d.commitPastHooks,
			// A small part of a full buffer is not yet worth indexing.
			Direct: func(share float64) bool { return f.direct && (share >= 0.5 || d.Policy.Get().Size == 0) },
		})
		return err == nil, err
	}
	letters, err := d.Letters.Upload(ctx, d.Ledger.App, f.batch.Misfits, f.consumed.TopicIDs)
	if err != nil {
		return false, err
	}
	rows := change.Append{Rows: f.batch.Rows, Direct: f.direct, Rules: d.Rules, Progress: change.Progress{f.consumed, letters}}
	if changes := f.batch.Changes; changes != nil && changes.Key.IsSet() {
		err = d.commitPastHooks(ctx, d.Table, change.NewUpsert(rows, changes, keyed.Rule{KeepsFirst: d.Layout.KeepsFirst()}))
	} else {
		err = d.commitPastHooks(ctx, d.Table, rows)
	}
	return err == nil, letters.Finish(ctx, err)
}

func (d Destination) commitPastHooks(ctx context.Context, t *table.Table, c table.Change) error {
	attempt := func() error {
		_, err := t.Commit(ctx, c)
		return err
	}
	if d.Hooks == nil {
		return attempt()
	}
	return d.Hooks.Retry(ctx, hookRetries, func(err error) bool { return errors.As(err, new(*hooks.Error)) }, attempt)
}
