package deadletter

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/chance"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/history"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// restoreApp is the txn of the letters that a restore hands over again.
var restoreApp = offsets.App("qbeast-ingest").Dead(offsets.Partition{Topic: "restore"})

// Restoration makes the letters those that the main table had at an earlier version.
// As a [change.Advancer], it has a main commit decide that. [Table.Settle] then finishes it.
type Restoration struct {
	// Gone counts the letters that came since, and Back those that have left since.
	Gone, Back int64

	// main is the snapshot that it was planned on.
	main     *table.Snapshot
	progress change.Progress
}

// Restore plans a restoration. was has the main table's txns at that version, and since its later commits.
func (t *Table) Restore(ctx context.Context, main *table.Snapshot, was txn.AppVersions, since []history.Commit, dryRun bool) (*Restoration, error) {
	r := &Restoration{main: main}
	later := map[int64]bool{}
	for _, c := range since {
		for appID, number := range c.Txns {
			if IsTxn(appID) {
				later[number] = true
			}
		}
	}
	now, err := t.Refresh(ctx)
	if err != nil || len(later) == 0 {
		return r, err
	}
	old, err := t.filesBefore(ctx, now, was, later, dryRun)
	if err != nil {
		return nil, fmt.Errorf("dead letters: %w", err)
	}
	gone := map[letterID]bool{}
	for l, err := range t.read(ctx, withoutPayload, now.Files()) {
		if err != nil {
			return nil, err
		}
		gone[l.id()] = true
	}
	back := column.NewBatch(letterSchema)
	for l, err := range t.Letters(ctx, old...) {
		if err != nil {
			return nil, err
		}
		if !gone[l.id()] {
			l.appendTo(back)
		}
		delete(gone, l.id())
	}
	r.Gone, r.Back = int64(len(gone)), int64(back.Rows())
	if dryRun {
		return r, nil
	}
	return r, r.upload(ctx, t, slices.Collect(maps.Keys(gone)), back)
}

func (r *Restoration) upload(ctx context.Context, t *Table, gone []letterID, back *column.Batch) error {
	if len(gone) > 0 {
		advance, err := t.putReceipt(ctx, r.main.Apps.Of(replayApp), gone)
		if err != nil {
			return err
		}
		r.progress = append(r.progress, change.Fixed{advance})
	}
	if back.Rows() == 0 {
		return nil
	}
	u := &Upload{to: t, number: chance.ID(), appIDs: []string{restoreApp}, upload: r.main.NewUpload()}
	r.progress = append(r.progress, u)
	return u.put(ctx, back)
}

// Advances implements [change.Advancer]. It fails with [txn.ErrConflict] if letters have come or gone since the plan.
func (r *Restoration) Advances(stored txn.AppVersions) (all []txn.Advance, _ error) {
	for appID, number := range stored {
		if IsTxn(appID) && number != r.main.Apps.Of(appID) {
			return nil, fmt.Errorf("%w: its dead letters have changed", txn.ErrConflict)
		}
	}
	for _, step := range r.progress {
		advances, err := step.Advances(stored)
		if err != nil {
			return nil, err
		}
		all = append(all, advances...)
	}
	return all, nil
}

// filesBefore returns files that hold the letters from before the main table recorded any of the later numbers.
func (t *Table) filesBefore(ctx context.Context, now *table.Snapshot, was txn.AppVersions, later map[int64]bool, dryRun bool) (files []*table.File, _ error) {
	version, unseen := now.Version, maps.Clone(later)
	for c, err := range history.Backward(ctx, t.Store(), now.Version, 0) {
		if err != nil {
			return nil, err
		}
		for _, number := range c.Txns {
			if later[number] {
				version = c.Version - 1
				delete(unseen, number)
			}
		}
		if len(unseen) == 0 {
			break
		}
	}
	if len(unseen) > 0 && !dryRun {
		return nil, fault.Permanent(errors.New("their log no longer goes back that far; delta.logRetentionDuration says how long it is kept"))
	}
	published := txn.AppVersions{}
	if version >= 0 {
		old, err := history.Open(ctx, t.Table, version)
		if err != nil {
			return nil, fault.Permanent(err)
		}
		files, published = old.Snapshot().Files(), old.Snapshot().Apps
	}
	if published.Of(replayApp) != was.Of(replayApp) {
		return nil, fault.Permanent(errors.New("some were being taken out at that version; choose the one before or a later one"))
	}
	pending := map[int64]bool{}
	for appID, number := range was {
		if offsets.IsDead(appID) && published.Of(appID) != number {
			pending[number] = true
		}
	}
	for _, number := range slices.Sorted(maps.Keys(pending)) {
		size, err := t.measure(ctx, fileName(number))
		if err != nil {
			return nil, fault.Permanent(err)
		}
		files = append(files, &table.File{File: txn.Pack(&txn.Add{Path: fileName(number), Size: size.bytes})})
	}
	return files, nil
}
