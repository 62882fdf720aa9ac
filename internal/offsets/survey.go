package offsets

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// ErrTopic means that the brokers answered, and will not serve a topic.
var ErrTopic = errors.New("cannot consume topic")

// Extent is the offsets that a partition holds.
type Extent struct {
	// A read_committed consumer can read from Start up to, not including, End.
	Start, End int64
}

// Next returns the offset at which a partition resumes, given its stored version.
func (e Extent) Next(stored int64) int64 {
	if stored == txn.None {
		return e.Start
	}
	return stored + 1
}

// Lag is how many offsets are left after the stored version.
func (e Extent) Lag(stored int64) int64 { return max(e.End-e.Next(stored), 0) }

// Survey is what the brokers said of some topics at one time.
type Survey struct {
	Extents map[Partition]Extent
}

// Take asks the brokers about topics.
func Take(ctx context.Context, client *kgo.Client, topics []string) (*Survey, error) {
	admin := kadm.NewClient(client)
	metadata, err := admin.Metadata(ctx, topics...)
	if denied, ok := errors.AsType[*kadm.AuthError](err); ok {
		return nil, fmt.Errorf("%w %q: %w", ErrTopic, topics, denied)
	} else if err != nil {
		return nil, err
	}
	for _, topic := range metadata.Topics.Sorted() {
		if errors.Is(topic.Err, kerr.UnknownTopicOrPartition) {
			return nil, fmt.Errorf("%w %q: it does not exist; create it, or correct its name", ErrTopic, topic.Topic)
		}
	}

	starts, startErr := admin.ListStartOffsets(ctx, topics...)
	ends, endErr := admin.ListCommittedOffsets(ctx, topics...) // These are the last stable offsets.
	if err := cmp.Or(startErr, endErr, starts.Error(), ends.Error()); err != nil {
		return nil, err
	}
	s := &Survey{Extents: map[Partition]Extent{}}
	for topic, details := range metadata.Topics {
		for number := range details.Partitions {
			start, hasStart := starts.Lookup(topic, number)
			end, hasEnd := ends.Lookup(topic, number)
			if !hasStart || !hasEnd {
				return nil, fmt.Errorf("no broker gave the offsets of %s", Partition{topic, number})
			}
			s.Extents[Partition{topic, number}] = Extent{start.Offset, end.Offset}
		}
	}
	return s, nil
}
