// Package ingest is the daemon: it consumes Kafka topics into Qbeast tables.
//
// A program embeds it by giving fx a [config.Config] and [Module].
package ingest

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/fx"

	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/hooks"
	"github.com/qbeast-ingest/qbeast-ingest/internal/wiring"
)

// Module provides a [*Daemon] and runs it with the application. It needs a
// [config.Config], and uses a [*slog.Logger] and a [*prometheus.Registry] if
// the application has them. When the daemon ends by itself, it shuts the application down.
var Module = fx.Module("ingest", fx.Provide(newDaemon), fx.Invoke(func(*Daemon) {}))

// ProvideHook adds a pre-commit hook to every pipeline. constructor is any that
// fx accepts, and returns a [hooks.Hook]. Such hooks run after those of the config, in the order of their names.
func ProvideHook(constructor any) fx.Option {
	return fx.Provide(fx.Annotate(constructor, fx.As(new(hooks.Hook)), fx.ResultTags(`group:"qbeast-ingest.hooks"`)))
}

// lastCommitTimeout leaves time to leave the group within ten seconds of a stop.
const lastCommitTimeout = 8 * time.Second

// Daemon runs the pipelines of a config, which [Daemon.Reload] can replace.
type Daemon struct {
	hooks    []hooks.Hook
	logger   *slog.Logger
	env      environment
	registry *prometheus.Registry
	server   *server

	// reloading is held through a reload, and guards config.
	reloading sync.Mutex
	config    config.Config
	// supervisors are in the order of the config.
	supervisors latest[[]*supervisor]
	// failedReload is the time of the last reload, if that found a mistake.
	failedReload latest[time.Time]
	// launch starts one for as long as the daemon runs.
	launch func(*supervisor)
	// Once it has been reloaded, a daemon waits for better settings rather than give up.
	isReloaded, hasGivenUp atomic.Bool

	// stopConsuming asks the pipelines to commit what they hold, and closes stopping. abandon gives up on that.
	stopConsuming, abandon context.CancelFunc
	stopping               <-chan struct{}
	done                   chan struct{}
	err                    error
}

type dependencies struct {
	fx.In
	Lifecycle  fx.Lifecycle
	Shutdowner fx.Shutdowner
	Config     config.Config
	Hooks      []hooks.Hook         `group:"qbeast-ingest.hooks"`
	Logger     *slog.Logger         `optional:"true"`
	Registry   *prometheus.Registry `optional:"true"`
}

func newDaemon(in dependencies) *Daemon {
	d := &Daemon{config: in.Config, logger: cmp.Or(in.Logger, slog.Default()), registry: cmp.Or(in.Registry, newRegistry()), done: make(chan struct{})}
	d.config.UntilCaughtUp = d.config.UntilCaughtUp || d.config.Until != ""
	d.hooks = slices.SortedFunc(slices.Values(in.Hooks), func(a, b hooks.Hook) int { return strings.Compare(a.Name(), b.Name()) })
	in.Lifecycle.Append(fx.Hook{
		OnStart: func(ctx context.Context) error { return d.start(ctx, in.Shutdowner) },
		OnStop:  d.stop,
	})
	return d
}

func (d *Daemon) start(ctx context.Context, shutdowner fx.Shutdowner) error {
	d.env = environment{epoch: time.Now(), stores: realStores, hooks: d.hooks, logger: d.logger, keys: wiring.KeyCache(d.config), memory: wiring.MemoryPool(d.config)}
	first, err := d.plan(d.config)
	if err != nil {
		return err
	}
	d.supervisors.set(first.supervisors)
	d.server, err = serve(ctx, d.config.Listen, d.routes())
	if err != nil {
		return err
	}
	d.logger.Info("serving metrics and health", "address", d.Addr())

	var consuming, writing context.Context
	writing, d.abandon = context.WithCancel(context.WithoutCancel(ctx))
	consuming, d.stopConsuming = context.WithCancel(writing)
	d.stopping, d.launch = consuming.Done(), func(s *supervisor) { s.start(consuming, writing, d.giveUpIfNoneStarted) }
	d.apply(first)
	runsOn := !d.config.UntilCaughtUp
	go func() {
		d.err = d.wait(runsOn)
		close(d.done)
		if consuming.Err() == nil || d.hasGivenUp.Load() {
			_ = shutdowner.Shutdown(fx.ExitCode(exitCode(d.err))) // It fails only if the application is already stopping.
		}
	}()
	return nil
}

func exitCode(err error) int {
	if err != nil {
		return 1
	}
	return 0
}

// giveUpIfNoneStarted reports whether it ends the daemon. A pipeline that a fault
// stops does not: the others go on, and its reason stays on show. But a
// daemon in which no pipeline could start has only been given wrong settings.
func (d *Daemon) giveUpIfNoneStarted() bool {
	if d.isReloaded.Load() || slices.ContainsFunc(d.supervisors.get(), func(s *supervisor) bool { return !s.couldNotStart() }) {
		return false
	}
	d.hasGivenUp.Store(true)
	d.stopConsuming()
	return true
}

// wait returns once the daemon has nothing left to do.
func (d *Daemon) wait(runsOn bool) error {
	if runsOn {
		<-d.stopping
		d.reloading.Lock() // One may be under way.
		defer d.reloading.Unlock()
	}
	var errs []error
	for _, s := range d.supervisors.get() {
		<-s.done
		errs = append(errs, s.err)
	}
	return errors.Join(errs...)
}

func (d *Daemon) stop(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, lastCommitTimeout)
	defer cancel()
	context.AfterFunc(ctx, d.abandon)
	d.stopConsuming()
	<-d.done
	return d.server.close()
}

// Addr is the address at which the started daemon serves HTTP.
func (d *Daemon) Addr() string { return d.server.address }

// Wait blocks until the started daemon has ended. It returns what kept a
// pipeline from starting, from catching up when asked to, or from making its last commit.
func (d *Daemon) Wait() error {
	<-d.done
	return d.err
}

// Status describes each pipeline of the started daemon. If each topic has a table of its own, it is a pipeline named NAME/TOPIC.
func (d *Daemon) Status() (all []Status) {
	for _, s := range d.supervisors.get() {
		for _, r := range s.reports() {
			all = append(all, r.Status)
		}
	}
	return all
}
