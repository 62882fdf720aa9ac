package schema

import (
	"errors"
	"fmt"
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"
)

// MaxDepth is the deepest nesting whose Parquet levels still fit a byte.
const MaxDepth = 120

// Schema is an immutable, validated row type.
type Schema struct {
	// Root is the row itself: a struct that is never null.
	Root *Node
	// Leaves are the primitive nodes in schema order, one for each Parquet column.
	Leaves []*Node
}

// Node is a field at its place in a schema.
type Node struct {
	Field
	Parent   *Node
	Children []*Node
	// Def is the definition level at which this node is present. An array or
	// map is empty at Def, and has an entry at Def+1.
	Def uint8
	// Rep counts the arrays and maps above this node.
	Rep uint8
	// Leaves[FirstLeaf:EndLeaf] are the leaves at or under this node.
	FirstLeaf, EndLeaf int
}

// New validates fields and lays them out.
func New(fields []Field) (*Schema, error) {
	s := &Schema{Root: &Node{Field: Field{Type: Type{Kind: Struct, Fields: fields}}}}
	if len(fields) == 0 {
		return nil, errors.New("a schema needs at least one column")
	}
	if err := s.layOut(s.Root, 0); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Schema) layOut(n *Node, depth int) error {
	if depth > MaxDepth {
		return fmt.Errorf("a column is nested more than %d deep", MaxDepth)
	}
	n.FirstLeaf = len(s.Leaves)
	if !n.Type.IsNested() {
		s.Leaves = append(s.Leaves, n)
	} else if len(n.Type.Fields) == 0 {
		return fmt.Errorf("column %q is a struct with no fields, which Parquet cannot store", n.Path())
	}
	taken := make(map[string]bool, len(n.Type.Fields))
	for _, f := range n.Type.Fields {
		child := &Node{Field: f, Parent: n, Def: n.Def, Rep: n.Rep}
		if n.Type.IsRepeated() {
			child.Def++
			child.Rep++
		}
		if f.Nullable {
			child.Def++
		}
		if f.Name == "" {
			return errors.New("a column has no name")
		}
		if taken[Fold(f.Name)] {
			return fmt.Errorf("column %q appears twice; names must differ by more than letter case", child.Path())
		}
		taken[Fold(f.Name)] = true
		if err := s.layOut(child, depth+1); err != nil {
			return err
		}
		n.Children = append(n.Children, child)
	}
	n.EndLeaf = len(s.Leaves)
	return nil
}

// Equal reports whether both schemas describe the same rows.
func (s *Schema) Equal(other *Schema) bool { return s == other || s.Root.Type.Equal(other.Root.Type) }

// Column returns the top-level column of that name, ignoring case, or an
// error that lists the columns there are.
func (s *Schema) Column(name string) (*Node, error) {
	if n := s.Root.Child(name); n != nil {
		return n, nil
	}
	if outer, _, _ := strings.Cut(name, "."); s.Root.Child(outer) != nil && s.Root.Child(outer).Children != nil {
		return nil, fmt.Errorf("%q is nested in %q; give a top-level column", name, outer)
	}
	names := make([]string, len(s.Root.Children))
	for i, n := range s.Root.Children {
		names[i] = n.Name
	}
	return nil, fmt.Errorf("there is no column %q; the columns are %q", name, names)
}

// All yields the nodes under n, each before its children.
func (n *Node) All() iter.Seq[*Node] {
	return func(yield func(*Node) bool) { n.walk(yield) }
}

func (n *Node) walk(yield func(*Node) bool) bool {
	for _, child := range n.Children {
		if !yield(child) || !child.walk(yield) {
			return false
		}
	}
	return true
}

// Child returns the child that a field of that name belongs in, or nil.
func (n *Node) Child(name string) *Node {
	name = Fold(name)
	for _, child := range n.Children {
		if Fold(child.Name) == name {
			return child
		}
	}
	return nil
}

// Path is the node's dotted name.
func (n *Node) Path() string {
	if n.Parent == nil || n.Parent.Parent == nil {
		return n.Name
	}
	return n.Parent.Path() + "." + n.Name
}

// FieldPath is the names that lead from a record to the node, without the steps into arrays.
func (n *Node) FieldPath() []string {
	switch {
	case n.Parent == nil:
		return nil
	case n.Parent.Type.Kind == Array:
		return n.Parent.FieldPath()
	default:
		return append(n.Parent.FieldPath(), n.Name)
	}
}

// ColumnName replaces each character that Delta forbids in a name with an underscore.
func ColumnName(field string) string { return strings.Map(allowed, field) }

func allowed(r rune) rune {
	switch r {
	case ' ', '\t', '\n', ',', ';', '{', '}', '(', ')', '=':
		return '_'
	default:
		return r
	}
}

// Fold returns the form in which two names of one column are equal.
func Fold(name string) string { return strings.ToLower(ColumnName(name)) }

// AppendFold appends [Fold] of name to dst.
func AppendFold(dst, name []byte) []byte {
	for len(name) > 0 {
		r, size := utf8.DecodeRune(name)
		dst, name = utf8.AppendRune(dst, unicode.ToLower(allowed(r))), name[size:]
	}
	return dst
}
