package ingest

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/internal/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/usage"
	"github.com/qbeast-ingest/qbeast-ingest/internal/wiring"
	"github.com/qbeast-ingest/qbeast-ingest/staging"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

const (
	surveyInterval = 10 * time.Second
	retryPause     = time.Second
)

// pipeline moves some topics into one table, as one replica among any number.
type pipeline struct {
	settings      config.Pipeline
	untilCaughtUp bool
	app           offsets.App
	group         string
	policy        staging.Policy
	tableOptions  table.Options

	logger  *slog.Logger
	metrics *metrics
	store   *store.Retrying
	kafka   *cluster

	// survey is set before table, and both before consuming starts.
	survey   latest[*offsets.Survey]
	table    latest[*table.Table]
	assigned latest[map[offsets.Partition]bool]
	stopped  latest[error]
}

// setupError kept a pipeline from ever working.
type setupError struct{ error }

func (e *setupError) Unwrap() error { return e.error }

func newPipeline(c config.Config, settings config.Pipeline, logger *slog.Logger, registry prometheus.Registerer) (_ *pipeline, err error) {
	logger = logger.With("pipeline", settings.Name)
	p := &pipeline{
		settings: settings, untilCaughtUp: c.UntilCaughtUp, app: offsets.App(settings.AppID),
		logger: logger, kafka: newCluster(c.Kafka, logger),
	}
	if p.store, err = wiring.Store(c, settings, logger); err != nil {
		return nil, err
	}
	if p.tableOptions, err = wiring.TableOptions(c, settings, logger); err != nil {
		return nil, err
	}
	p.tableOptions.OnCommit = p.reportCommit
	p.policy = staging.Policy{
		Size: int64(settings.Staging.Size), MaxAge: settings.Staging.MaxAge, FlushInterval: settings.Staging.FlushInterval,
		BufferSize: min(p.tableOptions.BatchSize, column.MaxSize),
	}
	// Two tables must never split one topic between them.
	p.group = cmp.Or(settings.Group, fmt.Sprintf("qbeast-ingest-%.8x", sha256.Sum256([]byte(p.store.Location()))))
	p.metrics = newMetrics(registry, settings.Name, p.policy, p.status)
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
	if p.untilCaughtUp {
		goal = newGoal(p.survey.get())
	}
	indexing := &indexing{table: p.table.get(), policy: p.policy, logger: p.logger, owns: p.owns}

	background, stopBackground := context.WithCancel(consuming)
	var group sync.WaitGroup
	defer group.Wait()
	defer stopBackground()
	group.Go(func() { p.watchKafka(background) })
	finish, finished := make(chan struct{}), make(chan error, 1)
	group.Go(func() { finished <- indexing.run(background, finish) })

	if err := p.consume(consuming, writing, goal); usage.Is(err) {
		return &setupError{err} // An inferred schema shows a wrong column only now.
	} else if err != nil || consuming.Err() != nil {
		return err
	}
	close(finish)
	if err := <-finished; consuming.Err() == nil {
		return err
	}
	return nil
}

func (p *pipeline) setUp(ctx context.Context) error {
	t, err := table.Open(ctx, p.store, p.tableOptions)
	if err != nil {
		return err
	}
	survey, err := p.kafka.awaitSurvey(ctx, p.settings.Topics)
	if err != nil {
		return err
	}
	if err := store.Probe(ctx, p.store); err != nil {
		return err
	}
	p.survey.set(survey)
	p.table.set(t)
	p.logger.Info("consuming", "topics", p.settings.Topics, "group", p.group, "table", t.Location())
	return nil
}

// consume runs sessions until one ends for good. Whatever puts a session's
// positions in doubt has the one cure: drop its records, and resume from the table.
func (p *pipeline) consume(consuming, writing context.Context, goal goal) error {
	for {
		err := p.runSession(consuming, writing, goal)
		if err != nil && writing.Err() != nil {
			return errors.New("the last commit was not confirmed in time; nothing is lost, and the next start resumes from the table")
		}
		if !isRecoverable(err) {
			return err
		}
		p.logger.Warn("dropping uncommitted records, to read them again", "cause", err)
		if !pause(consuming, retryPause) {
			return nil
		}
	}
}

func isRecoverable(err error) bool {
	return errors.Is(err, txn.ErrFenced) || errors.Is(err, txn.ErrUndecided) || errors.Is(err, table.ErrSchemaChanged) || errors.Is(err, errRejoin)
}

// pause reports whether ctx outlasted d.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

func (p *pipeline) watchKafka(ctx context.Context) {
	for pause(ctx, surveyInterval) {
		if survey, err := p.kafka.survey(ctx, p.settings.Topics); err == nil {
			p.survey.set(survey)
		}
	}
}

func (p *pipeline) reportCommit(c table.Commit) {
	p.metrics.countCommit(c)
	if c.Err == nil {
		p.logger.Info("committed", "kind", c.Kind, "version", c.Version, "rows", c.Added.Rows, "files", c.Added.Files,
			"size", humanize.IBytes(uint64(c.Added.Bytes)), "took", (c.Writing + c.Committing).Round(time.Millisecond))
	}
}

// describe names the pipeline in err, if it is one of many.
func (p *pipeline) describe(err error, many bool) error {
	if err != nil && many {
		return fmt.Errorf("pipeline %q: %w", p.settings.Name, err)
	}
	return err
}
