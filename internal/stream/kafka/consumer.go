package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/health"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

const (
	// pollRecords bounds how long a rebalance waits for the records of one poll.
	pollRecords     = 4096
	largestResponse = 1 << 30
	// refusalLife is longer than the client's longest back-off. A refusal that is not repeated within it has been lifted.
	refusalLife = 30 * time.Second
	// longestHeartbeat is what brokers ask by default of a KIP-848 group. Heartbeats are the most frequent requests at rest.
	longestHeartbeat = 5 * time.Second
	// metadataIntervals pass between the client's own looks at the topics, which only back up [Consumer.Rediscover].
	metadataIntervals = 6
)

// consumer is a [Consumer] of real brokers.
type consumer struct {
	*Brokers
	member Member
	group  *client
	budget *budget

	// fetching stays failed though the brokers answer other questions. It heals when failed is read again.
	fetching *health.Check
	failed   offsets.Partition
	failedAt time.Time
}

// Join implements [Cluster].
func (b *Brokers) Join(m Member) (Consumer, error) {
	c := &consumer{Brokers: b, member: m, fetching: b.settings.Health.Check(health.Kafka)}
	var err error
	c.budget, err = newBudget(m.Memory(), m.Brokers)
	if err == nil {
		c.group, err = b.newClient(c.options()...)
	}
	return c, err
}

func (c *consumer) options() []kgo.Opt {
	m, timeout, interval := c.member, c.settings.SessionTimeout, c.settings.MetadataInterval
	options := []kgo.Opt{
		kgo.ConsumerGroup(m.Group), kgo.ConsumeTopics(m.Subscription.Topics...),
		kgo.MetadataMaxAge(min(metadataIntervals*interval, time.Hour)), kgo.MetadataMinAge(min(interval/2, 5*time.Second)),
		kgo.SessionTimeout(timeout), kgo.HeartbeatInterval(min(timeout/4, longestHeartbeat)),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.FetchMaxWait(min(interval, 5*time.Second)),
		kgo.FetchMaxBytes(c.budget.fetchBytes()), kgo.BrokerMaxReadBytes(largestResponse),
		kgo.WithPools(&pools), kgo.WithDecompressor(c.budget), kgo.WithHooks(c.budget),
		// Without a session, the client starts each fetch at another partition. They then advance together through
		// a backlog, whatever the broker, and a batch spans little time.
		kgo.DisableFetchSessions(),
		// The table is the only record of progress, and the client must never jump by itself.
		kgo.DisableAutoCommit(), kgo.ConsumeResetOffset(kgo.NoResetOffset().AtStart()), kgo.BlockRebalanceOnPoll(),
		kgo.AdjustFetchOffsetsFn(c.resume),
		kgo.OnPartitionsRevoked(func(_ context.Context, _ *kgo.Client, revoked map[string][]int32) { m.Revoke(partitionsOf(revoked)) }),
		kgo.OnPartitionsLost(func(_ context.Context, _ *kgo.Client, lost map[string][]int32) {
			if len(partitionsOf(lost)) > 0 {
				m.Lose()
			}
		}),
	}
	if pattern := m.Subscription.Pattern; pattern != nil {
		options = append(options, kgo.ConsumeRegex(), kgo.ConsumeTopics(pattern.String()))
	}
	if c.settings.ServerSideBalancer {
		options = append(options, kgo.ServerSideBalancer())
	}
	return options
}

func partitionsOf(byTopic map[string][]int32) (partitions []offsets.Partition) {
	for topic, numbers := range byTopic {
		for _, number := range numbers {
			partitions = append(partitions, offsets.Partition{Topic: topic, Number: number})
		}
	}
	return partitions
}

// resume replaces the group's offsets with the member's. Given a leader epoch, the client checks that the log was not truncated.
func (c *consumer) resume(_ context.Context, added map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
	numbers := map[string][]int32{}
	for topic, starts := range added {
		numbers[topic] = slices.Collect(maps.Keys(starts))
	}
	positions, err := c.member.Assign(partitionsOf(numbers))
	for p, at := range positions {
		start := kgo.NoResetOffset().AtStart()
		if at.Last != txn.None {
			start = kgo.NewOffset().At(at.Last + 1).WithEpoch(at.Epoch)
		}
		added[p.Topic][p.Number] = start
	}
	return added, err
}

// Poll implements [Consumer].
func (c *consumer) Poll(ctx context.Context) (all []Fetch, _ error) {
	if time.Since(c.failedAt) > refusalLife {
		c.fetching.Report(nil)
	}
	for _, response := range c.group.PollRecords(ctx, pollRecords) {
		for _, topic := range response.Topics {
			for _, fetched := range topic.Partitions {
				p := offsets.Partition{Topic: topic.Topic, Number: fetched.Partition}
				if err := c.judge(p, fetched); err != nil {
					return nil, err
				}
				if len(fetched.Records) > 0 {
					all = append(all, Fetch{p, offsets.HashID(topic.TopicID), fetched.LogStartOffset, fetched.Records})
				}
			}
		}
	}
	c.budget.memory.Store(c.member.Memory())
	c.budget.release(all, c.group.BufferedFetchRecords() == 0)
	c.group.UpdateFetchMaxBytes(c.budget.fetchBytes(), min(c.budget.fetchBytes(), partitionFetch))
	return all, nil
}

// judge returns an error for the failures that waiting does not mend, and puts the others on show.
func (c *consumer) judge(p offsets.Partition, fetched kgo.FetchPartition) error {
	err := fetched.Err
	if loss, ok := errors.AsType[*kgo.ErrDataLoss](err); ok {
		return offsets.Truncated(p, loss.ConsumedTo, loss.ResetTo)
	}
	if batch, ok := errors.AsType[*kgo.ErrDecompressTooLarge](err); ok {
		return fmt.Errorf("%w: the one at offset %d of %s decompresses to more than %s, which is all that memory_limit allows for one; raise memory_limit, and start again",
			ErrBatchTooLarge, batch.Offset, p, humanize.IBytes(uint64(c.budget.largestBatch)))
	}
	switch {
	case err == nil && len(fetched.Records) > 0 && (p == c.failed || c.failed.Topic == ""):
		c.fetching.Report(nil)
	case err == nil || fault.IsAny(err, context.DeadlineExceeded, context.Canceled, errOverBudget):
	case fault.IsAny(err, kerr.OffsetOutOfRange, kerr.UnknownTopicID):
		return ErrOutOfRange
	case errors.Is(err, kerr.InvalidSessionTimeout):
		return fault.Usagef("the brokers refuse a kafka.session_timeout of %s; see their group.min.session.timeout.ms", c.settings.SessionTimeout)
	case errors.Is(err, kerr.GroupAuthorizationFailed):
		c.fail(offsets.Partition{}, fault.Permanent(fmt.Errorf("access to group %q is denied; grant Read on it, or choose another with --group", c.member.Group)))
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		c.fail(offsets.Partition{}, fault.Permanent(fmt.Errorf("access to topic %q is denied; grant Describe and Read on it", p.Topic)))
	case p.Topic != "":
		c.fail(p, fmt.Errorf("%s: %w", p, err))
	default:
		c.reachable.Report(explain(err))
	}
	return nil
}

func (c *consumer) fail(p offsets.Partition, err error) {
	c.failed, c.failedAt = p, time.Now()
	c.fetching.Report(err)
}

// AllowRebalance implements [Consumer].
func (c *consumer) AllowRebalance() { c.group.AllowRebalance() }

// Rediscover implements [Consumer].
func (c *consumer) Rediscover() { c.group.ForceMetadataRefresh() }

// Pause implements [Consumer].
func (c *consumer) Pause(p offsets.Partition) {
	c.group.PauseFetchPartitions(map[string][]int32{p.Topic: {p.Number}})
}

// Commit implements [Consumer].
func (c *consumer) Commit(ctx context.Context, next map[offsets.Partition]int64) {
	byTopic := map[string]map[int32]kgo.EpochOffset{}
	for p, offset := range next {
		if byTopic[p.Topic] == nil {
			byTopic[p.Topic] = map[int32]kgo.EpochOffset{}
		}
		byTopic[p.Topic][p.Number] = kgo.EpochOffset{Epoch: -1, Offset: offset}
	}
	c.group.CommitOffsetsSync(ctx, byTopic, nil)
}

// Leave implements [Consumer].
func (c *consumer) Leave(ctx context.Context) {
	_ = c.group.LeaveGroupContext(ctx)
	c.group.close()
	c.fetching.Report(nil)
}
