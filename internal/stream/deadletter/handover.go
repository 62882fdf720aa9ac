package deadletter

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/chance"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/buffer"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/datafile"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// Upload is a file of letters that neither table names yet. As a [change.Advancer], it has the main commit name it.
type Upload struct {
	to     *Table
	number int64
	// appIDs are the txns of the partitions that have letters in it.
	appIDs []string
	size   fileSize
	upload table.Upload
}

// Upload is the first step of a hand-over, for the misfits of topics with these IDs. Without any, it and the other steps do nothing.
func (t *Table) Upload(ctx context.Context, app offsets.App, misfits []buffer.Misfit, topicIDs map[string]int64) (*Upload, error) {
	if len(misfits) == 0 {
		return &Upload{}, nil
	}
	u := &Upload{to: t, number: chance.ID(), upload: t.Main.Snapshot().NewUpload()}
	rows, partitions := column.NewBatch(letterSchema), map[offsets.Partition]bool{}
	for _, m := range misfits {
		l := Letter{Record: m.Record, RejectedAt: time.Now(), Batch: batchOf(u.number, topicIDs[m.Record.Topic])}
		l.explain(m.Cause)
		if m.Omitted {
			l.Detail = l.Reason
		}
		l.appendTo(rows)
		partitions[l.partition()] = true
	}
	for _, p := range slices.SortedFunc(maps.Keys(partitions), offsets.Compare) {
		u.appIDs = append(u.appIDs, app.Dead(p))
	}
	return u, u.put(ctx, rows)
}

func (u *Upload) put(ctx context.Context, rows *column.Batch) error {
	file, err := new(datafile.Encoder).Encode(rows, [][]uint32{column.Sequence(rows.Rows())})
	if err != nil {
		return err
	}
	u.size = fileSize{int64(len(file.Data)), int64(file.Rows)}
	return u.to.Store().Put(ctx, fileName(u.number), file.Data)
}

// Advances implements [change.Advancer].
func (u *Upload) Advances(stored txn.AppVersions) (advances []txn.Advance, _ error) {
	if u.to != nil && u.upload.MayBeVacuumed(stored) {
		return nil, fmt.Errorf("%w: a vacuum may have taken this batch's dead letters", txn.ErrFenced)
	}
	for _, appID := range u.appIDs {
		// Starting from the published number fences this commit if that is not the stored one.
		advance := txn.Advance{AppID: appID, From: u.to.Snapshot().Apps.Of(appID), To: u.number}
		if stored.Of(appID) == txn.None {
			advance.From = txn.None
		}
		advances = append(advances, advance)
	}
	return advances, nil
}

// Finish publishes the file if the main commit was made, and otherwise returns how that ended.
func (u *Upload) Finish(ctx context.Context, mainCommit error) error {
	switch {
	case u.to == nil:
	case mainCommit == nil:
		return u.to.publish(ctx, map[int64]fileSize{u.number: u.size})
	case !errors.Is(mainCommit, txn.ErrUndecided) && ctx.Err() == nil:
		_ = u.to.Store().Delete(ctx, fileName(u.number)) // If it stays, nobody reads it.
	}
	return mainCommit
}

func fileName(number int64) string { return fmt.Sprintf("dead-%d.parquet", number) }

type fileSize struct{ bytes, rows int64 }

// Publish finishes every hand-over that the main table records.
func (t *Table) Publish(ctx context.Context) error { return t.publish(ctx, nil) }

// publish does only the files that known describes, unless that is nil.
func (t *Table) publish(ctx context.Context, known map[int64]fileSize) error {
	for {
		pending, err := t.Unpublished(ctx)
		if err != nil {
			return err
		}
		var raced bool
		for _, number := range slices.Sorted(maps.Keys(pending)) {
			size, ok := known[number]
			if !ok && known != nil {
				continue
			}
			if err := t.publishFile(ctx, number, size, pending[number]); errors.Is(err, txn.ErrFenced) {
				raced = true
			} else if err != nil {
				return fmt.Errorf("dead letters: %w", err)
			}
		}
		if !raced {
			return nil
		}
	}
}

// Unpublished returns the advances that the dead-letter table lacks, by the number of their file.
func (t *Table) Unpublished(ctx context.Context) (map[int64][]txn.Advance, error) {
	if IsTable(t.Main) {
		return nil, nil
	}
	// Read the other way round, an old number of the main table's would look new.
	published, err := t.Refresh(ctx)
	if err != nil {
		return nil, err
	}
	recorded, err := t.Main.Refresh(ctx)
	pending := map[int64][]txn.Advance{}
	for _, appID := range slices.Sorted(maps.Keys(recorded.Apps)) {
		if number, from := recorded.Apps[appID], published.Apps.Of(appID); number != from && offsets.IsDead(appID) {
			pending[number] = append(pending[number], txn.Advance{AppID: appID, From: from, To: number})
		}
	}
	return pending, err
}

func (t *Table) publishFile(ctx context.Context, number int64, size fileSize, advances []txn.Advance) (err error) {
	name, progress := fileName(number), change.Progress{change.Fixed(advances)}
	if size.rows == 0 {
		size, err = t.measure(ctx, name)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		// If another replica has published it and a vacuum taken it since, this is fenced.
		_, err = t.Commit(ctx, change.Amend{Operation: "STREAMING UPDATE", Progress: progress})
		if err == nil {
			t.Logger().Error("a file of dead letters has been deleted, so they are lost; going on without them", "table", t.Location(), "file", name)
		}
	case err == nil:
		_, err = t.Commit(ctx, change.AddFile{Name: name, Size: size.bytes, Rows: size.rows, Progress: progress})
	}
	return err
}

func (t *Table) measure(ctx context.Context, name string) (fileSize, error) {
	data, err := t.Store().Get(ctx, name)
	if err != nil {
		return fileSize{}, err
	}
	reader, err := datafile.Open(bytes.NewReader(data), int64(len(data)), letterSchema)
	if err != nil {
		return fileSize{}, fmt.Errorf("%s: %w", name, err)
	}
	return fileSize{int64(len(data)), reader.Rows()}, nil
}

// IsTxn reports whether an appId is one by which a main table and its dead letters keep in step.
func IsTxn(appID string) bool { return appID == replayApp || offsets.IsDead(appID) }

// UnpublishedFiles lists the files that only the main table names, as far as is known.
func (t *Table) UnpublishedFiles(ctx context.Context) (names []string, _ error) {
	main, err := t.Main.Refresh(ctx)
	for appID, number := range main.Apps {
		if offsets.IsDead(appID) && t.Snapshot().Apps.Of(appID) != number {
			names = append(names, fileName(number))
		}
	}
	return names, err
}
