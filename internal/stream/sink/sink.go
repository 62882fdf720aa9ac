// Package sink takes the records of a replica's partitions to its table, exactly once. It knows nothing of brokers.
package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/constraint"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/buffer"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// ErrPositionLost means that a sink no longer knows where its partitions stand.
var ErrPositionLost = errors.New("the positions are in doubt")

// IsRecoverable reports whether err is cured by a new sink, which resumes from the table.
func IsRecoverable(err error) bool {
	return fault.IsAny(err, ErrPositionLost, txn.ErrFenced, txn.ErrUndecided, table.ErrSchemaChanged, change.ErrRulesChanged, buffer.ErrDiverged)
}

// Outcome is how the commit of a batch ended.
type Outcome struct {
	// Landed is the batch if the table has it, and otherwise nil. It is valid only during the call that is given it.
	Landed *buffer.Batch
	// Err, if set, ends the sink.
	Err error
}

// Sink buffers and commits records. While one batch is being committed the next
// one fills, and a third has to wait: that is the back-pressure. After any error
// it commits nothing more. It is not safe for concurrent use.
type Sink struct {
	to      Destination
	onFlush func(Outcome)
	breaker breaker
	// checked is the last snapshot that the positions were held against.
	checked *table.Snapshot
	resets  int64
	// constraints are those that the buffer holds its records to.
	constraints constraint.Set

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
	room     room
	err      error
}

// New returns a sink without partitions. onFlush is called on another goroutine.
func New(to Destination, onFlush func(Outcome)) (*Sink, error) {
	s := &Sink{
		to: to, onFlush: onFlush, resets: offsets.Resets(to.Table.Snapshot().Apps), constraints: to.Table.Constraints(),
		positions: map[offsets.Partition]*position{}, topicIDs: map[string]int64{},
	}
	options := buffer.Options{Layout: to.Layout.For(to.Table), Memory: to.Policy.Get().BufferSize, StopOnMisfit: to.StopOnMisfit, CheckRoute: to.CheckRoute}
	var err error
	s.buffer, err = buffer.New(options, to.Table.Schema())
	if err == nil {
		s.claimRoom()
	}
	return s, fault.Usage(err)
}

// Assign takes on partitions, and returns where the table has each.
func (s *Sink) Assign(ctx context.Context, partitions []offsets.Partition, topicIDs map[string]int64) (map[offsets.Partition]offsets.Position, error) {
	if err := s.Revoke(ctx, partitions); err != nil {
		return nil, err
	}
	// Their last owner may have died in the middle of a hand-over. This also refreshes the table.
	if err := s.to.Letters.Publish(ctx); err != nil {
		return nil, s.fail(err)
	}
	stored, resume := s.to.Table.Snapshot().Apps, map[offsets.Partition]offsets.Position{}
	if err := offsets.CheckResets(stored, s.resets); err != nil {
		return nil, s.fail(err)
	}
	for _, p := range partitions {
		resume[p] = s.to.Ledger.Position(stored, p)
		s.positions[p], s.topicIDs[p.Topic] = &position{sealed: resume[p].Last, consumed: resume[p].Last}, topicIDs[p.Topic]
	}
	return resume, nil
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
		return s.fail(fmt.Errorf("%w: records of %s arrived out of order", ErrPositionLost, p))
	case last <= at.consumed || last < 0:
		return nil
	case at.consumed != txn.None:
		s.gaps += last - at.consumed - int64(len(records))
	case len(records) > 0:
		s.gaps += last - records[0].Offset + 1 - int64(len(records))
	}
	at.consumed = last
	at.noteEpochs(records)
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
	s.claimRoom()
	policy := s.policy()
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
	policy := s.policy()
	held := s.buffer.Measure(policy.Size)
	full, direct := policy.IsFull(held), policy.IsDirect(held)
	if full {
		s.to.Policy.filled.Store(time.Now().UnixNano())
	}
	known := s.to.Table.Schema()
	batch, stop := s.buffer.Seal(known)
	s.more = batch != nil && batch.More
	_, isMisfit := errors.AsType[*buffer.MisfitError](stop)
	s.schemaless = nil
	if errors.Is(stop, decode.ErrNoColumns) {
		// Not even a dead letter can be committed before there is a table.
		stop = fmt.Errorf("%w; check --format, or give a schema with --schema", stop)
		s.schemaless = stop
		if !full {
			stop = nil
		}
	}
	if err := s.wait(); err != nil || batch == nil {
		if isMisfit {
			return s.stopAt(ctx, stop, s.buffer.Schema())
		}
		return s.fail(stop)
	}
	if s.breaker.trips(batch) && stop == nil {
		stop = fmt.Errorf("most records became dead letters in %d flushes in a row; see 'qbeast-ingest dead-letters list', "+
			"and alter the schema, or mend the producer and then pause and resume the pipeline. Most recently, %w", breakerFlushes, batch.Misfits[len(batch.Misfits)-1].Err())
	}

	spent := s.lastFull
	s.lastFull = nil
	if full { // A backlog will fill as much again. A trickle should not keep the memory.
		s.buffer.Expect(batch, spent)
		s.lastFull = batch
	}
	s.room.lastBatch, s.room.sealedAt = batch.Rows.Footprint(), time.Now()
	s.launch(ctx, batch, direct)
	if stop != nil {
		_ = s.wait() // Its error, if any, is the one that fail returns.
	}
	if isMisfit {
		return s.stopAt(ctx, stop, batch.Rows.Schema)
	}
	return s.fail(stop)
}

// launch commits a batch on another goroutine.
func (s *Sink) launch(ctx context.Context, batch *buffer.Batch, direct bool) {
	f := flush{batch, direct, offsets.Progress{Ledger: s.to.Ledger, TopicIDs: maps.Clone(s.topicIDs), Resets: s.resets}}
	for p, last := range batch.Last {
		f.consumed.Moves = append(f.consumed.Moves, s.positions[p].seal(p, last))
	}
	ended := make(chan error, 1)
	batch.Gaps, s.gaps, s.inFlight = s.gaps, 0, ended
	go func() {
		landed, err := s.to.commit(ctx, f)
		if !landed {
			batch = nil
		}
		s.onFlush(Outcome{batch, err})
		ended <- err
	}()
}

// CheckCurrent fails if somebody else has changed the table's rules, or its offsets of the sink's partitions.
// A commit would find that out too, but an idle sink makes none.
func (s *Sink) CheckCurrent() error {
	if len(s.inFlight) > 0 {
		_ = s.wait() // Its error, if any, is returned below.
	}
	now := s.to.Table.Snapshot()
	if s.err != nil || s.inFlight != nil || now == s.checked {
		return s.err
	}
	s.checked = now
	if rules := now.Property(table.RulesProperty); rules != "" && rules != s.to.Rules || !slices.Equal(s.constraints, s.to.Table.Constraints()) {
		return s.fail(change.ErrRulesChanged)
	}
	for _, p := range s.Partitions() {
		if s.to.Ledger.Last(now.Apps, p) != s.positions[p].sealed {
			return s.fail(fmt.Errorf("%w: the table's offset of %s was moved", txn.ErrFenced, p))
		}
	}
	return s.fail(offsets.CheckResets(now.Apps, s.resets))
}

// Schemaless says why the last flush left records with a value in the buffer, or is nil.
func (s *Sink) Schemaless() error {
	if s.schemaless == nil || !s.buffer.HoldsRows() {
		return nil
	}
	return s.schemaless
}

// TakeSkipped is [buffer.Buffer.TakeSkipped].
func (s *Sink) TakeSkipped() (map[offsets.Partition]int64, record.Counts) {
	return s.buffer.TakeSkipped()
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
	_ = s.fail(ErrPositionLost)
}
