package ingest

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/hooks"
	"github.com/qbeast-ingest/qbeast-ingest/internal/chance"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/buffer"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/sink"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/deletion"
	"github.com/qbeast-ingest/qbeast-ingest/internal/wiring"
)

// pipeline moves some topics into one table, as one replica among any number.
type pipeline struct {
	config       config.Config
	settings     config.Pipeline
	subscription offsets.Subscription
	start        offsets.Point
	group        string
	layout       record.Layout
	policy       *sink.Policy
	tableOptions table.Options

	logger  *slog.Logger
	metrics *metrics
	store   *store.Retrying
	kafka   *cluster
	// These are the other things that it may be waiting for.
	denial, registry, hooks, waiting *outage

	// survey is set before destination, and both before consuming starts.
	survey      latest[*offsets.Survey]
	destination latest[*sink.Destination]
	assigned    latest[[]offsets.Partition]
	stopped     latest[error]
	// fetched has the records' own times, and surveyed when the brokers were first seen to hold them.
	fetched, surveyed arrivals
	// These are for the status page.
	history history
	reasons latest[reasons]
}

func newPipeline(c config.Config, settings config.Pipeline, embedded []hooks.Hook, logger *slog.Logger, registry prometheus.Registerer) (_ *pipeline, err error) {
	logger = logger.With("pipeline", settings.Name)
	p := &pipeline{
		config: c, settings: settings, policy: sink.NewPolicy(wiring.Policy(c, settings)), logger: logger,
		kafka:    &cluster{outage: newOutage("cannot consume from Kafka", logger), settings: c.Kafka},
		denial:   newOutage("the brokers refuse to be read", logger),
		registry: newOutage("cannot read the schema registry", logger),
		hooks:    newOutage("a hook failed", logger),
		waiting:  newOutage("there is no schema yet", logger),
	}
	p.history.since = time.Now()
	factory := newFactory(registry, settings.Name)
	p.metrics = newMetrics(factory)

	var errs [6]error
	p.subscription, errs[0] = wiring.Subscription(settings)
	p.start, errs[1] = offsets.ParsePoint(settings.Start)
	p.kafka.dial, errs[2] = wiring.Kafka(c)
	p.layout, errs[3] = wiring.Layout(c, settings, p.metrics.countIgnored, p.metrics.countUntyped)
	p.store, errs[4] = wiring.Store(c, settings.Table, logger)
	p.tableOptions, errs[5] = wiring.TableOptions(c, settings, logger)
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	if p.tableOptions.Schema, err = p.layout.Complete(p.tableOptions.Schema); err != nil {
		return nil, fault.Usage(err)
	}
	p.tableOptions.Hooks = append(p.tableOptions.Hooks, embedded...)
	p.metrics.expectHooks(p.tableOptions.Hooks)
	p.tableOptions.OnCommit = p.reportCommit
	// Two tables must never split one topic between them.
	p.group = cmp.Or(settings.Group, fmt.Sprintf("qbeast-ingest-%.8x", sha256.Sum256([]byte(p.store.Location()))))
	registerGauges(factory, p.policy.Get, p.status)
	return p, nil
}

// run consumes until consuming ends, and then commits what it holds unless writing has ended too.
func (p *pipeline) run(consuming, writing context.Context) (err error) {
	defer func() { p.stopped.set(err) }()
	if err := p.setUp(consuming); consuming.Err() != nil {
		return nil
	} else if err != nil {
		return &setupError{err}
	}
	var goal goal
	if p.config.UntilCaughtUp {
		goal = p.survey.get().Extents
	}

	background, stopBackground := context.WithCancel(consuming)
	defer stopBackground()
	upkeep := &sink.Upkeep{
		Destination: p.destination.get(), Logger: p.logger, Owns: p.owns, Vacuums: p.vacuums, OnlyIndexes: p.config.UntilCaughtUp,
		Retention: deletion.Retention(p.settings.Retention), LetterAge: p.settings.DeadLetters.MaxAge,
	}
	finish, upkept := make(chan struct{}), make(chan error, 1)
	go func() { upkept <- upkeep.Run(background, finish) }()

	if err = p.consume(consuming, writing, goal); err != nil || consuming.Err() != nil {
		stopBackground()
	} else {
		close(finish)
	}
	if indexErr := <-upkept; background.Err() == nil {
		err = indexErr
	}
	if fault.IsUsage(err) {
		return &setupError{err} // An inferred schema shows a wrong column only now.
	}
	return err
}

// consume runs sessions until one ends for good. Whatever puts a session's
// positions in doubt has the one cure: drop its records, and resume from the table.
func (p *pipeline) consume(consuming, writing context.Context, goal goal) error {
	for {
		err := p.runSession(consuming, writing, goal)
		if err != nil && writing.Err() != nil {
			return errors.New("the last commit was not confirmed in time; nothing is lost, and the next start resumes from the table")
		}
		if !sink.IsRecoverable(err) {
			return err
		}
		p.logger.Warn("dropping uncommitted records, to resume from the table", "cause", err)
		if !pause(consuming, chance.Around(retryPause/2)) {
			return nil
		}
	}
}

// owns reports whether the work of that name falls to this replica.
func (p *pipeline) owns(name string) bool {
	return slices.Contains(p.assigned.get(), sink.Owner(name, p.survey.get().Partitions()))
}

func (p *pipeline) vacuums(state *table.Snapshot) bool {
	return p.settings.Vacuum == "always" || p.settings.Vacuum == "auto" && state.IsOurs()
}

// outlastHooks repeats a commit for as long as a hook aborts it. A run that is meant to end does not.
func (p *pipeline) outlastHooks(ctx context.Context, commit func() error) (err error) {
	_ = p.hooks.outlast(ctx, func() error { // It returns err or nil.
		err = commit()
		if _, aborted := errors.AsType[*hooks.Error](err); aborted && !p.config.UntilCaughtUp {
			return err
		}
		return nil
	})
	return err
}

func (p *pipeline) reportCommit(c table.Commit) {
	p.metrics.countCommit(c)
	if c.Err == nil {
		p.history.add(c)
		p.logger.Info("committed", "kind", c.Kind, "version", c.Version, "rows", c.Added.Rows, "files", c.Added.Files,
			"size", humanize.IBytes(uint64(c.Added.Bytes)), "took", (c.Writing + c.Committing).Round(time.Millisecond))
	}
}

func (p *pipeline) reportBatch(b *buffer.Batch) {
	p.metrics.countBatch(b)
	for _, warning := range b.Warnings {
		p.logger.Warn("the schema keeps growing", "advice", warning)
	}
	if len(b.Misfits) > 0 {
		p.logger.Warn("some records did not fit; 'qbeast-ingest dead-letters list' says why", "records", len(b.Misfits))
	}
}
