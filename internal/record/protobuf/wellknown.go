package protobuf

import (
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/typed"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// wellKnown is a message that stands for one value.
type wellKnown struct {
	op     op
	column schema.Kind
	// parts are the kinds of its fields, which are numbered from 1.
	parts []protoreflect.Kind
}

var secondsAndNanos = []protoreflect.Kind{protoreflect.Int64Kind, protoreflect.Int32Kind}

var wellKnownTypes = map[protoreflect.FullName]wellKnown{
	"google.protobuf.Timestamp":   {opTimestamp, schema.Timestamp, secondsAndNanos},
	"google.protobuf.Duration":    {opDuration, schema.Decimal, secondsAndNanos},
	"google.protobuf.Struct":      {opJSONObject, schema.String, nil},
	"google.protobuf.ListValue":   {opJSONArray, schema.String, nil},
	"google.protobuf.Value":       {opJSONValue, schema.String, nil},
	"google.protobuf.BoolValue":   wrapper(protoreflect.BoolKind),
	"google.protobuf.Int32Value":  wrapper(protoreflect.Int32Kind),
	"google.protobuf.Int64Value":  wrapper(protoreflect.Int64Kind),
	"google.protobuf.UInt32Value": wrapper(protoreflect.Uint32Kind),
	"google.protobuf.UInt64Value": wrapper(protoreflect.Uint64Kind),
	"google.protobuf.FloatValue":  wrapper(protoreflect.FloatKind),
	"google.protobuf.DoubleValue": wrapper(protoreflect.DoubleKind),
	"google.protobuf.StringValue": wrapper(protoreflect.StringKind),
	"google.protobuf.BytesValue":  wrapper(protoreflect.BytesKind),
	"google.type.Date":            {opDate, schema.Date, []protoreflect.Kind{protoreflect.Int32Kind, protoreflect.Int32Kind, protoreflect.Int32Kind}},
	// Each value of these two has its own scale, so only text is sure to hold them all.
	"google.type.Decimal":    wrapper(protoreflect.StringKind),
	"confluent.type.Decimal": {opDecimal, schema.String, []protoreflect.Kind{protoreflect.BytesKind, protoreflect.Uint32Kind, protoreflect.Int32Kind}},
}

func wrapper(kind protoreflect.Kind) wellKnown {
	return wellKnown{opWrapper, scalars[kind].column, []protoreflect.Kind{kind}}
}

// describes guards against a reference that gives a well-known name to something else.
func (w wellKnown) describes(fields protoreflect.FieldDescriptors) bool {
	if fields.Len() != len(w.parts) {
		return false
	}
	for i, kind := range w.parts {
		if f := fields.Get(i); f.Kind() != kind || int(f.Number()) != i+1 || f.IsList() {
			return false
		}
	}
	return true
}

// A Duration has at most 12 digits of seconds.
const durationPrecision, durationScale = 21, 9

// message makes n a struct, or a single value if the message stands for one.
func (b *builder) message(n *node, message protoreflect.MessageDescriptor, depth int) error {
	known, ok := wellKnownTypes[message.FullName()]
	if !ok && b.bounds.LogicalTypes() {
		known, ok = connectTypes[message.Name()]
	}
	switch {
	case message.Fields().Len() == 0:
		n.op, n.field.Kind = opMarker, schema.Boolean
		return nil
	case ok && known.parts == nil:
		n.op, n.field.Kind = known.op, known.column
		return nil
	case !ok || !known.describes(message.Fields()):
		n.op = opMessage
		return b.expand(n, message, depth)
	}
	n.op = known.op
	if err := b.expand(n, message, 0); err != nil {
		return err
	}
	n.field.Kind, n.field.Fields = known.column, nil
	switch n.op {
	case opDuration:
		n.field.Precision, n.field.Scale = durationPrecision, durationScale
	case opWrapper:
		n.field.Precision = n.children[0].field.Precision
	}
	return nil
}

// combine adds the one value that the scanned fields of n make.
func (r *reader) combine(n *node, t *typed.Target, rep uint8) error {
	parts := r.slots[n.endSlot-len(n.children) : n.endSlot]
	for i, part := range n.children {
		if part.overflows(parts[i].word) {
			return outOfRange(t)
		}
	}
	switch n.op {
	case opMarker:
		return r.sink.Boolean(t, true, rep)
	case opWrapper:
		return r.scalar(n.children[0], t, parts[0].word, parts[0].data, rep)
	case opDecimal:
		return r.sink.Decimal(t, parts[0].data, int(int32(parts[2].word)), rep)
	case opVariableDecimal:
		return r.sink.Decimal(t, parts[1].data, int(int32(parts[0].word)), rep)
	case opTimeOfDay:
		return r.timeOfDay(t, parts[0].word, parts[1].word, parts[2].word, parts[3].word, rep)
	case opDate:
		year, month, day := int(int32(parts[0].word)), time.Month(int32(parts[1].word)), int(int32(parts[2].word))
		midnight := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
		if y, m, d := midnight.Date(); y != year || m != month || d != day {
			return t.Refuse("it is not a whole date")
		}
		return r.sink.Date(t, midnight.Unix()/(24*60*60), rep)
	}
	switch seconds, nanos := int64(parts[0].word), int64(int32(parts[1].word)); {
	case n.op == opTimestamp && nanos >= 0 && nanos < 1e9:
		return r.sink.Time(t, schema.Timestamp, seconds, nanos, rep)
	case n.op == opDuration && (seconds >= 0 && nanos >= 0 && nanos < 1e9 || seconds <= 0 && nanos <= 0 && nanos > -1e9):
		return r.sink.Seconds(t, seconds, nanos, rep)
	default:
		return t.Refuse("its nanoseconds are out of range for its seconds")
	}
}

// timeOfDay adds one of Connect's, which are whole milliseconds.
func (r *reader) timeOfDay(t *typed.Target, hours, minutes, seconds, nanos uint64, rep uint8) error {
	if hours > 23 || minutes > 59 || seconds > 59 || nanos >= 1e9 || nanos%1e6 != 0 {
		return t.Refuse("it is not a time of day in milliseconds")
	}
	return r.sink.TimeOfDay(t, int64(((hours*60+minutes)*60+seconds)*1e3+nanos/1e6), 3, rep)
}
