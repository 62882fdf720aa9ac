package ingest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/deadletter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/usage"
	"github.com/qbeast-ingest/qbeast-ingest/staging"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// errRejoin ends a session whose partitions or positions are no longer certain.
var errRejoin = errors.New("joining the group again")

// destination is where a pipeline's records go, and how. It outlives sessions.
type destination struct {
	table   *table.Table
	letters *deadletter.Table
	ledger  offsets.Ledger
	layout  staging.Layout
	policy  staging.Policy
	// stopOnMisfit makes a record that does not fit end the pipeline, not become a dead letter.
	stopOnMisfit bool
	breaker      breaker

	// committed hears of each batch that has landed.
	committed func(*staging.Batch)
	// outlast calls a commit until it returns something that trying again would not mend.
	outlast func(context.Context, func() error) error
}

// sink takes the records of a replica's partitions to the table. While one
// batch is being committed the next one fills, and a third has to wait: that
// is the back-pressure. After any error it must be dropped, with all it holds.
// It knows nothing of brokers, and is not safe for concurrent use.
type sink struct {
	*destination
	// landed hears how the commit of each batch ended, on another goroutine.
	landed func(error)

	buffer    *staging.Buffer
	rejects   *deadletter.Batch
	gaps      int64
	positions map[offsets.Partition]*position
	// topicIDs says which topic of each name the positions are in.
	topicIDs map[string]int64
	// lastMisfit describes the latest dead letter, and schemaless why records are still held.
	lastMisfit func() error
	schemaless error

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

func newSink(d *destination, landed func(error)) (*sink, error) {
	s := &sink{
		destination: d, landed: landed, rejects: deadletter.NewBatch(),
		positions: map[offsets.Partition]*position{}, topicIDs: map[string]int64{},
	}
	rows, err := d.layout.Complete(d.table.Schema())
	s.buffer = staging.NewBuffer(d.layout, rows, s.reject)
	return s, usage.Wrap(err)
}

func (s *sink) reject(r *kgo.Record, cause error) error {
	topic, partition, offset := r.Topic, r.Partition, r.Offset
	s.lastMisfit = func() error {
		return fmt.Errorf("the record at topic %s, partition %d, offset %d does not fit: %w", topic, partition, offset, cause)
	}
	if s.stopOnMisfit {
		return fmt.Errorf("%w; to set such records aside and go on, set on_error to dead_letter", s.lastMisfit())
	}
	s.rejects.Add(r, cause)
	return nil
}

// assign takes on partitions, and returns the last offset that the table holds of each.
func (s *sink) assign(ctx context.Context, partitions []offsets.Partition, topicIDs map[string]int64) (map[offsets.Partition]int64, error) {
	if err := s.revoke(ctx, partitions); err != nil {
		return nil, err
	}
	// Their last owner may have died in the middle of a hand-over. This also refreshes the table.
	if err := s.letters.Publish(ctx); err != nil {
		return nil, s.fail(err)
	}
	stored, last := s.table.State().Apps, map[offsets.Partition]int64{}
	for _, p := range partitions {
		last[p] = s.ledger.Last(stored, p)
		s.positions[p], s.topicIDs[p.Topic] = &position{last[p], last[p]}, topicIDs[p.Topic]
	}
	return last, nil
}

// revoke commits what the sink holds, so that the partitions' next owner starts after it.
func (s *sink) revoke(ctx context.Context, partitions []offsets.Partition) error {
	if !slices.ContainsFunc(partitions, func(p offsets.Partition) bool { return s.positions[p] != nil }) {
		return s.err
	}
	if err := s.drain(ctx); err != nil {
		return err
	}
	for _, p := range partitions {
		s.buffer.Forget(p)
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
	if at.consumed != txn.None {
		s.gaps += last - at.consumed - int64(len(records))
	} else if len(records) > 0 {
		s.gaps += last - records[0].Offset + 1 - int64(len(records))
	}
	at.consumed = last
	if misfit := s.buffer.Add(p, records, last); misfit != nil {
		_ = s.drain(ctx) // Its error, if any, is the one that fail returns.
		return s.fail(misfit)
	}
	return nil
}

// fail keeps the first error.
func (s *sink) fail(err error) error {
	if s.err == nil {
		s.err = err
	}
	return s.err
}

// flush starts to commit the buffer, once the batch before it has landed.
func (s *sink) flush(ctx context.Context) error {
	if s.err != nil {
		return s.err
	}
	full, direct := s.policy.IsFull(s.buffer), s.policy.IsDirect(s.buffer)
	batch, stop := s.buffer.Seal(s.table.Schema())
	if s.schemaless = nil; errors.Is(stop, decode.ErrNoColumns) {
		// Not even a dead letter can be committed before there is a table.
		stop = fmt.Errorf("%w; check --format, or give a schema with --schema", stop)
		if s.schemaless = stop; !full {
			stop = nil
		}
	}
	if err := s.wait(); err != nil || batch == nil {
		return s.fail(stop)
	}
	if s.breaker.trips(batch) && stop == nil {
		stop = fmt.Errorf("most records became dead letters in %d flushes in a row; see 'qbeast-ingest dead-letters list', "+
			"mend the producer or the schema, and start again. Most recently, %w", breakerFlushes, s.lastMisfit())
	}

	var moves []offsets.Move
	batch.Gaps, s.gaps = s.gaps, 0
	for p, last := range batch.Last {
		moves = append(moves, offsets.Move{Partition: p, From: s.positions[p].sealed, To: last})
		s.positions[p].sealed = last
	}
	f := flush{s.destination, batch, s.rejects, direct, moves, maps.Clone(s.topicIDs)}
	outcome := make(chan error, 1)
	s.inFlight, s.rejects = outcome, deadletter.NewBatch()
	go func() {
		err := f.commit(ctx)
		if err == nil && full { // A backlog will fill as much again. A trickle should not keep it.
			s.buffer.Reuse(batch)
		}
		s.landed(err)
		outcome <- err
	}()
	if stop != nil {
		_ = s.wait() // Its error, if any, is the one that fail returns.
	}
	return s.fail(stop)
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
