package avro

import (
	"encoding/binary"
	"math"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/typed"
)

// reader parses Avro's binary encoding. The limit on nesting bounds its recursion.
type reader struct {
	root   *node
	target *typed.Target
	sink   *typed.Sink

	in  []byte
	pos int
	// text is the JSON of the recursive field at hand.
	text []byte
}

func (r *reader) Read(payload []byte) error {
	r.in, r.pos = payload, 0
	err := r.value(r.root, r.target, 0)
	r.in = nil
	if err == nil && r.pos < len(payload) {
		return r.target.Refuse("the record has bytes after its last field")
	}
	return err
}

func (r *reader) value(n *node, t *typed.Target, rep uint8) error {
	switch n.op {
	case opNull:
		return r.sink.Null(t, rep)
	case opMarker:
		return r.sink.Boolean(t, true, rep)
	case opRecord:
		return r.record(n, t, rep)
	case opArray, opMap:
		return r.blocks(n, t, rep)
	case opRecursive:
		return r.recursive(n, t, rep)
	case opBoolean, opFloat, opDouble, opUint32:
		return r.fixedWidth(n, t, rep)
	case opString, opBytes, opDecimal, opUUID:
		return r.sized(n, t, rep)
	case opVariableDecimal:
		unscaled, scale, ok := r.variableDecimal()
		if !ok {
			return cutShort(t)
		}
		return r.sink.Decimal(t, unscaled, scale, rep)
	}
	number, ok := r.long()
	switch {
	case !ok:
		return cutShort(t)
	case n.op == opLong, n.op == opInt && number == int64(int32(number)):
		return r.sink.Long(t, number, rep)
	case n.op == opOptional, n.op == opUnion:
		return r.branch(n, t, number, rep)
	case n.op == opEnum && uint64(number) < uint64(len(n.symbols)):
		return r.sink.String(t, n.symbols[number], rep)
	case n.op == opDate:
		return r.sink.Date(t, number, rep)
	case n.op == opTimeOfDay:
		return r.sink.TimeOfDay(t, number, n.places, rep)
	case n.op == opTimestamp:
		return r.sink.Count(t, n.field.Kind, number, n.places, rep)
	default:
		return t.Refuse("it is out of range for its type")
	}
}

func (r *reader) record(n *node, t *typed.Target, rep uint8) error {
	if err := r.sink.Struct(t, rep); err != nil {
		return err
	}
	for i, field := range n.children {
		if err := r.value(field, t.Children[i], rep); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) branch(n *node, t *typed.Target, index int64, rep uint8) error {
	if uint64(index) >= uint64(len(n.branches)) {
		return noSuchBranch(t)
	}
	member := n.branches[index]
	switch {
	case member == nullBranch:
		return r.sink.Null(t, rep)
	case n.op == opOptional:
		return r.value(n.children[0], t, rep)
	}
	if err := r.sink.Branch(t, member, rep); err != nil {
		return err
	}
	return r.value(n.children[member], t.Children[member], rep)
}

// blocks reads an array or a map.
func (r *reader) blocks(n *node, t *typed.Target, rep uint8) error {
	for total := 0; ; {
		count, end, ok := r.block()
		switch {
		case !ok:
			return cutShort(t)
		case count == 0:
			return r.sink.End(t, total, rep)
		}
		if err := r.sink.Elements(t, total, count); err != nil {
			return err
		}
		for range count {
			for i, part := range n.children {
				if err := r.value(part, t.Children[i], rep); err != nil {
					return err
				}
			}
			rep = t.NextRep()
		}
		if end != 0 && end != int64(r.pos) {
			return wrongBlockSize(t)
		}
		total += int(count)
	}
}

// block reads the head of a block of count elements. End is the position after the block, or 0 if it states no size.
func (r *reader) block() (count, end int64, ok bool) {
	count, ok = r.long()
	if count >= 0 {
		return count, 0, ok
	}
	size, ok := r.long()
	return -count, int64(r.pos) + size, ok && -count > 0 && size >= 0
}

var widths = [...]int64{opBoolean: 1, opFloat: 4, opDouble: 8, opUint32: 4}

func (r *reader) fixedWidth(n *node, t *typed.Target, rep uint8) error {
	data, ok := r.take(widths[n.op])
	switch {
	case !ok:
		return cutShort(t)
	case n.op == opDouble:
		return r.sink.Float(t, math.Float64frombits(binary.LittleEndian.Uint64(data)), 64, rep)
	case n.op == opFloat:
		return r.sink.Float(t, float64(math.Float32frombits(binary.LittleEndian.Uint32(data))), 32, rep)
	case n.op == opUint32:
		return r.sink.Long(t, int64(binary.LittleEndian.Uint32(data)), rep)
	case data[0] > 1:
		return t.Refuse("it is not a boolean")
	default:
		return r.sink.Boolean(t, data[0] == 1, rep)
	}
}

// data reads bytes of a node's size.
func (r *reader) data(nodeSize int) ([]byte, bool) {
	size, sized := int64(nodeSize), true
	switch size {
	case prefixed:
		size, sized = r.long()
	case toEnd:
		size = int64(len(r.in) - r.pos)
	}
	data, ok := r.take(size)
	return data, sized && ok
}

func (r *reader) variableDecimal() (unscaled []byte, scale int, ok bool) {
	number, hasScale := r.long()
	unscaled, ok = r.data(prefixed)
	return unscaled, int(number), hasScale && ok && len(unscaled) > 0
}

func (r *reader) sized(n *node, t *typed.Target, rep uint8) error {
	data, ok := r.data(n.size)
	switch {
	case !ok:
		return cutShort(t)
	case n.op == opString:
		return r.sink.String(t, data, rep)
	case n.op == opBytes:
		return r.sink.Bytes(t, data, rep)
	case n.op == opUUID:
		return r.sink.UUID(t, data, rep)
	case len(data) == 0:
		return t.Refuse("its decimal has no bytes")
	default:
		return r.sink.Decimal(t, data, n.places, rep)
	}
}

func (r *reader) long() (int64, bool) {
	if r.pos < len(r.in) && r.in[r.pos] < 0x80 { // Most lengths and branches take one byte.
		zigzag := int64(r.in[r.pos])
		r.pos++
		return zigzag>>1 ^ -(zigzag & 1), true
	}
	n, size := binary.Varint(r.in[r.pos:])
	r.pos += max(size, 0)
	return n, size > 0
}

func (r *reader) take(size int64) ([]byte, bool) {
	if uint64(size) > uint64(len(r.in)-r.pos) {
		return nil, false
	}
	start := r.pos
	r.pos += int(size)
	return r.in[start:r.pos], true
}

func wrongBlockSize(t *typed.Target) error {
	return t.Refuse("a block is not of the size that it states")
}

func noSuchBranch(t *typed.Target) error { return t.Refuse("its union has no such branch") }

func cutShort(t *typed.Target) error {
	return t.Refuse("the record is cut short, or a length or number in it is damaged")
}
