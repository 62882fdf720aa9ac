package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/health"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/route"
	"github.com/qbeast-ingest/qbeast-ingest/internal/wiring"
	"github.com/qbeast-ingest/qbeast-ingest/staging"
)

// supervisor runs one pipeline of the config, until a reload changes more than its staging settings.
// If its table has {topic}, that is a pipeline for each topic, and they share their metrics.
type supervisor struct {
	config   config.Config
	settings config.Pipeline
	env      environment
	metrics  *metrics
	// health has the problems of finding topics, and isSearching is set until they have first been listed.
	health      *health.Account
	isSearching atomic.Bool
	// isRefused is set while the brokers refuse that first listing for good.
	isRefused atomic.Bool

	runners latest[[]*runner]
	staging latest[config.Staging]
	// spreading keeps older staging settings from overtaking newer ones.
	spreading sync.Mutex

	// onUnstarted hears that a pipeline could not start, and reports whether the daemon ends for it.
	onUnstarted func() bool
	// stopConsuming asks its pipelines to commit what they hold. abandon gives up on that.
	stopConsuming, abandon context.CancelFunc
	// err is set before done is closed.
	done chan struct{}
	err  error
}

// newSupervisor shows the mistakes in the settings that can be seen without Kafka and the store. It starts nothing.
func newSupervisor(c config.Config, settings config.Pipeline, env environment, m *metrics) (*supervisor, error) {
	s := &supervisor{config: c, settings: settings, env: env, metrics: m, health: wiring.Health(c, env.logger.With("pipeline", settings.Name))}
	s.staging.set(settings.Staging)
	var all []*runner
	var err error
	switch roomErr := wiring.CheckRoom(c, settings, len(settings.Topics)); {
	case settings.Paused:
	case !route.HasTopic(settings.Table):
		all = make([]*runner, 1)
		all[0], err = newRunner(func() (*pipeline, error) { return newPipeline(c, settings, env, m) })
	case roomErr != nil:
		err = fault.Usage(roomErr)
	case s.followsPattern():
		s.isSearching.Store(true)
		_, err = s.forTopic("topic", 1, false) // This shows any mistake in the settings now.
	default:
		all = make([]*runner, len(settings.Topics))
		for i := 0; i < len(all) && err == nil; i++ {
			all[i], err = s.forTopic(settings.Topics[i], len(all), false)
		}
	}
	if err != nil {
		return nil, err
	}
	s.runners.set(all)
	return s, nil
}

// checkRoom fails if the topics that it runs would be in next too, and would not fit beside the pipelines of c.
func (s *supervisor) checkRoom(c config.Config, next config.Pipeline) error {
	staysTheSame := !next.Paused && next.TopicPattern == s.settings.TopicPattern && slices.Equal(next.Topics, s.settings.Topics)
	if !staysTheSame || !route.HasTopic(next.Table) {
		return nil
	}
	return fault.Usage(wiring.CheckRoom(c, next, len(s.runners.get())))
}

func (s *supervisor) followsPattern() bool {
	return route.HasTopic(s.settings.Table) && s.settings.TopicPattern != "" && !s.settings.Paused
}

func (s *supervisor) pipelines() (all []*pipeline) {
	for _, r := range s.runners.get() {
		all = append(all, r.current.get())
	}
	return all
}

// current returns the settings with the staging settings that are in force.
func (s *supervisor) current() config.Pipeline {
	settings := s.settings
	settings.Staging = s.staging.get()
	return settings
}

// forTopic returns the runner of one of so many topics. All of a topic that is made later is new.
func (s *supervisor) forTopic(topic string, shares int, isLater bool) (*runner, error) {
	c, settings := wiring.ForTopic(s.config, s.current(), topic, shares)
	if isLater {
		settings.Start = "earliest"
	}
	return newRunner(func() (*pipeline, error) { return newPipeline(c, settings, s.env, s.metrics) })
}

func (s *supervisor) policy() staging.Policy { return wiring.Policy(s.config, s.current()) }

func (s *supervisor) setStaging(next config.Staging) {
	s.staging.set(next)
	s.spreadStaging()
}

// spreadStaging gives the staging settings that are in force to each pipeline that lacks them.
func (s *supervisor) spreadStaging() {
	s.spreading.Lock()
	defer s.spreading.Unlock()
	for _, p := range s.pipelines() {
		if policy := wiring.Policy(p.config, s.current()); policy != p.policy.Get() {
			p.policy.Set(policy)
		}
	}
}

// ownReport is about a pause, or about finding topics. It is shown only while there is something to say.
func (s *supervisor) ownReport() (r report, isShown bool) {
	r.Pipeline, r.Paused = s.settings.Name, s.settings.Paused
	r.noteProblems(s.health)
	if s.isSearching.Load() {
		r.Problem = cmp.Or(r.Problem, errStarting)
	}
	return r, r.Problem != nil || len(s.runners.get()) == 0
}

func (s *supervisor) reports() (all []report) {
	if own, isShown := s.ownReport(); isShown {
		all = append(all, own)
	}
	for _, p := range s.pipelines() {
		all = append(all, p.report())
	}
	return all
}

func (s *supervisor) sum() (sum report) {
	for _, r := range s.reports() {
		sum.add(r)
	}
	return sum
}

func (s *supervisor) problems() []health.Problem {
	problems := s.health.Problems()
	for _, p := range s.pipelines() {
		problems = append(problems, p.health.Problems()...)
	}
	return problems
}

// couldNotStart reports whether none of its pipelines could.
func (s *supervisor) couldNotStart() bool {
	if s.followsPattern() {
		return s.isRefused.Load()
	}
	return !s.settings.Paused && !slices.ContainsFunc(s.pipelines(), func(p *pipeline) bool { return !isSetupError(p.stopped.get()) })
}

// start runs its pipelines until the daemon's contexts end, or it is retired.
func (s *supervisor) start(consuming, writing context.Context, onUnstarted func() bool) {
	consuming, s.stopConsuming = context.WithCancel(consuming)
	writing, s.abandon = context.WithCancel(writing)
	s.onUnstarted, s.done = onUnstarted, make(chan struct{})
	s.metrics.source.set(s)
	go func() {
		defer close(s.done)
		s.err = s.run(consuming, writing)
	}()
}

// retire returns once its pipelines have committed what they hold, or have had their time for that.
func (s *supervisor) retire() {
	defer s.abandon()
	defer time.AfterFunc(lastCommitTimeout, s.abandon).Stop()
	s.stopConsuming()
	<-s.done
}

// run returns once none of its pipelines has anything left to do.
func (s *supervisor) run(consuming, writing context.Context) error {
	if s.settings.Paused {
		s.env.logger.Info("the pipeline is paused", "pipeline", s.settings.Name)
	}
	if s.followsPattern() {
		return s.followPattern(consuming, writing)
	}
	all := s.runners.get()
	errs := make([]error, len(all))
	var group sync.WaitGroup
	for i, r := range all {
		group.Go(func() { errs[i] = s.runOne(consuming, writing, r) })
	}
	group.Wait()
	return errors.Join(errs...)
}

// runOne is [runner.run], and logs why the pipeline stops.
func (s *supervisor) runOne(consuming, writing context.Context, r *runner) error {
	isAlone := len(s.config.Pipelines) == 1 && !route.HasTopic(s.settings.Table)
	err := r.run(consuming, writing, func(p *pipeline, reason error) {
		ends := s.config.UntilCaughtUp || isSetupError(reason) && s.onUnstarted()
		if !ends || !isAlone { // The only pipeline's error is about to be the daemon's, and is said once.
			p.logger.Error("the pipeline has stopped", "reason", reason)
		}
	})
	if err != nil && !isAlone {
		return fmt.Errorf("pipeline %q: %w", r.current.get().settings.Name, err)
	}
	return err
}
