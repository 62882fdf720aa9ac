package typed

import (
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/constraint"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/literal"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Target is where the values of a writer's field go.
type Target struct {
	// Children match the Fields of the field.
	Children []*Target

	// node is nil, and kind zero, if the field has no column.
	node *schema.Node
	kind schema.Kind
	leaf int
	// absent are the columns of a struct that the writer has no field for.
	absent []absentColumn
	// shared marks a union whose branches all go to its own column.
	shared bool
	// dropped marks a field at or under one whose column was dropped.
	dropped bool
	// cost bounds the work of one value, leaving out the elements of its arrays and maps.
	cost int64
	// entrySize is the bytes that each further element of an array or map takes.
	entrySize int

	rule *decode.Rule
	// count is what an integer stands for, if the column is not to have the number.
	count meaning
	// parser is nil until a value needs one.
	parser *literal.Parser

	field  *Field
	parent *Target
}

type absentColumn struct {
	node *schema.Node
	// fallback is the column's default, or nil.
	fallback *constraint.Default
}

// absentFrom gives no default to the column of a field that f has and that is skipped, as a rescued one is.
func absentFrom(f *Field, n *schema.Node) absentColumn {
	fallback := constraint.DefaultOf(n)
	if fallback != nil && slices.ContainsFunc(f.Fields, func(child *Field) bool { return slices.Contains(n.Names(), schema.Fold(child.Name)) }) {
		fallback = nil
	}
	return absentColumn{n, fallback}
}

// bind matches f, and the fields under it, to node, which may be nil.
func bind(f *Field, node *schema.Node, parent *Target, rule *decode.Rule) *Target {
	t := &Target{field: f, node: node, parent: parent, rule: rule, cost: 1}
	if parent != nil {
		t.dropped = parent.dropped || rule.IsSkipped() || parent.node != nil && parent.node.Type.HasDropped(f.Name)
	}
	if node != nil {
		t.kind, t.leaf, t.entrySize = node.Type.Kind, node.FirstLeaf, column.EntrySize(node)
		t.shared, t.count = f.Union && t.kind != schema.Struct, t.countOf()
	}
	columns := map[string]*schema.Node{}
	if t.kind == schema.Struct {
		for _, child := range node.Children {
			for _, name := range child.Names() {
				columns[name] = child
			}
		}
	}
	for i, field := range f.Fields {
		var match *schema.Node
		inner := f.ruleOf(field, rule)
		switch {
		case inner.IsSkipped():
		case t.shared:
			match, inner = node, rule
		case t.kind != f.Kind:
		case t.kind == schema.Struct:
			match = columns[schema.Fold(field.Name)]
			if match != nil {
				for _, name := range match.Names() {
					delete(columns, name)
				}
			}
		default:
			match = node.Children[i]
		}
		child := bind(field, match, t, inner)
		t.Children = append(t.Children, child)
		t.cost += child.cost
	}
	if t.kind == schema.Struct {
		for _, child := range node.Children {
			if columns[schema.Fold(child.Name)] != nil {
				t.absent = append(t.absent, absentFrom(f, child))
				t.cost += int64(child.EndLeaf - child.FirstLeaf)
			}
		}
	} else if node != nil {
		t.cost = max(t.cost, int64(node.EndLeaf-node.FirstLeaf))
	}
	return t
}

// NextRep is the repetition level of all but the first element of an array or map.
func (t *Target) NextRep() uint8 {
	if t.node == nil {
		return 0
	}
	return t.node.Rep + 1
}

// path is the field's dotted name, as the writer spells it.
func (t *Target) path() string {
	if t.parent == nil || t.parent.parent == nil {
		return t.field.Name
	}
	return t.parent.path() + "." + t.field.Name
}
