// Package debezium reads the envelope in which Debezium sends a database's changes.
package debezium

import (
	"bytes"
	"errors"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/connect"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
)

// Op is the kind of an event. Those of changes are Debezium's own letters.
type Op byte

// The kinds of event.
const (
	Snapshot Op = 'r'
	Create   Op = 'c'
	Update   Op = 'u'
	Delete   Op = 'd'
	Truncate Op = 't'
	// Notice changes no row: a heartbeat, the start or end of a transaction, a change of schema, or a logical message.
	Notice Op = 'm'
	// Tombstone has a null payload.
	Tombstone Op = 0
)

// HasRow reports whether the event's After is a row.
func (op Op) HasRow() bool { return op == Snapshot || op == Create || op == Update }

// Event is a record's value, cut into parts that are still encoded.
type Event struct {
	Op                    Op
	Before, After, Source connect.Object
}

var (
	errNoOp = errors.New("the record has no op, so it is not one of Debezium's events; " +
		"if a transform such as ExtractNewRecordState has unwrapped it, set key.columns in place of envelope")
	errUnknownOp = errors.New("it is none of r, c, u, d, t and m")
	errNoRow     = errors.New("it must be the row after the change, and is null or not a struct")
)

// Open reads a prepared value.
func Open(opener *connect.Opener, topic string, value []byte) (e Event, _ error) {
	fields, err := opener.Value(topic, value)
	if errors.Is(err, connect.ErrNull) {
		return Event{Op: Tombstone}, nil
	} else if err != nil {
		return e, err
	}
	var op []byte
	for i := range fields {
		switch f := &fields[i]; string(f.Name) {
		case "op":
			op = f.Data
		case "before":
			e.Before = opener.Struct(f)
		case "after":
			e.After = opener.Struct(f)
		case "source":
			e.Source = opener.Struct(f)
		}
	}
	if len(op) == len(`"c"`) && op[0] == '"' {
		op = op[1:2]
	}
	switch {
	case op == nil && isNotice(fields):
		return Event{Op: Notice}, nil
	case op == nil:
		return e, &decode.Error{Reason: errNoOp}
	case len(op) != 1 || bytes.IndexByte([]byte("rcudtm"), op[0]) < 0:
		return e, &decode.Error{Field: "op", Reason: errUnknownOp, Excerpt: decode.Excerpt(bytes.Trim(op, `"`))}
	}
	e.Op = Op(op[0])
	if e.Op.HasRow() && e.After.IsNull() {
		return e, &decode.Error{Field: "after", Reason: errNoRow}
	}
	return e, nil
}

// isNotice knows those without an op by their fields, since a schema's name may not be sent.
func isNotice(fields []connect.Field) bool {
	has := func(name string) bool {
		return slices.ContainsFunc(fields, func(f connect.Field) bool { return string(f.Name) == name })
	}
	isHeartbeat := len(fields) == 1 && has("ts_ms")
	return isHeartbeat || has("status") && has("id") && has("event_count") || has("source") && (has("ddl") || has("tableChanges"))
}
