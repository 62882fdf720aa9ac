package protobuf

import (
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/typed"
)

// reader parses Protobuf's binary encoding, in which fields come in any order,
// a later scalar replaces an earlier one, and a message may come in pieces.
//
// So it takes two steps. Scanning notes the value of each singular field in a
// slot, and finishing adds the slots to the columns. The elements of a repeated
// field have columns to themselves, and each is scanned and finished as it is met.
type reader struct {
	root   *node
	target *typed.Target
	sink   *typed.Sink

	slots  []slot
	json   jsonWriter
	number []byte
}

// slot is what has been seen of a field. A oneof's has its member's number as word.
type slot struct {
	count int
	word  uint64
	data  []byte
}

func (r *reader) Read(payload []byte) error {
	// Clearing afterwards lets go of the record's memory too.
	defer clear(r.slots)
	if err := r.scan(r.root, r.target, payload, 0); err != nil {
		return err
	}
	return r.finish(r.root, r.target, 0)
}

// scan reads data as fields of n.
func (r *reader) scan(n *node, t *typed.Target, data []byte, rep uint8) (err error) {
	c := cursor{in: data}
	for c.more() && err == nil {
		if !c.next() {
			return damaged(t)
		}
		if tag := protowire.EncodeTag(c.number, c.wire); tag < uint64(len(n.plain)) && n.plain[tag] != 0 {
			if s := &r.slots[n.plain[tag]]; s.count == 0 {
				s.count, s.word = 1, c.word
				if c.wire == protowire.BytesType {
					s.data = slices.Clip(c.data)
				}
				continue
			}
		}
		i := n.numbers.find(int32(c.number))
		if i < 0 {
			err = r.sink.Unknown(t, int(c.number))
			continue
		}
		field, target := n.children[i], t
		if n.op <= opMessage {
			target = t.Children[i]
		}
		switch {
		case c.wire != field.wire:
			err = r.packed(field, target, &c, rep)
		case field.op == opRepeated, field.op == opMap:
			err = r.element(field, target, &c, rep)
		default:
			err = r.note(field, target, &c, rep)
		}
	}
	return err
}

// note records an occurrence of a singular field.
func (r *reader) note(n *node, t *typed.Target, c *cursor, rep uint8) error {
	if n.oneof != 0 {
		chosen := &r.slots[n.oneof].word
		if *chosen != 0 && *chosen != uint64(n.number) {
			return t.Refuse("another field of its oneof is set too")
		}
		*chosen = uint64(n.number)
	}
	s := &r.slots[n.slot]
	s.count++
	switch {
	case n.op >= opMessage:
		if n.op == opMessage {
			if err := r.sink.Expect(t); err != nil {
				return err
			}
		}
		return r.scan(n, t, c.data, rep)
	case n.op != opScalar && s.count > 1: // The pieces of a message, joined, encode the whole.
		s.data = append(s.data, c.data...)
	case n.wire != protowire.BytesType && n.op == opScalar:
		s.word = c.word
	case s.count > 1 && n.kind == protoreflect.StringKind && !utf8.Valid(s.data):
		return t.Refuse("it is not valid UTF-8")
	default:
		s.data = slices.Clip(c.data)
	}
	return nil
}

// packed reads a run of elements. It is the only reason for a wire type to differ from the field's.
func (r *reader) packed(n *node, t *typed.Target, c *cursor, rep uint8) error {
	if n.op != opRepeated || c.wire != protowire.BytesType || n.wire == protowire.StartGroupType {
		return t.Refuse("its wire type is not the one that its schema gives")
	}
	run := cursor{in: c.data, packed: true, wire: n.wire}
	for run.more() {
		if !run.next() {
			return damaged(t)
		}
		if err := r.element(n, t, &run, rep); err != nil {
			return err
		}
	}
	return nil
}

// element adds an element to a repeated field, or an entry to a map.
func (r *reader) element(n *node, t *typed.Target, c *cursor, rep uint8) (err error) {
	if err := r.sink.Elements(t, r.slots[n.slot].count, 1); err != nil {
		return err
	}
	r.slots[n.slot].count++
	if r.slots[n.slot].count > 1 {
		rep = t.NextRep()
	}
	switch first := n.children[0]; {
	case n.op == opMap:
		err = r.scan(n, t, c.data, rep)
	case first.op == opScalar:
		return r.scalar(first, t.Children[0], c.word, c.data, rep)
	default:
		err = r.note(first, t.Children[0], c, rep)
	}
	if err == nil {
		err = r.finishChildren(n, t, rep)
	}
	clear(r.slots[n.slot+1 : n.endSlot])
	return err
}

func (r *reader) finishChildren(n *node, t *typed.Target, rep uint8) (err error) {
	for i, field := range n.children {
		switch s, target := &r.slots[field.slot], t.Children[i]; {
		case s.count == 0 && field.required:
			err = target.Refuse("it is required, and missing")
		case s.count == 0 && field.optional:
			err = r.sink.Null(target, rep)
		case field.op == opScalar && field.kind == protoreflect.Int64Kind:
			err = r.sink.Long(target, int64(s.word), rep)
		case field.op == opScalar && field.kind == protoreflect.StringKind:
			err = r.sink.String(target, s.data, rep)
		case field.op == opScalar:
			err = r.scalar(field, target, s.word, s.data, rep)
		default:
			err = r.finish(field, target, rep)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// finish adds a scanned value that is not a scalar.
func (r *reader) finish(n *node, t *typed.Target, rep uint8) error {
	switch s := &r.slots[n.slot]; n.op {
	case opMessage:
		if err := r.sink.Struct(t, rep); err != nil {
			return err
		}
		return r.finishChildren(n, t, rep)
	case opRepeated, opMap:
		return r.sink.End(t, s.count, rep)
	case opOpaque:
		return r.sink.Bytes(t, s.data, rep)
	case opJSONObject, opJSONArray, opJSONValue:
		text, err := r.json.write(n.op, t, s.data)
		if err != nil {
			return err
		}
		return r.sink.String(t, text, rep)
	default:
		return r.combine(n, t, rep)
	}
}

func (r *reader) scalar(n *node, t *typed.Target, word uint64, data []byte, rep uint8) error {
	if n.overflows(word) {
		return outOfRange(t)
	}
	switch n.kind {
	case protoreflect.StringKind:
		return r.sink.String(t, data, rep)
	case protoreflect.BytesKind:
		return r.sink.Bytes(t, data, rep)
	case protoreflect.BoolKind:
		return r.sink.Boolean(t, word != 0, rep)
	case protoreflect.Int64Kind, protoreflect.Sfixed64Kind:
		return r.sink.Long(t, int64(word), rep)
	case protoreflect.Sint64Kind:
		return r.sink.Long(t, protowire.DecodeZigZag(word), rep)
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return r.sink.Unsigned(t, word, rep)
	case protoreflect.DoubleKind:
		return r.sink.Float(t, math.Float64frombits(word), 64, rep)
	case protoreflect.FloatKind:
		return r.sink.Float(t, float64(math.Float32frombits(uint32(word))), 32, rep)
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		return r.sink.Long(t, int64(word), rep)
	case protoreflect.Sint32Kind:
		return r.sink.Long(t, protowire.DecodeZigZag(word), rep)
	case protoreflect.EnumKind:
		if i := n.numbers.find(int32(word)); i >= 0 {
			return r.sink.String(t, n.symbols[i], rep)
		}
		// Enums are open, and no symbol looks like a number.
		r.number = strconv.AppendInt(r.number[:0], int64(int32(word)), 10)
		return r.sink.String(t, r.number, rep)
	default:
		return r.sink.Long(t, int64(int32(word)), rep)
	}
}

// overflows reports whether word has bits that a 32-bit field would lose.
func (n *node) overflows(word uint64) bool {
	if word <= math.MaxUint32 {
		return false
	}
	signed := n.kind == protoreflect.Int32Kind || n.kind == protoreflect.EnumKind // A negative one is sent as 64 bits.
	return signed && int64(word) != int64(int32(word)) || n.kind == protoreflect.Uint32Kind || n.kind == protoreflect.Sint32Kind
}

func outOfRange(t *typed.Target) error {
	return t.Refuse("it is out of range for its type")
}
