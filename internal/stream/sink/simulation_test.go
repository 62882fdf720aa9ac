package sink_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/chance"
	"github.com/qbeast-ingest/qbeast-ingest/internal/job/optimize"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/json"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/storetest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/deadletter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/upkeep/vacuum"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

var (
	firstSeed = flag.Uint64("seed", 1, "first seed of the simulation")
	seeds     = flag.Uint64("seeds", 30, "number of seeds")
)

// TestSimulation runs replicas through crashes, pauses, rebalances, store faults, corrections and other writers' commits.
func TestSimulation(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		if !t.Run(fmt.Sprint(seed), func(t *testing.T) { simulate(t, seed, (*world).storm) }) {
			t.Fatalf("seed %d failed; run it again with: go test ./internal/sink -run TestSimulation -seed %[1]d -seeds 1 -count 10", seed)
		}
	}
}

func (w *world) storm() {
	w.policy.Size = []int64{0, 2500, 6000, 1 << 20}[w.intN(4)]
	if w.intN(2) == 0 {
		w.properties = map[string]string{
			"delta.deletedFileRetentionDuration": "interval 5 seconds", "delta.logRetentionDuration": "interval 5 seconds", "delta.checkpointInterval": "3",
		}
	}
	if w.intN(3) == 0 {
		w.maxAge = 2 * time.Minute
	}
	var replicas, others []*process
	for range 1 + w.intN(4) {
		replicas = append(replicas, w.spawn(randomFaults, replica))
		time.Sleep(w.upTo(time.Millisecond))
	}
	for range 30 {
		w.produce(w.intN(25))
		time.Sleep(w.upTo(3 * time.Second))
		i := w.intN(len(replicas))
		switch victim, roll := replicas[i], w.intN(24); {
		case roll < 3 || victim.hasEnded():
			victim.kill()
			w.setMember(victim, false)
			replicas[i], others = w.spawn(randomFaults, replica), append(others, victim)
		case roll < 5:
			w.suspend(victim, w.upTo(30*time.Second))
		case roll < 7:
			w.setMember(victim, true) // It moves to the end, and the partitions are dealt again.
		case roll < 8:
			w.addPartition()
		case roll < 9:
			others = append(others, w.skipMonth(slices.Concat(replicas, others)))
		case roll < 9+len(foreignWriters):
			others = append(others, w.spawn(randomFaults, foreignWriters[roll-9]))
		case roll < 9+len(foreignWriters)+len(corrections):
			others = append(others, w.correct(corrections[roll-9-len(foreignWriters)]))
		}
	}
	for _, p := range append(replicas, others...) {
		p.kill()
	}
	w.running.Wait()
	w.members = nil
	w.settle()
}

func (p *process) hasEnded() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// suspend stops a replica, which the group drops and later takes back.
func (w *world) suspend(p *process, d time.Duration) {
	p.pause(d)
	w.setMember(p, false)
	w.running.Go(func() {
		time.Sleep(d + w.upTo(5*time.Second))
		w.setMember(p, !p.hasEnded())
	})
}

// skipMonth stops everything for longer than any retention. A vacuum then starts, a little ahead of those that wake.
func (w *world) skipMonth(all []*process) *process {
	const month = 31 * 24 * time.Hour
	for _, p := range all {
		p.pause(month + w.upTo(10*time.Second))
	}
	time.Sleep(month)
	return w.spawn(randomFaults, vacuumBoth)
}

func (w *world) addPartition() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.log = append(w.log, nil)
}

// randomFaults is the fault model. A write can fail before it lands, after it lands, or and land later.
func randomFaults(p *process, call storetest.Call, inner store.Store) storetest.Outcome {
	outcome := noFaults(p, call, inner)
	switch roll := p.intN(1000); {
	case roll < 20:
		outcome.Err = errInjected
	case roll < 40:
		outcome.Err, outcome.Lands = errInjected, true
	case roll < 45:
		outcome.Delay = time.Minute // It times out.
	case call.Op != storetest.Create:
	case roll < 65:
		outcome.Err = errInjected
		delay := p.upTo(2 * time.Second)
		p.running.Go(func() {
			time.Sleep(delay)
			land(call, inner)
		})
	case roll < 75:
		outcome.Delay += p.upTo(10 * time.Second)
	case roll < 85: // A shutdown's time runs out while the commit is on its way.
		land(call, inner)
		p.stop()
	}
	return outcome
}

var foreignWriters = []func(context.Context, *process) error{replayLetters, optimizeAll, setProperty, compactForeign, vacuumBoth, vacuumBoth}

func vacuumBoth(ctx context.Context, p *process) error {
	main, letters, err := p.open(ctx)
	if err == nil {
		_, err = vacuum.Vacuum{}.OfLetters(letters).Run(ctx)
	}
	if err == nil {
		_, err = vacuum.Vacuum{Table: main}.Run(ctx)
	}
	return err
}

func replayLetters(ctx context.Context, p *process) error {
	_, letters, err := p.open(ctx)
	if err != nil {
		return err
	}
	replay := deadletter.Replay{Policy: p.policy, Layout: record.Layout{Format: json.Format{EpochUnit: time.Millisecond}}}
	replay.Policy.BufferSize = 2000
	return replay.Run(ctx, letters)
}

func optimizeAll(ctx context.Context, p *process) error {
	main, _, err := p.open(ctx)
	if err != nil {
		return err
	}
	_, _, err = optimize.Job{RoundSize: 8000}.Run(ctx, main, main.Snapshot().Files())
	return err
}

// foreignCommit commits as an engine that knows nothing of Qbeast.
func (p *process) foreignCommit(ctx context.Context, prepare func(store.Store, *txn.Snapshot) (*txn.Transaction, error)) error {
	s := p.store(p.main)
	log, err := txn.Open(ctx, s)
	if err != nil || log.Snapshot().Version < 0 {
		return err
	}
	_, err = log.Commit(ctx, func(snapshot *txn.Snapshot) (*txn.Transaction, error) { return prepare(s, snapshot) })
	return err
}

func setProperty(ctx context.Context, p *process) error {
	return p.foreignCommit(ctx, func(_ store.Store, snapshot *txn.Snapshot) (*txn.Transaction, error) {
		metadata := *snapshot.Metadata
		metadata.Configuration = maps.Clone(metadata.Configuration)
		metadata.Configuration["owner"] = fmt.Sprint(chance.ID())
		return &txn.Transaction{
			Operation: "SET TBLPROPERTIES", Metadata: &metadata,
			Advances: []txn.Advance{{AppID: "spark", From: snapshot.AppVersions().Of("spark"), To: snapshot.Version}},
		}, nil
	})
}

// compactForeign replaces a file with a copy that has no tags.
func compactForeign(ctx context.Context, p *process) error {
	errEmpty := errors.New("there is no file")
	err := p.foreignCommit(ctx, func(s store.Store, snapshot *txn.Snapshot) (*txn.Transaction, error) {
		var old *txn.Add
		for add := range snapshot.Files() {
			if old == nil || add.Path < old.Path {
				old = add
			}
		}
		if old == nil {
			return nil, errEmpty
		}
		data, err := s.Get(ctx, old.Path)
		if err != nil {
			return nil, err
		}
		copied := &txn.Add{Path: fmt.Sprintf("part-%d.parquet", chance.ID()), Size: old.Size, Stats: old.Stats, ModificationTime: time.Now().UnixMilli()}
		return &txn.Transaction{Operation: "OPTIMIZE", Adds: []*txn.Add{copied}, Replaces: []*txn.Add{old}, Rearranges: true}, s.Put(ctx, copied.Path, data)
	})
	if errors.Is(err, errEmpty) || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
