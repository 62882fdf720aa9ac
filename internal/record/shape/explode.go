package shape

import (
	"fmt"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// explosion makes a row of each element of the innermost array on a path.
//
// In Parquet's levels, an entry whose repetition level is at most d starts an instance at depth d: a record at depth 0,
// an element of the first array at depth 1, and so on. An empty or null array has one instance too. A row lies in one
// instance at each depth, and each leaf gives it the entries of the one at the depth where that leaf leaves the path.
type explosion struct {
	// output has the same leaves as the input, in the same order.
	output *schema.Schema
	// end is the element of the innermost array. It is nil while the path has not been seen, and then there are no rows.
	end *schema.Node
	// depths has the number of exploded arrays above each leaf.
	depths []uint8
}

func newExplosion(input *schema.Schema, p path) (_ *explosion, err error) {
	x := &explosion{depths: make([]uint8, len(input.Leaves))}
	var arrays []*schema.Node
	n := input.Root
	for _, name := range p {
		if n.Type.Kind != schema.Struct {
			return nil, fmt.Errorf("%q is %s, which has no field %q", n.Path(), n.Type, name)
		}
		if n = child(n, name); n == nil {
			break
		}
		if n.Type.Kind == schema.Array {
			for leaf := n.FirstLeaf; leaf < n.EndLeaf; leaf++ {
				x.depths[leaf]++
			}
			arrays, n = append(arrays, n), n.Children[0]
		}
	}
	if n != nil {
		if arrays == nil {
			return nil, fmt.Errorf("%q is %s; give the path of an array", n.Path(), n.Type)
		}
		x.end = arrays[len(arrays)-1].Children[0]
	}
	x.output, err = schema.New(explodedField(input.Root, arrays).Type.Fields)
	return x, err
}

func explodedField(n *schema.Node, arrays []*schema.Node) schema.Field {
	f := n.Field
	if slices.Contains(arrays, n) {
		f.Type, f.Nullable = explodedField(n.Children[0], arrays).Type, true
		return f
	}
	f.Type.Fields = nil
	for _, child := range n.Children {
		f.Type.Fields = append(f.Type.Fields, explodedField(child, arrays))
	}
	return f
}

// elements are the rows that a batch explodes into, before any is copied.
type elements struct {
	*explosion
	batch *column.Batch
	// instances[d] has the instance at depth d that each row lies in. So instances[0] has its record.
	instances [][]uint32
	// starts has the first entry of each instance of each leaf, and then the end. It is nil where they are the same.
	starts [][]uint32
}

func (x *explosion) find(batch *column.Batch) *elements {
	e := &elements{explosion: x, batch: batch, instances: make([][]uint32, 1)}
	if x.end == nil {
		return e
	}
	e.instances, e.starts = make([][]uint32, x.end.Rep+1), make([][]uint32, len(batch.Columns))
	guide, counts := batch.Columns[x.end.FirstLeaf], make([]uint32, len(e.instances))
	for entry, rep := range guide.Rep {
		for depth := int(rep); depth < len(counts); depth++ {
			counts[depth]++
		}
		if rep <= x.end.Rep && guide.Def[entry] > x.end.Parent.Def {
			for depth, count := range counts {
				e.instances[depth] = append(e.instances[depth], count-1)
			}
		}
	}
	for leaf, c := range batch.Columns {
		if c.Leaf.Rep > x.depths[leaf] {
			for entry, rep := range c.Rep {
				if rep <= x.depths[leaf] {
					e.starts[leaf] = append(e.starts[leaf], uint32(entry))
				}
			}
			e.starts[leaf] = append(e.starts[leaf], uint32(c.Len()))
		}
	}
	return e
}

func (e *elements) entries(leaf int, instance uint32) (first, end uint32) {
	if starts := e.starts[leaf]; starts != nil {
		return starts[instance], starts[instance+1]
	}
	return instance, instance + 1
}

// sizes returns the bytes that the rows of each record take.
func (e *elements) sizes() []int64 {
	sizes := make([]int64, e.batch.Rows())
	for leaf := range e.starts {
		offsets, entrySize := e.batch.Columns[leaf].Offsets, int64(column.EntrySize(e.output.Leaves[leaf]))
		for row, instance := range e.instances[e.depths[leaf]] {
			first, end := e.entries(leaf, instance)
			size := entrySize * int64(end-first)
			if offsets != nil {
				size += int64(offsets[end] - offsets[first])
			}
			sizes[e.instances[0][row]] += size
		}
	}
	return sizes
}

// copyTo fills a batch with the rows of the records from first to end, and returns the record of each.
func (e *elements) copyTo(rows *column.Batch, first, end int) []uint32 {
	from, _ := slices.BinarySearch(e.instances[0], uint32(first))
	to, _ := slices.BinarySearch(e.instances[0], uint32(end))
	rows.Truncate(0)
	for leaf := range e.starts {
		source, c, depth := e.batch.Columns[leaf], rows.Columns[leaf], e.depths[leaf]
		// In a row, all that is above the exploded element is present, so the levels below it just move.
		shift := source.Leaf.Def - c.Leaf.Def
		for _, instance := range e.instances[depth][from:to] {
			rep := uint8(0)
			for entry, end := e.entries(leaf, instance); entry < end; entry++ {
				if c.Leaf.Rep > 0 {
					rep = max(source.Rep[entry], depth) - depth
				}
				switch {
				case source.IsNull(int(entry)):
					c.AppendNull(source.Def[entry]-shift, rep)
				case source.Offsets != nil:
					c.AppendBytes(source.Bytes(int(entry)), rep)
				default:
					c.AppendWord(source.Words[entry], rep)
				}
			}
		}
	}
	return e.instances[0][from:to]
}
