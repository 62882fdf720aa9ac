package schema

import (
	"cmp"
	"fmt"
	"slices"
)

// Merge returns a's columns as they are, followed at every depth by those that
// only b has, made nullable. If b adds nothing, the result is a itself. It refuses
// a column that one has, and the other has renamed or dropped.
func Merge(a, b *Schema) (*Schema, error) {
	fields, err := mergeFields(a.Root, b.Root)
	if err != nil {
		return nil, err
	}
	if a.Root.Type.Equal(Type{Kind: Struct, Fields: fields}) {
		return a, nil
	}
	return New(fields)
}

func mergeFields(a, b *Node) (_ []Field, err error) {
	if t, u := a.Type, b.Type; t.Kind != u.Kind || t.Precision != u.Precision || t.Scale != u.Scale {
		return nil, fmt.Errorf("column %q cannot be both %s and %s", a.Path(), t, u)
	}
	if err := cmp.Or(checkRetired(a, b), checkRetired(b, a)); err != nil {
		return nil, err
	}
	fields := slices.Clone(a.Type.Fields)
	positions := make(map[string]int, len(fields))
	for i, f := range fields {
		positions[Fold(f.Name)] = i
	}
	for _, child := range b.Children {
		i, shared := positions[Fold(child.Name)]
		if !shared {
			added := child.Field
			added.Nullable = true
			fields = append(fields, added)
			continue
		}
		fields[i].Type.Fields, err = mergeFields(a.Children[i], child)
		if err != nil {
			return nil, err
		}
	}
	return fields, nil
}

// Select returns the top-level columns that keep accepts: s itself if that is
// all of them, and nil if it is none.
func (s *Schema) Select(keep func(*Node) bool) *Schema {
	var fields []Field
	for _, n := range s.Root.Children {
		if keep(n) {
			fields = append(fields, n.Field)
		}
	}
	if len(fields) == len(s.Root.Children) {
		return s
	}
	if dropped := s.Root.Type.Dropped(); len(fields) > 0 && len(dropped) > len(Type{Fields: fields}.Dropped()) {
		SetDropped(fields, 0, dropped) // The column that held these names is left out.
	}
	selected, _ := New(fields) // Columns of a valid schema are valid, so only none at all can fail.
	return selected
}
