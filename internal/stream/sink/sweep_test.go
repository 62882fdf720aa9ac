package sink_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/storetest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/sink"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
)

// flushAndIndex creates the tables with one flush, adds to them with another, and indexes the staging area.
func flushAndIndex(ctx context.Context, p *process) error {
	d, err := p.destination(ctx)
	if err != nil {
		return err
	}
	s, err := sink.New(d, func(error) {})
	if err != nil {
		return err
	}
	defer s.Close()
	err = p.rebalance(ctx, s, p.partitions())
	for i := 0; i < 2 && err == nil; i++ {
		p.produce(60)
		if err = p.poll(ctx, s); err == nil {
			err = s.Drain(ctx)
		}
	}
	if err != nil {
		return err
	}
	_, err = d.Table.Commit(ctx, change.Rewrite{Files: d.Table.Snapshot().StagedFiles()})
	return err
}

// TestEveryStoreCallFails fails the first store call of a flush and an indexing, then the second, and so on.
func TestEveryStoreCallFails(t *testing.T) {
	for _, fault := range []struct {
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
		for failing, reached := 1, true; reached; failing++ {
			reached = false
			t.Run(fmt.Sprintf("%s at call %d", fault.name, failing), func(t *testing.T) {
				simulate(t, 1, func(w *world) {
					calls := 0
					<-w.spawn(func(p *process, call storetest.Call, inner store.Store) storetest.Outcome {
						w.mu.Lock()
						calls++
						hit := calls == failing
						w.mu.Unlock()
						if !hit {
							return noFaults(p, call, inner)
						}
						if fault.lands {
							land(call, inner)
						}
						fault.then(p)
						return storetest.Outcome{Err: errInjected}
					}, flushAndIndex).done
					if reached = calls >= failing; !reached && calls < 20 {
						t.Errorf("only %d calls were swept", calls)
					}
					w.produce(20)
					w.settle()
				})
			})
		}
	}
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
