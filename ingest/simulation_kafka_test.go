package ingest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/retry"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/kafka"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
)

// entry is one offset of a partition. A gap has no record, and a tombstone no value.
type entry struct {
	key, value []byte
	epoch      int32
	isGap      bool
}

var shops = []string{"a", "b", "c", "d"}

// produce appends records that mostly fit. Their times grow, and a few are late, or bring a new field or an absurd price.
func (w *world) produce(random *rand.Rand, count int) {
	if w.keying != unkeyed {
		w.produceChanges(random, count)
		return
	}
	now := w.trueTime().Truncate(time.Millisecond)
	w.mu.Lock()
	defer w.mu.Unlock()
	for range count {
		seq, partition := len(w.records), random.IntN(len(w.log))
		r := produced{partition: offsets.Partition{Topic: topic, Number: int32(partition)}, offset: int64(len(w.log[partition])), at: now}
		r.shop = shops[min(random.IntN(len(shops)), random.IntN(len(shops)), seq/40)] // Some are rare, and some come late.
		if random.IntN(10) == 0 {
			r.at = r.at.Add(-w.maxAge * time.Duration(random.IntN(150)) / 100)
		}
		at, price, extra := fmt.Sprintf("%q", r.at.UTC().Format(time.RFC3339Nano)), fmt.Sprint(random.IntN(1000)), ""
		switch roll := random.IntN(100); {
		case roll < 5:
			w.log[partition] = append(w.log[partition], entry{epoch: w.epoch, isGap: roll < 3})
			continue
		case roll < 10:
			r.fate, price = asLetter, `"free"`
		case roll < 14:
			r.fate, at = asEither, fmt.Sprint(r.at.UnixMilli())
		case roll < 15:
			price = []string{`"NaN"`, "1e300"}[seq%2]
		case roll < 16:
			extra = fmt.Sprintf(`,"extra%d":%d`, seq%3, seq)
		case roll < 17:
			w.epoch++
		case roll < 19 && w.isRouted:
			r.fate, r.shop = asLetter, "../etc"
		}
		w.records = append(w.records, r)
		w.log[partition] = append(w.log[partition], entry{value: fmt.Appendf(nil, `{"seq":%d,"at":%s,"price":%s,"shop":%q%s}`, seq, at, price, r.shop, extra), epoch: w.epoch})
	}
}

func (w *world) fetch(p offsets.Partition, from int64) (records []*kgo.Record) {
	w.mu.Lock()
	defer w.mu.Unlock()
	log := w.log[p.Number]
	for offset := from; offset < int64(len(log)) && len(records) < 40; offset++ {
		if e := log[offset]; !e.isGap {
			records = append(records, &kgo.Record{Topic: topic, Partition: p.Number, Offset: offset, Key: e.key, Value: e.value, LeaderEpoch: e.epoch})
		}
	}
	return records
}

const topicID = 7

func (w *world) metadata() *offsets.Metadata {
	w.mu.Lock()
	defer w.mu.Unlock()
	m := &offsets.Metadata{Extents: map[offsets.Partition]offsets.Extent{}, IDs: map[string]int64{topic: topicID}}
	for number, log := range w.log {
		m.Extents[offsets.Partition{Topic: topic, Number: int32(number)}] = offsets.Extent{End: int64(len(log)), HighWatermark: int64(len(log))}
	}
	return m
}

func (w *world) addPartition() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.log = append(w.log, nil)
}

// assignment is what the group would give p now. Unlike Kafka it does not wait
// for the old owner to let go, so two replicas often consume one partition.
func (w *world) assignment(p *process) []offsets.Partition {
	all := w.metadata().Partitions()
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(all, func(partition offsets.Partition) bool {
		return len(w.members) == 0 || w.members[int(partition.Number)%len(w.members)] != p
	})
}

func (w *world) setMember(p *process, in bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.members = slices.DeleteFunc(w.members, func(m *process) bool { return m == p })
	if in && !p.killed {
		w.members = append(w.members, p)
	}
}

// simulatedKafka is the world's topic, as one process reaches it.
type simulatedKafka struct{ *process }

// call takes a moment, and now and then fails.
func (k simulatedKafka) call(ctx context.Context, purpose string) error {
	k.awake(purpose)
	random := k.random(purpose)
	if !retry.Sleep(ctx, upTo(random, 30*time.Millisecond)) {
		return ctx.Err()
	} else if random.IntN(20) == 0 {
		return errInjected
	}
	return nil
}

func (k simulatedKafka) Describe(ctx context.Context, _ kafka.Subscription) (*offsets.Metadata, error) {
	err := k.call(ctx, "describe")
	return k.metadata(), err
}

func (k simulatedKafka) Revisit(ctx context.Context, s kafka.Subscription, drained *offsets.Metadata) (*offsets.Metadata, error) {
	now, err := k.Describe(ctx, s)
	if drained != nil && maps.EqualFunc(now.Extents, drained.Extents, func(a, b offsets.Extent) bool { return a.HighWatermark == b.End }) {
		return drained, err
	}
	return now, err
}

func (k simulatedKafka) Find(context.Context, *offsets.Metadata, kafka.Point) (map[offsets.Partition]int64, error) {
	return nil, errors.ErrUnsupported // Every replica starts at the earliest offset, which takes no question.
}

func (k simulatedKafka) SkipEmpty(ctx context.Context, p offsets.Partition, from int64) (int64, error) {
	err := k.call(ctx, "skip empty")
	if records := k.fetch(p, from); len(records) > 0 {
		return records[0].Offset, err
	}
	return k.metadata().Extents[p].End, err
}

func (k simulatedKafka) Join(m kafka.Member) (kafka.Consumer, error) {
	k.setMember(k.process, true)
	return &simulatedConsumer{k.process, m, map[offsets.Partition]int64{}}, nil
}

func (simulatedKafka) Close() {}

type simulatedConsumer struct {
	*process
	member kafka.Member
	// next has the offset to fetch of each partition that the consumer takes to be its own.
	next map[offsets.Partition]int64
}

func (c *simulatedConsumer) Poll(ctx context.Context) (fetches []kafka.Fetch, _ error) {
	c.awake("poll")
	random := c.random("poll")
	if !retry.Sleep(ctx, upTo(random, time.Second)) {
		return nil, nil
	}
	if random.IntN(3) == 0 { // A replica hears of a rebalance late, after a pause too.
		c.rebalance(c.assignment(c.process))
	}
	for _, p := range slices.SortedFunc(maps.Keys(c.next), offsets.Compare) {
		if records := c.fetch(p, c.next[p]); len(records) > 0 {
			c.note("fetches %s from %d to %d", p, c.next[p], records[len(records)-1].Offset)
			c.next[p] = records[len(records)-1].Offset + 1
			fetches = append(fetches, kafka.Fetch{Partition: p, TopicID: topicID, Records: records})
		}
	}
	return fetches, nil
}

func (c *simulatedConsumer) rebalance(wanted []offsets.Partition) {
	revoked := slices.DeleteFunc(slices.Collect(maps.Keys(c.next)), func(p offsets.Partition) bool { return slices.Contains(wanted, p) })
	c.member.Revoke(revoked)
	maps.DeleteFunc(c.next, func(p offsets.Partition, _ int64) bool { return slices.Contains(revoked, p) })
	added := slices.DeleteFunc(wanted, func(p offsets.Partition) bool { _, has := c.next[p]; return has })
	if len(added) == 0 {
		return
	}
	positions, _ := c.member.Assign(added) // On an error the member ends its session by itself.
	c.mu.Lock()
	defer c.mu.Unlock()
	for p, at := range positions {
		c.next[p] = max(at.Last, -1) + 1
		if at.Epoch != offsets.NoEpoch && at.Epoch < c.log[p.Number][at.Last].epoch {
			c.t.Errorf("%s resumes %s at %+v, which a broker would take for a truncation", c.name, p, at)
		}
	}
}

func (*simulatedConsumer) AllowRebalance() {}
func (c *simulatedConsumer) Rediscover()   {}

func (c *simulatedConsumer) Pause(p offsets.Partition)                         { c.next[p] = math.MaxInt64 }
func (*simulatedConsumer) Commit(context.Context, map[offsets.Partition]int64) {}
func (*simulatedConsumer) Leave(context.Context)                               {}
