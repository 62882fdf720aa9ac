package route

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/chance"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/datafile"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// Replayed rows have no offsets for a table to skip by. So they travel as a parcel: one file
// that the route's own table accepts in one commit, and that anybody can then deliver.
// Parcels have rising numbers, and each table records the last one that it got its rows of.
const (
	acceptedApp  = "qbeast-ingest/route/accepted"
	deliveredApp = "qbeast-ingest/route/delivered"
	// parcelSpread is the most by which a number passes the one before, so that racing replays name their files apart.
	parcelSpread = 1 << 30
)

var errDelivered = fmt.Errorf("%w: the table has this parcel's rows", txn.ErrFenced)

func parcelName(number int64) string { return fmt.Sprintf("_qbeast_ingest/parcel-%d.parquet", number) }

// Accept commits progress to the route's own table, and with that takes it on to append each row to its table once.
func (r *Route) Accept(ctx context.Context, rows *column.Batch, progress change.Progress) error {
	if err := r.deliverParcel(ctx); err != nil {
		return err
	}
	last := r.Own.Snapshot().Apps.Of(deliveredApp) // Starting from it fences the commit if a parcel is on its way.
	number := max(last, 0) + 1 + chance.ID()%parcelSpread
	file, err := new(datafile.Encoder).Encode(rows, [][]uint32{column.Sequence(rows.Rows())})
	if err == nil {
		err = r.Own.Store().Put(ctx, parcelName(number), file.Data)
	}
	if err != nil {
		return err
	}
	progress = append(progress, listing(slices.Sorted(maps.Keys(r.split(rows)))), change.Fixed{{AppID: acceptedApp, From: last, To: number}})
	_, err = r.Own.Commit(ctx, change.Append{Rows: column.NewBatch(rows.Schema), Progress: progress})
	if err != nil && !errors.Is(err, txn.ErrUndecided) {
		_ = r.Own.Store().Delete(ctx, parcelName(number)) // If it stays, nobody reads it.
	}
	return err
}

// Deliver returns once every table has its rows of the last parcel.
func (r *Route) Deliver(ctx context.Context) error {
	_, err := r.Own.Refresh(ctx)
	return cmp.Or(err, r.deliverParcel(ctx))
}

func (r *Route) deliverParcel(ctx context.Context) error {
	own := r.Own.Snapshot()
	advance := txn.Advance{AppID: deliveredApp, From: own.Apps.Of(deliveredApp), To: own.Apps.Of(acceptedApp)}
	if advance.From == advance.To {
		return nil
	}
	rows, err := r.readParcel(ctx, advance.To, own.Schema)
	if errors.Is(err, fs.ErrNotExist) { // Somebody else has just delivered it.
		now, refreshErr := r.Own.Refresh(ctx)
		if refreshErr != nil || now.Apps.Of(deliveredApp) >= advance.To {
			return refreshErr
		}
	}
	if err != nil {
		return fmt.Errorf("the rows of an unfinished replay: %w", err)
	}
	once := change.AdvancerFunc(func(stored txn.AppVersions) ([]txn.Advance, error) {
		if stored.Of(deliveredApp) >= advance.To {
			return nil, errDelivered
		}
		return []txn.Advance{{AppID: deliveredApp, From: stored.Of(deliveredApp), To: advance.To}}, nil
	})
	commitOnce := func(t *table.Table, c table.Change) error {
		if _, err := t.Commit(ctx, c); !errors.Is(err, errDelivered) {
			return err
		}
		return nil
	}
	split := r.split(rows)
	err = r.forEach(ctx, slices.Sorted(maps.Keys(split)), func(_ context.Context, name string, t *table.Table) error {
		return r.explain(t, commitOnce(t, memberAppend{change.Append{Rows: pick(rows, split[name]), Progress: change.Progress{once}}, r.Own}))
	})
	if err == nil {
		err = commitOnce(r.Own, change.Append{Rows: column.NewBatch(rows.Schema), Progress: change.Progress{once}})
	}
	if err == nil {
		_ = r.Own.Store().Delete(ctx, parcelName(advance.To)) // Nothing reads it again.
	}
	return err
}

func (r *Route) readParcel(ctx context.Context, number int64, s *schema.Schema) (*column.Batch, error) {
	data, err := r.Own.Store().Get(ctx, parcelName(number))
	if err != nil {
		return nil, err
	}
	reader, err := datafile.Open(bytes.NewReader(data), int64(len(data)), s)
	if err != nil {
		return nil, err
	}
	rows := column.NewBatch(s)
	for part, err := range reader.Batches() {
		if err == nil {
			err = rows.Append(part)
		}
		if err != nil {
			return nil, err
		}
	}
	return rows, nil
}
