package record

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/keyed"
)

// event is what one record of a chunk asks for.
type event struct {
	kind eventKind
	// key is the place in the key reader of the key that the record deletes, or noKey. Beside a row, it is the key that the row had before.
	key int32
}

const noKey = -1

type eventKind uint8

const (
	rowEvent eventKind = iota
	markerEvent
	tombstoneEvent
	deleteEvent
	truncateEvent
	noticeEvent
)

// changeReader makes events of records, for a [Writer] whose records are more than rows.
type changeReader struct {
	decoder *decoder
	// keys is nil unless records can delete.
	keys *keyReader
	// envelope is nil unless the layout has one.
	envelope *envelopeReader
	events   []event
	found    []foundKey
}

func (l Layout) newChangeReader(p plan, d *decoder) *changeReader {
	c := &changeReader{decoder: d}
	if p.key != nil && !l.KeepsFirst() {
		c.keys = l.newKeyReader(p)
	}
	if l.envelope != nil {
		c.envelope = l.newEnvelopeReader(p, d, c.keys)
	}
	return c
}

// read is [decoder.decode]. It leaves an event for each record that it takes, and a row in the chunk for each rowEvent.
func (c *changeReader) read(records []*kgo.Record, observed bool, room, budget int64) (taken int, err error) {
	c.events = c.events[:0]
	if c.envelope != nil {
		clear(c.envelope.gaps)
	}
	for ; taken < len(records) && room > 0 && err == nil; taken++ {
		e, size := event{key: noKey}, int64(0)
		switch r := records[taken]; {
		case r.Attrs.IsControl():
			e.kind = markerEvent
		case c.envelope != nil:
			e, size, err = c.envelope.read(r, observed)
		case r.Value == nil:
			e, err = c.tombstone(r, observed)
			size = int64(len(r.Key))
		default:
			size, err = c.decoder.decodeOne(r, observed)
		}
		c.events, room = append(c.events, e), room-size-keyed.ChangeBytes
	}
	if err != nil {
		c.events = c.events[:taken-1]
	}
	if c.keys == nil {
		return len(c.events), err
	}
	c.found = c.keys.finish(budget)
	rows := 0
	for i, e := range c.events {
		if e.kind == rowEvent {
			rows++
		} else if e.key != noKey && c.found[e.key].err != nil {
			c.decoder.rows.Truncate(rows)
			return i, unreadableKey(deletingKey, c.found[e.key].err)
		}
	}
	return len(c.events), err
}

const deletingKey = "the record deletes a row, and its key"

func (c *changeReader) tombstone(r *kgo.Record, observed bool) (event, error) {
	if c.keys == nil {
		return event{tombstoneEvent, noKey}, nil
	}
	if err := c.keys.await(observed); err != nil {
		return event{}, err
	}
	place, err := c.keys.addKey(r, false)
	if err != nil {
		return event{}, unreadableKey(deletingKey, err)
	}
	return event{tombstoneEvent, int32(place)}, nil
}

// indexOfRow returns the place among the events of the nth that has a row.
func (c *changeReader) indexOfRow(n int) int {
	return slices.IndexFunc(c.events, func(e event) bool {
		if e.kind == rowEvent {
			n--
		}
		return n < 0
	})
}

// withRows returns those of the first records that have a row in the chunk.
func (c *changeReader) withRows(taken []*kgo.Record) (records []*kgo.Record) {
	for i, r := range taken {
		if c.events[i].kind == rowEvent {
			records = append(records, r)
		}
	}
	return records
}

// count adds the first events to counts, but for those with a row.
func (c *changeReader) count(taken int, counts *Counts) {
	for _, e := range c.events[:taken] {
		switch e.kind {
		case markerEvent:
			counts.Markers++
		case tombstoneEvent:
			counts.Tombstones++
		case deleteEvent, truncateEvent:
			counts.Deletes++
		case noticeEvent:
			counts.Notices++
		}
	}
}

// appendTo adds the changes of the first events, the first of which is a batch's record of that number.
// ofRows are the changes of their rows, and origins has the row of the chunk that each came from.
func (c *changeReader) appendTo(changes *keyed.Changes, taken int, record uint32, ofRows []keyed.Change, origins []uint32) {
	var row uint32
	for _, e := range c.events[:taken] {
		var own []keyed.Change
		if e.kind == rowEvent {
			n := 0
			for n < len(origins) && origins[n] == row {
				n++
			}
			own, ofRows, origins = ofRows[:n], ofRows[n:], origins[n:]
			c.noteUnchanged(changes, row, own)
			row++
		}
		switch {
		case e.kind == truncateEvent:
			changes.List = append(changes.List, keyed.Change{Order: keyed.Unordered, Record: record, Op: keyed.Truncate})
		case e.key != noKey && (e.kind != rowEvent || c.found[e.key].isLeftBy(own)):
			changes.List = append(changes.List, keyed.Change{ID: c.found[e.key].id, Order: keyed.Unordered, Record: record, Op: keyed.Tombstone})
		}
		for _, change := range own {
			change.Record = record
			changes.List = append(changes.List, change)
		}
		record++
	}
}

// isLeftBy reports whether an update that makes those changes has moved its row away from the key.
func (k foundKey) isLeftBy(changes []keyed.Change) bool {
	return k.err == nil && len(changes) > 0 && !slices.ContainsFunc(changes, func(c keyed.Change) bool { return c.ID == k.id })
}

// noteUnchanged takes the changes that came from one row of the chunk.
func (c *changeReader) noteUnchanged(changes *keyed.Changes, row uint32, own []keyed.Change) {
	if c.envelope == nil || len(c.envelope.gaps) == 0 || c.envelope.gaps[row] == nil {
		return
	}
	for _, change := range own {
		for _, name := range c.envelope.gaps[row].Columns {
			changes.Unchanged = append(changes.Unchanged, keyed.Cell{Row: change.Row, Column: name})
		}
	}
}
