// Package kafka is the daemon's way to a Kafka cluster. It is an interface, so that a simulation can stand in for the brokers.
package kafka

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/literal"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
)

var (
	// ErrTopic means that the brokers answered, and will not serve a topic.
	ErrTopic = errors.New("cannot consume topic")
	// ErrOutOfRange means that the brokers do not have the offset that comes next, or no longer the same topic.
	ErrOutOfRange = errors.New("the brokers no longer have what comes next")
	// ErrBatchTooLarge means that a partition cannot be read past one of its batches.
	ErrBatchTooLarge = errors.New("a batch of records is too large")
)

// Cluster is a Kafka cluster. It is safe for concurrent use.
type Cluster interface {
	// Describe asks the brokers about the topics of a subscription.
	Describe(ctx context.Context, s Subscription) (*offsets.Metadata, error)
	// Revisit is Describe for a caller that has read all the records of an earlier answer, or gives nil. If the
	// topics have gained nothing since, it takes half the requests and returns that answer, whose starts may have moved.
	Revisit(ctx context.Context, s Subscription, drained *offsets.Metadata) (*offsets.Metadata, error)
	// Find returns the offset of a point in each partition of the topics.
	Find(ctx context.Context, topics *offsets.Metadata, point Point) (map[offsets.Partition]int64, error)
	// SkipEmpty returns an offset before which, starting at from, a partition has no record to read.
	// A consumer never hears of such a stretch at the end of a log, which compaction leaves.
	SkipEmpty(ctx context.Context, p offsets.Partition, from int64) (int64, error)
	// Join starts to consume as a member of a group.
	Join(m Member) (Consumer, error)
	Close()
}

// Member is what a consumer needs to know, and whom it tells of rebalances.
// It calls the functions one at a time, and never between a poll that gave records and [Consumer.AllowRebalance].
type Member struct {
	Group        string
	Subscription Subscription
	// Memory is the bytes that fetched records may take, from so many Brokers together. It is asked at each poll.
	Memory  func() int64
	Brokers int

	// Assign returns where each added partition resumes.
	Assign func(added []offsets.Partition) (map[offsets.Partition]offsets.Position, error)
	// Revoke is called before partitions go to another member, and Lose if they already have.
	Revoke func(revoked []offsets.Partition)
	Lose   func()
}

// Consumer is one membership of a group. It reads committed records and transaction markers, and never jumps by itself.
type Consumer interface {
	// Poll returns some records, or none once ctx ends. Its errors are those that waiting does not mend.
	Poll(ctx context.Context) ([]Fetch, error)
	AllowRebalance()
	// Rediscover has it look for new topics and partitions now.
	Rediscover()
	// Pause stops fetching a partition.
	Pause(p offsets.Partition)
	// Commit copies the next offsets to the group, for lag dashboards. It may fail in silence.
	Commit(ctx context.Context, next map[offsets.Partition]int64)
	// Leave ends the membership. If ctx ends first, the group notices after its session time-out.
	Leave(ctx context.Context)
}

// Fetch is one or more records of a partition.
type Fetch struct {
	Partition offsets.Partition
	// TopicID is an [offsets.HashID].
	TopicID int64
	// LogStart is the partition's earliest offset, or -1 if the broker does not say.
	LogStart int64
	Records  []*kgo.Record
}

// Subscription is the topics of a pipeline: those named, or those that a pattern matches.
type Subscription struct {
	Topics  []string
	Pattern *regexp.Regexp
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
