// Package resume shows and moves the offsets at which a table resumes in Kafka.
package resume

import (
	"cmp"
	"context"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/kafka"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// Job is a table's offsets beside the brokers'.
type Job struct {
	table   *table.Table
	brokers *kafka.Brokers
	topics  *offsets.Metadata
	ledger  offsets.Ledger
}

// New is for the offsets of app in the given topics.
func New(ctx context.Context, t *table.Table, app offsets.App, brokers *kafka.Brokers, topics *offsets.Metadata) (*Job, error) {
	ledger, err := offsets.Open(ctx, t.Store(), app, t.Snapshot().Apps, topics.Topics())
	return &Job{t, brokers, topics, ledger}, err
}

// Check returns an error unless consuming can resume without a jump.
func (j *Job) Check() error {
	stored := j.table.Snapshot().Apps
	return j.ledger.Check(stored, j.topics, stored)
}

// Position is where a table stands in one partition.
type Position struct {
	AppID     offsets.App `json:"appId"`
	Topic     string      `json:"topic"`
	Partition int32       `json:"partition"`
	// Next is nil where nothing has been consumed, and the rest without brokers.
	Next  *int64 `json:"next"`
	Start *int64 `json:"start,omitempty"`
	End   *int64 `json:"end,omitempty"`
	Lag   *int64 `json:"lag,omitempty"`
}

// Stored lists the positions that a table has, under every app-id.
func Stored(s *table.Snapshot) []Position {
	positions := []Position{}
	for _, e := range offsets.Entries(s.Apps) {
		positions = append(positions, Position{AppID: e.App, Topic: e.Partition.Topic, Partition: e.Partition.Number, Next: new(e.Last + 1)})
	}
	return positions
}

// Positions is [Stored], with what the brokers say of the job's topics.
func (j *Job) Positions() []Position {
	s := j.table.Snapshot()
	positions := slices.DeleteFunc(Stored(s), func(at Position) bool {
		_, isKnown := j.topics.Extents[offsets.Partition{Topic: at.Topic, Number: at.Partition}]
		return at.AppID == j.ledger.App && isKnown
	})
	for _, p := range j.topics.Partitions() {
		extent, last := j.topics.Extents[p], j.ledger.Last(s.Apps, p)
		at := Position{j.ledger.App, p.Topic, p.Number, nil, &extent.Start, &extent.HighWatermark, new(extent.Lag(last))}
		if last != txn.None {
			at.Next = new(last + 1)
		}
		positions = append(positions, at)
	}
	return positions
}

// starts gives the offset at which each partition is to resume.
type starts func(stored txn.AppVersions) (map[offsets.Partition]int64, error)

// set records where partitions resume, and returns the version that does. Without a table,
// it pins them for the first commit, and returns -1. With from, that app-id is fenced off for good.
func (j *Job) set(ctx context.Context, operation string, next starts, from offsets.App, more ...change.Advancer) (int64, error) {
	if err := cmp.Or(j.table.RequireQbeast(), store.Probe(ctx, j.table.Store())); err != nil {
		return 0, err
	}
	if !j.table.Snapshot().Exists() {
		pins, err := next(nil)
		if err != nil {
			return 0, err
		}
		return -1, j.ledger.Pin(ctx, j.table.Store().Put, j.topics.Topics(), pins, j.topics)
	}
	moves := change.AdvancerFunc(func(stored txn.AppVersions) ([]txn.Advance, error) {
		to, err := next(stored)
		if err != nil {
			return nil, err
		}
		return j.ledger.Set(stored, to, j.topics, from)
	})
	commit, err := j.table.Commit(ctx, change.Amend{Operation: operation, Progress: append(more, moves, change.AdvancerFunc(offsets.CountReset))})
	return commit.Version, err
}
