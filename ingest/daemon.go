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

// Daemon runs the pipelines of one config.
type Daemon struct {
	config      config.Config
	hooks       []hooks.Hook
	logger      *slog.Logger
	supervisors []*supervisor
	server      *server

	// stopConsuming asks the pipelines to commit what they hold. abandon gives up on that.
	stopConsuming, abandon context.CancelFunc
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
	d := &Daemon{config: in.Config, logger: cmp.Or(in.Logger, slog.Default()), done: make(chan struct{})}
	d.config.UntilCaughtUp = d.config.UntilCaughtUp || d.config.Until != ""
	d.hooks = slices.SortedFunc(slices.Values(in.Hooks), func(a, b hooks.Hook) int { return strings.Compare(a.Name(), b.Name()) })
	in.Lifecycle.Append(fx.Hook{
		OnStart: func(ctx context.Context) error {
			return d.start(ctx, cmp.Or(in.Registry, newRegistry()), in.Shutdowner)
		},
		OnStop: d.stop,
	})
	return d
}

func (d *Daemon) start(ctx context.Context, registry *prometheus.Registry, shutdowner fx.Shutdowner) (err error) {
	if err := d.config.Validate(); err != nil {
		return err
	}
	brokers, err := wiring.Kafka(d.config, wiring.Health(d.config, d.logger)) // This shows a mistake in their settings now.
	if err != nil {
		return err
	}
	brokers.Close()
	env := environment{stores: realStores, hooks: d.hooks, logger: d.logger, keys: wiring.KeyCache(d.config)}
	for _, settings := range d.config.Pipelines {
		s, err := newSupervisor(d.config, settings, env, registry)
		if err != nil {
			return err
		}
		d.supervisors = append(d.supervisors, s)
	}
	d.server, err = serve(ctx, d.config.Listen, d.routes(registry))
	if err != nil {
		return err
	}
	d.logger.Info("serving metrics and health", "address", d.Addr())

	var consuming, writing context.Context
	writing, d.abandon = context.WithCancel(context.WithoutCancel(ctx))
	consuming, d.stopConsuming = context.WithCancel(writing)
	go func() {
		d.err = d.run(consuming, writing)
		close(d.done)
		if consuming.Err() == nil {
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

// run returns once the daemon has nothing left to do. A pipeline that a fault
// stops does not end it: the others go on, and its reason stays on show. But a
// daemon in which no pipeline could start has only been given wrong settings.
func (d *Daemon) run(consuming, writing context.Context) error {
	var group sync.WaitGroup
	errs := make([]error, len(d.supervisors))
	for i, s := range d.supervisors {
		group.Go(func() { errs[i] = s.run(consuming, writing) })
	}
	group.Wait()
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
	for _, s := range d.supervisors {
		for _, r := range s.reports() {
			all = append(all, r.Status)
		}
	}
	return all
}
