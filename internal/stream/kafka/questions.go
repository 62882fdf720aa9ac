package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/suggest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
)

// Describe implements [Cluster].
func (b *Brokers) Describe(ctx context.Context, s Subscription) (*offsets.Metadata, error) {
	return b.Revisit(ctx, s, nil)
}

// Revisit implements [Cluster].
func (b *Brokers) Revisit(ctx context.Context, s Subscription, drained *offsets.Metadata) (*offsets.Metadata, error) {
	return ask(ctx, b, func(ctx context.Context, admin *kadm.Client) (*offsets.Metadata, error) {
		details, err := b.listTopics(ctx, admin, s)
		if err != nil {
			return nil, err
		} else if drained != nil && isUnchanged(ctx, admin, details, drained) {
			return drained, nil
		}
		return describe(ctx, admin, details)
	})
}

// isUnchanged reports whether the brokers have the same topics and partitions as before, which end where they did.
func isUnchanged(ctx context.Context, admin *kadm.Client, details kadm.TopicDetails, before *offsets.Metadata) bool {
	isSame := func(topic kadm.TopicDetail, id int64) bool { return offsets.HashID(topic.ID) == id }
	if len(details) == 0 || !maps.EqualFunc(details, before.IDs, isSame) {
		return false
	}
	highs, err := admin.ListEndOffsets(ctx, details.Names()...)
	ends := map[offsets.Partition]int64{}
	highs.Each(func(high kadm.ListedOffset) {
		ends[offsets.Partition{Topic: high.Topic, Number: high.Partition}] = high.Offset
	})
	return cmp.Or(err, highs.Error()) == nil && maps.EqualFunc(ends, before.Extents, func(high int64, extent offsets.Extent) bool { return high == extent.End })
}

func describe(ctx context.Context, admin *kadm.Client, details kadm.TopicDetails) (*offsets.Metadata, error) {
	m, leaders := &offsets.Metadata{Extents: map[offsets.Partition]offsets.Extent{}, IDs: map[string]int64{}}, map[int32]bool{}
	if len(details) == 0 {
		return m, nil
	}
	topics := details.Names()
	starts, startErr := admin.ListStartOffsets(ctx, topics...)
	ends, endErr := admin.ListCommittedOffsets(ctx, topics...) // These are the last stable offsets.
	highs, highErr := admin.ListEndOffsets(ctx, topics...)
	if err := cmp.Or(startErr, endErr, highErr, starts.Error(), ends.Error(), highs.Error()); err != nil {
		return nil, err
	}
	for topic, detail := range details {
		m.IDs[topic] = offsets.HashID(detail.ID)
		for number, partition := range detail.Partitions {
			p := offsets.Partition{Topic: topic, Number: number}
			leaders[partition.Leader] = true
			start, hasStart := starts.Lookup(topic, number)
			end, hasEnd := ends.Lookup(topic, number)
			high, hasHigh := highs.Lookup(topic, number)
			if !hasStart || !hasEnd || !hasHigh {
				return nil, fmt.Errorf("no broker gave the offsets of %s", p)
			}
			m.Extents[p] = offsets.Extent{Start: start.Offset, End: end.Offset, HighWatermark: high.Offset}
		}
	}
	m.Leaders = len(leaders)
	return m, nil
}

// listTopics asks the brokers anew. The questions that follow it find their answer in the client's cache.
func (b *Brokers) listTopics(ctx context.Context, admin *kadm.Client, subscription Subscription) (kadm.TopicDetails, error) {
	request := kmsg.NewPtrMetadataRequest()
	for _, topic := range subscription.Topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	fresh, err := b.client.RequestCachedMetadata(ctx, request, time.Nanosecond)
	if err != nil {
		return nil, err
	}
	metadata, err := admin.Metadata(ctx, subscription.Topics...)
	if errors.Is(err, kerr.TopicAuthorizationFailed) {
		return nil, fmt.Errorf("%w %q: access is denied; grant Describe and Read on it", ErrTopic, subscription.Topics)
	} else if err != nil {
		return nil, err
	}
	if pattern := subscription.Pattern; pattern != nil {
		exists := map[string]bool{} // The cache still has a topic that was deleted just now.
		for _, topic := range fresh.Topics {
			exists[*cmp.Or(topic.Topic, new(""))] = true
		}
		maps.DeleteFunc(metadata.Topics, func(name string, topic kadm.TopicDetail) bool {
			return topic.IsInternal || !exists[name] || !pattern.MatchString(name)
		})
	}
	for _, topic := range metadata.Topics.Sorted() {
		if errors.Is(topic.Err, kerr.UnknownTopicOrPartition) {
			all, _ := admin.ListTopics(ctx) // Only for the suggestion.
			return nil, fmt.Errorf("%w %q: it does not exist%s", ErrTopic, topic.Topic,
				cmp.Or(suggest.Nearest(topic.Topic, all.Names()), "; create it, or correct its name"))
		}
	}
	return metadata.Topics, metadata.Topics.Error()
}

// Find implements [Cluster].
func (b *Brokers) Find(ctx context.Context, topics *offsets.Metadata, point Point) (map[offsets.Partition]int64, error) {
	var timed kadm.ListedOffsets
	if !point.Time.IsZero() && len(topics.IDs) > 0 {
		var err error
		timed, err = ask(ctx, b, func(ctx context.Context, admin *kadm.Client) (kadm.ListedOffsets, error) {
			return admin.ListOffsetsAfterMilli(ctx, max(point.Time.UnixMilli(), 0), topics.Topics()...) // Kafka gives negative times other meanings.
		})
		if err := cmp.Or(err, timed.Error()); err != nil {
			return nil, err
		}
	}
	next := map[offsets.Partition]int64{}
	for p, extent := range topics.Extents {
		switch found, ok := timed.Lookup(p.Topic, p.Number); {
		case ok:
			next[p] = min(max(found.Offset, extent.Start), extent.End)
		case timed != nil:
			return nil, fmt.Errorf("no broker gave the offsets of %s", p)
		case point.Latest:
			next[p] = extent.End
		default:
			next[p] = extent.Start
		}
	}
	return next, nil
}

// SkipEmpty implements [Cluster]. It fetches the first batch at from, and looks where the client would go on.
func (b *Brokers) SkipEmpty(ctx context.Context, p offsets.Partition, from int64) (int64, error) {
	return ask(ctx, b, func(ctx context.Context, admin *kadm.Client) (int64, error) {
		topics, err := b.listTopics(ctx, admin, Subscription{Topics: []string{p.Topic}})
		if err != nil {
			return from, err
		}
		partition := kmsg.NewFetchRequestTopicPartition()
		partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = p.Number, from, 64<<10
		request := kmsg.NewPtrFetchRequest()
		request.IsolationLevel, request.SessionEpoch, request.MaxBytes = 1, -1, partition.PartitionMaxBytes // 1 is read_committed, and -1 asks for no session.
		request.Topics = []kmsg.FetchRequestTopic{{Topic: p.Topic, TopicID: topics[p.Topic].ID, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
		response, err := request.RequestWith(ctx, b.client.Broker(int(topics[p.Topic].Partitions[p.Number].Leader)))
		if err != nil || len(response.Topics) == 0 || len(response.Topics[0].Partitions) == 0 {
			return from, err
		}
		options := kgo.ProcessFetchPartitionOpts{KeepControlRecords: true, Offset: from, IsolationLevel: kgo.ReadCommitted()}
		fetched, next := kgo.ProcessFetchPartition(options, &response.Topics[0].Partitions[0], noDecompressor{}, nil)
		if fetched.Err == nil && len(fetched.Records) == 0 {
			return next, nil
		}
		return from, nil
	})
}

// noDecompressor spares the memory of a batch that is only looked at. One that is compressed has records.
type noDecompressor struct{}

func (noDecompressor) Decompress([]byte, kgo.CompressionCodecType) ([]byte, error) {
	return nil, errors.ErrUnsupported
}

// KeepsRecords reports whether a topic is known not to be compacted, so that an offset that was read can be read again.
func (b *Brokers) KeepsRecords(ctx context.Context, topic string) bool {
	topics, _ := ask(ctx, b, func(ctx context.Context, admin *kadm.Client) (kadm.ResourceConfigs, error) {
		return admin.DescribeTopicConfigs(ctx, topic) // A consumer need not have the right to ask.
	})
	return len(topics) == 1 && slices.ContainsFunc(topics[0].Configs, func(c kadm.Config) bool { return c.Key == "cleanup.policy" && c.MaybeValue() == "delete" })
}

// GroupOffsets returns the next offsets that a group without members has committed.
func (b *Brokers) GroupOffsets(ctx context.Context, group string) (map[offsets.Partition]int64, error) {
	return ask(ctx, b, func(ctx context.Context, admin *kadm.Client) (map[offsets.Partition]int64, error) {
		described, err := admin.DescribeGroups(ctx, group)
		if err := cmp.Or(err, described.Error()); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
			return nil, fmt.Errorf("cannot tell whether group %q still has members: %w", group, err)
		}
		if len(described[group].Members) > 0 {
			return nil, fmt.Errorf("group %q still has members, so its offsets may move on; stop them first", group)
		}
		committed, err := admin.FetchOffsets(ctx, group)
		if err := cmp.Or(err, committed.Error()); err != nil {
			return nil, fmt.Errorf("group %q: %w", group, err)
		}
		next := map[offsets.Partition]int64{}
		committed.Each(func(o kadm.OffsetResponse) {
			if o.At >= 0 {
				next[offsets.Partition{Topic: o.Topic, Number: o.Partition}] = o.At
			}
		})
		return next, nil
	})
}
