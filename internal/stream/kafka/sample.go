package kafka

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
)

// quietTime ends the reading of partitions whose last offsets have no record, as after compaction.
const quietTime = 3 * time.Second

// First returns up to limit records that have a value, from the start of the partitions. It joins no group.
func (b *Brokers) First(ctx context.Context, topics *offsets.Metadata, limit int) (records []*kgo.Record, err error) {
	err = b.read(ctx, topics, func(e offsets.Extent) int64 { return e.Start }, func(r *kgo.Record) bool {
		records = append(records, r)
		return len(records) < limit
	})
	return records, err
}

// Newest is [Brokers.First] for the records with the latest times, among the last limit offsets of each partition.
func (b *Brokers) Newest(ctx context.Context, topics *offsets.Metadata, limit int) (records []*kgo.Record, err error) {
	trim := func() {
		slices.SortStableFunc(records, func(a, b *kgo.Record) int { return a.Timestamp.Compare(b.Timestamp) })
		records = slices.Delete(records, 0, max(len(records)-limit, 0))
	}
	err = b.read(ctx, topics, func(e offsets.Extent) int64 { return max(e.Start, e.End-int64(limit)) }, func(r *kgo.Record) bool {
		records = append(records, r)
		if len(records)/2 > limit {
			trim()
		}
		return true
	})
	trim()
	return records, err
}

func (b *Brokers) read(ctx context.Context, topics *offsets.Metadata, from func(offsets.Extent) int64, yield func(*kgo.Record) bool) error {
	client, err := b.newClient(kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	if err != nil {
		return err
	}
	defer client.close()
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	unread := map[offsets.Partition]bool{}
	for p, extent := range topics.Extents {
		if extent.Start < extent.End {
			unread[p] = true
			client.AddConsumePartitions(map[string]map[int32]kgo.Offset{p.Topic: {p.Number: kgo.NewOffset().At(from(extent))}})
		}
	}
	for started := false; len(unread) > 0; started = true {
		polling, cancel := ctx, func() {}
		if started {
			polling, cancel = context.WithTimeout(ctx, quietTime)
		}
		fetches := client.PollFetches(polling)
		isQuiet := polling.Err() != nil && ctx.Err() == nil && fetches.NumRecords() == 0
		cancel()
		if isQuiet {
			return nil
		}
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("cannot read %q: %w", topics.Topics(), err)
		}
		for r := range fetches.RecordsAll() {
			p := offsets.Partition{Topic: r.Topic, Number: r.Partition}
			if r.Offset >= topics.Extents[p].End-1 {
				delete(unread, p)
			}
			if r.Value != nil && !r.Attrs.IsControl() && !yield(r) {
				return nil
			}
		}
	}
	return nil
}
