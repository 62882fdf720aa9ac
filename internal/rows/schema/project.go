package schema

import "slices"

// Project returns the part of s that holds the given nodes, which have only structs above them. It is nil if there are none.
func (s *Schema) Project(nodes []*Node) *Schema {
	projected, _ := New(projectFields(s.Root, nodes)) // Parts of a valid schema are valid, so only none at all can fail.
	return projected
}

func projectFields(parent *Node, nodes []*Node) (fields []Field) {
	for _, child := range parent.Children {
		field := child.Field
		if !slices.Contains(nodes, child) {
			field.Type.Fields = projectFields(child, nodes)
			if field.Type.Fields == nil {
				continue
			}
		}
		fields = append(fields, field)
	}
	return fields
}

// Find returns the node that has the same path as one of another schema, or nil.
func (s *Schema) Find(like *Node) *Node {
	if like.Parent == nil {
		return s.Root
	}
	if parent := s.Find(like.Parent); parent != nil {
		return parent.Child(like.Name)
	}
	return nil
}
