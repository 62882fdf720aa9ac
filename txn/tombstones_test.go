package txn

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

// churn changes a snapshot at random, and keeps each tombstone that a reader of the log would.
type churn struct {
	*rand.Rand
	snapshot *Snapshot
	live     []*Add
	removed  removes
	// again has the files that may come back, as in a restore.
	again []*Add
}

func (c *churn) commit() {
	version := c.snapshot.Version + 1
	var actions []Action
	add := func(f *Add) {
		c.live, actions = append(c.live, f), append(actions, Action{Add: f})
		delete(c.removed, f.logicalFile())
	}
	var changed []*Add
	for range min(len(c.live), 8) {
		i := c.IntN(len(c.live))
		f := c.live[i]
		remove := &Remove{Path: f.Path, DeletionTimestamp: version, PartitionValues: StringMap{"p": "1"}, DeletionVector: f.DeletionVector}
		c.live, actions, c.removed[f.logicalFile()] = slices.Delete(c.live, i, i+1), append(actions, Action{Remove: remove}), remove
		if c.IntN(2) == 0 {
			c.again = append(c.again, f)
		} else {
			changed = append(changed, &Add{Path: f.Path, DeletionVector: &DeletionVector{"u", fmt.Sprint(version), new(int32(len(changed))), 1, 1}})
		}
	}
	for _, f := range changed {
		add(f)
	}
	if len(c.again) > 100 {
		i := c.IntN(len(c.again) - 8) // Not one that this commit removes.
		add(c.again[i])
		c.again = slices.Delete(c.again, i, i+1)
	}
	for len(c.live) < 50 {
		add(&Add{Path: fmt.Sprintf("a%%20%d-%d", version, len(c.live))})
	}
	c.snapshot.applyCommit(commit{actions: actions})
}

// lastNamed returns what a vacuum learns from tombstones: when each data file and each file of vectors was last needed.
func lastNamed(all []*Remove, live []*Add) map[string]int64 {
	times := map[string]int64{}
	for _, remove := range all {
		times[remove.Path] = max(times[remove.Path], remove.DeletionTimestamp)
		if v := remove.DeletionVector; v != nil {
			times[v.PathOrInlineDV] = max(times[v.PathOrInlineDV], remove.DeletionTimestamp)
		}
	}
	for _, f := range live {
		delete(times, f.Path)
		if v := f.DeletionVector; v != nil {
			delete(times, v.PathOrInlineDV)
		}
	}
	return times
}

func TestBundledTombstonesTellAVacuumAllThatTheLogDoes(t *testing.T) {
	for seed := range uint64(3) {
		c := &churn{Rand: rand.New(rand.NewPCG(seed, 0)), snapshot: newSnapshot(), removed: removes{}}
		for range 6 {
			for range 100 {
				c.commit()
			}
			got := slices.Collect(c.snapshot.Tombstones())
			for _, remove := range got {
				if c.removed[remove.logicalFile()] == nil || remove.PartitionValues["p"] != "1" {
					t.Fatalf("seed %d: the log has no tombstone %+v", seed, remove)
				}
			}
			if !maps.Equal(lastNamed(got, c.live), lastNamed(slices.Collect(maps.Values(c.removed)), c.live)) {
				t.Fatalf("seed %d: the tombstones of version %d differ from the log's", seed, c.snapshot.Version)
			}
		}
		if kept := c.snapshot.tombstones; len(kept.bundles) < 3 || len(kept.loose) > mostLoose {
			t.Errorf("seed %d: there are %d bundles and %d loose tombstones", seed, len(kept.bundles), len(kept.loose))
		}
	}
}

func TestBundlesPassThroughCheckpointsAndExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const files = mostLoose + 1
		s := newTable(t, "delta.deletedFileRetentionDuration=interval 10 minutes")
		l := open(t, s)
		adds := numbered(files)
		must(t, try(t, l, &Transaction{Adds: adds}))
		must(t, try(t, l, &Transaction{Replaces: adds}))
		must(t, try(t, l, &Transaction{Adds: adds[:1]}))
		for _, step := range []struct {
			after time.Duration
			want  int
		}{{39 * time.Minute, files - 1}, {2 * time.Minute, 0}} {
			time.Sleep(step.after)
			must(t, try(t, l, appending(fmt.Sprint("more", l.snapshot.Version))))
			must(t, l.Checkpoint().Write(t.Context()))
			if got := len(slices.Collect(open(t, s).snapshot.Tombstones())); got != step.want {
				t.Errorf("the checkpoint has %d tombstones, want %d", got, step.want)
			}
		}
	})
}

func TestALogThatWritesNoCheckpointForgetsTombstonesByTheStoresClock(t *testing.T) {
	const files = mostLoose + 1
	for isStoreBehind, want := range map[bool]int{false: 0, true: files + 1} {
		synctest.Test(t, func(t *testing.T) {
			s, start := newTable(t), time.Now()
			if isStoreBehind {
				s.Clock = func() time.Time { return start }
			}
			writer, follower := open(t, s), open(t, s)
			adds := numbered(files)
			must(t, try(t, writer, &Transaction{Adds: adds}))
			must(t, try(t, writer, &Transaction{Replaces: adds}))
			must(t, try(t, writer, appending("loose")))
			must(t, try(t, writer, rearranging("loose", "kept")))
			must(t, follower.Refresh(t.Context()))
			time.Sleep(8 * day)
			for i := range commitsPerExpiry + 1 {
				must(t, try(t, writer, appending(fmt.Sprint("later", i))))
			}
			must(t, follower.Refresh(t.Context()))
			for name, l := range map[string]*Log{"writer": writer, "follower": follower} {
				if held := l.snapshot.tombstones.count(); held != want {
					t.Errorf("with the store behind %v, the %s holds %d tombstones, want %d", isStoreBehind, name, held, want)
				}
			}
		})
	}
}

func TestATombstoneOutlastsItsFile(t *testing.T) {
	for retention, want := range map[time.Duration]time.Duration{time.Minute: 31 * time.Minute, 20 * time.Minute: 80 * time.Minute, day: 27 * time.Hour} {
		if got := tombstoneLife(retention); got != want {
			t.Errorf("with a retention of %v it lives %v, want %v", retention, got, want)
		}
	}
}

func numbered(files int) []*Add {
	adds := make([]*Add, files)
	for i := range adds {
		adds[i] = &Add{Path: fmt.Sprint(i)}
	}
	return adds
}

// BenchmarkAWeekOfTombstones gives what a snapshot holds of the files of a flush every ten seconds, and the time to read them.
func BenchmarkAWeekOfTombstones(b *testing.B) {
	const flushes, perMerge = 7 * 24 * 360, 60
	liveHeap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // The second empties the pools.
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	s, random, before := newSnapshot(), rand.New(rand.NewPCG(1, 0)), liveHeap()
	for merge := range flushes / perMerge {
		var text []byte
		for range perMerge {
			text = fmt.Appendf(text, `{"remove":{"path":"staged-%016x%016x.parquet","deletionTimestamp":%d,"partitionValues":{},"size":%d}}`,
				random.Uint64(), random.Uint64(), time.Now().UnixMilli()+int64(merge)*perMerge*10_000, random.IntN(100_000))
		}
		actions, err := decodeActions(text)
		must(b, err)
		s.applyCommit(commit{actions: actions})
		clear(s.changed)
	}
	held := liveHeap() - before
	for b.Loop() {
		if got := len(slices.Collect(s.Tombstones())); got != flushes {
			b.Fatalf("got %d tombstones", got)
		}
	}
	b.ReportMetric(held/(1<<20), "MiB-held")
}
