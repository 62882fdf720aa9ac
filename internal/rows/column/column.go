// Package column holds rows in memory the way Parquet lays them out: one
// column for each leaf of the schema, as values with definition and
// repetition levels.
package column

import (
	"bytes"
	"math"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Column is the entries of one leaf. Every entry has a value slot, nulls too,
// so outside arrays and maps entry i is row i.
//
// A value is either a word or bytes ([schema.Type.IsBytes]). Words are:
// 0 or 1 for a boolean, float64 bits for a float or double, days for a date,
// microseconds for a timestamp, and the unscaled value for a decimal. A wide
// decimal is [WideSize] bytes of big-endian two's complement.
type Column struct {
	Leaf *schema.Node

	Def []uint8
	// Rep and starts (each row's first entry) are kept only under an array or map.
	Rep    []uint8
	starts []uint32

	Words []int64
	// Entry i is Data[Offsets[i]:Offsets[i+1]]. Offsets is nil in a column of words.
	Offsets []uint32
	Data    []byte
}

// New returns an empty column.
func New(leaf *schema.Node) *Column {
	c := &Column{Leaf: leaf}
	if leaf.Type.IsBytes() {
		c.Offsets = []uint32{0}
	}
	return c
}

// Len is the number of entries.
func (c *Column) Len() int { return len(c.Def) }

// Rows is the number of rows.
func (c *Column) Rows() int {
	if c.Leaf.Rep > 0 {
		return len(c.starts)
	}
	return len(c.Def)
}

// Entries returns the range of entries that make up a row.
func (c *Column) Entries(row int) (first, end int) { return c.start(row), c.start(row + 1) }

func (c *Column) start(row int) int {
	switch {
	case c.Leaf.Rep == 0:
		return min(row, c.Len())
	case row < len(c.starts):
		return int(c.starts[row])
	default:
		return c.Len()
	}
}

// RepAt returns the repetition level of entry i.
func (c *Column) RepAt(i int) uint8 {
	if c.Leaf.Rep == 0 {
		return 0
	}
	return c.Rep[i]
}

// IsNull reports whether entry i has no value.
func (c *Column) IsNull(i int) bool { return c.Def[i] != c.Leaf.Def }

// HasNulls reports whether some entry has no value.
func (c *Column) HasNulls() bool { return bytes.Count(c.Def, []byte{c.Leaf.Def}) < len(c.Def) }

// Bytes returns entry i of a column of bytes, without copying it.
func (c *Column) Bytes(i int) []byte { return c.Data[c.Offsets[i]:c.Offsets[i+1]] }

// Float returns entry i of a float or double column.
func (c *Column) Float(i int) float64 { return math.Float64frombits(uint64(c.Words[i])) }

// FloatWord returns the word that stands for f.
func FloatWord(f float64) int64 { return int64(math.Float64bits(f)) }

// AppendWord adds a value to a column of words.
func (c *Column) AppendWord(word int64, rep uint8) {
	c.appendLevels(c.Leaf.Def, rep)
	c.Words = append(c.Words, word)
}

// AppendBytes adds a copy of value to a column of bytes.
func (c *Column) AppendBytes(value []byte, rep uint8) {
	c.appendLevels(c.Leaf.Def, rep)
	c.Data = append(c.Data, value...)
	c.Offsets = append(c.Offsets, uint32(len(c.Data)))
}

// AppendNull adds an entry whose path is defined only as far as def.
func (c *Column) AppendNull(def, rep uint8) {
	c.appendLevels(def, rep)
	if c.Offsets != nil {
		c.Offsets = append(c.Offsets, uint32(len(c.Data)))
	} else {
		c.Words = append(c.Words, 0)
	}
}

// AppendRow adds one row of a column that has the same type and levels.
func (c *Column) AppendRow(from *Column, row int) {
	first, end := from.Entries(row)
	for entry := first; entry < end; entry++ {
		switch {
		case from.IsNull(entry):
			c.AppendNull(from.Def[entry], from.RepAt(entry))
		case from.Offsets != nil:
			c.AppendBytes(from.Bytes(entry), from.RepAt(entry))
		default:
			c.AppendWord(from.Words[entry], from.RepAt(entry))
		}
	}
}

func (c *Column) appendLevels(def, rep uint8) {
	if c.Leaf.Rep > 0 {
		if rep == 0 {
			c.starts = append(c.starts, uint32(len(c.Def)))
		}
		c.Rep = append(c.Rep, rep)
	}
	c.Def = append(c.Def, def)
}

// Truncate keeps the first rows, and the memory of the others.
func (c *Column) Truncate(rows int) {
	entries := c.start(rows)
	c.Def = c.Def[:entries]
	if c.Leaf.Rep > 0 {
		c.Rep, c.starts = c.Rep[:entries], c.starts[:min(rows, len(c.starts))]
	}
	if c.Offsets != nil {
		c.Offsets, c.Data = c.Offsets[:entries+1], c.Data[:c.Offsets[entries]]
	} else {
		c.Words = c.Words[:entries]
	}
}

func (c *Column) size() int64 {
	return int64(len(c.Def) + len(c.Rep) + 4*len(c.starts) + 8*len(c.Words) + 4*len(c.Offsets) + len(c.Data))
}
