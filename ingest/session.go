package ingest

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/chance"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/health"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/retry"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/kafka"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/sink"
)

const (
	leaveTimeout = time.Second
	// goalInterval is how often a run until caught up looks at other replicas' progress.
	goalInterval = time.Second
)

// session is one membership of the consumer group.
type session struct {
	*pipeline
	goal     goal
	layout   record.Layout
	consumer kafka.Consumer
	// interrupt ends the polling, with the cause.
	interrupt context.CancelCauseFunc
	// flushed is signalled after each commit.
	flushed chan struct{}
	// schemaless fails while records wait for the table's first schema.
	schemaless *health.Check
	// empty has stretches at the ends of partitions that were found to have no record.
	empty latest[[]offsets.Move]

	// mu guards the rest against the group's callbacks. It is held through
	// back-pressure, so a replica that cannot reach the store is in the end
	// dropped from a rebalance, and its partitions go to one that can.
	mu   sync.Mutex
	sink *sink.Sink
	// checked is the metadata against which the table's offsets were last found good.
	checked *offsets.Metadata
}

// runSession returns nil once the goal is met, or consuming has ended and what was held is committed.
func (p *pipeline) runSession(consuming, writing context.Context, goal goal) error {
	polling, interrupt := context.WithCancelCause(consuming)
	defer interrupt(nil)
	s := &session{pipeline: p, goal: goal, interrupt: interrupt, flushed: make(chan struct{}, 1), schemaless: p.health.Check(health.Schema)}
	defer s.schemaless.Report(nil)
	err := s.openSink(consuming, writing)
	if consuming.Err() != nil {
		return nil
	} else if err != nil || goal.isMet(s.sink.Last) {
		return err
	}
	s.consumer, err = p.kafka.Join(s.member(polling, writing))
	if err != nil {
		return err
	}
	var background sync.WaitGroup
	background.Go(func() { s.mirrorOffsets(polling) })
	background.Go(func() { s.watchTopics(polling) })
	background.Go(func() { s.followRoute(polling) })

	err = s.poll(polling, writing)
	s.consumer.AllowRebalance()
	err = s.close(writing, err, consuming.Err() == nil)
	interrupt(nil)
	background.Wait()

	leaving, cancel := context.WithTimeout(context.WithoutCancel(writing), leaveTimeout)
	defer cancel()
	s.mirror(leaving)
	s.consumer.Leave(leaving)
	p.assigned.set(nil)
	p.lag.skipped.set(nil)
	return err
}

func (s *session) openSink(consuming, writing context.Context) (err error) {
	s.checked, err = s.checkOffsets(consuming)
	if err != nil {
		return err
	}
	to, err := s.withRules(writing)
	if err != nil {
		return err
	}
	s.layout = to.Layout
	s.sink, err = sink.New(to, s.noteFlush)
	return err
}

// followRoute takes up the tables that other replicas add to a route, so that its share of their upkeep is done.
func (s *session) followRoute(ctx context.Context) {
	r, following := s.destination.get().Route, s.health.Check(health.Refresh)
	defer following.Report(nil)
	for r != nil && retry.Sleep(ctx, chance.Around(s.config.Kafka.MetadataInterval)) {
		outdated := r.Own.Snapshot().Outdated()
		err := r.Sync(ctx)
		if ctx.Err() == nil && !sink.IsRecoverable(err) {
			following.Report(err)
		}
		if err == nil {
			select {
			case <-outdated:
			case <-ctx.Done():
			}
		}
	}
}

func (s *session) noteFlush(o sink.Outcome) {
	if o.Landed != nil {
		s.reportBatch(o.Landed)
	}
	if o.Err != nil {
		s.interrupt(o.Err)
	}
	select {
	case s.flushed <- struct{}{}:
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
		fetches, err := s.consumer.Poll(ctx)
		cancel()
		if err != nil {
			return err
		}
		if s.prepare(polling, writing, fetches) != nil {
			break
		}
		if err := s.take(writing, fetches); err != nil {
			return err
		}
		s.consumer.AllowRebalance()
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
	wake = time.Now().Add(s.config.Kafka.MetadataInterval)
	if s.goal != nil {
		wake = time.Now().Add(min(goalInterval, s.config.Kafka.MetadataInterval))
	}
	if err := cmp.Or(s.sink.CheckCurrent(), s.skipEmpty(ctx)); err != nil {
		return wake, false, err
	}
	switch isTableless := s.noteSkipped(); {
	case s.goal.isMet(s.sink.Last):
		return wake, true, nil
	case isTableless && len(s.checked.IDs) == 1 && s.goal.isMet(s.ownShare): // No table will tell how far the other replicas are.
		return wake, true, nil
	case s.goal.isMet(s.ownShare): // What is left is with other replicas.
		err = s.sink.Drain(ctx)
		if err == nil {
			_, err = s.destination.get().Table.Refresh(ctx)
		}
	default:
		wake, err = s.sink.FlushIfDue(ctx, wake)
		s.schemaless.Report(s.sink.Schemaless())
	}
	return wake, false, err
}

func (s *session) skipEmpty(ctx context.Context) error {
	for _, stretch := range s.empty.take() {
		if p := stretch.Partition; s.sink.Has(p) && s.checked.Extents[p].Next(s.sink.Last(p)) > stretch.From {
			_, last, _ := s.goal.trim(p, nil, stretch.To)
			if err := s.sink.Add(ctx, p, nil, last); err != nil {
				return err
			}
		}
	}
	return nil
}

// ownShare is the last offset consumed from p, with other replicas' partitions taken as done.
func (s *session) ownShare(p offsets.Partition) int64 {
	if !s.sink.Has(p) {
		return s.goal[p].End
	}
	return s.sink.Last(p)
}

// prepare waits until the format has what it needs to decode the records. It fails only when polling ends.
func (s *session) prepare(polling, writing context.Context, fetches []kafka.Fetch) error {
	for _, f := range fetches {
		for _, r := range f.Records {
			if s.layout.Prepare(polling, r) == nil {
				continue
			}
			s.mu.Lock()
			err := s.sink.Flush(writing) // What was decoded before need not wait.
			s.mu.Unlock()
			if err != nil {
				s.interrupt(err)
			}
			always := func(error) bool { return true }
			err = s.health.Check(health.Registry).Retry(polling, retry.Outage, always, func() error { return s.layout.Prepare(polling, r) })
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *session) take(ctx context.Context, fetches []kafka.Fetch) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range fetches {
		p, first, last := f.Partition, f.Records[0], f.Records[len(f.Records)-1].Offset
		if offsets.Differ(f.TopicID, s.checked.IDs[p.Topic]) {
			return kafka.ErrOutOfRange
		}
		if f.LogStart >= 0 {
			s.sink.NoteEarliest(p, min(f.LogStart, first.Offset))
		}
		s.lag.fetched.note(p, last, first.Timestamp)
		records, last, reached := s.goal.trim(p, f.Records, last)
		if reached {
			s.consumer.Pause(p)
		}
		if err := s.sink.Add(ctx, p, records, last); err != nil {
			return err
		}
	}
	return nil
}

// close commits what the sink holds if that is still good, and makes sure that it commits nothing after.
func (s *session) close(ctx context.Context, err error, metGoal bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil || errors.Is(err, kafka.ErrOutOfRange) || errors.Is(err, kafka.ErrBatchTooLarge) {
		err = cmp.Or(s.sink.Drain(ctx), err)
	}
	if err == nil && metGoal {
		err = s.sink.Schemaless()
	}
	s.sink.Close()
	return err
}
