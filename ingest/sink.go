package ingest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/staging"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// errRejoin ends a session whose partitions or positions are no longer certain.
var errRejoin = errors.New("joining the group again")

// sink takes the records of a replica's partitions to the table. While one
// batch is being committed the next one fills, and a third has to wait: that
// is the back-pressure. After any error it must be dropped, with all it holds.
// It knows nothing of brokers, and is not safe for concurrent use.
type sink struct {
	table  *table.Table
	app    offsets.App
	policy staging.Policy
	// committed hears of each batch that has landed, and failed of one that has not. Both are called concurrently.
	committed func(*staging.Batch)
	failed    func(error)

	buffer    *staging.Buffer
	positions map[offsets.Partition]*position
	// inFlight yields the outcome of the batch being committed, if there is one.
	inFlight chan error
	err      error
}

// position is two last offsets of a partition. Either may be [txn.None].
type position struct {
	// sealed is what the table will hold once the batch in flight has landed.
	sealed int64
	// consumed counts the buffer too.
	consumed int64
}

// assign takes on partitions, and returns the last offset that the table holds of each.
func (s *sink) assign(ctx context.Context, partitions []offsets.Partition) (map[offsets.Partition]int64, error) {
	if err := s.revoke(ctx, partitions); err != nil {
		return nil, err
	}
	state, err := s.table.Refresh(ctx)
	if err != nil {
		return nil, err
	}
	if s.buffer == nil {
		s.buffer, s.positions = staging.NewBuffer(s.table.Schema()), map[offsets.Partition]*position{}
	}
	stored := map[offsets.Partition]int64{}
	for _, p := range partitions {
		stored[p] = state.Apps.Of(s.app.Offset(p))
		s.positions[p] = &position{stored[p], stored[p]}
	}
	return stored, nil
}

// revoke commits what the sink holds, so that the partitions' next owner starts after it.
func (s *sink) revoke(ctx context.Context, partitions []offsets.Partition) error {
	if !slices.ContainsFunc(partitions, func(p offsets.Partition) bool { return s.positions[p] != nil }) {
		return s.err
	}
	if err := s.drain(ctx); err != nil {
		return err
	}
	if _, holding := s.policy.FlushAt(s.buffer); holding {
		return s.fail(fmt.Errorf("%w: partitions moved before a record gave the table a schema", errRejoin))
	}
	for _, p := range partitions {
		delete(s.positions, p)
	}
	return nil
}

// add buffers records, which account for a partition's offsets up to last.
func (s *sink) add(ctx context.Context, p offsets.Partition, records []*kgo.Record, last int64) error {
	at := s.positions[p]
	switch {
	case s.err != nil:
		return s.err
	case at == nil || len(records) > 0 && records[0].Offset <= at.consumed:
		return s.fail(fmt.Errorf("%w: records of %s arrived out of turn", errRejoin, p))
	case last <= at.consumed || last < 0:
		return nil
	}
	at.consumed = last
	if misfit := s.buffer.Add(p, records, last); misfit != nil {
		return s.stopAt(ctx, misfit)
	}
	return nil
}

// stopAt commits what came before a record that cannot be taken.
func (s *sink) stopAt(ctx context.Context, cause error) error {
	if err := s.drain(ctx); err != nil {
		return err
	}
	return s.fail(cause)
}

func (s *sink) fail(err error) error {
	if s.err == nil {
		s.err = err
	}
	return s.err
}

// flush starts to commit the buffer, once the batch before it has landed.
func (s *sink) flush(ctx context.Context) error {
	if s.err != nil || s.buffer == nil {
		return s.err
	}
	kind := table.Stage
	if s.policy.IsDirect(s.buffer) {
		kind = table.Direct
	}
	batch, misfit := s.buffer.Seal(s.table.Schema())
	if err := s.wait(); err != nil || batch == nil {
		return s.fail(misfit)
	}

	var advances []txn.Advance
	for _, p := range slices.SortedFunc(maps.Keys(batch.Last), offsets.Compare) {
		advances = append(advances, txn.Advance{AppID: s.app.Offset(p), From: s.positions[p].sealed, To: batch.Last[p]})
		s.positions[p].sealed = batch.Last[p]
	}
	outcome := make(chan error, 1)
	s.inFlight = outcome
	go func() { outcome <- s.commit(ctx, kind, batch, advances) }()
	if misfit != nil {
		_ = s.wait() // Its error, if any, is the one that fail returns.
	}
	return s.fail(misfit)
}

func (s *sink) commit(ctx context.Context, kind table.Kind, batch *staging.Batch, advances []txn.Advance) error {
	if _, err := s.table.Append(ctx, kind, batch.Rows, advances); err != nil {
		s.failed(err)
		return err
	}
	s.committed(batch)
	if kind == table.Direct { // A backlog will fill as much again. A trickle should not keep it.
		s.buffer.Reuse(batch)
	}
	return nil
}

// wait returns once no batch is in flight.
func (s *sink) wait() error {
	if s.inFlight == nil {
		return s.err
	}
	err := <-s.inFlight
	s.inFlight = nil
	return s.fail(err)
}

// drain commits everything that can be.
func (s *sink) drain(ctx context.Context) error {
	if err := s.flush(ctx); err != nil {
		return err
	}
	return s.wait()
}
