package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/health"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/retry"
	"github.com/qbeast-ingest/qbeast-ingest/internal/wiring"
)

const noMatch = "no topic matches the pattern yet"

// topicRun is the pipeline of one topic that a pattern has matched.
type topicRun struct {
	*runner
	stop context.CancelFunc
	done chan error
}

// followPattern keeps a pipeline running for each topic that the pattern matches.
//
// The limits that follow from the memory go by a power of two of equal shares. When the topics outgrow them, all start again with smaller ones.
func (s *supervisor) followPattern(consuming, writing context.Context) (err error) {
	subscription, _ := wiring.Subscription(s.settings) // The settings have been checked.
	brokers, err := wiring.Kafka(s.config, s.health)
	if err != nil {
		return err
	}
	defer brokers.Close()
	f := &follower{supervisor: s, runs: map[string]topicRun{}}
	listing, room := s.health.Check(health.Kafka), s.health.Check(health.Tables)
	var refusal error
	for wait := time.Duration(0); retry.Sleep(consuming, wait); wait = s.config.Kafka.MetadataInterval {
		found, err := brokers.Describe(consuming, subscription)
		if refusal = nil; fault.IsPermanent(err) && s.isSearching.Load() {
			refusal = err
		}
		s.isRefused.Store(refusal != nil)
		if refusal != nil && (s.config.UntilCaughtUp || s.onUnstarted()) {
			break
		}
		listing.Report(err)
		if err != nil {
			continue
		}
		err = f.follow(consuming, writing, found.Topics())
		room.Report(err)
		s.isSearching.Store(false)
		if s.config.UntilCaughtUp {
			return errors.Join(err, f.wait())
		}
	}
	return errors.Join(refusal, f.wait())
}

type follower struct {
	*supervisor
	runs   map[string]topicRun
	shares int
	// first has the topics that were there at the start.
	first []string
}

// follow returns an error if some of the topics cannot be consumed.
func (f *follower) follow(consuming, writing context.Context, topics []string) (failure error) {
	if f.isSearching.Load() {
		f.first = topics
		if len(topics) == 0 {
			f.env.logger.Warn(noMatch, "pipeline", f.settings.Name, "pattern", f.settings.TopicPattern)
		}
	}
	most := wiring.MostTopics(f.config, f.settings)
	shares := max(f.shares, min(1<<bits.Len(uint(max(len(topics), 1)-1)), most))
	var ending []string
	for topic, run := range f.runs {
		if shares != f.shares || !slices.Contains(topics, topic) {
			run.stop()
			ending = append(ending, topic)
		}
	}
	for _, topic := range ending {
		<-f.runs[topic].done //nolint:errcheck // It has logged any error.
		delete(f.runs, topic)
	}
	f.shares = shares

	var all []*runner
	for _, topic := range topics {
		if _, isRunning := f.runs[topic]; !isRunning {
			if err := f.start(consuming, writing, topic); err != nil {
				failure = cmp.Or(failure, fault.Permanent(fmt.Errorf("topic %q: %w", topic, err)))
				continue
			}
		}
		all = append(all, f.runs[topic].runner)
	}
	f.runners.set(all)
	f.spreadStaging() // A reload just now has missed those that were not yet listed.
	return failure
}

func (f *follower) start(consuming, writing context.Context, topic string) error {
	if len(f.runs) == f.shares {
		return fmt.Errorf("there is room for only %d tables", f.shares)
	}
	r, err := f.forTopic(topic, f.shares, !slices.Contains(f.first, topic))
	if err != nil {
		return err
	}
	consuming, stop := context.WithCancel(consuming)
	run := topicRun{r, stop, make(chan error, 1)}
	f.runs[topic] = run
	go func() {
		defer stop()
		run.done <- f.runOne(consuming, writing, r)
	}()
	return nil
}

func (f *follower) wait() error {
	var errs []error
	for _, topic := range slices.Sorted(maps.Keys(f.runs)) {
		errs = append(errs, <-f.runs[topic].done)
	}
	return errors.Join(errs...)
}
