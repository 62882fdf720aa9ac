package deadletter

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/chance"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// Letters leave by the hand-over in reverse. A receipt that lists them is uploaded. The main table
// commits its number, together with whatever takes their place. Then they are taken out of the
// dead-letter table under the same txn. Whoever finds the two tables different first does that last step.
const replayApp = "qbeast-ingest/replay"

func receiptName(number int64) string { return fmt.Sprintf("_qbeast_ingest/replay-%d.json", number) }

// letterID is an entry of a receipt.
type letterID struct {
	Batch     int64  `json:"batch"`
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
}

func (l Letter) id() letterID {
	return letterID{l.Batch, l.Record.Topic, l.Record.Partition, l.Record.Offset}
}

// putReceipt returns the advance by which the main table accepts a new receipt, after the last one that was settled.
func (t *Table) putReceipt(ctx context.Context, settled int64, letters []letterID) (txn.Advance, error) {
	advance := txn.Advance{AppID: replayApp, From: settled, To: chance.ID()}
	receipt, err := json.Marshal(letters)
	if err == nil {
		err = t.Store().Put(ctx, receiptName(advance.To), receipt)
	}
	return advance, err
}

// Settle finishes whatever a process that died has left between the two tables.
func (t *Table) Settle(ctx context.Context) error {
	_, err := t.settleAll(ctx)
	return err
}

func (t *Table) settleAll(ctx context.Context) (receipt int64, _ error) {
	if err := t.Publish(ctx); err != nil {
		return 0, err
	}
	return t.settle(ctx, nil)
}

// settle takes out the letters of the main table's last receipt, unless that
// is done, and returns its number. likely files are searched first.
func (t *Table) settle(ctx context.Context, likely []*table.File) (number int64, _ error) {
	for {
		settled, err := t.Refresh(ctx)
		if err != nil {
			return 0, err
		}
		recorded, err := t.Main.Refresh(ctx)
		advance := txn.Advance{AppID: replayApp, From: settled.Apps.Of(replayApp), To: recorded.Apps.Of(replayApp)}
		if err != nil || advance.From == advance.To || advance.To == txn.None || IsTable(t.Main) {
			return advance.To, err
		}
		if err := t.takeOut(ctx, advance, likely); err != nil && !fault.IsAny(err, txn.ErrConflict, txn.ErrFenced) {
			return 0, err
		}
	}
}

func (t *Table) takeOut(ctx context.Context, advance txn.Advance, likely []*table.File) error {
	gone, err := t.readReceipt(ctx, advance.To)
	if err == nil {
		err = t.edit(ctx, gone, likely, change.Fixed{advance})
	}
	if err == nil {
		_ = t.Store().Delete(ctx, receiptName(advance.To)) // Nothing reads it again.
	}
	return err
}

// edits says what becomes of some letters: each gets a new cause, or with nil is taken out.
type edits map[letterID]error

func (t *Table) edit(ctx context.Context, changes edits, likely []*table.File, progress change.Fixed) error {
	// The letters were published before the main table named a receipt, but perhaps after this one was last read.
	if _, err := t.Refresh(ctx); err != nil {
		return err
	}
	holders, err := t.find(ctx, changes, likely)
	if err != nil {
		return err
	}
	const partRows = 1024
	rows := func(yield func(*column.Batch, error) bool) {
		rest := column.NewBatch(letterSchema)
		for l, err := range t.Letters(ctx, holders...) {
			if err != nil {
				yield(nil, err)
				return
			}
			cause, isEdited := changes[l.id()]
			if cause != nil {
				l.explain(cause)
			}
			if !isEdited || cause != nil {
				l.appendTo(rest)
			}
			if rest.Rows() == partRows {
				if !yield(rest, nil) {
					return
				}
				rest.Truncate(0)
			}
		}
		yield(rest, nil)
	}
	_, err = t.Commit(ctx, change.Load{Schema: letterSchema, Rows: rows, StagingSize: math.MaxInt64, Replaces: holders, Progress: change.Progress{progress}})
	return err
}

// readReceipt finds no letters in a receipt that is gone: either another replay
// has just finished with it, and will fence this one, or the letters were deleted with it.
func (t *Table) readReceipt(ctx context.Context, number int64) (edits, error) {
	var ids []letterID
	text, err := t.Store().Get(ctx, receiptName(number))
	if err == nil {
		err = json.Unmarshal(text, &ids)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the receipt of an unfinished replay: %w", err)
	}
	gone := make(edits, len(ids))
	for _, id := range ids {
		gone[id] = nil
	}
	return gone, nil
}

// find returns the table's files that hold any of the letters.
func (t *Table) find(ctx context.Context, letters edits, likely []*table.File) (holders []*table.File, err error) {
	files := t.Snapshot().Files()
	rank := map[*table.File]int{}
	for _, f := range likely {
		rank[f] = -1
	}
	slices.SortStableFunc(files, func(a, b *table.File) int { return rank[a] - rank[b] })
	for missing := len(letters); missing > 0 && len(files) > 0; files = files[1:] {
		before := missing
		for l, err := range t.read(ctx, withoutPayload, files[:1]) {
			if err != nil {
				return nil, err
			}
			if _, ok := letters[l.id()]; ok {
				missing--
			}
		}
		if missing < before {
			holders = append(holders, files[0])
		}
	}
	return holders, nil
}
