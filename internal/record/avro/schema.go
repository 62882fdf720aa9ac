package avro

import (
	"fmt"
	"slices"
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
)

// node is an Avro type at one place in a schema.
type node struct {
	op    op
	field *typed.Field
	// children match field.Fields, except that an optional has its one branch here.
	children []*node
	// branches has, for each branch of a union, its index in children, or nullBranch.
	branches []int
	symbols  [][]byte
	// size is that of a fixed, or prefixed.
	size int
	// places are the decimal places of a decimal, or of a time's unit.
	places int
}

const (
	nullBranch = -1
	prefixed   = -1
)

// compile parses a schema and expands its named types into a tree.
func compile(source registry.Source, bounds typed.Bounds) (*node, error) {
	if source.Type != sr.TypeAvro {
		return nil, fmt.Errorf("it is %s, not Avro; check the format setting", source.Type)
	}
	// Registries hold names that the specification forbids, and a name does not affect the encoding.
	anyName := avro.WithLaxNames(func(string) error { return nil })
	var cache avro.SchemaCache
	parsed := map[string]bool{}
	for _, imported := range source.Imports {
		if parsed[imported.Text] {
			continue
		}
		parsed[imported.Text] = true
		if _, err := cache.Parse(imported.Text, anyName); err != nil {
			return nil, fmt.Errorf("reference %q: %w", imported.Name, err)
		}
	}
	s, err := cache.Parse(source.Text, anyName)
	if err != nil {
		return nil, err
	}
	b := builder{bounds: bounds, named: map[string]*avro.SchemaNode{}}
	tree := s.Root()
	b.declare(tree)
	root, err := b.build(tree, "value", "", 1)
	switch {
	case err != nil:
		return nil, err
	case root.op == opMarker:
		return nest(opRecord, schema.Struct, ""), nil
	case root.op == opRecord, root.op == opUnion:
		return root, nil
	default: // A record of one field is encoded as that field is.
		return nest(opRecord, schema.Struct, "", root), nil
	}
}

type builder struct {
	bounds typed.Bounds
	named  map[string]*avro.SchemaNode
	// open are the records being expanded.
	open []*avro.SchemaNode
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
	switch s = b.resolve(s, namespace); s.Type {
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
		return scalar(s, name)
	}
}

func (b *builder) record(s *avro.SchemaNode, name string, depth int) (*node, error) {
	if len(s.Fields) == 0 {
		return leaf(opMarker, schema.Boolean, name), nil
	}
	if slices.Contains(b.open, s) {
		return nil, fmt.Errorf("field %q makes type %q recursive, which no table can hold", name, s.Name)
	}
	if err := b.bounds.Nest(name, depth, len(s.Fields)); err != nil {
		return nil, err
	}
	b.open = append(b.open, s)
	namespace, _ := splitName(s)
	fields := make([]*node, len(s.Fields))
	for i := range s.Fields {
		var err error
		if fields[i], err = b.build(&s.Fields[i].Type, s.Fields[i].Name, namespace, depth+1); err != nil {
			return nil, err
		}
	}
	b.open = b.open[:len(b.open)-1]
	n := nest(opRecord, schema.Struct, name, fields...)
	return n, n.field.CheckNames()
}

func (b *builder) union(s *avro.SchemaNode, name, namespace string, depth int) (*node, error) {
	var members []*avro.SchemaNode
	branches := make([]int, len(s.Branches))
	for i := range s.Branches {
		if branches[i] = nullBranch; s.Branches[i].Type != "null" {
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
		if children[i], err = b.build(members[i], memberName, namespace, depth+1); err != nil {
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
		if names[i] = s.Type; s.Name != "" {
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
