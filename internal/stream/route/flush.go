package route

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/buffer"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/deadletter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// Flush is a batch on its way to a route's tables.
type Flush struct {
	Batch *buffer.Batch
	// Direct says which tables index their rows at once, by the share of the batch's rows that they get.
	Direct   func(share float64) bool
	Consumed offsets.Progress
	// Rules are those by which the rows were made.
	Rules   string
	Letters *deadletter.Table
	// Commit is [table.Table.Commit], with any retries of its own.
	Commit func(context.Context, *table.Table, table.Change) error
}

// Land takes the flush's three steps.
func (r *Route) Land(ctx context.Context, f Flush) error {
	split := r.split(f.Batch.Rows)
	names := slices.Sorted(maps.Keys(split))
	if err := r.declare(ctx, f, names); err != nil {
		return err
	}
	err := r.forEach(ctx, names, func(ctx context.Context, name string, t *table.Table) error {
		s := &share{Flush: f, rows: split[name], memberAppend: memberAppend{own: r.Own}}
		if len(s.lacking(t.Snapshot().Apps)) == 0 {
			return nil
		}
		return r.explain(t, f.Commit(ctx, t, s))
	})
	if err != nil {
		return err
	}
	// The rules are not checked again. If they have just changed, the rows must not be made a second time by the new ones.
	return f.Commit(ctx, r.Own, change.Append{Rows: column.NewBatch(f.Batch.Rows.Schema), Progress: change.Progress{f.Consumed}})
}

// declare is the first step.
func (r *Route) declare(ctx context.Context, f Flush, names []string) error {
	own, app := r.Own.Snapshot(), f.Consumed.Ledger.App
	unlisted, _ := listing(names).Advances(own.Apps)
	if len(unlisted) == 0 && len(f.Batch.Misfits) == 0 && own.HasColumnsOf(f.Batch.Rows.Schema) && own.Property(table.RulesProperty) == f.Rules {
		return nil
	}
	misfits, judged, err := f.newMisfits(ctx, own.Apps)
	if err != nil {
		return err
	}
	letters, err := f.Letters.Upload(ctx, app, misfits, f.Consumed.TopicIDs)
	if err != nil {
		return err
	}
	progress := change.Progress{f.unconsumed(), listing(names), judged, letters}
	return letters.Finish(ctx, f.Commit(ctx, r.Own, change.Append{Rows: column.NewBatch(f.Batch.Rows.Schema), Rules: f.Rules, Progress: progress}))
}

// newMisfits leaves out those that got their letters in a flush that was not finished. It returns
// the advances of the txns which say how far misfits have been committed, and so whether to look.
func (f Flush) newMisfits(ctx context.Context, stored txn.AppVersions) (misfits []buffer.Misfit, judged change.Fixed, err error) {
	misfits = f.Batch.Misfits
	var isRepeated bool
	for _, move := range f.Consumed.Moves {
		first := slices.IndexFunc(misfits, func(m buffer.Misfit) bool {
			return m.Record.Partition == move.Partition.Number && m.Record.Topic == move.Partition.Topic
		})
		if appID := f.Consumed.Ledger.App.Offset(move.Partition) + "/judged"; first >= 0 {
			isRepeated = isRepeated || misfits[first].Record.Offset <= stored.Of(appID)
			judged = append(judged, txn.Advance{AppID: appID, From: stored.Of(appID), To: max(stored.Of(appID)+1, move.To)})
		}
	}
	if isRepeated {
		misfits, err = f.Letters.Lacking(ctx, misfits, f.Consumed.TopicIDs)
	}
	return misfits, judged, err
}

// unconsumed fences a commit if another replica has finished a flush of the same records, and records nothing.
func (f Flush) unconsumed() change.AdvancerFunc {
	return func(stored txn.AppVersions) ([]txn.Advance, error) {
		for _, move := range f.Consumed.Moves {
			if f.Consumed.Ledger.Last(stored, move.Partition) != move.From {
				return nil, fmt.Errorf("%w: %s has moved on", txn.ErrFenced, move.Partition)
			}
		}
		return nil, offsets.CheckResets(stored, f.Consumed.Resets)
	}
}
