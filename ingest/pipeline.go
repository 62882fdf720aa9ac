package ingest

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/hooks"
	"github.com/qbeast-ingest/qbeast-ingest/internal/chance"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/health"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/retry"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/buffer"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/deadletter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/kafka"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/route"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/share"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/sink"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/deletion"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/keyindex"
	"github.com/qbeast-ingest/qbeast-ingest/internal/upkeep"
	"github.com/qbeast-ingest/qbeast-ingest/internal/wiring"
)

// restartPause is about how long a replica waits before it resumes from the table.
const restartPause = 500 * time.Millisecond

// environment is what a pipeline gets from the program that runs it. A simulation has its own.
type environment struct {
	stores func(config.Config, *health.Account) wiring.Opener
	hooks  []hooks.Hook
	logger *slog.Logger
	// keys is shared by the pipelines. If it is nil, each has its own.
	keys *keyindex.Cache
	// memory is shared by the pipelines. If it is nil, each has its own.
	memory *share.Pool
	// epoch is where the pipelines' beats count from. If it is zero, each has its own.
	epoch time.Time
	// catalog carries the requests to the Iceberg catalog. If it is nil, the network does.
	catalog http.RoundTripper
}

func realStores(c config.Config, account *health.Account) wiring.Opener {
	return wiring.Stores(c, account, 0)
}

// pipeline moves some topics into one table, as one replica among any number.
type pipeline struct {
	config config.Config
	// settings are as the user gave them.
	settings     config.Pipeline
	subscription kafka.Subscription
	start        kafka.Point
	group        string
	policy       *sink.Policy
	tableOptions table.Options

	logger  *slog.Logger
	metrics *metrics
	health  *health.Account
	pool    *share.Pool
	epoch   time.Time
	// memory is its share of the pool while it runs.
	memory *share.Share
	// kafka must be set before the pipeline is run.
	kafka     kafka.Cluster
	openStore wiring.Opener
	store     *store.Retrying

	// inherited are the settings with the table's rules. Only the consuming goroutine uses them.
	inherited config.Pipeline
	// topics is set before destination, and both before consuming starts.
	topics      latest[*offsets.Metadata]
	destination latest[*sink.Destination]
	assigned    latest[[]offsets.Partition]
	// stopped is why it, or the one whose place it takes, has stopped. That stands until it has been set up.
	stopped    latest[error]
	lag        lag
	publishing publishing
	// These are for the status page.
	history *history
	reasons latest[reasons]
}

func newPipeline(c config.Config, settings config.Pipeline, env environment, m *metrics) (_ *pipeline, err error) {
	logger := env.logger.With("pipeline", settings.Name)
	p := &pipeline{config: c, settings: settings, policy: sink.NewPolicy(wiring.Policy(c, settings)), logger: logger, metrics: m, health: wiring.Health(c, logger)}
	p.inherited, p.history, p.openStore = settings, &history{since: time.Now()}, env.stores(c, p.health)
	p.pool, p.epoch = cmp.Or(env.memory, wiring.MemoryPool(c)), cmp.Or(env.epoch, time.Now())
	p.lag.transactions, p.lag.progress = p.health.Check(health.Transaction), p.health.Check(health.Progress)

	var errs [6]error
	var layout record.Layout
	p.subscription, errs[0] = wiring.Subscription(settings)
	p.start, errs[1] = kafka.ParsePoint(settings.Start)
	layout, errs[2] = wiring.Layout(c, settings, nil, nil)
	p.store, errs[3] = p.openStore(route.OwnTable(settings.Table))
	p.tableOptions, errs[4] = wiring.TableOptions(c, settings, logger)
	p.publishing.iceberg, errs[5] = wiring.NewIceberg(c, settings.Iceberg, env.catalog)
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	p.tableOptions.Schema, err = layout.Complete(p.tableOptions.Schema)
	if err != nil {
		return nil, fault.Usage(err)
	}
	if settings.Format != "json" {
		p.tableOptions.Properties[wiring.FormatProperty] = settings.Format
	}
	if column := route.Column(settings.Table); column != "" {
		p.tableOptions.Properties[table.RouteProperty] = column
	}
	p.tableOptions.Hooks, p.tableOptions.OnCommit = append(p.tableOptions.Hooks, env.hooks...), p.reportCommit
	p.tableOptions.KeyCache = cmp.Or(env.keys, p.tableOptions.KeyCache)
	if env.memory != nil {
		p.tableOptions.Borrow = func() (int64, func()) { return p.memory.Rewrite() }
	}
	m.expectHooks(p.tableOptions.Hooks)
	// Two tables must never split one topic between them.
	p.group = cmp.Or(settings.Group, fmt.Sprintf("qbeast-ingest-%.8x", sha256.Sum256([]byte(p.store.Location()))))
	return p, nil
}

// run consumes until consuming ends, and then commits what it holds unless writing has ended too.
func (p *pipeline) run(consuming, writing context.Context) (err error) {
	p.memory = p.pool.Join()
	defer p.memory.Leave()
	if err := p.setUp(consuming); consuming.Err() != nil {
		return nil
	} else if err != nil {
		return &setupError{err}
	}
	goal, err := p.findGoal(consuming)
	if consuming.Err() != nil {
		return nil
	} else if err != nil {
		return &setupError{err}
	}
	p.stopped.set(nil)

	background, stopBackground := context.WithCancel(consuming)
	defer stopBackground()
	var upkeeps errgroup.Group
	finish := make(chan struct{})
	p.startUpkeep(func(u upkeep.Upkeep) { upkeeps.Go(func() error { return u.Run(background, finish) }) })
	p.startPublishing(background)

	err = p.consume(consuming, writing, goal)
	if r := p.destination.get().Route; r != nil && err == nil && consuming.Err() == nil {
		err = r.Sync(consuming) // Tables that this run sent nothing to may be due too.
	}
	if err != nil || consuming.Err() != nil {
		stopBackground()
	} else {
		close(finish)
	}
	if upkeepErr := upkeeps.Wait(); background.Err() == nil {
		err = upkeepErr
	}
	stopBackground()
	err = cmp.Or(err, p.finishPublishing(writing, err == nil && consuming.Err() == nil))
	if fault.IsUsage(err) && !p.destination.get().Table.Snapshot().Exists() {
		return &setupError{err} // An inferred schema shows a wrong column only now.
	}
	return err
}

// startUpkeep starts that of the table and of its dead letters, and later that of each table of a route.
func (p *pipeline) startUpkeep(start func(upkeep.Upkeep)) {
	d := p.destination.get()
	main := upkeep.Upkeep{
		Table: d.Table, Policy: p.policy, Health: p.health, Owns: p.owns, Vacuums: p.vacuums, OnlyIndexes: p.config.UntilCaughtUp,
		Retention: deletion.Retention(p.settings.Retention), RefreshInterval: p.config.Kafka.MetadataInterval, Rewriting: semaphore.NewWeighted(1),
		MaxDeadPercent: p.settings.Key.MaxDeadPercent,
	}
	others := main
	others.RefreshInterval *= 3 // No idle consumer waits for news from them.
	letters := others
	letters.Table, letters.Letters, letters.Retention, letters.Rewriting = d.Letters.Table, d.Letters, deadletter.Retention(p.settings.DeadLetters.MaxAge), nil
	start(main)
	start(letters)
	if d.Route != nil {
		d.Route.OnOpen = func(t *table.Table) {
			routed := others
			routed.Table, routed.Owns = t, func(name string) bool { return p.owns(t.Location() + name) }
			start(routed)
		}
	}
}

// consume runs sessions until one ends for good. Whatever puts a session's
// positions in doubt has the one cure: drop its records, and resume from the table.
func (p *pipeline) consume(consuming, writing context.Context, goal goal) error {
	for {
		err := p.runSession(consuming, writing, goal)
		if err != nil && writing.Err() != nil {
			return errors.New("the last commit was not confirmed in time; nothing is lost, and the next start resumes from the table")
		}
		if !sink.IsRecoverable(err) && !errors.Is(err, kafka.ErrOutOfRange) {
			return err
		}
		p.logger.Warn("dropping uncommitted records, to resume from the table", "cause", err)
		if !retry.Sleep(consuming, chance.Around(restartPause)) {
			return nil
		}
	}
}

// owns reports whether the work of that name falls to this replica.
func (p *pipeline) owns(name string) bool {
	return slices.Contains(p.assigned.get(), upkeep.Owner(name, p.topics.get().Partitions()))
}

func (p *pipeline) vacuums(s *table.Snapshot) bool {
	return p.settings.Vacuum == "always" || p.settings.Vacuum == "auto" && s.IsOurs()
}

func (p *pipeline) reportCommit(c table.Commit) {
	p.metrics.countCommit(c)
	if c.Err == nil {
		level := slog.LevelInfo
		if route.Column(p.settings.Table) != "" && c.Kind == change.Staged { // A route makes one for each table at each flush.
			level = slog.LevelDebug
		}
		p.history.add(c)
		p.logger.Log(context.Background(), level, "committed", "kind", c.Kind, "version", c.Version, "rows", c.Added.Rows, "files", c.Added.Files,
			"size", humanize.IBytes(uint64(c.Added.Bytes)), "took", (c.Writing + c.Committing).Round(time.Millisecond))
	}
	if c.Err == nil && c.Changes.Unavailable > 0 {
		p.logger.Warn("some changes left out a large value, and their keys had no earlier row to take it from; an incremental snapshot of those rows brings it", "values", c.Changes.Unavailable)
	}
}

func (p *pipeline) reportBatch(b *buffer.Batch) {
	p.metrics.countBatch(b)
	p.history.count(b)
	if route.Column(p.settings.Table) != "" {
		p.logger.Info("committed", "kind", "route", "rows", b.Rows.Rows())
	}
	for _, warning := range b.Warnings {
		p.logger.Warn("the records may need other settings", "advice", warning)
	}
	if len(b.Misfits) > 0 {
		p.logger.Warn("some records did not fit; 'qbeast-ingest dead-letters list' says why", "records", len(b.Misfits))
	}
	if expired := deletion.Retention(p.settings.Retention).CountExpired(b.Rows); expired > 0 {
		p.metrics.expired.Add(float64(expired))
		p.logger.Warn("some rows were past retention.max_age when they arrived, and will be deleted; if they should not be, check their times and decode.epoch_unit",
			"rows", expired, "column", p.settings.Retention.Column)
	}
}
