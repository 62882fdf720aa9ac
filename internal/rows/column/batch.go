package column

import (
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// MaxSize is the size at which a batch must take no more rows, so that its
// 32-bit offsets cannot overflow.
const MaxSize = 2 << 30

// Batch is a set of rows. Between rows, all its columns hold equally many.
type Batch struct {
	Schema *schema.Schema
	// Columns[i] holds Schema.Leaves[i].
	Columns []*Column
}

// NewBatch returns an empty batch.
func NewBatch(s *schema.Schema) *Batch {
	b := &Batch{Schema: s, Columns: make([]*Column, len(s.Leaves))}
	for i, leaf := range s.Leaves {
		b.Columns[i] = New(leaf)
	}
	return b
}

// NewLike returns an empty batch with room for a little more than b holds.
func (b *Batch) NewLike() *Batch {
	like := NewBatch(b.Schema)
	for i, c := range like.Columns {
		full := b.Columns[i]
		c.Def, c.Rep, c.starts = reserve(c.Def, full.Def), reserve(c.Rep, full.Rep), reserve(c.starts, full.starts)
		c.Words, c.Offsets, c.Data = reserve(c.Words, full.Words), reserve(c.Offsets, full.Offsets), reserve(c.Data, full.Data)
	}
	return like
}

func reserve[T any](s, like []T) []T { return slices.Grow(s, len(like)+len(like)/16) }

// Rows is the number of rows.
func (b *Batch) Rows() int { return b.Columns[0].Rows() }

// Size is the bytes of memory that the rows take.
func (b *Batch) Size() int64 {
	var size int64
	for _, c := range b.Columns {
		size += c.size()
	}
	return size
}

// Capacity is the bytes of memory that the columns have reserved.
func (b *Batch) Capacity() (size int64) {
	for _, c := range b.Columns {
		size += int64(cap(c.Def) + cap(c.Rep) + 4*cap(c.starts) + 8*cap(c.Words) + 4*cap(c.Offsets) + cap(c.Data))
	}
	return size
}

// SizeAs bounds the [Batch.Size] of the same rows under a schema with more columns.
func (b *Batch) SizeAs(wider *schema.Schema) int64 {
	return b.Size() + b.addedSize(b.Schema.Root, wider.Root)
}

func (b *Batch) addedSize(n, wider *schema.Node) (size int64) {
	for _, child := range wider.Children {
		if own := n.Child(child.Name); own != nil {
			size += b.addedSize(own, child)
			continue
		}
		entries := b.Rows()
		if n.Rep > 0 {
			entries = b.Columns[n.FirstLeaf].Len()
		}
		size += int64(entries) * int64(EntrySize(child)+4*(child.EndLeaf-child.FirstLeaf))
	}
	return size
}

// WorkingBytes is what indexing needs for each row, with three indexed columns.
const WorkingBytes = 80

// Footprint is the bytes of memory that the rows take while they are being indexed.
func (b *Batch) Footprint() int64 { return b.Size() + WorkingBytes*int64(b.Rows()) }

// AppendRow adds one row of a batch that has the same schema.
func (b *Batch) AppendRow(src *Batch, row int) {
	for i, from := range src.Columns {
		b.Columns[i].AppendRow(from, row)
	}
}

// Truncate keeps the first rows. It also removes a row that was only partly added.
func (b *Batch) Truncate(rows int) {
	for _, c := range b.Columns {
		c.Truncate(rows)
	}
}

// Undo is [Batch.Truncate], but gives back the memory if the other rows were large.
func (b *Batch) Undo(rows int) {
	const large = 64 << 10
	var removed int64
	for _, c := range b.Columns {
		kept := *c
		kept.Truncate(rows)
		removed += c.size() - kept.size()
	}
	for _, c := range b.Columns {
		full := *c
		c.Truncate(rows)
		if removed > large {
			c.Def, c.Rep, c.starts = shrink(c.Def, full.Def), shrink(c.Rep, full.Rep), shrink(c.starts, full.starts)
			c.Words, c.Offsets, c.Data = shrink(c.Words, full.Words), shrink(c.Offsets, full.Offsets), shrink(c.Data, full.Data)
		}
	}
}

// shrink copies kept only if full was longer by more than a slice's usual spare room, which pays for the copy.
func shrink[T any](kept, full []T) []T {
	if len(full)-len(kept) > len(kept)/4 {
		return append(make([]T, 0, len(kept)), kept...)
	}
	return kept
}

// EntrySize is the bytes that one entry in each leaf under n takes, beside the data of strings and binaries.
// A row has one such entry under its root, and one under an array or map for each element after the first.
func EntrySize(n *schema.Node) (size int) {
	for _, child := range n.Children {
		size += EntrySize(child)
	}
	levels := 1 + int(min(n.Rep, 1))
	switch {
	case n.Type.IsNested():
		return size
	case n.Type.IsWide():
		return levels + 4 + WideSize
	case n.Type.IsBytes():
		return levels + 4
	default:
		return levels + 8
	}
}

// RowSize is the bytes that every row takes, even one of nulls.
func RowSize(s *schema.Schema) int {
	size := EntrySize(s.Root)
	for _, leaf := range s.Leaves {
		size += 4 * int(min(leaf.Rep, 1)) // The row's start.
	}
	return size
}

// AppendNull adds an entry without a value to each leaf under n.
func (b *Batch) AppendNull(n *schema.Node, def, rep uint8) {
	for _, c := range b.Columns[n.FirstLeaf:n.EndLeaf] {
		c.AppendNull(def, rep)
	}
}

// Sequence returns the row numbers from 0 to n-1.
func Sequence(n int) []uint32 {
	rows := make([]uint32, n)
	for i := range rows {
		rows[i] = uint32(i)
	}
	return rows
}
