package ingest

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/kafka"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/sink"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

const mirrorTimeout = 5 * time.Second

func (s *session) member(polling, writing context.Context) kafka.Member {
	return kafka.Member{
		Group: s.group, Subscription: s.subscription, Memory: s.memory.Fetches, Brokers: s.checked.Leaders,
		Assign: func(added []offsets.Partition) (resume map[offsets.Partition]offsets.Position, err error) {
			err = s.rebalance(func() (err error) {
				resume, err = s.assign(polling, writing, added)
				return err
			})
			return resume, err
		},
		Revoke: func(revoked []offsets.Partition) {
			_ = s.rebalance(func() error { return s.sink.Revoke(writing, revoked) }) // The session ends on it.
		},
		Lose: func() {
			s.interrupt(fmt.Errorf("%w: the group took this replica's partitions away", sink.ErrPositionLost))
		},
	}
}

func (s *session) rebalance(change func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := change(); err != nil {
		s.interrupt(err)
		return err
	}
	if assigned := s.sink.Partitions(); !slices.Equal(assigned, s.assigned.get()) {
		s.logger.Info("the assignment changed", "partitions", fmt.Sprint(assigned))
		s.assigned.set(assigned)
		s.publishing.noteAssignment()
	}
	return nil
}

func (s *session) assign(polling, writing context.Context, added []offsets.Partition) (map[offsets.Partition]offsets.Position, error) {
	isNew := func(p offsets.Partition) bool { _, known := s.checked.IDs[p.Topic]; return !known }
	if slices.ContainsFunc(added, isNew) { // The pattern has matched a new topic.
		topics, err := s.checkOffsets(polling)
		if err != nil {
			return nil, err
		}
		s.checked = topics
	}
	return s.sink.Assign(writing, added, s.checked.IDs)
}

// mirrorOffsets copies the table's offsets to the group after each commit. Only lag dashboards read them.
func (s *session) mirrorOffsets(ctx context.Context) {
	for {
		select {
		case <-s.flushed:
			attempt, cancel := context.WithTimeout(ctx, mirrorTimeout)
			s.mirror(attempt)
			cancel()
		case <-ctx.Done():
			return
		}
	}
}

func (s *session) mirror(ctx context.Context) {
	next := map[offsets.Partition]int64{}
	for _, p := range s.assigned.get() {
		if last := s.stored(p); last != txn.None {
			next[p] = last + 1
		}
	}
	s.consumer.Commit(ctx, next) // If it fails, the next one makes up for it.
}

// stored is the last offset that the table is known to have of a partition.
func (p *pipeline) stored(partition offsets.Partition) int64 {
	d := p.destination.get()
	return d.Ledger.Last(d.Table.Snapshot().Apps, partition)
}
