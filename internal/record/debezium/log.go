package debezium

import (
	stdjson "encoding/json"
	"errors"
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/connect"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/json"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// LogFields are the columns that a change log has beside those of the rows: what happened, when
// it did in the database, and the event's source as JSON, which has the position in the database's log.
var LogFields = [...]schema.Field{
	{Name: "_change_op", Type: schema.Type{Kind: schema.String}, Nullable: true},
	{Name: "_change_time", Type: schema.Type{Kind: schema.Timestamp}, Nullable: true},
	{Name: "_change_source", Type: schema.Type{Kind: schema.String}, Nullable: true},
}

var opNames = map[Op][]byte{
	Snapshot: []byte("snapshot"), Create: []byte("insert"), Update: []byte("update"), Delete: []byte("delete"), Truncate: []byte("truncate"),
}

// Log fills the [LogFields] of one schema. It is not safe for concurrent use.
type Log struct {
	opener *connect.Opener
	cutter json.Cutter
	leaves [len(LogFields)]int
}

// NewLog returns one for rows of s, and for events that opener has opened.
func NewLog(opener *connect.Opener, s *schema.Schema) *Log {
	l := &Log{opener: opener}
	for i, f := range LogFields {
		l.leaves[i] = s.Root.Child(f.Name).FirstLeaf
	}
	return l
}

// Append adds an event's values, or on an error none. It returns the bytes that they take.
func (l *Log) Append(rows *column.Batch, e Event) (size int, err error) {
	var source []byte
	if !e.Source.IsNull() {
		source, err = l.opener.JSON(e.Source)
		if err == nil && (!stdjson.Valid(source) || !utf8.Valid(source)) {
			err = errors.New("it is not valid JSON")
		}
		if err != nil {
			return 0, &decode.Error{Reason: fmt.Errorf("the event's source cannot be read: %w", err)}
		}
	}
	op, at, text := rows.Columns[l.leaves[0]], rows.Columns[l.leaves[1]], rows.Columns[l.leaves[2]]
	op.AppendBytes(opNames[e.Op], 0)
	if source == nil {
		at.AppendNull(0, 0)
		text.AppendNull(0, 0)
		return len(opNames[e.Op]), nil
	}
	if micros, ok := l.timeOf(source); ok {
		at.AppendWord(micros, 0)
	} else {
		at.AppendNull(0, 0)
	}
	text.AppendBytes(source, 0)
	return len(opNames[e.Op]) + len(source), nil
}

// timeOf takes a source's finest time. MySQL's snapshots have a zero for none.
func (l *Log) timeOf(source []byte) (micros int64, ok bool) {
	const year10000 = 253_402_300_800_000_000
	members, _ := l.cutter.Members(source)
	for _, m := range members {
		if isMillis := string(m.Name) == "ts_ms"; isMillis && !ok || string(m.Name) == "ts_us" {
			unit := int64(1)
			if isMillis {
				unit = 1000
			}
			if count, err := strconv.ParseInt(string(m.Value), 10, 64); err == nil && count > 0 && count < year10000/unit {
				micros, ok = count*unit, true
			}
		}
	}
	return micros, ok
}
