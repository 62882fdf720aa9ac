package share_test

import (
	"math/rand/v2"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/share"
)

const size = 200_000

func join(n int) (all []*share.Share) {
	pool := share.NewPool(size)
	for range n {
		all = append(all, pool.Join())
	}
	return all
}

func TestALonePipelineHasEverything(t *testing.T) {
	all := join(2)
	all[1].Buffer(size)
	all[1].Leave()
	if rewrite, _ := all[0].Rewrite(); all[0].Buffer(0) != size || all[0].Fetches() != size || rewrite != size {
		t.Errorf("it has %d, %d and %d", all[0].Buffer(0), all[0].Fetches(), rewrite)
	}
}

func TestIdlePipelinesKeepOnlyTheirReserves(t *testing.T) {
	all := join(50)
	room := all[0].Buffer(0)
	if room != size-49*1000 || all[0].Fetches() != 4000 {
		t.Errorf("the busy one may buffer %d, and first fetch %d", room, all[0].Fetches())
	}
	if all[0].Buffer(room); all[1].Buffer(0) != 1000 || all[0].Fetches() != room {
		t.Errorf("then another may buffer %d, and the busy one fetch %d", all[1].Buffer(0), all[0].Fetches())
	}
}

func TestOneRewriteAtATimeHasTheUnreservedMemory(t *testing.T) {
	all := join(50)
	first, giveBack := all[0].Rewrite()
	second, giveBackLittle := all[1].Rewrite()
	giveBackLittle()
	third, _ := all[2].Rewrite()
	giveBack()
	if fourth, _ := all[3].Rewrite(); first != size-49*2000 || second != 2000 || third != 2000 || fourth != first {
		t.Errorf("they got %d, %d, %d and %d", first, second, third, fourth)
	}
}

// Whatever the order, the batches stay within the pool, the modest get what they need, and the greedy equal parts.
func TestSharesSettleFairly(t *testing.T) {
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 0))
		all := join(2 + r.IntN(20))
		needs, held := make([]int64, len(all)), make([]int64, len(all))
		for i := range needs {
			needs[i] = []int64{0, r.Int64N(size / int64(len(all))), size}[r.IntN(3)]
		}
		var total int64
		for range 100 * len(all) {
			i := r.IntN(len(all))
			next := min(needs[i], all[i].Buffer(held[i]))
			total, held[i] = total+next-held[i], next
			if all[i].Buffer(next); total > size {
				t.Fatalf("seed %d: they hold %d", seed, total)
			}
		}
		var greedy int64
		for i, need := range needs {
			if need == size && greedy == 0 {
				greedy = held[i]
			}
			if need < size && held[i] != need || need == size && (held[i] != greedy || greedy < size/int64(len(all))) {
				t.Fatalf("seed %d: those that need %v hold %v", seed, needs, held)
			}
		}
	}
}
