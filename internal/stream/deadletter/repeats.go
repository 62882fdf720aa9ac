package deadletter

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/buffer"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// After a reset of offsets, records are read a second time. The reset withdraws their letters where it is
// sure that they will be. Where it is not, a record can get a second letter, and a replay drops the first.

// Rewind is a partition that will be read again from an offset on.
type Rewind struct {
	From int64
	// TopicID is an [offsets.HashID].
	TopicID int64
}

// Withdrawal takes letters out of the table. As a [change.Advancer], it has a main commit decide that.
type Withdrawal struct {
	change.Fixed
	// Letters counts them.
	Letters int64
}

// Withdraw prepares to take out the letters of records that will be read again. [Table.Settle] finishes that after the main commit.
func (t *Table) Withdraw(ctx context.Context, rewinds map[offsets.Partition]Rewind, dryRun bool) (Withdrawal, error) {
	if len(rewinds) == 0 {
		return Withdrawal{}, nil
	}
	return t.withdraw(ctx, withoutPayload, func(l Letter) bool {
		rewind, ok := rewinds[l.partition()]
		return ok && l.Record.Offset >= rewind.From && l.topicTag() != 0 && l.topicTag() == rewind.TopicID&topicMask
	}, dryRun)
}

// withdraw gives goes only some of a letter's columns.
func (t *Table) withdraw(ctx context.Context, columns *schema.Schema, goes func(Letter) bool, dryRun bool) (w Withdrawal, err error) {
	var settled int64
	if !dryRun {
		settled, err = t.settleAll(ctx)
	}
	if err != nil {
		return w, err
	}
	var letters []letterID
	for l, err := range t.read(ctx, columns, t.Snapshot().Files()) {
		if err != nil {
			return w, err
		}
		if goes(l) {
			letters = append(letters, l.id())
		}
	}
	w.Letters = int64(len(letters))
	if dryRun || len(letters) == 0 {
		return w, nil
	}
	advance, err := t.putReceipt(ctx, settled, letters)
	w.Fixed = change.Fixed{advance}
	return w, err
}

// Lacking returns those misfits, of topics with these IDs, that have no letter yet.
func (t *Table) Lacking(ctx context.Context, misfits []buffer.Misfit, topicIDs map[string]int64) ([]buffer.Misfit, error) {
	if err := t.Publish(ctx); err != nil {
		return nil, err
	}
	place := func(r *kgo.Record) letterID {
		return letterID{Topic: r.Topic, Partition: r.Partition, Offset: r.Offset}
	}
	lacking := map[letterID]bool{}
	for _, m := range misfits {
		lacking[place(m.Record)] = true
	}
	for l, err := range t.read(ctx, withoutPayload, t.Snapshot().Files()) {
		if errors.Is(err, txn.ErrConflict) {
			return t.Lacking(ctx, misfits, topicIDs)
		} else if err != nil {
			return nil, err
		}
		if l.topicTag() == topicIDs[l.Record.Topic]&topicMask {
			delete(lacking, place(l.Record))
		}
	}
	return slices.DeleteFunc(slices.Clone(misfits), func(m buffer.Misfit) bool { return !lacking[place(m.Record)] }), nil
}

// findRepeats returns all but the latest of the letters that are of one record.
func (t *Table) findRepeats(ctx context.Context, files []*table.File) (repeats []letterID, _ error) {
	shared, err := t.sharedOffsets(ctx, files)
	if err != nil || len(shared) == 0 {
		return nil, err
	}
	type content struct {
		partition    offsets.Partition
		offset, time int64
		value        [sha256.Size]byte
	}
	copies := map[content][]Letter{}
	for l, err := range t.Letters(ctx, files...) {
		if err != nil {
			return nil, err
		}
		if set := shared[l.partition()]; set != nil && set.Contains(uint64(l.Record.Offset)) {
			key := content{l.partition(), l.Record.Offset, l.Record.Timestamp.UnixMilli(), sha256.Sum256(l.Record.Value)}
			l.Record.Key, l.Record.Value, l.Record.Headers = nil, nil, nil
			copies[key] = append(copies[key], l)
		}
	}
	for _, letters := range copies {
		slices.SortFunc(letters, func(a, b Letter) int {
			return cmp.Or(a.RejectedAt.Compare(b.RejectedAt), cmp.Compare(a.Batch, b.Batch))
		})
		for i, l := range letters {
			isSameTopic := func(later Letter) bool {
				return l.topicTag() == 0 || later.topicTag() == 0 || l.topicTag() == later.topicTag()
			}
			if slices.ContainsFunc(letters[i+1:], isSameTopic) {
				repeats = append(repeats, l.id())
			}
		}
	}
	return repeats, nil
}

// sharedOffsets returns the offsets that have more than one letter.
func (t *Table) sharedOffsets(ctx context.Context, files []*table.File) (map[offsets.Partition]*roaring64.Bitmap, error) {
	seen, shared := map[offsets.Partition]*roaring64.Bitmap{}, map[offsets.Partition]*roaring64.Bitmap{}
	add := func(sets map[offsets.Partition]*roaring64.Bitmap, l Letter) (isNew bool) {
		if sets[l.partition()] == nil {
			sets[l.partition()] = roaring64.New()
		}
		return sets[l.partition()].CheckedAdd(uint64(l.Record.Offset))
	}
	for l, err := range t.read(ctx, withoutPayload, files) {
		if err != nil {
			return nil, err
		}
		if !add(seen, l) {
			add(shared, l)
		}
	}
	return shared, nil
}
