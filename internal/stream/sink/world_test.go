package sink_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/cryptotest"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/health"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/json"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/storetest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/buffer"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/deadletter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/sink"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/deletion"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
	"github.com/qbeast-ingest/qbeast-ingest/staging"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

const topic = "events"

var (
	ledger      = offsets.Ledger{App: "app"}
	quiet       = slog.New(slog.DiscardHandler)
	errInjected = errors.New("injected fault")
)

// world is a topic, a consumer group and two stores, on a fake clock.
type world struct {
	t          *testing.T
	policy     staging.Policy
	properties map[string]string
	// maxAge, unless it is 0, expires rows and dead letters.
	maxAge time.Duration
	// main and dead hold the table and its dead letters.
	main, dead *storetest.Memory
	// running counts every goroutine of the world.
	running sync.WaitGroup

	mu     sync.Mutex
	random *rand.Rand
	// log has each partition's entries. A nil one is a gap.
	log [][]*entry
	// records has all that were produced, by their seq.
	records []produced
	// members are the replicas that the group believes in, in order.
	members []*process
}

type entry struct{ value []byte }

// produced is what the model knows of one.
type produced struct {
	partition offsets.Partition
	offset    int64
	// at is the time that it holds, which is never after it was produced.
	at       time.Time
	fate     fate
	deleting deleting
}

// fate is where a record must end, unless it is deleted or expires.
type fate int

const (
	asRow fate = iota
	asLetter
	// asEither is a dead letter that a replay, with other settings, makes a row.
	asEither
)

// simulate runs body in a world of its own. With one thread, all follows from the seed, unless a goroutine is preempted.
func simulate(t *testing.T, seed uint64, body func(*world)) {
	t.Helper()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	cryptotest.SetGlobalRandom(t, seed)
	// Pooled zstd coders hold channels, which must not pass from one bubble to another.
	runtime.GC()
	runtime.GC()
	synctest.Test(t, func(t *testing.T) {
		w := &world{
			t: t, main: storetest.NewMemory(), dead: storetest.NewMemory(),
			policy: staging.Policy{Size: 6000, MaxAge: 20 * time.Second, FlushInterval: 3 * time.Second, BufferSize: 1 << 20},
			random: rand.New(rand.NewPCG(seed, 0)), log: make([][]*entry, 3),
		}
		defer w.running.Wait()
		body(w)
	})
}

func (w *world) intN(n int) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.random.IntN(n)
}

// upTo has nanosecond resolution, so that no two things happen at once.
func (w *world) upTo(d time.Duration) time.Duration { return time.Duration(w.intN(int(d))) + 1 }

// produce appends records that mostly fit. Their times grow, and a few are late, or bring a new field or an absurd price.
func (w *world) produce(count int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for range count {
		seq, partition := len(w.records), w.random.IntN(len(w.log))
		r := produced{partition: offsets.Partition{Topic: topic, Number: int32(partition)}, offset: int64(len(w.log[partition])), at: time.Now().Truncate(time.Millisecond)}
		if w.random.IntN(10) == 0 {
			r.at = r.at.Add(-w.maxAge * time.Duration(w.random.IntN(150)) / 100)
		}
		at, price, extra := fmt.Sprintf("%q", r.at.UTC().Format(time.RFC3339Nano)), fmt.Sprint(w.random.IntN(1000)), ""
		switch roll := w.random.IntN(100); {
		case roll < 3:
			w.log[partition] = append(w.log[partition], nil)
			continue
		case roll < 5:
			w.log[partition] = append(w.log[partition], &entry{})
			continue
		case roll < 10:
			r.fate, price = asLetter, `"free"`
		case roll < 14:
			r.fate, at = asEither, fmt.Sprint(r.at.UnixMilli())
		case roll < 15:
			price = []string{`"NaN"`, "1e300"}[seq%2]
		case roll < 16:
			extra = fmt.Sprintf(`,"extra%d":%d`, seq%3, seq)
		}
		w.records = append(w.records, r)
		w.log[partition] = append(w.log[partition], &entry{fmt.Appendf(nil, `{"seq":%d,"at":%s,"price":%s%s}`, seq, at, price, extra)})
	}
}

func (w *world) fetch(p offsets.Partition, after int64) (records []*kgo.Record) {
	w.mu.Lock()
	defer w.mu.Unlock()
	log := w.log[p.Number]
	for offset := max(after, -1) + 1; offset < int64(len(log)) && len(records) < 40; offset++ {
		if e := log[offset]; e != nil {
			records = append(records, &kgo.Record{Topic: topic, Partition: p.Number, Offset: offset, Value: e.value})
		}
	}
	return records
}

func (w *world) partitions() (all []offsets.Partition) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for number := range w.log {
		all = append(all, offsets.Partition{Topic: topic, Number: int32(number)})
	}
	return all
}

// assignment is what the group would give p now. Unlike Kafka it does not wait
// for the old owner to let go, so two replicas often consume one partition.
func (w *world) assignment(p *process) []offsets.Partition {
	all := w.partitions()
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(all, func(partition offsets.Partition) bool {
		return len(w.members) == 0 || w.members[int(partition.Number)%len(w.members)] != p
	})
}

func (w *world) setMember(p *process, in bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.members = slices.DeleteFunc(w.members, func(m *process) bool { return m == p }); in {
		w.members = append(w.members, p)
	}
}

// process is a program with its own view of the stores, which can be paused or killed.
type process struct {
	*world
	// fault decides what becomes of a store call.
	fault func(*process, storetest.Call, store.Store) storetest.Outcome
	stop  context.CancelFunc
	done  chan struct{}

	// These are guarded by the world's mutex.
	killed      bool
	pausedUntil time.Time
	believed    []offsets.Partition
}

type faults = func(*process, storetest.Call, store.Store) storetest.Outcome

func noFaults(p *process, _ storetest.Call, _ store.Store) storetest.Outcome {
	return storetest.Outcome{Delay: p.upTo(30 * time.Millisecond)}
}

func (w *world) spawn(fault faults, body func(context.Context, *process) error) *process {
	ctx, stop := context.WithCancel(w.t.Context())
	p := &process{world: w, fault: fault, stop: stop, done: make(chan struct{})}
	w.running.Go(func() {
		defer close(p.done)
		defer stop()
		// A command that wakes after a clean-up of the log cannot know how its commit ended.
		if err := body(ctx, p); err != nil && ctx.Err() == nil && !errors.Is(err, txn.ErrUndecided) {
			w.t.Errorf("a process ended: %v", err)
		}
	})
	return p
}

// kill lets nothing more of p reach a store, not even its cleaning up.
func (p *process) kill() {
	p.mu.Lock()
	p.killed = true
	p.mu.Unlock()
	p.stop()
}

func (p *process) pause(d time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pausedUntil = time.Now().Add(d)
}

// awake returns once p is not paused, and reports whether it lives.
func (p *process) awake() bool {
	for {
		p.mu.Lock()
		wait, killed := time.Until(p.pausedUntil), p.killed
		p.mu.Unlock()
		if wait <= 0 {
			return !killed
		}
		time.Sleep(wait + p.upTo(time.Millisecond))
	}
}

func (p *process) store(inner store.Store) store.Store {
	return &store.Retrying{Health: health.NewAccount(quiet, time.Hour).Check(health.Store), Store: storetest.Faulty{Store: inner, Hook: func(_ context.Context, call storetest.Call) storetest.Outcome {
		if !p.awake() {
			return storetest.Outcome{Err: errInjected}
		}
		return p.fault(p, call, inner)
	}}}
}

func (p *process) open(ctx context.Context) (*table.Table, *deadletter.Table, error) {
	main, err := table.Open(ctx, p.store(p.main), table.Options{
		Schema: rowtest.Schema(p.t, "seq:long,at:timestamp,price:double"), BatchSize: 4000, Properties: p.properties,
		Index: qbeast.Settings{Columns: qbeast.Columns{{Name: "at"}, {Name: "price"}}, CubeSize: 40},
	})
	if err != nil {
		return nil, nil, err
	}
	letters, err := deadletter.Open(ctx, p.store(p.dead), main, 1<<20)
	return main, letters, err
}

func (p *process) destination(ctx context.Context) (d *sink.Destination, err error) {
	d = &sink.Destination{
		Ledger: ledger, Layout: record.Layout{Format: json.Format{}, Evolves: true}, Policy: sink.NewPolicy(p.policy),
		Committed: func(*buffer.Batch) {}, Outlast: func(_ context.Context, commit func() error) error { return commit() },
	}
	d.Table, d.Letters, err = p.open(ctx)
	return d, err
}

func (p *process) owns(name string) bool {
	p.awake()
	owner := sink.Owner(name, p.partitions())
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Contains(p.believed, owner)
}

// replica is the daemon's loop, with the world in Kafka's place.
func replica(ctx context.Context, p *process) error {
	d, err := p.destination(ctx)
	if err != nil {
		return err
	}
	upkeep := &sink.Upkeep{
		Destination: d, Logger: failOnError(ctx, p.t), Owns: p.owns, Vacuums: (*table.Snapshot).IsOurs,
		Retention: deletion.Retention{Column: "at", MaxAge: p.maxAge}, LetterAge: p.maxAge,
	}
	p.running.Go(func() { _ = upkeep.Run(ctx, nil) })
	p.setMember(p, true)
	for {
		if err := p.session(ctx, d); ctx.Err() != nil || !sink.IsRecoverable(err) {
			return err
		}
	}
}

func (p *process) session(ctx context.Context, d *sink.Destination) error {
	s, err := sink.New(d, func(error) {})
	if err != nil {
		return err
	}
	defer s.Close()
	for err == nil && ctx.Err() == nil {
		time.Sleep(p.upTo(time.Second))
		// A replica hears of a rebalance late, after a pause too.
		if p.awake() && p.intN(3) == 0 {
			err = p.rebalance(ctx, s, p.assignment(p))
		}
		if err == nil {
			err = p.poll(ctx, s)
		}
		if err == nil {
			_, err = s.FlushIfDue(ctx, time.Now())
		}
	}
	return err
}

func (p *process) rebalance(ctx context.Context, s *sink.Sink, wanted []offsets.Partition) error {
	err := s.Revoke(ctx, slices.DeleteFunc(s.Partitions(), func(have offsets.Partition) bool { return slices.Contains(wanted, have) }))
	if added := slices.DeleteFunc(wanted, s.Has); err == nil && len(added) > 0 {
		_, err = s.Assign(ctx, added, map[string]int64{topic: 7})
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.believed = s.Partitions()
	return err
}

func (p *process) poll(ctx context.Context, s *sink.Sink) error {
	for _, partition := range s.Partitions() {
		if records := p.fetch(partition, s.Last(partition)); len(records) > 0 {
			if err := s.Add(ctx, partition, records, records[len(records)-1].Offset); err != nil {
				return err
			}
		}
	}
	return nil
}

// failOnError returns a logger whose errors fail the test, for as long as ctx lasts.
func failOnError(ctx context.Context, t *testing.T) *slog.Logger {
	t.Helper()
	return slog.New(slog.NewTextHandler(writerFunc(func(line []byte) {
		if ctx.Err() == nil {
			t.Errorf("%s", line)
		}
	}), &slog.HandlerOptions{Level: slog.LevelError}))
}

type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) {
	f(p)
	return len(p), nil
}

// caughtUp reports whether the table has an offset for everything in the log.
func (w *world) caughtUp(stored txn.AppVersions) bool {
	return !slices.ContainsFunc(w.partitions(), func(p offsets.Partition) bool {
		return len(w.fetch(p, ledger.Last(stored, p))) > 0
	})
}
