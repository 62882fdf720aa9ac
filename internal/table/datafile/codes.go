package datafile

import (
	"bytes"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Uncoded is the code of a row whose value, or null, is in the column itself.
const Uncoded = -1

// Codes are a column of a batch as the file has it, by numbers in a dictionary. That spares a
// caller who only groups rows the copying and hashing of each string. They are valid with their batch.
type Codes struct {
	// Rows has an index into Values for each row, or [Uncoded].
	Rows   []int32
	Values [][]byte
	// IsPartial is set if a row may be uncoded though it is not null.
	IsPartial bool
	// Edition changes whenever Values does.
	Edition int
}

// KeepCodes has the reader fill codes for a column, in which the rows that have one are left as empty strings.
// It reports false, and does nothing, unless the file has the column as flat bytes of the same type, and no deleted rows.
func (r *Reader) KeepCodes(like *schema.Node, codes *Codes) bool {
	n := r.schema.Find(like)
	if n == nil || n.Type.Kind != like.Type.Kind || !n.Type.IsBytes() || n.Type.IsWide() || n.Rep > 0 || r.deleted != nil || r.leaves[n.FirstLeaf].constant != nil {
		return false
	}
	r.leaves[n.FirstLeaf].codes = codes
	return true
}

// takeCodes is the part of [cursor.takeFlat] for a page that has a dictionary, when codes are kept.
func (c *cursor) takeCodes(dst *column.Column, levels []uint8) {
	present, indexes := dst.Leaf.Def, slices.Clip(c.indexes)[c.next:]
	count := bytes.Count(levels, []byte{present})
	var highest uint32
	for _, index := range indexes[:count] {
		highest = max(highest, uint32(index))
	}
	if count > 0 {
		_ = c.values.strings[highest] // Damage must show here, where it is recovered from.
	}
	c.next += count
	dst.Offsets = appendCopies(dst.Offsets, uint32(len(dst.Data)), len(levels))

	codes := c.source.codes
	first := len(codes.Rows)
	codes.Rows = slices.Grow(codes.Rows, len(levels))[:first+len(levels)]
	rows := codes.Rows[first:]
	copy(rows, indexes[:count])
	// Spread them out from the back. Nulls come at random, so this does not branch on them.
	for row := len(rows) - 1; row >= count; row-- {
		var isPresent int32
		if levels[row] == present {
			isPresent = 1
		}
		count -= int(isPresent)
		rows[row] = rows[count] | (isPresent - 1)
	}
}

func appendCopies[T any](s []T, value T, n int) []T {
	s = slices.Grow(s, n)[:len(s)+n]
	added := s[len(s)-n:]
	if n > 0 {
		added[0] = value
	}
	for done := 1; done < n; done *= 2 {
		copy(added[done:], added[:done])
	}
	return s
}
