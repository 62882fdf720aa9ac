package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/sink"
)

const (
	// pollRecords bounds how far a buffer overshoots, and how long a rebalance waits.
	pollRecords  = 4096
	leaveTimeout = time.Second
	// goalInterval is how often a run until caught up looks at other replicas' progress.
	goalInterval = time.Second
	// denialLife outlasts the client's longest back-off. A refusal that is not repeated within it has been lifted.
	denialLife = 30 * time.Second
)

// errOutOfRange ends a session whose records are good, but which cannot fetch more. The next one finds out why.
var errOutOfRange = fmt.Errorf("%w: the brokers no longer have what comes next", sink.ErrAdrift)

// session is one membership of the consumer group.
type session struct {
	*pipeline
	goal   goal
	client *kgo.Client
	// interrupt ends the polling, with the cause.
	interrupt context.CancelCauseFunc
	// landed is signalled after each commit.
	landed chan struct{}

	// mu guards the rest against the group's callbacks. It is held through
	// back-pressure, so a replica that cannot reach the store is in the end
	// dropped from a rebalance, and its partitions go to one that can.
	mu   sync.Mutex
	sink *sink.Sink
	// checked is the survey against which the table's offsets were last found good.
	checked  *offsets.Survey
	deniedAt time.Time
}

// runSession returns nil once the goal is met, or consuming has ended and what was held is committed.
func (p *pipeline) runSession(consuming, writing context.Context, goal goal) (err error) {
	polling, interrupt := context.WithCancelCause(consuming)
	defer interrupt(nil)
	s := &session{pipeline: p, goal: goal, interrupt: interrupt, landed: make(chan struct{}, 1)}
	if s.checked, err = p.checkOffsets(consuming); err == nil {
		s.sink, err = sink.New(p.destination.get(), s.noteLanding)
	}
	if consuming.Err() != nil {
		return nil
	} else if err != nil || goal.isMet(s.sink.Last) {
		return err
	}

	connection, disconnect := context.WithCancel(context.WithoutCancel(writing))
	defer disconnect()
	if s.client, err = p.kafka.connect(connection, s.groupOptions(polling, writing)...); err != nil {
		return err
	}
	var background sync.WaitGroup
	background.Go(func() { s.mirrorOffsets(polling) })
	background.Go(func() { s.watchTopics(polling) })

	err = s.poll(polling, writing)
	s.client.AllowRebalance()
	err = s.close(writing, err, consuming.Err() == nil)
	interrupt(nil)
	background.Wait()

	leaving, cancel := context.WithTimeout(connection, leaveTimeout)
	defer cancel()
	s.mirror(leaving)
	_ = s.client.LeaveGroupContext(leaving) // If it fails, the group notices after the session time-out.
	disconnect()
	s.client.Close()
	s.client.AllowRebalance() // Close polls once more, which would block its own second leave for good.
	p.assigned.set(nil)
	return err
}

func (s *session) noteLanding(err error) {
	if err != nil {
		s.interrupt(err)
	}
	select {
	case s.landed <- struct{}{}:
	default:
	}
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
		if s.prepare(polling, writing, fetches) != nil {
			break
		}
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
	if time.Since(s.deniedAt) > denialLife {
		s.denial.report(nil)
	}
	wake = time.Now().Add(s.kafka.settings.MetadataInterval)
	if s.goal != nil {
		wake = time.Now().Add(min(goalInterval, s.kafka.settings.MetadataInterval))
	}
	switch {
	case s.goal.isMet(s.sink.Last):
		return wake, true, nil
	case s.goal.isMet(s.ownShare): // What is left is with other replicas.
		if err = s.sink.Drain(ctx); err == nil {
			_, err = s.destination.get().Table.Refresh(ctx)
		}
	default:
		wake, err = s.sink.FlushIfDue(ctx, wake)
		s.waiting.report(s.sink.Schemaless())
	}
	return wake, false, err
}

// ownShare is the last offset consumed from p, with other replicas' partitions taken as done.
func (s *session) ownShare(p offsets.Partition) int64 {
	if !s.sink.Has(p) {
		return s.goal[p].End
	}
	return s.sink.Last(p)
}

// prepare waits until the format has what it needs to decode the records. It fails only when polling ends.
func (s *session) prepare(polling, writing context.Context, fetches kgo.Fetches) error {
	for r := range fetches.RecordsAll() {
		if !record.IsRow(r) || s.layout.Format.Prepare(polling, r.Topic, r.Value) == nil {
			continue
		}
		s.mu.Lock()
		err := s.sink.Flush(writing) // What was decoded before need not wait.
		s.mu.Unlock()
		if err != nil {
			s.interrupt(err)
		}
		if err := s.registry.outlast(polling, func() error { return s.layout.Format.Prepare(polling, r.Topic, r.Value) }); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) take(ctx context.Context, fetches kgo.Fetches) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, fetch := range fetches {
		for _, topic := range fetch.Topics {
			if offsets.Differ(offsets.HashID(topic.TopicID), s.checked.IDs[topic.Topic]) {
				return errOutOfRange
			}
			for _, fetched := range topic.Partitions {
				if err := s.takePartition(ctx, offsets.Partition{Topic: topic.Topic, Number: fetched.Partition}, fetched); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (s *session) takePartition(ctx context.Context, p offsets.Partition, fetched kgo.FetchPartition) error {
	if err := s.judge(p, fetched.Err); err != nil || len(fetched.Records) == 0 {
		return err
	}
	s.denial.report(nil)
	if first := fetched.Records[0].Offset; fetched.LogStartOffset >= 0 {
		s.sink.NoteEarliest(p, min(fetched.LogStartOffset, first))
	}
	s.fetched.note(p, fetched.Records[len(fetched.Records)-1].Offset, fetched.Records[0].Timestamp)
	records, last, reached := s.goal.trim(p, fetched.Records)
	if reached {
		s.client.PauseFetchPartitions(map[string][]int32{p.Topic: {p.Number}})
	}
	return s.sink.Add(ctx, p, records, last)
}

// judge returns an error for the fetch errors that waiting does not mend.
func (s *session) judge(p offsets.Partition, err error) error {
	if loss, ok := errors.AsType[*kgo.ErrDataLoss](err); ok {
		return offsets.Truncated(p, loss.ConsumedTo, loss.ResetTo)
	}
	switch {
	case err == nil || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled):
		return nil
	case errors.Is(err, kerr.OffsetOutOfRange) || errors.Is(err, kerr.UnknownTopicID):
		return errOutOfRange
	case errors.Is(err, kerr.InvalidSessionTimeout):
		return fault.Usagef("the brokers refuse a kafka.session_timeout of %s; see their group.min.session.timeout.ms", s.kafka.settings.SessionTimeout)
	case errors.Is(err, kerr.GroupAuthorizationFailed):
		s.deny(fmt.Errorf("access to group %q is denied; grant Read on it, or choose another with --group", s.group))
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		s.deny(fmt.Errorf("access to topic %q is denied; grant Describe and Read on it", p.Topic))
	case p.Topic != "":
		s.kafka.report(fmt.Errorf("%s: %w", p, err))
	default:
		s.kafka.report(err)
	}
	return nil
}

// deny keeps a refusal on show, though the brokers answer other questions.
func (s *session) deny(err error) {
	s.denial.report(err)
	s.deniedAt = time.Now()
}

// close commits what the sink holds if that is still good, and makes sure that it commits nothing after.
func (s *session) close(ctx context.Context, err error, metGoal bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil || errors.Is(err, errOutOfRange) {
		err = cmp.Or(s.sink.Drain(ctx), err)
	}
	if err == nil && metGoal {
		err = s.sink.Schemaless()
	}
	s.sink.Close()
	return err
}
