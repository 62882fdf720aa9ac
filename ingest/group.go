package ingest

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/sink"
	"github.com/qbeast-ingest/qbeast-ingest/internal/wiring"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

const (
	largestFetch  = 1 << 30
	mirrorTimeout = 5 * time.Second
)

func (s *session) groupOptions(polling, writing context.Context) []kgo.Opt {
	timeout, interval := s.kafka.settings.SessionTimeout, s.kafka.settings.MetadataInterval
	options := []kgo.Opt{
		kgo.ConsumerGroup(s.group), kgo.ConsumeTopics(s.subscription.Topics...),
		kgo.MetadataMaxAge(interval), kgo.MetadataMinAge(min(interval/2, 5*time.Second)),
		kgo.SessionTimeout(timeout), kgo.HeartbeatInterval(min(timeout/4, 3*time.Second)),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
		kgo.FetchMaxBytes(wiring.FetchBytes(s.config, len(s.checked.Leaders))), kgo.BrokerMaxReadBytes(largestFetch), kgo.FetchMaxWait(min(interval, time.Second)), kgo.WithPools(&pools),
		// Without a session, the client starts each fetch at another partition. They then advance together through
		// a backlog, whatever the broker, and a batch spans little time.
		kgo.DisableFetchSessions(),
		// The table is the only record of progress, and the client must never jump by itself.
		kgo.DisableAutoCommit(), kgo.ConsumeResetOffset(kgo.NoResetOffset().AtStart()), kgo.BlockRebalanceOnPoll(),
		kgo.AdjustFetchOffsetsFn(func(_ context.Context, added map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
			return added, s.rebalance(func() error { return s.assign(polling, writing, added) })
		}),
		kgo.OnPartitionsRevoked(func(_ context.Context, _ *kgo.Client, revoked map[string][]int32) {
			_ = s.rebalance(func() error { return s.sink.Revoke(writing, partitionsOf(revoked)) }) // The session ends on it.
		}),
		kgo.OnPartitionsLost(func(_ context.Context, _ *kgo.Client, lost map[string][]int32) {
			if len(partitionsOf(lost)) > 0 {
				s.interrupt(fmt.Errorf("%w: the group took this replica's partitions away", sink.ErrAdrift))
			}
		}),
	}
	if pattern := s.subscription.Pattern; pattern != nil {
		options = append(options, kgo.ConsumeRegex(), kgo.ConsumeTopics(pattern.String()))
	}
	if s.kafka.settings.GroupProtocol == "consumer" {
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
	}
	return nil
}

// assign replaces the group's offsets with the table's.
func (s *session) assign(polling, writing context.Context, added map[string]map[int32]kgo.Offset) error {
	numbers := map[string][]int32{}
	for topic, starts := range added {
		numbers[topic] = slices.Collect(maps.Keys(starts))
		if _, known := s.checked.IDs[topic]; known {
			continue
		}
		survey, err := s.checkOffsets(polling) // The pattern has matched a new topic.
		if err != nil {
			return err
		}
		s.checked = survey
	}
	stored, err := s.sink.Assign(writing, partitionsOf(numbers), s.checked.IDs)
	for p, last := range stored {
		start := kgo.NoResetOffset().AtStart()
		if last != txn.None {
			start = kgo.NewOffset().At(last + 1).WithEpoch(-1)
		}
		added[p.Topic][p.Number] = start
	}
	return err
}

// mirrorOffsets copies the table's offsets to the group after each commit. Only lag dashboards read them.
func (s *session) mirrorOffsets(ctx context.Context) {
	for {
		select {
		case <-s.landed:
			attempt, cancel := context.WithTimeout(ctx, mirrorTimeout)
			s.mirror(attempt)
			cancel()
		case <-ctx.Done():
			return
		}
	}
}

func (s *session) mirror(ctx context.Context) {
	d, next := s.destination.get(), map[string]map[int32]kgo.EpochOffset{}
	for _, p := range s.assigned.get() {
		if last := d.Ledger.Last(d.Table.Snapshot().Apps, p); last != txn.None {
			if next[p.Topic] == nil {
				next[p.Topic] = map[int32]kgo.EpochOffset{}
			}
			next[p.Topic][p.Number] = kgo.EpochOffset{Epoch: -1, Offset: last + 1}
		}
	}
	s.client.CommitOffsetsSync(ctx, next, nil) // If it fails, the next one makes up for it.
}

// watchTopics keeps the lag current, and ends the session if a topic is made again, which the client is slow to notice.
func (s *session) watchTopics(ctx context.Context) {
	before := s.survey.get()
	for pause(ctx, s.kafka.settings.MetadataInterval) {
		survey, err := s.kafka.survey(ctx, s.subscription)
		if err != nil {
			s.kafka.report(err)
			continue
		}
		s.noteSurvey(survey)
		for topic, id := range survey.IDs {
			if offsets.Differ(id, before.IDs[topic]) {
				s.interrupt(errOutOfRange)
			}
		}
		before = survey
	}
}
