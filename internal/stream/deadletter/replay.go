package deadletter

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/chance"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/buffer"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/staging"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// A replay is the hand-over in reverse. It uploads a receipt that lists the
// letters that fit, commits their rows together with the receipt's number, and
// then takes them out of the dead-letter table under the same txn. A replay
// or a daemon that finds the two tables different first does that last step.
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

// Replay moves the letters that fit now into the main table.
type Replay struct {
	Layout record.Layout
	Policy staging.Policy
	// Moved and Left count letters, once Run has returned.
	Moved, Left int64

	from *Table
	// number is the last receipt that both tables have.
	number int64
	buffer *buffer.Buffer
	// pending has the letters in the buffer, in order.
	pending []letterID
}

// Run is safe beside the daemon and beside other replays, and can be killed at any point.
func (r *Replay) Run(ctx context.Context, from *Table) error {
	r.from = from
	for {
		err := r.attempt(ctx)
		lostRaces := []error{txn.ErrFenced, txn.ErrConflict, txn.ErrUndecided, table.ErrSchemaChanged, buffer.ErrDiverged}
		if ctx.Err() != nil || !slices.ContainsFunc(lostRaces, func(cause error) bool { return errors.Is(err, cause) }) {
			return err
		}
	}
}

func (r *Replay) attempt(ctx context.Context) error {
	if err := r.from.Publish(ctx); err != nil {
		return err
	}
	var err error
	if r.number, err = r.from.settle(ctx, nil); err != nil {
		return err
	}
	// Only a replay makes rows of letters, and another one would fence this. So these files stay true, even once replaced.
	files := r.from.Snapshot().Files()
	options := buffer.Options{Layout: r.Layout, Memory: r.Policy.BufferSize}
	options.Layout.NoTimestampNTZ = r.from.Main.Snapshot().NoTimestampNTZ
	r.Left, r.pending = 0, nil
	r.buffer, err = buffer.New(options, r.from.Main.Schema())
	if err != nil {
		return err
	}
	var first int // The pending letters come from the files from this one on.
	for i, f := range files {
		for l, err := range r.from.Letters(ctx, f) {
			if err == nil {
				err = r.add(ctx, l)
			}
			if err == nil && r.Policy.IsFull(r.buffer.Measure(r.Policy.Size)) {
				err, first = r.flush(ctx, files[first:i+1]), i
			}
			if err != nil {
				return err
			}
		}
	}
	return r.flush(ctx, files[first:])
}

func (r *Replay) add(ctx context.Context, l Letter) error {
	if err := r.Layout.Format.Prepare(ctx, l.Record.Topic, l.Record.Value); err != nil {
		return err
	}
	r.pending = append(r.pending, l.id())
	return r.buffer.Add(offsets.Partition{}, []*kgo.Record{l.Record}, 0)
}

// flush empties the buffer.
func (r *Replay) flush(ctx context.Context, likely []*table.File) error {
	for len(r.pending) > 0 {
		direct := r.Policy.IsDirect(r.buffer.Measure(r.Policy.Size))
		batch, err := r.buffer.Seal(r.from.Main.Schema())
		if err == nil {
			err = r.commit(ctx, batch, direct, likely)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *Replay) commit(ctx context.Context, batch *buffer.Batch, direct bool, likely []*table.File) error {
	var moved []letterID
	misfits := batch.Misfits
	for _, id := range r.pending[:batch.Read()] {
		if len(misfits) > 0 && id == (Letter{Record: misfits[0].Record, Batch: id.Batch}).id() {
			misfits = misfits[1:]
		} else {
			moved = append(moved, id)
		}
	}
	r.pending, r.Left = r.pending[batch.Read():], r.Left+int64(len(batch.Misfits))
	if len(moved) == 0 {
		return nil
	}
	number := chance.ID()
	receipt, err := json.Marshal(moved)
	if err != nil {
		return err
	}
	if err := r.from.Store().Put(ctx, receiptName(number), receipt); err != nil {
		return err
	}
	if _, err := r.from.Main.Commit(ctx, change.Append{Rows: batch.Rows, Direct: direct, Progress: change.Progress{change.Fixed{{AppID: replayApp, From: r.number, To: number}}}}); err != nil {
		return err
	}
	r.Moved += int64(len(moved))
	if r.number, err = r.from.settle(ctx, likely); err != nil || r.number == number {
		return err
	}
	return txn.ErrFenced // Another replay has moved letters since, which our files still show.
}

// Settle finishes whatever a process that died has left between the two tables.
func (t *Table) Settle(ctx context.Context) error {
	err := t.Publish(ctx)
	if err == nil {
		_, err = t.settle(ctx, nil)
	}
	return err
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
		if err := t.takeOut(ctx, advance, likely); err != nil && !errors.Is(err, txn.ErrConflict) && !errors.Is(err, txn.ErrFenced) {
			return 0, err
		}
	}
}

func (t *Table) takeOut(ctx context.Context, advance txn.Advance, likely []*table.File) error {
	moved, err := t.readReceipt(ctx, advance.To)
	if err != nil {
		return err
	}
	// The letters were published before the main table named the receipt, but perhaps after this one was last read.
	if _, err := t.Refresh(ctx); err != nil {
		return err
	}
	holders, err := t.find(ctx, moved, likely)
	if err != nil {
		return err
	}
	const partRows = 1024
	_, err = t.Commit(ctx, change.Load{
		Schema: letterSchema, StagingSize: math.MaxInt64, Replaces: holders, Progress: change.Progress{change.Fixed{advance}},
		Rows: func(yield func(*column.Batch, error) bool) {
			rest := column.NewBatch(letterSchema)
			for l, err := range t.Letters(ctx, holders...) {
				if err == nil && !moved[l.id()] {
					l.appendTo(rest)
				}
				if err != nil || rest.Rows() == partRows {
					if !yield(rest, err) {
						return
					}
					rest.Truncate(0)
				}
			}
			yield(rest, nil)
		},
	})
	if err == nil {
		_ = t.Store().Delete(ctx, receiptName(advance.To)) // Nothing reads it again.
	}
	return err
}

// readReceipt finds no letters in a receipt that is gone: either another replay
// has just finished with it, and will fence this one, or the letters were deleted with it.
func (t *Table) readReceipt(ctx context.Context, number int64) (map[letterID]bool, error) {
	var ids []letterID
	text, err := t.Store().Get(ctx, receiptName(number))
	if err == nil {
		err = json.Unmarshal(text, &ids)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the receipt of an unfinished replay: %w", err)
	}
	moved := make(map[letterID]bool, len(ids))
	for _, id := range ids {
		moved[id] = true
	}
	return moved, nil
}

// find returns the table's files that hold any of the letters.
func (t *Table) find(ctx context.Context, letters map[letterID]bool, likely []*table.File) (holders []*table.File, err error) {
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
			if letters[l.id()] {
				missing--
			}
		}
		if missing < before {
			holders = append(holders, files[0])
		}
	}
	return holders, nil
}
