package ingest

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/storetest"
)

var (
	firstSeed = flag.Uint64("seed", 1, "first seed of the simulation")
	seeds     = flag.Uint64("seeds", 12, "number of seeds")
)

// TestSimulation runs the daemon's pipeline through crashes, pauses, rebalances, store faults, wrong clocks, commands and other writers' commits.
func TestSimulation(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		if !t.Run(fmt.Sprint(seed), func(t *testing.T) { simulate(t, seed, (*world).storm) }) {
			t.Fatalf("seed %d failed; run it again with: go test ./ingest -run 'TestSimulation$' -seed %[1]d -seeds 1", seed)
		}
	}
}

func TestASeedGivesOneHistory(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+max(*seeds/6, 1); seed++ {
		first, second := strings.Split(simulate(t, seed, (*world).storm), "\n"), strings.Split(simulate(t, seed, (*world).storm), "\n")
		for i := range min(len(first), len(second)) {
			if first[i] != second[i] {
				t.Fatalf("seed %d: after\n%s\none run has\n%s\nand another\n%s", seed, strings.Join(first[max(i-20, 0):i], "\n"), first[i], second[i])
			}
		}
		if len(first) != len(second) || len(first) < 100 {
			t.Fatalf("seed %d: the histories have %d and %d lines", seed, len(first), len(second))
		}
	}
}

func (w *world) chooseSettings(random *rand.Rand) {
	w.settings = []string{"staging.size=" + []string{"0", "2500", "6000", "1MiB"}[random.IntN(4)]}
	if roll := random.IntN(4); roll < 3 {
		w.settings = append(w.settings, "table_properties.delta.checkpointInterval=3")
		if roll < 2 {
			w.logRetention = 5 * time.Second
			w.settings = append(w.settings,
				"table_properties.delta.deletedFileRetentionDuration=interval 5 seconds", "table_properties.delta.logRetentionDuration=interval 5 seconds")
		}
	}
	if random.IntN(3) == 0 {
		w.maxAge = 2 * time.Minute
		w.settings = append(w.settings, "retention.column=at", "retention.max_age=2m", "dead_letters.max_age=2m")
	}
	if random.IntN(4) == 0 {
		w.settings = append(w.settings, "partition_by=shop")
	}
	w.stallsFirstWriter, w.isRouted = random.IntN(3) == 0, random.IntN(3) == 0
	w.chooseKey()
	w.chooseIceberg()
	w.history.note("world", "writes %s with the settings %q", w.template(), w.settings)
}

func (w *world) storm() {
	random := w.throw("storm")
	w.chooseSettings(random)
	var replicas, others []*process
	for range 1 + random.IntN(4) {
		replicas = append(replicas, w.spawn("replica", randomFaults, replica()))
		time.Sleep(upTo(random, time.Millisecond))
	}
	for range 30 {
		w.produce(random, random.IntN(25))
		time.Sleep(upTo(random, 3*time.Second))
		i := random.IntN(len(replicas))
		switch victim, roll := replicas[i], random.IntN(50); {
		case roll < 6 || victim.hasEnded():
			victim.kill()
			w.setMember(victim, false)
			// Some come back with other rules, which make the same rows.
			replicas[i], others = w.spawn("replica", randomFaults, replica(fmt.Sprint("limits.nesting=", 64-random.IntN(2)))), append(others, victim)
		case roll < 10:
			victim.suspend(upTo(random, 30*time.Second))
		case roll < 14:
			w.setMember(victim, true) // It moves to the end, and the partitions are dealt again.
		case roll < 16:
			w.addPartition()
		case roll < 18:
			others = append(others, w.skipMonth(random, slices.Concat(replicas, others)))
		case roll < 19:
			others = append(others, w.setClocksAhead(random, slices.Concat(replicas, others)))
		case roll < 19+2*len(commands):
			others = append(others, w.runCommand(random, commands[(roll-19)/2]))
		}
	}
	for _, p := range append(replicas, others...) {
		p.kill()
	}
	w.running.Wait()
	w.members = nil
	w.settle()
}

// suspend stops a replica, which the group drops and later takes back.
func (p *process) suspend(d time.Duration) {
	p.pause(d)
	p.setMember(p, false)
	back := d + upTo(p.random("suspend"), 5*time.Second)
	p.running.Go(func() {
		time.Sleep(back)
		p.setMember(p, !p.hasEnded())
	})
}

// skipMonth stops everything for longer than any retention. A vacuum then starts, a little ahead of those that wake.
func (w *world) skipMonth(random *rand.Rand, all []*process) *process {
	sleepThrough(random, all, 31*24*time.Hour)
	return w.runCommand(random, command{"vacuum", vacuumBoth})
}

// setClocksAhead has the clocks of all processes jump by a year, while for the stores and the producers no time passes.
func (w *world) setClocksAhead(random *rand.Rand, all []*process) *process {
	const year = 365 * 24 * time.Hour
	sleepThrough(random, all, time.Minute+time.Second) // Calls that are on their way have ended by then.
	for _, p := range all {
		p.pause(year + upTo(random, 10*time.Second))
	}
	time.Sleep(year)
	w.mu.Lock()
	w.clockError += year
	w.mu.Unlock()
	w.history.note("world", "has set the clocks of the processes a year ahead")
	return w.runCommand(random, command{"vacuum", vacuumBoth})
}

func sleepThrough(random *rand.Rand, all []*process, d time.Duration) {
	for _, p := range all {
		p.pause(d + upTo(random, 10*time.Second))
	}
	time.Sleep(d)
}

// randomFaults is the fault model. A write can fail before it lands, after it lands, or and land later.
func randomFaults(p *process, random *rand.Rand, call storetest.Call, inner store.Store) storetest.Outcome {
	outcome := noFaults(p, random, call, inner)
	switch roll := random.IntN(1000); {
	case p.isFirstCommit(call, inner): // The others pass the first checkpoint before it hears how that went.
		if roll < 700 {
			land(call, inner)
		}
		p.suspend(upTo(random, time.Minute))
		outcome.Err = errInjected
	case roll < 20:
		outcome.Err = errInjected
	case roll < 40:
		outcome.Err, outcome.Lands = errInjected, true
	case roll < 45:
		outcome.Delay = time.Minute // It times out.
	case call.Op != storetest.Create:
	case roll < 65:
		outcome.Err = errInjected
		delay := upTo(random, 2*time.Second)
		p.running.Go(func() {
			time.Sleep(delay)
			land(call, inner)
		})
	case roll < 75:
		outcome.Delay += upTo(random, 10*time.Second)
	case roll < 85: // A shutdown's time runs out while the commit is on its way.
		land(call, inner)
		p.note("gives up")
		p.stop()
	}
	return outcome
}

// isFirstCommit is true at most once, and only if the first writer is to stall.
func (w *world) isFirstCommit(call storetest.Call, inner store.Store) (isFirst bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stallsFirstWriter && call.Op == storetest.Create && call.Name == "_delta_log/00000000000000000000.json" && inner.Location() == w.ownTable() {
		isFirst, w.stallsFirstWriter = true, false
	}
	return isFirst
}

// land applies a write whatever becomes of its caller. A Create may lose.
func land(call storetest.Call, s store.Store) {
	switch ctx := context.Background(); call.Op {
	case storetest.Put:
		_ = s.Put(ctx, call.Name, call.Data)
	case storetest.Create:
		_ = s.Create(ctx, call.Name, call.Data)
	case storetest.Delete:
		_ = s.Delete(ctx, call.Name)
	}
}
