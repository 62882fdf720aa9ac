package offsets

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/suggest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/literal"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// ErrTopic means that the brokers answered, and will not serve a topic.
var ErrTopic = errors.New("cannot consume topic")

// Subscription is the topics of a pipeline: those named, or those that a pattern matches.
type Subscription struct {
	Topics  []string
	Pattern *regexp.Regexp
}

// Extent is the offsets that a partition holds.
type Extent struct {
	// A read_committed consumer can read from Start up to, not including, End.
	Start, End int64
	// HighWatermark is End with open transactions counted.
	HighWatermark int64
}

// Next returns the offset at which a partition resumes, given the last one consumed.
func (e Extent) Next(last int64) int64 {
	if last == txn.None {
		return e.Start
	}
	return last + 1
}

// Lag is how many offsets are left after the last one consumed.
func (e Extent) Lag(last int64) int64 { return max(e.End-e.Next(last), 0) }

// Two values of a topic's id are no hash.
const (
	noID       int64 = 0
	handedOver int64 = -1
)

// HashID returns what a table stores for a topic's ID. Brokers before Kafka 2.8 give none.
func HashID(id [16]byte) int64 {
	if id == [16]byte{} {
		return noID
	}
	sum := sha256.Sum256(id[:])
	return int64(binary.BigEndian.Uint64(sum[:])>>12) + 1 // Small enough for readers that parse JSON into doubles.
}

// Survey is what the brokers said of some topics at one time.
type Survey struct {
	Extents map[Partition]Extent
	// IDs has each topic's [HashID].
	IDs map[string]int64
	// Leaders has the brokers that lead a partition.
	Leaders map[int32]bool
}

// Topics lists the topics in order.
func (s *Survey) Topics() []string { return slices.Sorted(maps.Keys(s.IDs)) }

// Partitions lists the partitions in order.
func (s *Survey) Partitions() []Partition { return slices.SortedFunc(maps.Keys(s.Extents), Compare) }

// Take asks the brokers about the topics of a subscription.
func Take(ctx context.Context, client *kgo.Client, subscription Subscription) (*Survey, error) {
	admin := kadm.NewClient(client)
	details, err := describe(ctx, admin, subscription)
	s := &Survey{Extents: map[Partition]Extent{}, IDs: map[string]int64{}, Leaders: map[int32]bool{}}
	if err != nil || len(details) == 0 {
		return s, err
	}
	topics := details.Names()
	starts, startErr := admin.ListStartOffsets(ctx, topics...)
	ends, endErr := admin.ListCommittedOffsets(ctx, topics...) // These are the last stable offsets.
	highs, highErr := admin.ListEndOffsets(ctx, topics...)
	if err := cmp.Or(startErr, endErr, highErr, starts.Error(), ends.Error(), highs.Error()); err != nil {
		return nil, err
	}
	for topic, detail := range details {
		s.IDs[topic] = HashID(detail.ID)
		for number, partition := range detail.Partitions {
			s.Leaders[partition.Leader] = true
			start, hasStart := starts.Lookup(topic, number)
			end, hasEnd := ends.Lookup(topic, number)
			high, hasHigh := highs.Lookup(topic, number)
			if !hasStart || !hasEnd || !hasHigh {
				return nil, fmt.Errorf("no broker gave the offsets of %s", Partition{topic, number})
			}
			s.Extents[Partition{topic, number}] = Extent{start.Offset, end.Offset, high.Offset}
		}
	}
	return s, nil
}

func describe(ctx context.Context, admin *kadm.Client, subscription Subscription) (kadm.TopicDetails, error) {
	metadata, err := admin.Metadata(ctx, subscription.Topics...)
	if errors.Is(err, kerr.TopicAuthorizationFailed) {
		return nil, fmt.Errorf("%w %q: access is denied; grant Describe and Read on it", ErrTopic, subscription.Topics)
	} else if err != nil {
		return nil, err
	}
	if pattern := subscription.Pattern; pattern != nil {
		maps.DeleteFunc(metadata.Topics, func(name string, topic kadm.TopicDetail) bool { return topic.IsInternal || !pattern.MatchString(name) })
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

// Point is a place in every partition: the earliest offset, the latest, or the first at or after a time.
// The zero Point is the earliest.
type Point struct {
	Latest bool
	Time   time.Time
}

// ParsePoint reads earliest, latest, a date, or a time, which is UTC unless it says otherwise.
func ParsePoint(text string) (Point, error) {
	switch strings.ToLower(text) {
	case "earliest":
		return Point{}, nil
	case "latest":
		return Point{Latest: true}, nil
	}
	at, err := literal.Time(text)
	if err != nil {
		return Point{}, fmt.Errorf("%q is not earliest, latest, or a time such as 2026-01-31T00:00:00Z", text)
	}
	return Point{Time: at}, nil
}

// Find returns the offset of a point in each partition.
func (s *Survey) Find(ctx context.Context, client *kgo.Client, point Point) (map[Partition]int64, error) {
	var timed kadm.ListedOffsets
	if !point.Time.IsZero() && len(s.IDs) > 0 {
		var err error
		// Kafka gives negative times other meanings.
		timed, err = kadm.NewClient(client).ListOffsetsAfterMilli(ctx, max(point.Time.UnixMilli(), 0), s.Topics()...)
		if err := cmp.Or(err, timed.Error()); err != nil {
			return nil, err
		}
	}
	next := map[Partition]int64{}
	for p, extent := range s.Extents {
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
