package typed

import (
	"bytes"
	"strconv"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/literal"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// meaning is the date or time that an integer or a text stands for.
type meaning struct {
	// kind is that of its column. A time of day has a string column.
	kind schema.Kind
	// places are the decimal places of a second that an integer counts.
	places int
	isText bool
}

// meanings are keyed by the names of Kafka Connect's and Debezium's logical types.
var meanings = map[string]meaning{
	"org.apache.kafka.connect.data.Date":      {kind: schema.Date},
	"org.apache.kafka.connect.data.Time":      {kind: schema.String, places: 3},
	"org.apache.kafka.connect.data.Timestamp": {kind: schema.Timestamp, places: 3},
	"io.debezium.time.Date":                   {kind: schema.Date},
	"io.debezium.time.Time":                   {kind: schema.String, places: 3},
	"io.debezium.time.MicroTime":              {kind: schema.String, places: 6},
	"io.debezium.time.NanoTime":               {kind: schema.String, places: 9},
	"io.debezium.time.Timestamp":              {kind: schema.TimestampNTZ, places: 3},
	"io.debezium.time.MicroTimestamp":         {kind: schema.TimestampNTZ, places: 6},
	"io.debezium.time.NanoTimestamp":          {kind: schema.TimestampNTZ, places: 9},
	"io.debezium.time.IsoDate":                {kind: schema.Date, isText: true},
	"io.debezium.time.IsoTimestamp":           {kind: schema.TimestampNTZ, isText: true},
	"io.debezium.time.ZonedTimestamp":         {kind: schema.Timestamp, isText: true},
}

// The logical types of decimals. The second is a struct of a scale and a value.
const (
	ConnectDecimal  = "org.apache.kafka.connect.data.Decimal"
	VariableDecimal = "io.debezium.data.VariableScaleDecimal"
)

// LogicalTypes is that of [decode.Options].
func (b *Bounds) LogicalTypes() bool { return b.options.LogicalTypes }

// Mark gives f, a long or a string, the meaning of a logical type, if it has one. Without
// LogicalTypes the field infers the same column as before, and only a column of times learns its unit.
func (b *Bounds) Mark(f *Field, logicalType string) {
	m, ok := meanings[logicalType]
	if ok && (f.Kind == schema.Long && !m.isText || f.Kind == schema.String && m.isText && b.LogicalTypes()) {
		f.meaning = m
		if b.LogicalTypes() {
			f.Kind = m.kind
		}
	}
}

// SetDecimal makes f one of Connect's decimals, whose precision may be "", and returns its scale.
// One that no decimal column holds is kept as text.
func (f *Field) SetDecimal(precisionText, scaleText string) (scale int, ok bool) {
	scale, err := strconv.Atoi(scaleText)
	if err != nil {
		return 0, false
	}
	precision, err := strconv.Atoi(precisionText)
	if err != nil {
		precision = schema.MaxDecimalDigits
	}
	f.Kind, f.Precision, f.Scale = schema.String, 0, 0
	if precision >= 1 && precision <= schema.MaxDecimalDigits && scale >= 0 && scale <= precision {
		f.Kind, f.Precision, f.Scale = schema.Decimal, precision, scale
	}
	return scale, true
}

// countOf returns what an integer of t's field counts. It is zero if the column is to have the bare number.
func (t *Target) countOf() meaning {
	switch m := t.field.meaning; {
	case m.kind == 0 && t.rule != nil && t.rule.ClockPlaces > 0:
		return meaning{kind: schema.String, places: t.rule.ClockPlaces}
	case m.isText, m.kind == schema.String && t.field.Kind != schema.String:
		return meaning{}
	case isTime(t.kind) && m.kind != schema.String, t.kind == schema.String && t.field.Kind == m.kind:
		return m
	default:
		return meaning{}
	}
}

func isTime(kind schema.Kind) bool {
	return kind == schema.Date || kind == schema.Timestamp || kind == schema.TimestampNTZ
}

// counted adds an integer that stands for a date or a time.
func (s *Sink) counted(t *Target, count int64, rep uint8) error {
	switch kind := t.count.kind; {
	case kind == schema.Date:
		return s.Date(t, count, rep)
	case kind == schema.String:
		return s.spelled(t, literal.AppendClock(s.text[:0], count, t.count.places), rep)
	case t.kind == schema.Timestamp && (!s.options.LogicalTypes || s.options.TimeZone == time.UTC):
		return s.Count(t, schema.Timestamp, count, t.count.places, rep)
	default:
		return s.Count(t, kind, count, t.count.places, rep)
	}
}

// Count is [Sink.Time] for a count since 1970 of units that have 3, 6 or 9 decimal places.
func (s *Sink) Count(t *Target, kind schema.Kind, count int64, places int, rep uint8) error {
	const large = 9e18
	if (count > large || count < -large) && s.infinity(t, count, rep) {
		return nil
	}
	var seconds, nanos int64
	switch places {
	case 3:
		seconds, nanos = count/1e3, count%1e3*1e6
	case 6:
		seconds, nanos = count/1e6, count%1e6*1e3
	default:
		seconds, nanos = count/1e9, count%1e9
	}
	if nanos < 0 { // Before 1970 too, the seconds are rounded down.
		seconds, nanos = seconds-1, nanos+1e9
	}
	return s.Time(t, kind, seconds, nanos, rep)
}

// infinity adds a count if it is one of PostgreSQL's infinities, and reports whether it did.
func (s *Sink) infinity(t *Target, count int64, rep uint8) bool {
	word, ok := literal.Infinity(t.kind, strconv.AppendInt(s.text[:0], count, 10))
	if ok = ok && s.options.LogicalTypes && isTime(t.kind); ok {
		s.column(t).AppendWord(word, rep)
	}
	return ok
}

// withoutFalseZone takes off the Z that Debezium gives to dates and times that have no zone.
func (t *Target) withoutFalseZone(text []byte) []byte {
	if m := t.field.meaning; m.isText && m.kind != schema.Timestamp {
		return bytes.TrimSuffix(text, []byte("Z"))
	}
	return text
}
