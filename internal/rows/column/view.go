package column

import "github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"

// View returns b under another schema, which has some of its top-level columns with the same
// names and types. It copies no values, so it is only for reading, and valid until b changes.
func (b *Batch) View(s *schema.Schema) *Batch {
	if s == b.Schema {
		return b
	}
	view := &Batch{Schema: s, Columns: make([]*Column, 0, len(s.Leaves))}
	own := b.Schema.Root.Children
	for i, n := range s.Root.Children {
		from := own[min(i, len(own)-1)]
		if from.Name != n.Name {
			from = b.Schema.Root.Child(n.Name)
		}
		for _, c := range b.Columns[from.FirstLeaf:from.EndLeaf] {
			relabelled := *c
			relabelled.Leaf = s.Leaves[len(view.Columns)]
			view.Columns = append(view.Columns, &relabelled)
		}
	}
	return view
}
