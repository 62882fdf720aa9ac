package qbeast

import (
	"unsafe"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/transform"
)

// NewTransformer checks that kind suits a column, and picks one if it is zero.
func NewTransformer(n *schema.Node, kind transform.Kind) (transform.Transformer, error) {
	return transform.NewTransformer(n.Name, typeOf(n), kind)
}

func typeOf(n *schema.Node) transform.Type {
	if n.Type.Kind == schema.Decimal {
		return transform.Decimal
	}
	return transform.Type(n.Type.String())
}

// Values returns a view of a column, which is valid until the column changes.
// It copies no numbers and no text, so that indexing pays almost nothing for it.
func Values(c *column.Column) transform.Values {
	t := c.Leaf.Type
	v := transform.Values{Type: typeOf(c.Leaf), Scale: t.Scale}
	switch {
	case t.IsWide():
		v.WideInts = make([][column.WideSize]byte, c.Len())
		for i := range v.WideInts {
			copy(v.WideInts[i][:], c.Bytes(i))
		}
	case t.IsBytes():
		text := unsafe.String(unsafe.SliceData(c.Data), len(c.Data))
		v.Strings = make([]string, c.Len())
		for i := range v.Strings {
			v.Strings[i] = text[c.Offsets[i]:c.Offsets[i+1]]
		}
	case t.IsFloating(): // The words are the bits of float64s.
		v.Floats = unsafe.Slice((*float64)(unsafe.Pointer(unsafe.SliceData(c.Words))), len(c.Words))
	default:
		v.Ints = c.Words
	}
	if c.HasNulls() {
		v.Nulls = make([]bool, c.Len())
		for i := range v.Nulls {
			v.Nulls[i] = c.IsNull(i)
		}
	}
	return v
}

func valuesOf(columns []*column.Column) []transform.Values {
	values := make([]transform.Values, len(columns))
	for i, c := range columns {
		values[i] = Values(c)
	}
	return values
}

// indexedColumns returns the column of batch for each transformer.
func indexedColumns(batch *column.Batch, transformers []transform.Transformer) []*column.Column {
	columns := make([]*column.Column, len(transformers))
	for i, t := range transformers {
		columns[i] = batch.Columns[batch.Schema.Root.Child(t.Column).FirstLeaf]
	}
	return columns
}
