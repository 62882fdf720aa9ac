package protobuf

import (
	"encoding/hex"
	"math"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/typed"
)

// jsonWriter turns an encoded Struct, ListValue or Value into the JSON that it
// stands for. Unlike protojson it builds no tree, which for a large record would
// take many times the memory, and it drops no unknown field.
type jsonWriter struct {
	sink   *typed.Sink
	target *typed.Target
	text   []byte
}

// The field numbers of google.protobuf.Value.
const (
	nullValue = iota + 1
	numberValue
	stringValue
	boolValue
	structValue
	listValue
)

var valueWires = [...]protowire.Type{
	nullValue: protowire.VarintType, numberValue: protowire.Fixed64Type, stringValue: protowire.BytesType,
	boolValue: protowire.VarintType, structValue: protowire.BytesType, listValue: protowire.BytesType,
}

// write returns text that is valid until the next call.
func (w *jsonWriter) write(op op, t *typed.Target, data []byte) (text []byte, err error) {
	w.target, w.text = t, w.text[:0]
	switch op {
	case opJSONObject:
		err = w.container("{}", data, 1)
	case opJSONArray:
		err = w.container("[]", data, 1)
	default:
		err = w.value(data, 0)
	}
	return w.text, err
}

// container writes a Struct or a ListValue. Each repeats field 1.
func (w *jsonWriter) container(brackets string, data []byte, depth int) (err error) {
	if err := w.sink.Nest(w.target, depth); err != nil {
		return err
	}
	w.text = append(w.text, brackets[0])
	start := len(w.text)
	c := cursor{in: data}
	for c.more() && err == nil {
		if !c.next() {
			return damaged(w.target)
		}
		if c.number != 1 || c.wire != protowire.BytesType {
			err = w.sink.Unknown(w.target, int(c.number))
			continue
		}
		if len(w.text) > start {
			w.text = append(w.text, ',')
		}
		if brackets == "{}" {
			err = w.member(c.data, depth)
		} else {
			err = w.value(c.data, depth)
		}
	}
	w.text = append(w.text, brackets[1])
	return err
}

func (w *jsonWriter) member(data []byte, depth int) error {
	var parts [2][]byte // The key and the value.
	c := cursor{in: data}
	for c.more() {
		if !c.next() {
			return damaged(w.target)
		}
		if c.number > 2 || c.wire != protowire.BytesType || parts[c.number-1] != nil {
			return w.target.Refuse("a member of a google.protobuf.Struct in it is not one key and one value")
		}
		parts[c.number-1] = c.data
	}
	w.quote(parts[0])
	w.text = append(w.text, ':')
	return w.value(parts[1], depth)
}

func (w *jsonWriter) value(data []byte, depth int) error {
	c := cursor{in: data}
	if !c.more() || !c.next() || c.more() || c.number > listValue || c.wire != valueWires[c.number] {
		return w.target.Refuse("a google.protobuf.Value in it does not hold exactly one value")
	}
	switch c.number {
	case nullValue:
		w.text = append(w.text, "null"...)
	case boolValue:
		w.text = strconv.AppendBool(w.text, c.word != 0)
	case stringValue:
		w.quote(c.data)
	case structValue:
		return w.container("{}", c.data, depth+1)
	case listValue:
		return w.container("[]", c.data, depth+1)
	default:
		f, format := math.Float64frombits(c.word), byte('g')
		if math.IsNaN(f) || math.IsInf(f, 0) {
			return w.target.Refuse("it holds a number that is not finite, which JSON cannot")
		} else if size := math.Abs(f); size >= 1e-6 && size < 1e21 {
			format = 'f'
		}
		w.text = strconv.AppendFloat(w.text, f, format, -1, 64)
	}
	return nil
}

// quote leaves invalid UTF-8 for the sink to refuse.
func (w *jsonWriter) quote(text []byte) {
	w.text = append(w.text, '"')
	for i, c := range text {
		switch {
		case c == '"', c == '\\':
			w.text = append(w.text, '\\', c)
		case c < ' ':
			w.text = hex.AppendEncode(append(w.text, `\u00`...), text[i:i+1])
		default:
			w.text = append(w.text, c)
		}
	}
	w.text = append(w.text, '"')
}
