package record

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/keyed"
)

// event is what one record of a chunk asks for.
type event struct {
	kind eventKind
	// key is the place in the key reader of the key that the record deletes, or noKey.
	key int32
}

const noKey = -1

type eventKind uint8

const (
	rowEvent eventKind = iota
	markerEvent
	tombstoneEvent
)

// changeReader makes events of records, for a [Writer] whose records are more than rows.
type changeReader struct {
	decoder *decoder
	// keys is nil unless records can delete.
	keys   *keyReader
	events []event
	found  []foundKey
}

func (l Layout) newChangeReader(p plan, d *decoder) *changeReader {
	c := &changeReader{decoder: d}
	if p.key != nil && !l.KeepsFirst() {
		c.keys = l.newKeyReader(p)
	}
	return c
}

// read is [decoder.decode]. It leaves an event for each record that it takes, and a row in the chunk for each rowEvent.
func (c *changeReader) read(records []*kgo.Record, observed bool, room, budget int64) (taken int, err error) {
	c.events = c.events[:0]
	for ; taken < len(records) && room > 0 && err == nil; taken++ {
		e, size := event{key: noKey}, int64(0)
		switch r := records[taken]; {
		case r.Attrs.IsControl():
			e.kind = markerEvent
		case r.Value == nil:
			e, err = c.tombstone(r)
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

func (c *changeReader) tombstone(r *kgo.Record) (event, error) {
	if c.keys == nil {
		return event{tombstoneEvent, noKey}, nil
	}
	place, err := c.keys.addKey(r)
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

// count adds the first events to counts, but for those with a row.
func (c *changeReader) count(taken int, counts *Counts) {
	for _, e := range c.events[:taken] {
		switch e.kind {
		case markerEvent:
			counts.Markers++
		case tombstoneEvent:
			counts.Tombstones++
		}
	}
}

// appendTo adds the changes of the first events, the first of which is a batch's record of that number.
// ofRows are the changes of their rows, and origins has the row of the chunk that each came from.
func (c *changeReader) appendTo(list []keyed.Change, taken int, record uint32, ofRows []keyed.Change, origins []uint32) []keyed.Change {
	var row uint32
	for _, e := range c.events[:taken] {
		switch {
		case e.kind == rowEvent:
			for ; len(origins) > 0 && origins[0] == row; ofRows, origins = ofRows[1:], origins[1:] {
				ofRows[0].Record = record
				list = append(list, ofRows[0])
			}
			row++
		case e.key != noKey:
			list = append(list, keyed.Change{ID: c.found[e.key].id, Order: keyed.Unordered, Record: record, Op: keyed.Tombstone})
		}
		record++
	}
	return list
}
