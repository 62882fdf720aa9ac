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

// workingBytes is what indexing needs for each row, with three indexed columns.
const workingBytes = 80

// Footprint is the bytes of memory that the rows take while they are being indexed.
func (b *Batch) Footprint() int64 { return b.Size() + workingBytes*int64(b.Rows()) }

// AppendRow adds one row of a batch that has the same schema.
func (b *Batch) AppendRow(src *Batch, row int) {
	for i, from := range src.Columns {
		first, end := from.Entries(row)
		for entry := first; entry < end; entry++ {
			switch to := b.Columns[i]; {
			case from.IsNull(entry):
				to.AppendNull(from.Def[entry], from.rep(entry))
			case from.Offsets != nil:
				to.AppendBytes(from.Bytes(entry), from.rep(entry))
			default:
				to.AppendWord(from.Words[entry], from.rep(entry))
			}
		}
	}
}

// Truncate keeps the first rows. It also removes a row that was only partly added.
func (b *Batch) Truncate(rows int) {
	for _, c := range b.Columns {
		c.Truncate(rows)
	}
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
