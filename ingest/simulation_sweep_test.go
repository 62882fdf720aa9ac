package ingest

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/storetest"
)

var stride = flag.Int("stride", 13, "distance between the store calls that the sweep fails; 1 fails each")

// flushAndIndex creates the tables with one run, and with another adds to them and indexes the staging area.
func flushAndIndex(ctx context.Context, p *process) error {
	for _, maxAge := range []string{"1h", "1ns"} {
		p.produce(p.random("produce"), 60)
		if err := replica("until_caught_up=true", "staging.max_age="+maxAge)(ctx, p); err != nil {
			return err
		}
	}
	return nil
}

// TestEveryStoreCallFails fails the first store call of a flush and an indexing, then the second, and so on.
func TestEveryStoreCallFails(t *testing.T) {
	for i, fault := range []struct {
		name  string
		lands bool
		then  func(*process)
	}{
		{"fails", false, func(*process) {}},
		{"lands but fails", true, func(*process) {}},
		{"crash before", false, (*process).kill},
		{"crash after", true, (*process).kill},
		{"given up after", true, func(p *process) { p.stop() }},
	} {
		for failing, reached := 1+3*i%*stride, true; reached; failing += *stride {
			reached = false
			t.Run(fmt.Sprintf("%s at call %d", fault.name, failing), func(t *testing.T) {
				simulate(t, 1, func(w *world) {
					calls := 0
					<-w.spawn("swept", func(p *process, random *rand.Rand, call storetest.Call, inner store.Store) storetest.Outcome {
						w.mu.Lock()
						calls++
						hit := calls == failing
						w.mu.Unlock()
						if !hit {
							return noFaults(p, random, call, inner)
						}
						if fault.lands {
							land(call, inner)
						}
						fault.then(p)
						return storetest.Outcome{Err: errInjected}
					}, flushAndIndex).done
					reached = calls >= failing
					if !reached && calls < 20 {
						t.Errorf("only %d calls were swept", calls)
					}
					w.members = nil
					w.produce(w.throw("produce"), 20)
					w.settle()
				})
			})
		}
	}
}
