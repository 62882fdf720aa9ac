package ingest

import (
	"context"
	cryptorand "crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"

	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/health"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/storetest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/deadletter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/route"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/wiring"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

const topic = "events"

var (
	ledger      = offsets.Ledger{App: "qbeast-ingest"}
	errInjected = errors.New("injected fault")
)

// world is a topic, a consumer group and stores, on a fake clock.
type world struct {
	t *testing.T
	*dice
	history *chronicle
	// settings are those of every replica, written as for --set.
	settings []string
	// maxAge, unless it is 0, expires rows and dead letters.
	maxAge time.Duration
	// logRetention is the table's. stallsFirstWriter has whoever creates it stall in the middle of that.
	logRetention      time.Duration
	stallsFirstWriter bool
	// isRouted gives each shop a table of its own.
	isRouted bool
	keying   keying
	// iceberg is nil unless the tables are published.
	iceberg *icebergSide
	// commandConfig is read once, to save time.
	commandConfig func() config.Config
	// running counts every goroutine of the world.
	running sync.WaitGroup

	mu     sync.Mutex
	stores map[string]*storetest.Memory
	// clockError is how far the clocks of the processes are ahead of those of the stores and the producers.
	clockError time.Duration
	processes  int
	// isRestored means that a restore has begun, which may undo any deletion.
	isRestored bool
	// log has each partition's entries, and records all that were produced, by their seq.
	log     [][]entry
	epoch   int32
	records []produced
	// changes take the place of records in a keyed world.
	changes []keyChange
	// members are the replicas that the group believes in, in order.
	members []*process
}

// simulate runs body in a world of its own, in which all follows from the seed. It returns the history.
func simulate(t *testing.T, seed uint64, body func(*world)) string {
	t.Helper()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	w := &world{dice: &dice{seed: seed}, stores: map[string]*storetest.Memory{}, log: make([][]entry, 3), logRetention: 30 * 24 * time.Hour}
	w.commandConfig = sync.OnceValue(func() config.Config { return w.config() })
	system := cryptorand.Reader
	cryptorand.Reader = w.dice
	uuid.SetRand(w.dice)
	defer func() {
		cryptorand.Reader = system
		uuid.SetRand(nil)
		if t.Failed() {
			t.Logf("the history:\n%s", w.history)
		}
	}()
	// Pooled zstd coders hold channels, which must not pass from one bubble to another.
	runtime.GC()
	runtime.GC()
	synctest.Test(t, func(t *testing.T) {
		w.t, w.history = t, &chronicle{start: time.Now()}
		defer w.running.Wait()
		body(w)
	})
	return w.history.String()
}

// trueTime is what the stores and the producers take it to be.
func (w *world) trueTime() time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	return time.Now().Add(-w.clockError)
}

func (w *world) store(location string) *storetest.Memory {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stores[location] == nil {
		w.stores[location] = &storetest.Memory{Name: location, Clock: w.trueTime}
	}
	return w.stores[location]
}

// process is a program with its own view of the world, which can be paused or killed.
type process struct {
	*world
	name  string
	fault faults
	stop  context.CancelFunc
	done  chan struct{}

	// These are guarded by the world's mutex.
	killed      bool
	pausedUntil time.Time
}

// faults decides what becomes of a store call.
type faults func(*process, *rand.Rand, storetest.Call, store.Store) storetest.Outcome

func noFaults(_ *process, random *rand.Rand, _ storetest.Call, _ store.Store) storetest.Outcome {
	return storetest.Outcome{Delay: upTo(random, 30*time.Millisecond)}
}

// program is what a process runs.
type program func(context.Context, *process) error

func (w *world) spawn(name string, fault faults, body program) *process {
	ctx, stop := context.WithCancel(w.t.Context())
	w.mu.Lock()
	w.processes++
	p := &process{world: w, name: fmt.Sprint(name, "-", w.processes), fault: fault, stop: stop, done: make(chan struct{})}
	w.mu.Unlock()
	w.running.Go(func() {
		defer close(p.done)
		defer stop()
		p.note("starts")
		// A command that wakes after a clean-up of the log cannot know how its commit ended.
		if err := body(ctx, p); err != nil && ctx.Err() == nil && !errors.Is(err, txn.ErrUndecided) {
			w.t.Errorf("%s ended: %v", p.name, err)
		}
	})
	return p
}

func (p *process) note(format string, args ...any) { p.history.note(p.name, format, args...) }

func (p *process) random(purpose string) *rand.Rand { return p.throw(p.name + " " + purpose) }

func (p *process) hasEnded() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// kill lets nothing more of p reach a store, not even its cleaning up.
func (p *process) kill() {
	p.mu.Lock()
	p.killed = true
	p.mu.Unlock()
	p.note("is killed")
	p.stop()
}

func (p *process) pause(d time.Duration) {
	p.note("is paused for %s", d)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pausedUntil = time.Now().Add(d)
}

// awake returns once p is not paused, and reports whether it lives.
func (p *process) awake(purpose string) bool {
	for {
		p.mu.Lock()
		wait, killed := time.Until(p.pausedUntil), p.killed
		p.mu.Unlock()
		if wait <= 0 {
			return !killed
		}
		p.note("%s: waits", purpose)
		time.Sleep(wait + upTo(p.random(purpose), time.Millisecond))
	}
}

// opener gives the process its way to the stores.
func (p *process) opener(_ config.Config, account *health.Account) wiring.Opener {
	return func(location string) (*store.Retrying, error) {
		inner := p.store(location)
		hook := func(ctx context.Context, call storetest.Call) storetest.Outcome {
			purpose := fmt.Sprint(call.Op, " ", location, "/", call.Name)
			if !p.awake(purpose) || ctx.Err() != nil {
				return storetest.Outcome{Err: errInjected}
			}
			p.checkDeletion(ctx, call, inner)
			p.checkIcebergKeeps(ctx, call, inner)
			outcome := p.fault(p, p.random(purpose), call, inner)
			p.note("%s: %+v", purpose, outcome)
			return outcome
		}
		return &store.Retrying{Health: account.Check(health.Store), Store: storetest.Faulty{Store: inner, Hook: hook}}, nil
	}
}

// config returns the settings of a replica, changed by others.
func (w *world) config(settings ...string) config.Config {
	var sources config.Sources
	common := []string{
		"kafka.brokers=simulated", "topics=" + topic, "table=" + w.template(), "memory_limit=16MiB", "stuck_after=9999d",
		"index.columns=at,price", "index.cube_size=40", "staging.size=6000", "staging.max_age=20s", "staging.flush_interval=3s",
	}
	for _, setting := range slices.Concat(common, w.settings, w.icebergSettings(), settings) {
		key, value, _ := strings.Cut(setting, "=")
		sources.Overrides = append(sources.Overrides, config.Override{Key: key, Value: value})
	}
	c, err := config.Load(sources)
	if err != nil {
		w.t.Error(err)
	}
	return c
}

// batchSize is so small that rewrites take several passes.
const batchSize = 4000

func (w *world) template() string {
	if w.isRouted {
		return "/lake/{shop}"
	}
	return "/lake/events"
}

// ownTable is the one with the offsets and the dead letters.
func (w *world) ownTable() string { return route.OwnTable(w.template()) }

// tableOf is the one that gets a shop's rows.
func (w *world) tableOf(shop string) string { return strings.Replace(w.template(), "{shop}", shop, 1) }

// replica is the daemon's own pipeline, with the world in the place of Kafka and the stores.
func replica(settings ...string) program {
	return func(ctx context.Context, p *process) error {
		c := p.config(settings...)
		env := environment{stores: p.opener, logger: p.logger(ctx), catalog: p}
		pipeline, err := newPipeline(c, c.Pipelines[0], env, newMetrics(c.Pipelines[0].Name))
		if err != nil {
			return err
		}
		pipeline.kafka = simulatedKafka{p}
		pipeline.tableOptions.Schema, pipeline.tableOptions.BatchSize = rowtest.Schema(p.t, p.fields()), batchSize
		return pipeline.run(ctx, ctx)
	}
}

// open is how a command sees a table.
func (p *process) open(ctx context.Context, location string) (*table.Table, *deadletter.Table, error) {
	c, logger := p.commandConfig(), p.logger(ctx)
	open := p.opener(c, wiring.Health(c, logger))
	objects, _ := open(location)
	main, err := table.OpenDelta(ctx, objects, table.Options{BatchSize: batchSize, Logger: logger})
	if err != nil {
		return nil, nil, err
	}
	letters, err := wiring.DeadLetters(ctx, c, c.Pipelines[0], main, open)
	return main, letters, err
}

// logger writes to the history. For as long as ctx lasts, an error, or any failure of upkeep but the catalog's, fails the test.
func (p *process) logger(ctx context.Context) *slog.Logger {
	withoutTime := func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return a
	}
	return slog.New(slog.NewTextHandler(writerFunc(func(line string) {
		if ctx.Err() != nil {
			return
		}
		p.note("%s", strings.TrimSpace(line))
		isUpkeep := func(c health.Cause) bool {
			return c.Background && c != health.Publishing && strings.Contains(line, c.What)
		}
		if strings.HasPrefix(line, "level=ERROR") || slices.ContainsFunc(health.Causes, isUpkeep) {
			p.t.Errorf("%s: %s", p.name, line)
		}
	}), &slog.HandlerOptions{ReplaceAttr: withoutTime}))
}

type writerFunc func(string)

func (f writerFunc) Write(p []byte) (int, error) {
	f(string(p))
	return len(p), nil
}
