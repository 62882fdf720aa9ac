package avro

import (
	"fmt"
	"strings"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/registry"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/typed"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// op says how a value is encoded and what it means.
type op uint8

const (
	opNull op = iota
	opBoolean
	opInt
	opLong
	opFloat
	opDouble
	opString
	opBytes
	opEnum
	opDecimal
	// opVariableDecimal is Debezium's record of a scale and an unscaled value.
	opVariableDecimal
	opUUID
	opDate
	opTimeOfDay
	opTimestamp
	opUint32
	// opMarker is a record with no fields, whose presence is all that it says.
	opMarker
	opRecord
	opArray
	opMap
	// opOptional is a union with at most one branch that is not null.
	opOptional
	opUnion
	// opRecursive is a record inside itself, kept as JSON text.
	opRecursive
)

// node is an Avro type at one place in a schema.
type node struct {
	op    op
	field *typed.Field
	// children match field.Fields, except that an optional has its one branch here,
	// and a recursive field the record around it.
	children []*node
	// branches has, for each branch of a union, its index in children, or nullBranch.
	branches []int
	symbols  [][]byte
	// size is that of a fixed, or else prefixed or toEnd.
	size int
	// places are the decimal places of a decimal, or of a time's unit.
	places int
}

const (
	nullBranch = -1
	prefixed   = -1
	toEnd      = -2
)

// compile parses a schema and expands its named types into a tree.
func compile(source registry.Source, bounds typed.Bounds) (*node, error) {
	if source.Type != sr.TypeAvro {
		return nil, fmt.Errorf("it is %s, not Avro; check the format setting", source.Type)
	}
	tree, err := parse(source)
	if err != nil {
		return nil, err
	}
	b := builder{bounds: bounds, named: map[string]*avro.SchemaNode{}, open: map[*avro.SchemaNode]*node{}}
	b.declare(tree)
	root, err := b.build(tree, "value", "", 1)
	switch {
	case err != nil:
		return nil, err
	case root.op == opMarker:
		return nest(opRecord, schema.Struct, ""), nil
	case root.op == opRecord, root.op == opUnion:
		return root, nil
	case tree.Type == "bytes": // Confluent's serializers write these without a length.
		root.size = toEnd
		fallthrough
	default: // A record of one field is encoded as that field is.
		return nest(opRecord, schema.Struct, "", root), nil
	}
}

type builder struct {
	bounds typed.Bounds
	named  map[string]*avro.SchemaNode
	// open are the records being expanded.
	open map[*avro.SchemaNode]*node
}

func (b *builder) declare(s *avro.SchemaNode) {
	switch s.Type {
	case "record", "error", "enum", "fixed":
		b.named[fullName(s.Name, s.Namespace)] = s
	case "array":
		b.declare(s.Items)
	case "map":
		b.declare(s.Values)
	}
	for i := range s.Fields {
		b.declare(&s.Fields[i].Type)
	}
	for i := range s.Branches {
		b.declare(&s.Branches[i])
	}
}

func fullName(name, namespace string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return strings.TrimPrefix(name, ".")
	}
	return namespace + "." + name
}

// splitName returns the namespace and the short name of a named type.
func splitName(s *avro.SchemaNode) (namespace, name string) {
	full := fullName(s.Name, s.Namespace)
	dot := strings.LastIndexByte(full, '.')
	return full[:max(dot, 0)], full[dot+1:]
}

// resolve returns the definition that s refers to, or s itself.
func (b *builder) resolve(s *avro.SchemaNode, namespace string) *avro.SchemaNode {
	if _, ok := primitives[s.Type]; ok || s.Name != "" || s.Items != nil || s.Values != nil || s.Branches != nil {
		return s
	}
	for _, name := range []string{fullName(s.Type, namespace), s.Type} {
		if definition := b.named[name]; definition != nil {
			return definition
		}
	}
	return s
}

func (b *builder) build(s *avro.SchemaNode, name, namespace string, depth int) (*node, error) {
	s = b.resolve(s, namespace)
	switch s.Type {
	case "record", "error":
		return b.record(s, name, depth)
	case "union":
		return b.union(s, name, namespace, depth)
	case "array", "map":
		if err := b.bounds.Nest(name, depth, 2); err != nil {
			return nil, err
		}
		if s.Type == "array" {
			element, err := b.build(s.Items, "element", namespace, depth+1)
			if err != nil {
				return nil, err
			}
			return nest(opArray, schema.Array, name, element), nil
		}
		value, err := b.build(s.Values, "value", namespace, depth+1)
		if err != nil {
			return nil, err
		}
		return nest(opMap, schema.Map, name, leaf(opString, schema.String, "key"), value), nil
	default:
		n, err := primitive(s, name)
		if err == nil {
			b.markConnect(n, s)
		}
		return n, err
	}
}

func (b *builder) record(s *avro.SchemaNode, name string, depth int) (*node, error) {
	if len(s.Fields) == 0 {
		return leaf(opMarker, schema.Boolean, name), nil
	}
	if b.bounds.LogicalTypes() && isVariableDecimal(s) {
		return leaf(opVariableDecimal, schema.String, name), nil
	}
	if outer := b.open[s]; outer != nil {
		n := leaf(opRecursive, schema.String, name)
		n.children = []*node{outer}
		return n, nil
	}
	if err := b.bounds.Nest(name, depth, len(s.Fields)); err != nil {
		return nil, err
	}
	n := new(node)
	b.open[s] = n
	namespace, _ := splitName(s)
	fields := make([]*node, len(s.Fields))
	for i := range s.Fields {
		var err error
		fields[i], err = b.build(&s.Fields[i].Type, s.Fields[i].Name, namespace, depth+1)
		if err != nil {
			return nil, err
		}
	}
	delete(b.open, s)
	*n = *nest(opRecord, schema.Struct, name, fields...)
	return n, n.field.CheckNames()
}

func (b *builder) union(s *avro.SchemaNode, name, namespace string, depth int) (*node, error) {
	var members []*avro.SchemaNode
	branches := make([]int, len(s.Branches))
	for i := range s.Branches {
		branches[i] = nullBranch
		if s.Branches[i].Type != "null" {
			branches[i], members = len(members), append(members, b.resolve(&s.Branches[i], namespace))
		}
	}
	switch len(members) {
	case 0:
		return &node{op: opOptional, field: &typed.Field{Name: name}, branches: branches}, nil
	case 1:
		member, err := b.build(members[0], name, namespace, depth)
		if err != nil {
			return nil, err
		}
		return &node{op: opOptional, field: member.field, children: []*node{member}, branches: branches}, nil
	}
	if err := b.bounds.Nest(name, depth, len(members)); err != nil {
		return nil, err
	}
	children := make([]*node, len(members))
	for i, memberName := range memberNames(members) {
		var err error
		children[i], err = b.build(members[i], memberName, namespace, depth+1)
		if err != nil {
			return nil, err
		}
	}
	n := nest(opUnion, schema.Struct, name, children...)
	n.branches, n.field.Union = branches, true
	return n, n.field.CheckNames()
}

// memberNames names a union's branches by their types, not their positions,
// so that they keep their columns when a later version adds one.
func memberNames(members []*avro.SchemaNode) []string {
	names, uses := make([]string, len(members)), map[string]int{}
	for i, s := range members {
		names[i] = s.Type
		if s.Name != "" {
			_, names[i] = splitName(s)
		}
		uses[schema.Fold(names[i])]++
	}
	for i, s := range members {
		if s.Name != "" && uses[schema.Fold(names[i])] > 1 {
			names[i] = strings.ReplaceAll(fullName(s.Name, s.Namespace), ".", "_")
		}
	}
	return names
}

func leaf(op op, kind schema.Kind, name string) *node {
	return &node{op: op, field: &typed.Field{Name: name, Kind: kind}, size: prefixed}
}

func nest(op op, kind schema.Kind, name string, children ...*node) *node {
	n := leaf(op, kind, name)
	n.children = children
	for _, child := range children {
		n.field.Fields = append(n.field.Fields, child.field)
	}
	return n
}
