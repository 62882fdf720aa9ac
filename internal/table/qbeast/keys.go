package qbeast

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/transform"
)

// sortKeys returns a key for each row that is ordered as min/max statistics
// order the values, whatever the column's transformation is. Nulls come first.
// Strings are told apart by what follows prefix. numbers is scratch.
func sortKeys(c *column.Column, prefix []byte, numbers []float64) []uint64 {
	keys := make([]uint64, c.Len())
	if c.Leaf.Type.Kind != schema.String {
		transform.Numbers(numbers, c, math.Inf(-1))
		for i, v := range numbers {
			keys[i] = numberKey(v)
		}
		return keys
	}
	for i := range keys {
		if rest, ok := bytes.CutPrefix(c.Bytes(i), prefix); ok {
			keys[i] = stringKey(rest)
		} else if bytes.Compare(rest, prefix) > 0 {
			keys[i] = math.MaxUint64
		}
	}
	return keys
}

func numberKey(v float64) uint64 {
	bits := math.Float64bits(v)
	return bits ^ (uint64(int64(bits)>>63) | 1<<63)
}

func stringKey(s []byte) uint64 {
	var start [8]byte
	copy(start[:], s)
	return binary.BigEndian.Uint64(start[:])
}

func sharedPrefixes(columns []*column.Column) (prefixes [][]byte) {
	for _, c := range columns {
		prefixes = append(prefixes, sharedPrefix(c))
	}
	return prefixes
}

// sharedPrefix returns what all of a column's strings start with, and keys need not hold.
func sharedPrefix(c *column.Column) (prefix []byte) {
	first := c.Leaf.Type.Kind == schema.String
	for i := 0; i < c.Len() && (first || len(prefix) > 0); i++ {
		if c.IsNull(i) {
			continue
		}
		s := c.Bytes(i)
		if first {
			prefix, first = s, false
		}
		n := 0
		for n < min(len(s), len(prefix)) && s[n] == prefix[n] {
			n++
		}
		prefix = prefix[:n]
	}
	return prefix
}
