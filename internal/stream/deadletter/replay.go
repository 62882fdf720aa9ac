package deadletter

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/retry"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/buffer"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/staging"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// Replay moves the letters that fit now into the main table, and gives the others their new reasons.
type Replay struct {
	Layout record.Layout
	Policy staging.Policy
	// Takes, unless nil, chooses the topics whose letters Layout is for.
	Takes func(topic string) bool
	// Route is set if the main table is a route's own. CheckRoute then admits the rows.
	Route      Route
	CheckRoute buffer.RouteCheck
	// TakesUnsearched also replays the letters that a purge has passed over.
	TakesUnsearched bool
	// AssumesNewest lets a letter change a keyed table even if a newer change to its key may have landed.
	AssumesNewest bool
	Counts

	from *Table
	// receipt is the last that both tables have.
	receipt int64
	buffer  *buffer.Buffer
	// pending has the letters in the buffer, in order.
	pending []pendingLetter
	serial  int32
}

// Counts says what a replay did with the letters.
type Counts struct {
	Moved, Left int64
	// Repeats were dropped for being of the same record as another.
	Repeats int64
	// Unsearched were held back, since they may be of someone whose rows were purged.
	Unsearched int64
	// Undecided fit, and were left because a newer change to their key may have landed.
	Undecided int64
}

// Add adds those of another replay.
func (c *Counts) Add(other Counts) {
	*c = Counts{c.Moved + other.Moved, c.Left + other.Left, c.Repeats + other.Repeats, c.Unsearched + other.Unsearched, c.Undecided + other.Undecided}
}

// Route takes rows to the tables that they name.
type Route interface {
	// Accept commits progress to the main table, and with that takes on the rows. Deliver returns once they have arrived.
	Accept(ctx context.Context, rows *column.Batch, progress change.Progress) error
	Deliver(ctx context.Context) error
}

type pendingLetter struct {
	id letterID
	// serial tells its record from one at the same offset of a topic that was made again.
	serial int32
	detail string
}

// Run is safe beside the daemon and beside other replays, and can be killed at any point.
func (r *Replay) Run(ctx context.Context, from *Table) error {
	r.from = from
	return retry.Race.While(ctx, isLostRace, func() error {
		if err := r.attempt(ctx); err != nil || r.Route == nil {
			return err
		}
		return r.Route.Deliver(ctx)
	})
}

func isLostRace(err error) bool {
	return fault.IsAny(err, txn.ErrFenced, txn.ErrConflict, txn.ErrUndecided, table.ErrSchemaChanged, buffer.ErrDiverged)
}

func (r *Replay) attempt(ctx context.Context) error {
	// Letters leave only with a receipt, and another one would fence this replay. So these files stay true, even once replaced.
	files, err := r.distinctFiles(ctx)
	if err != nil {
		return err
	}
	options := buffer.Options{Layout: r.Layout.For(r.from.Main), Memory: r.Policy.BufferSize, CheckRoute: r.CheckRoute}
	options.Layout.OmitRecord = false // A letter that has its record keeps it.
	r.Left, r.Unsearched, r.Undecided, r.pending = 0, 0, 0, nil
	r.buffer, err = buffer.New(options, r.from.Main.Schema())
	if err != nil {
		return err
	}
	consumed := map[offsets.Partition]int64{}
	for _, e := range offsets.Entries(r.from.Main.Snapshot().Apps) {
		consumed[e.Partition] = max(consumed[e.Partition], e.Last+1)
	}
	var first int // The pending letters come from the files from this one on.
	for i, f := range files {
		for l, err := range r.from.Letters(ctx, f) {
			switch {
			case err != nil, r.Takes != nil && !r.Takes(l.Record.Topic):
			case r.Route != nil && l.Record.Offset >= consumed[l.partition()]:
				r.Left++ // It must stay until its flush is finished, or its record would get another.
			default:
				err = r.add(ctx, l)
			}
			if err == nil && r.Policy.IsFull(r.buffer.Measure(r.Policy.Size)) {
				err, first = r.flush(ctx, files[first:i+1]), i
			}
			if err != nil {
				return err
			}
		}
	}
	return r.flush(ctx, files[first:])
}

// distinctFiles returns the table's files at a time when they held no record twice.
func (r *Replay) distinctFiles(ctx context.Context) (files []*table.File, err error) {
	for {
		r.receipt, err = r.from.settleAll(ctx)
		if err != nil {
			return nil, err
		}
		files = r.from.Snapshot().Files()
		repeats, err := r.from.findRepeats(ctx, files)
		if err != nil || len(repeats) == 0 {
			return files, err
		}
		advance, err := r.from.putReceipt(ctx, r.receipt, repeats)
		if err == nil {
			_, err = r.from.Main.Commit(ctx, change.Amend{Operation: "DROP REPEATED DEAD LETTERS", Progress: change.Progress{change.Fixed{advance}}})
		}
		if err != nil {
			return nil, err
		}
		r.Repeats += int64(len(repeats))
	}
}

func (r *Replay) add(ctx context.Context, l Letter) error {
	if !r.TakesUnsearched && l.RejectedAt.UnixMicro() <= r.from.Main.Snapshot().Apps.Of(UnsearchedApp) {
		r.Unsearched++
		return nil
	}
	if isTombstone := r.Layout.IsKeyed() && l.Record.Key != nil; l.Record.Value == nil && !isTombstone {
		r.Left++
		return nil
	}
	if err := r.Layout.Prepare(ctx, l.Record); err != nil {
		return err
	}
	r.serial++
	l.Record.LeaderEpoch = r.serial // No row has it, and a misfit keeps it.
	r.pending = append(r.pending, pendingLetter{l.id(), r.serial, l.Detail})
	return r.buffer.Add(offsets.Partition{}, []*kgo.Record{l.Record}, 0)
}

// flush empties the buffer.
func (r *Replay) flush(ctx context.Context, likely []*table.File) error {
	for len(r.pending) > 0 {
		direct := r.Policy.IsDirect(r.buffer.Measure(r.Policy.Size))
		batch, err := r.buffer.Seal(r.from.Main.Schema())
		if err != nil {
			return err
		}
		if batch == nil { // The letters are all notices, and have given the table no key to commit them under.
			r.pending, r.Left = nil, r.Left+int64(len(r.pending))
			break
		}
		fitting, refused := r.sort(batch)
		err = r.move(ctx, batch, direct, fitting, refused, likely)
		if err == nil && len(refused) > 0 {
			err = change.RetryConflicts(ctx, func() error { return r.from.edit(ctx, refused, likely, nil) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// sort takes a batch's letters off the pending ones. It returns those that fit, and those that have a new cause.
func (r *Replay) sort(batch *buffer.Batch) (fitting []pendingLetter, refused edits) {
	misfits, refused := batch.Misfits, edits{}
	for _, l := range r.pending[:batch.Read()] {
		if len(misfits) == 0 || l.serial != misfits[0].Record.LeaderEpoch {
			fitting = append(fitting, l)
			continue
		}
		l.refuse(misfits[0].Cause, refused)
		misfits = misfits[1:]
	}
	r.pending, r.Left = r.pending[batch.Read():], r.Left+int64(len(batch.Misfits))
	return fitting, refused
}

// refuse notes the letter's cause if that is new.
func (l pendingLetter) refuse(cause error, refused edits) {
	var now Letter
	if now.explain(cause); now.Detail != l.detail {
		refused[l.id] = cause
	}
}

// move commits the letters that fit. It adds to refused those that a keyed table cannot place.
func (r *Replay) move(ctx context.Context, batch *buffer.Batch, direct bool, fitting []pendingLetter, refused edits, likely []*table.File) error {
	rule, undecided, err := r.setAside(ctx, batch, fitting)
	var moved []letterID
	for i, l := range fitting {
		if cause := undecided[uint32(i)]; cause != nil {
			l.refuse(cause, refused)
			r.Undecided++
		} else {
			moved = append(moved, l.id)
		}
	}
	if err != nil || len(moved) == 0 {
		return err
	}
	advance, err := r.from.putReceipt(ctx, r.receipt, moved)
	if err != nil {
		return err
	}
	switch rows := (change.Append{Rows: batch.Rows, Direct: direct, Progress: change.Progress{change.Fixed{advance}}}); {
	case r.Route != nil:
		err = r.Route.Accept(ctx, rows.Rows, rows.Progress)
	case batch.Changes != nil:
		_, err = r.from.Main.Commit(ctx, change.NewUpsert(rows, batch.Changes, rule))
	default:
		_, err = r.from.Main.Commit(ctx, rows)
	}
	if err != nil {
		return err
	}
	r.Moved += int64(len(moved))
	r.receipt, err = r.from.settle(ctx, likely)
	if err != nil || r.receipt == advance.To {
		return err
	}
	return txn.ErrFenced // Another replay has moved letters since, which our files still show.
}
