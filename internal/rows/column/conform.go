package column

import (
	"fmt"
	"math"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Append adds the rows of src, whose schema may differ from b's. Fields are
// matched by name: one that src lacks is null, and one that b lacks is left
// out. On an error b is unchanged.
func (b *Batch) Append(src *Batch) error {
	rows := b.Rows()
	err := b.appendNode(b.Schema.Root, src, src.Schema.Root, []uint8{0})
	if err != nil {
		b.Truncate(rows)
	}
	return err
}

// forbidden stands for a null in a place that the destination requires a value.
const forbidden = math.MaxUint8

// appendNode copies from into to. levels maps src's definition levels, up to
// from's own, to b's.
func (b *Batch) appendNode(to *schema.Node, src *Batch, from *schema.Node, levels []uint8) error {
	switch {
	case !Holds(to.Type, from.Type) && !from.Type.IsNested() && !slices.Contains(src.Columns[from.FirstLeaf].Def, from.Def):
		return b.appendNulls(to, src.Columns[from.FirstLeaf], levels)
	case !Holds(to.Type, from.Type):
		return fmt.Errorf("column %q is %s, which cannot hold %s", to.Path(), to.Type, from.Type)
	case !to.Type.IsNested():
		return b.Columns[to.FirstLeaf].appendColumn(src.Columns[from.FirstLeaf], levels)
	case to.Type.IsRepeated():
		levels = append(levels, to.Def+1)
	}
	for i, child := range to.Children {
		source := from.Children[min(i, len(from.Children)-1)] // Most fields keep their places.
		if source.Name != child.Name {
			source = from.Child(child.Name)
		}
		var err error
		if source != nil {
			err = b.appendNode(child, src, source, childLevels(levels, child, source))
		} else {
			err = b.appendAbsent(child, src.Columns[from.FirstLeaf], from, levels)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func childLevels(parent []uint8, to, from *schema.Node) []uint8 {
	levels := append(make([]uint8, 0, len(parent)+2), parent...)
	if from.Nullable {
		if !to.Nullable {
			levels[len(levels)-1] = forbidden
		}
		levels = append(levels, 0)
	}
	levels[len(levels)-1] = to.Def
	return levels
}

// Holds reports whether every value of from is one of to, in the same representation.
func Holds(to, from schema.Type) bool {
	switch from.Kind {
	case schema.Byte, schema.Short, schema.Integer:
		return to.Kind >= from.Kind && to.Kind <= schema.Long
	case schema.Float:
		return to.IsFloating()
	case schema.Decimal:
		return to.Kind == from.Kind && to.Scale == from.Scale && to.Precision >= from.Precision && to.IsWide() == from.IsWide()
	case schema.Timestamp, schema.TimestampNTZ:
		// Writers disagree on Parquet's isAdjustedToUTC, so the table's type decides.
		return to.Kind == schema.Timestamp || to.Kind == schema.TimestampNTZ
	default:
		return to.Kind == from.Kind
	}
}

// appendAbsent adds a null field to each instance of the source's struct
// parent, which the levels of sibling, any leaf under it, describe.
func (b *Batch) appendAbsent(field *schema.Node, sibling *Column, parent *schema.Node, levels []uint8) error {
	for i, def := range sibling.Def {
		rep := sibling.RepAt(i)
		if rep > parent.Rep {
			continue
		}
		level := levels[min(def, parent.Def)]
		if level == forbidden || def >= parent.Def && !field.Nullable {
			return nullError(field)
		}
		b.AppendNull(field, level, rep)
	}
	return nil
}

// appendNulls copies a column without values, whose type its writer may not have known.
func (b *Batch) appendNulls(to *schema.Node, src *Column, levels []uint8) error {
	for i, def := range src.Def {
		if levels[def] == forbidden {
			return nullError(to)
		}
		b.AppendNull(to, levels[def], src.RepAt(i))
	}
	return nil
}

func (c *Column) appendColumn(src *Column, levels []uint8) error {
	for _, def := range src.Def {
		if levels[def] == forbidden {
			return nullError(c.Leaf)
		}
	}
	first := c.Len()
	c.appendSame(src)
	for i, def := range src.Def {
		c.Def[first+i] = levels[def]
	}
	return nil
}

// AppendSame adds the rows of a batch that has an equal schema.
func (b *Batch) AppendSame(src *Batch) {
	for i, c := range b.Columns {
		c.appendSame(src.Columns[i])
	}
}

func (c *Column) appendSame(src *Column) {
	c.starts = appendShifted(c.starts, src.starts, c.Len())
	c.Def, c.Rep, c.Words = append(c.Def, src.Def...), append(c.Rep, src.Rep...), append(c.Words, src.Words...)
	if c.Offsets != nil {
		c.Offsets, c.Data = appendShifted(c.Offsets, src.Offsets[1:], len(c.Data)), append(c.Data, src.Data...)
	}
}

func appendShifted(dst, places []uint32, by int) []uint32 {
	first := len(dst)
	dst = append(dst, places...)
	for i := range dst[first:] {
		dst[first+i] += uint32(by)
	}
	return dst
}

func nullError(n *schema.Node) error {
	return fmt.Errorf("column %q would get a null where the schema forbids one", n.Path())
}
