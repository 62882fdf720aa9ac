package record

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/connect"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/debezium"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/shape"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// envelopeReader makes events of Debezium's.
type envelopeReader struct {
	*Envelope
	plan    plan
	decoder *decoder
	opener  *connect.Opener
	// early and final are as in decoder.
	early, final *connect.Decoder
	// log is nil unless the table is a change log, and keys unless it is keyed.
	log  *debezium.Log
	keys *keyReader
	// isKeyDefault says that the records' keys are the table's, as no setting names another.
	isKeyDefault bool

	// holders are the leaves that may hold a placeholder, and unavailable the fields of the row at hand that do.
	holders     []int
	unavailable []string
	// gaps are by row of the chunk, and knownGaps by the names of their fields.
	gaps      map[uint32]*shape.Gap
	knownGaps map[string]*shape.Gap
}

func (l Layout) newEnvelopeReader(p plan, d *decoder, keys *keyReader) *envelopeReader {
	e := &envelopeReader{
		Envelope: l.envelope, plan: p, decoder: d, opener: connect.NewOpener(l.Format), keys: keys,
		isKeyDefault: keys != nil && l.keying.isDefault, gaps: map[uint32]*shape.Gap{}, knownGaps: map[string]*shape.Gap{},
	}
	early, final := l.formatsFor(p)
	newDecoder := func(options decode.Options) *connect.Decoder {
		options.Excuses = e.excuse
		return connect.NewDecoder(options, d.payload.Schema)
	}
	e.early, e.final = newDecoder(early.Options()), newDecoder(final.Options())
	if e.IsLog {
		e.log = debezium.NewLog(e.opener, d.rows.Schema)
	}
	for i, leaf := range d.payload.Schema.Leaves {
		if debezium.CanHold(leaf) {
			e.holders = append(e.holders, i)
		}
	}
	p.shaper.SetGaps(e.gaps)
	return e
}

// read returns the event of a record that has a value, and the room that it takes.
func (e *envelopeReader) read(r *kgo.Record, observed bool) (_ event, size int64, _ error) {
	opened, err := openEvent(e.opener, r)
	if err != nil {
		return event{}, 0, err
	}
	row, err := e.rowOf(opened, r, e.opener)
	switch {
	case err != nil:
		return event{}, 0, err
	case !row.IsNull():
		return e.put(r, opened, row, observed)
	case opened.Op == debezium.Notice:
		return event{noticeEvent, noKey}, 0, nil
	case opened.Op == debezium.Truncate:
		truncation, err := e.truncate(r)
		return truncation, 0, err
	default:
		deletion, err := e.delete(r, opened, observed)
		return deletion, int64(len(r.Key) + len(opened.Before.Data)), err
	}
}

func (e *envelopeReader) put(r *kgo.Record, opened debezium.Event, row connect.Object, observed bool) (_ event, size int64, err error) {
	put := event{rowEvent, noKey}
	if e.isKeyDefault && r.Key != nil {
		err = e.keys.checkFields(r)
	} else if e.keys != nil && opened.Op == debezium.Update && !opened.Before.IsNull() && !e.keys.isInKey(r) {
		// Debezium sends a delete only for a change to its own key.
		if place, err := e.keys.addRow(r, opened.Before); err == nil {
			put.key, size = int32(place), int64(len(opened.Before.Data))
		}
	}
	if err != nil {
		return put, 0, err
	}
	rows, values := e.decoder.rows, e.early
	if observed {
		values = e.final
	}
	before := rows.Rows()
	e.unavailable = e.unavailable[:0]
	if err := values.Decode(e.decoder.payload, row); err != nil {
		return put, 0, err
	}
	own, err := e.decoder.finishRow(r, values.RowSize())
	if err == nil && e.log != nil {
		var logged int
		logged, err = e.log.Append(rows, opened)
		size += int64(logged)
	}
	if err == nil {
		err = e.noteGap(before)
	}
	if err != nil {
		rows.Truncate(before)
	}
	return put, size + own, err
}

// delete takes a tombstone too. That is skipped if its key is not the table's, since the event before it had the row.
func (e *envelopeReader) delete(r *kgo.Record, opened debezium.Event, observed bool) (event, error) {
	deletion := event{deleteEvent, noKey}
	if opened.Op == debezium.Tombstone {
		deletion.kind = tombstoneEvent
	}
	if e.keys == nil {
		return deletion, nil
	}
	if err := e.keys.await(observed); err != nil {
		return deletion, err
	}
	place, err := e.keys.addKey(r, e.isKeyDefault)
	switch isOtherKey := r.Key == nil || !e.isKeyDefault && errors.Is(err, errLacksField); {
	case err == nil:
	case !isOtherKey:
		return deletion, unreadableKey(deletingKey, err)
	case deletion.kind == tombstoneEvent:
		return deletion, nil
	case opened.Before.IsNull():
		return deletion, unreadableKey("the record deletes a row, its before is null, and its key", err)
	default:
		place, err = e.keys.addRow(r, opened.Before)
		if err != nil {
			return deletion, unreadableKey("the record deletes a row by its before, which needs REPLICA IDENTITY FULL in PostgreSQL, and that", err)
		}
	}
	deletion.key = int32(place)
	return deletion, nil
}

func (e *envelopeReader) truncate(r *kgo.Record) (event, error) {
	if e.checkTruncate != nil {
		if err := e.checkTruncate(r); err != nil {
			return event{}, &HaltError{err}
		}
	}
	return event{truncateEvent, noKey}, nil
}

// excuse lets a placeholder be a null in a column that cannot hold it.
func (e *envelopeReader) excuse(leaf *schema.Node, text []byte) bool {
	isPlaceholder := e.Placeholder.IsText(text)
	if isPlaceholder {
		e.noteUnavailable(leaf)
	}
	return isPlaceholder
}

func (e *envelopeReader) noteUnavailable(n *schema.Node) {
	for n.Parent.Parent != nil {
		n = n.Parent
	}
	if !slices.Contains(e.unavailable, n.Name) {
		e.unavailable = append(e.unavailable, n.Name)
	}
}

// noteGap looks for placeholders in the last row of the chunk.
func (e *envelopeReader) noteGap(row int) (err error) {
	for _, leaf := range e.holders {
		if c := e.decoder.payload.Columns[leaf]; e.Placeholder.IsIn(c, row) {
			e.noteUnavailable(c.Leaf)
		}
	}
	if len(e.unavailable) == 0 {
		return nil
	}
	const maxKnownGaps = 256
	names := strings.Join(e.unavailable, ",")
	gap := e.knownGaps[names]
	if gap == nil {
		var decisive []*schema.Node
		if e.plan.key != nil {
			decisive = e.plan.key.decisive
		}
		gap, err = e.plan.shaper.Gap(e.unavailable, decisive)
		if err != nil {
			return &decode.Error{Reason: fmt.Errorf("%w, and the database did not send that unchanged value; give its table REPLICA IDENTITY FULL", err)}
		}
		gap.Columns = slices.DeleteFunc(gap.Columns, func(name string) bool { return e.plan.rows.Root.Child(name) == nil })
		if len(e.knownGaps) < maxKnownGaps {
			e.knownGaps[names] = gap
		}
	}
	e.gaps[uint32(row)] = gap
	return nil
}
