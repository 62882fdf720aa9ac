// Package sink takes the records of a replica's partitions to its table,
// exactly once. It knows nothing of brokers, so a simulation can run it whole.
package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/buffer"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/deadletter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// ErrAdrift means that a sink's positions are no longer certain.
var ErrAdrift = errors.New("the positions are in doubt")

// IsRecoverable reports whether err is cured by a new sink, which resumes from the table.
func IsRecoverable(err error) bool {
	return slices.ContainsFunc(
		[]error{ErrAdrift, txn.ErrFenced, txn.ErrUndecided, table.ErrSchemaChanged, buffer.ErrDiverged},
		func(cause error) bool { return errors.Is(err, cause) })
}

// Destination is where a pipeline's records go, and how. It outlives its sinks, of which it has one at a time.
type Destination struct {
	Table   *table.Table
	Letters *deadletter.Table
	Ledger  offsets.Ledger
	Layout  record.Layout
	Policy  *Policy
	// StopOnMisfit makes a record that does not fit an error, not a dead letter.
	StopOnMisfit bool

	// Committed hears of each batch that has landed.
	Committed func(*buffer.Batch)
	// Outlast calls a commit until it returns something that trying again would not mend.
	Outlast func(context.Context, func() error) error

	breaker breaker
	// filled is when, in Unix nanoseconds, a buffer last filled before its flush was due.
	filled atomic.Int64
}

func (d *Destination) hasBacklog() bool {
	return time.Since(time.Unix(0, d.filled.Load())) < d.Policy.Get().FlushInterval
}

// Sink buffers and commits records. While one batch is being committed the next
// one fills, and a third has to wait: that is the back-pressure. After any error
// it commits nothing more. It is not safe for concurrent use.
type Sink struct {
	to     *Destination
	landed func(error)

	buffer *buffer.Buffer
	gaps   int64
	// more says that the last batch had no room for all the buffer's records.
	more bool
	// schemaless is why records are still held.
	schemaless error

	positions map[offsets.Partition]*position
	// topicIDs says which topic of each name the positions are in.
	topicIDs map[string]int64

	// inFlight yields the outcome of the batch being committed, if there is one.
	inFlight chan error
	// lastFull is the last batch, if it filled the buffer.
	lastFull *buffer.Batch
	err      error
}

// position is two last offsets of a partition. Either may be [txn.None].
type position struct {
	// sealed is what the table will hold once the batch in flight has landed.
	sealed int64
	// consumed counts the buffer too.
	consumed int64
}

// New returns a sink without partitions. landed hears how the commit of each batch ended, on another goroutine.
func New(to *Destination, landed func(error)) (*Sink, error) {
	s := &Sink{
		to: to, landed: landed,
		positions: map[offsets.Partition]*position{}, topicIDs: map[string]int64{},
	}
	state := to.Table.Snapshot()
	options := buffer.Options{Layout: to.Layout, Memory: to.Policy.Get().BufferSize, StopOnMisfit: to.StopOnMisfit}
	options.Layout.NoTimestampNTZ = state.NoTimestampNTZ
	var err error
	s.buffer, err = buffer.New(options, to.Table.Schema())
	return s, fault.Usage(err)
}

// Assign takes on partitions, and returns the last offset that the table holds of each.
func (s *Sink) Assign(ctx context.Context, partitions []offsets.Partition, topicIDs map[string]int64) (map[offsets.Partition]int64, error) {
	if err := s.Revoke(ctx, partitions); err != nil {
		return nil, err
	}
	// Their last owner may have died in the middle of a hand-over. This also refreshes the table.
	if err := s.to.Letters.Publish(ctx); err != nil {
		return nil, s.fail(err)
	}
	stored, last := s.to.Table.Snapshot().Apps, map[offsets.Partition]int64{}
	for _, p := range partitions {
		last[p] = s.to.Ledger.Last(stored, p)
		s.positions[p], s.topicIDs[p.Topic] = &position{last[p], last[p]}, topicIDs[p.Topic]
	}
	return last, nil
}

// Revoke commits what the sink holds, so that the partitions' next owner starts after it.
func (s *Sink) Revoke(ctx context.Context, partitions []offsets.Partition) error {
	if !slices.ContainsFunc(partitions, s.Has) {
		return s.err
	}
	if err := s.Drain(ctx); err != nil {
		return err
	}
	for _, p := range partitions {
		s.buffer.Forget(p)
		delete(s.positions, p)
	}
	return nil
}

// Has reports whether p is assigned.
func (s *Sink) Has(p offsets.Partition) bool { return s.positions[p] != nil }

// Partitions lists those that are assigned, in order.
func (s *Sink) Partitions() []offsets.Partition {
	return slices.SortedFunc(maps.Keys(s.positions), offsets.Compare)
}

// Last is the last offset of p that the sink has taken or, if p is another's, that the table holds.
func (s *Sink) Last(p offsets.Partition) int64 {
	if at := s.positions[p]; at != nil {
		return at.consumed
	}
	return s.to.Ledger.Last(s.to.Table.Snapshot().Apps, p)
}

// NoteEarliest says where p's log starts, so that a gap before the first record ever consumed is counted too.
func (s *Sink) NoteEarliest(p offsets.Partition, offset int64) {
	if at := s.positions[p]; at != nil && at.consumed == txn.None {
		at.consumed = offset - 1
	}
}

// Add takes over records, which account for a partition's offsets up to last.
func (s *Sink) Add(ctx context.Context, p offsets.Partition, records []*kgo.Record, last int64) error {
	at := s.positions[p]
	switch {
	case s.err != nil:
		return s.err
	case at == nil || len(records) > 0 && records[0].Offset <= at.consumed:
		return s.fail(fmt.Errorf("%w: records of %s arrived out of turn", ErrAdrift, p))
	case last <= at.consumed || last < 0:
		return nil
	case at.consumed != txn.None:
		s.gaps += last - at.consumed - int64(len(records))
	case len(records) > 0:
		s.gaps += last - records[0].Offset + 1 - int64(len(records))
	}
	at.consumed = last
	if s.buffer.Add(p, records, last) != nil {
		return s.Drain(ctx)
	}
	return nil
}

// stopAt fails with a record that did not fit tried, unless the table has been altered since, perhaps to take that very record.
func (s *Sink) stopAt(ctx context.Context, misfit error, tried *schema.Schema) error {
	state, _ := s.to.Table.Refresh(ctx)
	return s.fail(cmp.Or(state.CheckFits(tried), fmt.Errorf("%w; to set such records aside and go on, set on_error to dead_letter", misfit)))
}

// fail keeps the first error.
func (s *Sink) fail(err error) error {
	if s.err == nil {
		s.err = err
	}
	return s.err
}

// FlushIfDue returns when the next flush is due, or latest if that is sooner.
func (s *Sink) FlushIfDue(ctx context.Context, latest time.Time) (next time.Time, err error) {
	policy := s.to.Policy.Get()
	for err == nil && policy.IsFlushDue(s.buffer.Measure(policy.Size), time.Now()) {
		err = s.Flush(ctx)
		if !s.more {
			break
		}
	}
	if at, holding := policy.FlushAt(s.buffer.Measure(policy.Size)); holding && at.Before(latest) {
		return at, err
	}
	return latest, err
}

// Flush starts to commit the buffer, once the batch before it has landed.
func (s *Sink) Flush(ctx context.Context) error {
	if s.err != nil {
		return s.err
	}
	policy := s.to.Policy.Get()
	held := s.buffer.Measure(policy.Size)
	full, direct := policy.IsFull(held), policy.IsDirect(held)
	if full {
		s.to.filled.Store(time.Now().UnixNano())
	}
	known := s.to.Table.Schema()
	batch, stop := s.buffer.Seal(known)
	s.more = batch != nil && batch.More
	_, isMisfit := errors.AsType[*buffer.MisfitError](stop)
	if s.schemaless = nil; errors.Is(stop, decode.ErrNoColumns) {
		// Not even a dead letter can be committed before there is a table.
		stop = fmt.Errorf("%w; check --format, or give a schema with --schema", stop)
		if s.schemaless = stop; !full {
			stop = nil
		}
	}
	if err := s.wait(); err != nil || batch == nil {
		if isMisfit {
			return s.stopAt(ctx, stop, s.buffer.Schema())
		}
		return s.fail(stop)
	}
	if s.to.breaker.trips(batch) && stop == nil {
		stop = fmt.Errorf("most records became dead letters in %d flushes in a row; see 'qbeast-ingest dead-letters list', "+
			"mend the producer or the schema, and start again. Most recently, %w", breakerFlushes, batch.Misfits[len(batch.Misfits)-1].Err())
	}

	f := flush{to: s.to, batch: batch, direct: direct, topicIDs: maps.Clone(s.topicIDs)}
	for p, last := range batch.Last {
		f.moves = append(f.moves, offsets.Move{Partition: p, From: s.positions[p].sealed, To: last})
		s.positions[p].sealed = last
	}
	spent := s.lastFull
	if s.lastFull = nil; full { // A backlog will fill as much again. A trickle should not keep the memory.
		s.buffer.Expect(batch, spent)
		s.lastFull = batch
	}
	outcome := make(chan error, 1)
	batch.Gaps, s.gaps, s.inFlight = s.gaps, 0, outcome
	go func() {
		err := f.commit(ctx)
		s.landed(err)
		outcome <- err
	}()
	if stop != nil {
		_ = s.wait() // Its error, if any, is the one that fail returns.
	}
	if isMisfit {
		return s.stopAt(ctx, stop, batch.Rows.Schema)
	}
	return s.fail(stop)
}

// Schemaless says why the last flush left records with a value in the buffer, or is nil.
func (s *Sink) Schemaless() error {
	if s.schemaless == nil || !s.buffer.HoldsRows() {
		return nil
	}
	return s.schemaless
}

// wait returns once no batch is in flight.
func (s *Sink) wait() error {
	if s.inFlight == nil {
		return s.err
	}
	err := <-s.inFlight
	s.inFlight = nil
	return s.fail(err)
}

// Drain commits everything that can be.
func (s *Sink) Drain(ctx context.Context) error {
	for more := true; more; more = s.more {
		if err := s.Flush(ctx); err != nil {
			return err
		}
	}
	return s.wait()
}

// Close waits for the batch in flight, and drops the buffer. How that batch ended is in the table.
func (s *Sink) Close() {
	_ = s.wait()
	_ = s.fail(ErrAdrift)
}
