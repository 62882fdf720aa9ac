package ingest

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/health"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/retry"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/kafka"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
)

const (
	// emptyProbes is the most partitions that are searched for an empty stretch at a time.
	emptyProbes = 4
	// answerTime is what healthy brokers may take to say where the partitions end.
	answerTime = 2 * time.Second
)

// lag follows the records that the table does not have yet.
type lag struct {
	// fetched has the records' own times, and listed when the brokers were first seen to hold them.
	fetched, listed arrivals
	// measured is when the brokers last said where the partitions end.
	measured latest[time.Time]
	// open has the partitions that an open transaction holds back, and stalled those of
	// this replica that have records to read, by the offset at which each stands still.
	open, stalled          latest[standstills]
	transactions, progress *health.Check
	// skipped has the last offsets of partitions that have had only notices, such as heartbeats, and so make no table.
	skipped latest[map[offsets.Partition]int64]
}

// standstills says since when each of some partitions has been at an offset.
type standstills map[offsets.Partition]standstill

type standstill struct {
	offset int64
	since  time.Time
}

// next returns the standstill of p at an offset, which goes on if it was there before.
func (all standstills) next(p offsets.Partition, offset int64) standstill {
	if s, ok := all[p]; ok && s.offset == offset {
		return s
	}
	return standstill{offset, time.Now()}
}

// report fails a check for the longest standstill, if that has lasted for the time allowed.
func (all standstills) report(check *health.Check, allowed time.Duration) {
	for _, p := range slices.SortedFunc(maps.Keys(all), func(a, b offsets.Partition) int {
		return cmp.Or(all[a].since.Compare(all[b].since), offsets.Compare(a, b))
	}) {
		if s := all[p]; time.Since(s.since) >= allowed {
			check.ReportSince(s.since, fmt.Errorf("%s stands at offset %d", p, s.offset))
			return
		}
	}
	check.Report(nil)
}

// settled is the last offset of a partition that no longer counts as lag.
func (p *pipeline) settled(partition offsets.Partition) int64 {
	if last, ok := p.lag.skipped.get()[partition]; ok {
		return max(last, p.stored(partition))
	}
	return p.stored(partition)
}

// noteSkipped counts the notices that no commit will, and reports whether the session has met nothing else.
func (s *session) noteSkipped() bool {
	last, counts := s.sink.TakeSkipped()
	if last != nil {
		s.lag.skipped.set(last)
		s.metrics.notices.Add(float64(counts.Notices))
		s.metrics.markers.Add(float64(counts.Markers))
		s.history.countSkipped(counts.Total())
	}
	return last != nil
}

// noteTopics makes the brokers' latest answer the measure of the lag.
func (p *pipeline) noteTopics(topics *offsets.Metadata) {
	p.topics.set(topics)
	p.lag.measured.set(time.Now())
	p.publishing.noteAssignment()
	open, stalled := standstills{}, standstills{}
	assigned := p.assigned.get()
	for partition, extent := range topics.Extents {
		next := extent.Next(p.settled(partition))
		p.lag.listed.note(partition, extent.HighWatermark-1, time.Now())
		p.lag.listed.since(partition, next) // Even if nobody asks for the lag, what is committed is forgotten.
		p.lag.fetched.since(partition, next)
		// Nothing is assigned between two sessions, and a replica that keeps starting new ones must not pass for healthy.
		_, isOurs := slices.BinarySearchFunc(assigned, partition, offsets.Compare)
		_, wasStalled := p.lag.stalled.get()[partition]
		if isOurs && extent.End < extent.HighWatermark {
			open[partition] = p.lag.open.get().next(partition, extent.End)
		}
		if (isOurs || wasStalled && assigned == nil) && next < extent.End {
			stalled[partition] = p.lag.stalled.get().next(partition, next)
		}
	}
	p.lag.open.set(open)
	p.lag.stalled.set(stalled)
	open.report(p.lag.transactions, p.config.StuckAfter)
	stalled.report(p.lag.progress, p.config.StuckAfter+p.policy.Get().FlushInterval)
}

// isLagStale reports whether the brokers have failed since the lag was measured, or a measurement has been missed.
func (p *pipeline) isLagStale() bool {
	return time.Since(p.lag.measured.get()) > 2*p.config.Kafka.MetadataInterval+answerTime || slices.ContainsFunc(p.health.Problems(), p.lag.isPutInDoubt)
}

// isPutInDoubt reports whether a problem is with the brokers, and they have not answered since it began.
func (l *lag) isPutInDoubt(by health.Problem) bool {
	return by.Cause == health.Kafka && by.Since.After(l.measured.get())
}

// watchTopics keeps the lag current, and tells the client of new partitions. It ends the session if a topic is made again, which the client is slow to notice.
func (s *session) watchTopics(ctx context.Context) {
	answering := s.health.Check(health.Kafka)
	defer answering.Report(nil)
	probed := map[offsets.Partition]time.Time{}
	for before := s.topics.get(); retry.Sleep(ctx, s.untilBeat()); {
		topics, err := s.kafka.Revisit(ctx, s.subscription, s.ifDrained(before))
		answering.Report(err)
		if err != nil {
			continue
		}
		s.noteTopics(topics)
		for topic, id := range topics.IDs {
			if offsets.Differ(id, before.IDs[topic]) {
				s.interrupt(kafka.ErrOutOfRange)
			}
		}
		if topics != before && !slices.Equal(topics.Partitions(), before.Partitions()) {
			s.consumer.Rediscover()
		}
		s.findEmpty(ctx, probed)
		before = topics
	}
}

// untilBeat is the rest of the metadata interval. The pipelines of a process share the beat, since at rest waking costs more than what they then do.
func (p *pipeline) untilBeat() time.Duration {
	return p.config.Kafka.MetadataInterval - time.Since(p.epoch)%p.config.Kafka.MetadataInterval
}

// ifDrained returns the topics if none of their partitions lags, or else nil.
func (s *session) ifDrained(topics *offsets.Metadata) *offsets.Metadata {
	for p, extent := range topics.Extents {
		if extent.Lag(s.settled(p)) > 0 {
			return nil
		}
	}
	return topics
}

// findEmpty asks about partitions that stand still although nothing of them was fetched. Those that it asked about longest ago go first.
func (s *session) findEmpty(ctx context.Context, probed map[offsets.Partition]time.Time) {
	stalled := s.lag.stalled.get()
	silent := slices.DeleteFunc(slices.Collect(maps.Keys(stalled)), func(p offsets.Partition) bool {
		fetched, _ := s.lag.fetched.since(p, stalled[p].offset)
		return fetched > 0 || time.Since(stalled[p].since) < s.config.Kafka.MetadataInterval/2
	})
	slices.SortFunc(silent, func(a, b offsets.Partition) int { return cmp.Or(probed[a].Compare(probed[b]), offsets.Compare(a, b)) })
	var stretches []offsets.Move
	for _, p := range silent[:min(len(silent), emptyProbes)] {
		probed[p] = time.Now()
		if next, err := s.kafka.SkipEmpty(ctx, p, stalled[p].offset); err == nil && next > stalled[p].offset {
			stretches = append(stretches, offsets.Move{Partition: p, From: stalled[p].offset - 1, To: next - 1})
		}
	}
	s.empty.set(stretches)
}
