package ingest

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/usage"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

const (
	// pollRecords bounds how far a buffer overshoots, and how long a rebalance waits.
	pollRecords = 4096
	// fetchBytes, before decompression, may be in memory for each broker.
	fetchBytes   = 8 << 20
	leaveTimeout = time.Second
)

// session is one membership of the consumer group.
type session struct {
	*pipeline
	goal   goal
	client *kgo.Client
	// interrupt ends the polling, with the cause.
	interrupt context.CancelCauseFunc

	// mu guards sink against the group's callbacks. It is held through
	// back-pressure, so a replica that cannot reach the store is in the end
	// dropped from a rebalance, and its partitions go to one that can.
	mu   sync.Mutex
	sink *sink
}

// runSession returns nil once the goal is met, or consuming has ended and what was held is committed.
func (p *pipeline) runSession(consuming, writing context.Context, goal goal) (err error) {
	polling, interrupt := context.WithCancelCause(consuming)
	defer interrupt(nil)
	s := &session{pipeline: p, goal: goal, interrupt: interrupt}
	s.sink = &sink{table: p.table.get(), app: p.app, policy: p.policy, committed: p.metrics.countBatch, failed: interrupt}
	if goal.isMet(s.lastConsumed) {
		return nil
	}

	connection, disconnect := context.WithCancel(context.WithoutCancel(writing))
	defer disconnect()
	if s.client, err = p.kafka.connect(connection, s.options(writing)...); err != nil {
		return err
	}
	err = s.poll(polling, writing)
	s.client.AllowRebalance()
	err = s.close(writing, err)

	leaving, cancel := context.WithTimeout(connection, leaveTimeout)
	defer cancel()
	_ = s.client.LeaveGroupContext(leaving) // If it fails, the group notices after the session time-out.
	disconnect()
	s.client.Close()
	p.assigned.set(nil)
	return err
}

func (s *session) options(writing context.Context) []kgo.Opt {
	timeout := s.kafka.settings.SessionTimeout
	return []kgo.Opt{
		kgo.ConsumerGroup(s.group), kgo.ConsumeTopics(s.settings.Topics...),
		kgo.SessionTimeout(timeout), kgo.HeartbeatInterval(min(timeout/4, 3*time.Second)),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
		kgo.FetchMaxBytes(fetchBytes), kgo.FetchMaxWait(time.Second), kgo.WithPools(&pools),
		// The table is the only record of progress, and the client must never jump by itself.
		kgo.DisableAutoCommit(), kgo.ConsumeResetOffset(kgo.NoResetOffset().AtStart()), kgo.BlockRebalanceOnPoll(),
		kgo.AdjustFetchOffsetsFn(func(_ context.Context, added map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
			return added, s.assign(writing, added)
		}),
		kgo.OnPartitionsRevoked(func(_ context.Context, _ *kgo.Client, revoked map[string][]int32) { s.revoke(writing, revoked) }),
		kgo.OnPartitionsLost(func(_ context.Context, _ *kgo.Client, lost map[string][]int32) {
			if len(partitionsOf(lost)) > 0 {
				s.interrupt(fmt.Errorf("%w: the group took this replica's partitions away", errRejoin))
			}
		}),
	}
}

func partitionsOf(byTopic map[string][]int32) (partitions []offsets.Partition) {
	for topic, numbers := range byTopic {
		for _, number := range numbers {
			partitions = append(partitions, offsets.Partition{Topic: topic, Number: number})
		}
	}
	return partitions
}

// assign replaces the group's offsets with the table's.
func (s *session) assign(ctx context.Context, added map[string]map[int32]kgo.Offset) error {
	var partitions []offsets.Partition
	for topic, numbers := range added {
		for number := range numbers {
			partitions = append(partitions, offsets.Partition{Topic: topic, Number: number})
		}
	}
	return s.rebalance(func() error {
		stored, err := s.sink.assign(ctx, partitions)
		for p, last := range stored {
			start := kgo.NoResetOffset().AtStart()
			if last != txn.None {
				start = kgo.NewOffset().At(last + 1).WithEpoch(-1)
			}
			added[p.Topic][p.Number] = start
		}
		return err
	})
}

func (s *session) revoke(ctx context.Context, revoked map[string][]int32) {
	_ = s.rebalance(func() error { return s.sink.revoke(ctx, partitionsOf(revoked)) }) // The session ends on it.
}

func (s *session) rebalance(change func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := change(); err != nil {
		s.interrupt(err)
		return err
	}
	assigned := map[offsets.Partition]bool{}
	for p := range s.sink.positions {
		assigned[p] = true
	}
	s.assigned.set(assigned)
	return nil
}

// poll feeds the sink until the goal is met or polling ends.
func (s *session) poll(polling, writing context.Context) error {
	for polling.Err() == nil {
		wake, met, err := s.step(writing)
		if met || err != nil {
			return err
		}
		ctx, cancel := context.WithDeadline(polling, wake)
		fetches := s.client.PollRecords(ctx, pollRecords)
		cancel()
		if err := s.take(writing, fetches); err != nil {
			return err
		}
		s.client.AllowRebalance()
	}
	if cause := context.Cause(polling); cause != context.Canceled { //nolint:errorlint // A wrapped one is a failed commit.
		return cause
	}
	return nil
}

// step flushes if that is due, and returns when to look again.
func (s *session) step(ctx context.Context) (wake time.Time, met bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.goal.isMet(s.lastConsumed) {
		return wake, true, nil
	}
	wake = time.Now().Add(time.Hour)
	if s.goal != nil && s.goal.isMet(s.ownShare) { // What is left is with other replicas.
		if err = s.sink.drain(ctx); err == nil {
			_, err = s.sink.table.Refresh(ctx)
		}
		return time.Now().Add(recheckInterval), false, err
	} else if s.goal != nil {
		wake = time.Now().Add(recheckInterval)
	}
	if s.sink.buffer == nil {
		return wake, false, nil
	}
	if at, holding := s.policy.FlushAt(s.sink.buffer); holding && (!at.After(time.Now()) || s.policy.IsFull(s.sink.buffer)) {
		err = s.sink.flush(ctx)
	}
	if at, holding := s.policy.FlushAt(s.sink.buffer); holding && at.Before(wake) {
		wake = at
	}
	return wake, false, err
}

// lastConsumed is the last offset of p that this replica holds, or if p is another's, that the table does.
func (s *session) lastConsumed(p offsets.Partition) int64 {
	if at := s.sink.positions[p]; at != nil {
		return at.consumed
	}
	return s.sink.table.State().Apps.Of(s.app.Offset(p))
}

// ownShare is lastConsumed, with other replicas' partitions taken as done.
func (s *session) ownShare(p offsets.Partition) int64 {
	if s.sink.positions[p] == nil {
		return s.goal[p].End
	}
	return s.lastConsumed(p)
}

func (s *session) take(ctx context.Context, fetches kgo.Fetches) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
		p := offsets.Partition{Topic: fetched.Topic, Number: fetched.Partition}
		if err == nil && fetched.Err != nil {
			err = s.judge(p, fetched.Err)
		}
		if err != nil || len(fetched.Records) == 0 {
			return
		}
		records, last, reached := s.goal.trim(p, fetched.Records)
		if reached {
			s.client.PauseFetchPartitions(map[string][]int32{p.Topic: {p.Number}})
		}
		err = s.sink.add(ctx, p, records, last)
	})
	return err
}

// judge returns an error for the fetch errors that waiting does not mend.
func (s *session) judge(p offsets.Partition, err error) error {
	_, lostData := errors.AsType[*kgo.ErrDataLoss](err)
	switch {
	case errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled):
		return nil
	case lostData || errors.Is(err, kerr.OffsetOutOfRange) || errors.Is(err, kerr.UnknownTopicID):
		return fmt.Errorf("cannot resume %s: %w", p, err)
	case errors.Is(err, kerr.InvalidSessionTimeout):
		return usage.Errorf("the brokers refuse a kafka.session_timeout of %s; see their group.min.session.timeout.ms", s.kafka.settings.SessionTimeout)
	default:
		s.kafka.warn(err)
		return nil
	}
}

// close commits what the sink holds unless the session has failed, and makes sure that it commits nothing after.
func (s *session) close(ctx context.Context, err error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		err = s.sink.drain(ctx)
	}
	_ = s.sink.wait() // Its failure is err, or a later session finds it.
	_ = s.sink.fail(errRejoin)
	return err
}
