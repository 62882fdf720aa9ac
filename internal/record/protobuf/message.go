package protobuf

import (
	"cmp"
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/typed"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// op says what a field's value means.
type op uint8

const (
	opScalar op = iota
	opRepeated
	opMap
	// opOpaque is a message inside itself, kept as its encoding.
	opOpaque
	opJSONObject
	opJSONArray
	opJSONValue

	opMessage
	// The rest are messages that make one value of their fields.
	opMarker
	opWrapper
	opTimestamp
	opDuration
	opDate
	opDecimal
	opVariableDecimal
	opTimeOfDay
)

// node is a field at one place in a message.
type node struct {
	op   op
	kind protoreflect.Kind
	wire protowire.Type
	// optional marks a field that is null when unset, rather than its type's zero.
	optional, required bool
	number             protowire.Number
	field              *typed.Field

	// children are a message's fields, a repeated field's element, or a map's key and value.
	children []*node
	numbers  index
	// plain has, by tag, the slots of singular scalars outside any oneof: a short cut for most fields.
	plain []int32
	// symbols are the names of an enum, at the positions that numbers gives.
	symbols [][]byte

	// The reader's slots[slot:endSlot] are those of this node and all under it.
	slot, endSlot int
	// oneof is the slot of the field's oneof, or zero.
	oneof int
}

// index finds a field, or an enum's symbol, by its number.
type index struct {
	// dense has position+1 for small numbers, and sparse is sorted.
	dense  []int32
	sparse []numbered
}

type numbered struct{ number, position int32 }

const maxDense = 128

// add keeps the first position of a number.
func (x *index) add(number int32, position int) {
	switch {
	case x.find(number) >= 0:
	case uint32(number) < maxDense:
		x.dense = put(x.dense, int(number), position+1)
	default:
		i, _ := x.search(number)
		x.sparse = slices.Insert(x.sparse, i, numbered{number, int32(position)})
	}
}

// put sets table[i], padding the table with zeros if need be.
func put(table []int32, i, value int) []int32 {
	table = append(table, make([]int32, max(i+1-len(table), 0))...)
	table[i] = int32(value)
	return table
}

// find returns the position of number, or -1.
func (x *index) find(number int32) int {
	if uint(number) < uint(len(x.dense)) {
		return int(x.dense[number]) - 1
	}
	if i, ok := x.search(number); ok {
		return int(x.sparse[i].position)
	}
	return -1
}

func (x *index) search(number int32) (int, bool) {
	return slices.BinarySearchFunc(x.sparse, number, func(e numbered, number int32) int { return cmp.Compare(e.number, number) })
}

// A 32-bit integer gets a long column because a later version may widen it, and a column's type is for good.
var scalars = map[protoreflect.Kind]struct {
	wire   protowire.Type
	column schema.Kind
}{
	protoreflect.BoolKind:     {protowire.VarintType, schema.Boolean},
	protoreflect.EnumKind:     {protowire.VarintType, schema.String},
	protoreflect.Int32Kind:    {protowire.VarintType, schema.Long},
	protoreflect.Sint32Kind:   {protowire.VarintType, schema.Long},
	protoreflect.Uint32Kind:   {protowire.VarintType, schema.Long},
	protoreflect.Int64Kind:    {protowire.VarintType, schema.Long},
	protoreflect.Sint64Kind:   {protowire.VarintType, schema.Long},
	protoreflect.Uint64Kind:   {protowire.VarintType, schema.Decimal},
	protoreflect.Sfixed32Kind: {protowire.Fixed32Type, schema.Long},
	protoreflect.Fixed32Kind:  {protowire.Fixed32Type, schema.Long},
	protoreflect.FloatKind:    {protowire.Fixed32Type, schema.Float},
	protoreflect.Sfixed64Kind: {protowire.Fixed64Type, schema.Long},
	protoreflect.Fixed64Kind:  {protowire.Fixed64Type, schema.Decimal},
	protoreflect.DoubleKind:   {protowire.Fixed64Type, schema.Double},
	protoreflect.StringKind:   {protowire.BytesType, schema.String},
	protoreflect.BytesKind:    {protowire.BytesType, schema.Binary},
	protoreflect.MessageKind:  {protowire.BytesType, schema.Struct},
	protoreflect.GroupKind:    {protowire.StartGroupType, schema.Struct},
}

const uint64Digits = 20

// builder expands a message into a tree.
type builder struct {
	bounds     typed.Bounds
	parameters parameters
	slots      int
	// open are the messages being expanded.
	open []protoreflect.MessageDescriptor
	// enums lets all the uses of an enum share its symbols.
	enums map[protoreflect.FullName]*node
}

// newWriter works on a copy of an unused builder.
func (b builder) newWriter(message protoreflect.MessageDescriptor) (*typed.Writer, error) {
	b.enums = map[protoreflect.FullName]*node{}
	root := b.newNode(opMessage, "", schema.Struct)
	if err := b.expand(root, message, 1); err != nil {
		return nil, fmt.Errorf("message %q: %w", message.FullName(), err)
	}
	return withMembers(writerOf(root), root), nil
}

func writerOf(root *node) *typed.Writer {
	return &typed.Writer{Root: root.field, NewReader: func(t *typed.Target, sink *typed.Sink) typed.Reader {
		return &reader{root: root, target: t, sink: sink, slots: make([]slot, root.endSlot), json: jsonWriter{sink: sink}}
	}}
}

func (b *builder) newNode(op op, name string, kind schema.Kind) *node {
	b.slots++
	return &node{op: op, field: &typed.Field{Name: name, Kind: kind}, slot: b.slots - 1, endSlot: b.slots}
}

// expand gives n the fields of message.
func (b *builder) expand(n *node, message protoreflect.MessageDescriptor, depth int) error {
	fields := message.Fields()
	if err := b.bounds.Nest(n.field.Name, depth, fields.Len()); err != nil {
		return err
	}
	b.open = append(b.open, message)
	oneofs := b.slots
	b.slots += message.Oneofs().Len()
	for i := range fields.Len() {
		f := fields.Get(i)
		if n.numbers.find(int32(f.Number())) >= 0 {
			return fmt.Errorf("field %q has the same number as another", f.Name())
		}
		child, err := b.field(f, depth+1)
		if err != nil {
			return err
		}
		child.number, child.required = f.Number(), f.Cardinality() == protoreflect.Required
		child.optional = f.HasPresence() && n.op != opMap
		if oneof := f.ContainingOneof(); oneof != nil && oneof.Fields().Len() > 1 {
			child.oneof = oneofs + oneof.Index()
		}
		if child.op == opScalar && child.oneof == 0 && child.number < maxDense {
			n.plain = put(n.plain, int(protowire.EncodeTag(child.number, child.wire)), child.slot)
		}
		n.numbers.add(int32(f.Number()), i)
		n.children, n.field.Fields = append(n.children, child), append(n.field.Fields, child.field)
	}
	b.open, n.endSlot = b.open[:len(b.open)-1], b.slots
	return n.field.CheckNames()
}

func (b *builder) field(f protoreflect.FieldDescriptor, depth int) (*node, error) {
	name := string(f.Name())
	switch {
	case f.IsMap() && f.Message().Fields().Len() == 2:
		n := b.newNode(opMap, name, schema.Map)
		n.wire = protowire.BytesType
		return n, b.expand(n, f.Message(), depth)
	case f.Cardinality() == protoreflect.Repeated:
		if err := b.bounds.Nest(name, depth, 1); err != nil {
			return nil, err
		}
		n := b.newNode(opRepeated, name, schema.Array)
		element, err := b.value(f, "element", depth+1)
		if err != nil {
			return nil, err
		}
		n.wire, n.children, n.field.Fields, n.endSlot = element.wire, []*node{element}, []*typed.Field{element.field}, b.slots
		return n, nil
	default:
		return b.value(f, name, depth)
	}
}

// value maps one value of f.
func (b *builder) value(f protoreflect.FieldDescriptor, name string, depth int) (*node, error) {
	n := b.newNode(opScalar, name, scalars[f.Kind()].column)
	n.kind, n.wire = f.Kind(), scalars[f.Kind()].wire
	switch message := f.Message(); {
	case n.field.Kind == schema.Decimal:
		n.field.Precision = uint64Digits
	case f.Enum() != nil:
		b.nameSymbols(n, f.Enum())
	case message == nil:
	case slices.Contains(b.open, message):
		n.op, n.field.Kind = opOpaque, schema.Binary
	default:
		err := b.message(n, message, depth)
		if p := b.parameters[f.FullName()]; n.op == opDecimal && b.bounds.LogicalTypes() {
			n.field.SetDecimal(p["precision"], p["scale"])
		}
		return n, err
	}
	return n, nil
}

func (b *builder) nameSymbols(n *node, enum protoreflect.EnumDescriptor) {
	if earlier := b.enums[enum.FullName()]; earlier != nil {
		n.numbers, n.symbols = earlier.numbers, earlier.symbols
		return
	}
	b.enums[enum.FullName()] = n
	for i := range enum.Values().Len() {
		value := enum.Values().Get(i)
		n.numbers.add(int32(value.Number()), i)
		n.symbols = append(n.symbols, []byte(value.Name()))
	}
}
