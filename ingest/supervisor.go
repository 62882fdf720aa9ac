package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/health"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/route"
	"github.com/qbeast-ingest/qbeast-ingest/internal/wiring"
	"github.com/qbeast-ingest/qbeast-ingest/staging"
)

// supervisor runs one pipeline of the config. If its table has {topic}, that is a pipeline for each topic, and they share their metrics.
type supervisor struct {
	config   config.Config
	settings config.Pipeline
	env      environment
	metrics  *metrics
	// health has the problems of finding topics, and isSearching is set until they have first been listed.
	health      *health.Account
	isSearching atomic.Bool

	pipelines latest[[]*pipeline]
	staging   latest[config.Staging]
}

func newSupervisor(c config.Config, settings config.Pipeline, env environment, registry prometheus.Registerer) (*supervisor, error) {
	factory := newFactory(registry, settings.Name)
	s := &supervisor{config: c, settings: settings, env: env, metrics: newMetrics(factory), health: wiring.Health(c, env.logger.With("pipeline", settings.Name))}
	s.staging.set(settings.Staging)
	var all []*pipeline
	var err error
	switch most := wiring.MostTopics(c, settings); {
	case !route.HasTopic(settings.Table):
		all = make([]*pipeline, 1)
		all[0], err = newPipeline(c, settings, env, s.metrics)
	case len(settings.Topics) > most:
		err = fault.Usagef("%d topics need a table each, and there is room for %d; %s", len(settings.Topics), most, health.Tables.Advice)
	case s.followsPattern():
		s.isSearching.Store(true)
		_, err = s.forTopic("topic", 1, false) // This shows any mistake in the settings now.
	default:
		all = make([]*pipeline, len(settings.Topics))
		for i := 0; i < len(all) && err == nil; i++ {
			all[i], err = s.forTopic(settings.Topics[i], len(all), false)
		}
	}
	if err != nil {
		return nil, err
	}
	s.pipelines.set(all)
	registerGauges(factory, s.policy, s.sum, s.problems)
	return s, nil
}

func (s *supervisor) followsPattern() bool {
	return route.HasTopic(s.settings.Table) && s.settings.TopicPattern != ""
}

// forTopic returns a pipeline that has one of so many shares of the memory. All of a topic that is made later is new.
func (s *supervisor) forTopic(topic string, shares int, isLater bool) (*pipeline, error) {
	c, settings := wiring.ForTopic(s.config, s.settings, topic, shares)
	settings.Staging = s.staging.get()
	if isLater {
		settings.Start = "earliest"
	}
	return newPipeline(c, settings, s.env, s.metrics)
}

func (s *supervisor) policy() staging.Policy {
	settings := s.settings
	settings.Staging = s.staging.get()
	return wiring.Policy(s.config, settings)
}

func (s *supervisor) setStaging(next config.Staging) {
	s.staging.set(next)
	for _, p := range s.pipelines.get() {
		settings := p.settings
		settings.Staging = next
		p.policy.Set(wiring.Policy(p.config, settings))
	}
}

// ownReport is about finding topics. It is shown only while there is something to say.
func (s *supervisor) ownReport() (r report, isShown bool) {
	r.Pipeline = s.settings.Name
	r.noteProblems(s.health)
	if s.isSearching.Load() {
		r.Problem = cmp.Or(r.Problem, errStarting)
	}
	return r, r.Problem != nil || len(s.pipelines.get()) == 0
}

func (s *supervisor) reports() (all []report) {
	if own, isShown := s.ownReport(); isShown {
		all = append(all, own)
	}
	for _, p := range s.pipelines.get() {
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
	for _, p := range s.pipelines.get() {
		problems = append(problems, p.health.Problems()...)
	}
	return problems
}

// run returns once none of its pipelines has anything left to do.
func (s *supervisor) run(consuming, writing context.Context) error {
	if s.followsPattern() {
		return s.followPattern(consuming, writing)
	}
	all := s.pipelines.get()
	errs := make([]error, len(all))
	var group sync.WaitGroup
	for i, p := range all {
		group.Go(func() { errs[i] = s.runPipeline(consuming, writing, p) })
	}
	group.Wait()
	return errors.Join(errs...)
}

// runPipeline stays through a fault that stops the pipeline, so that the others go on and its reason stays on show.
// It returns an error only if the pipeline could not start, catch up when asked to, or make its last commit.
func (s *supervisor) runPipeline(consuming, writing context.Context, p *pipeline) (err error) {
	isAlone := len(s.config.Pipelines) == 1 && !route.HasTopic(s.settings.Table)
	p.kafka, err = wiring.Kafka(p.config, p.health)
	if err != nil {
		return err
	}
	defer p.kafka.Close()
	err = p.run(consuming, writing)
	_, unstarted := errors.AsType[*setupError](err)
	ends := unstarted || s.config.UntilCaughtUp || consuming.Err() != nil
	if err != nil && (!ends || !isAlone) { // The only pipeline's error is about to be the daemon's, and is said once.
		p.logger.Error("the pipeline has stopped", "reason", err)
	}
	switch {
	case !ends:
		p.watchLag(consuming)
		return nil
	case err != nil && !isAlone:
		return fmt.Errorf("pipeline %q: %w", p.settings.Name, err)
	default:
		return err
	}
}
