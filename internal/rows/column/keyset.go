package column

import (
	"bytes"
	"hash/maphash"
	"math/bits"
	"slices"
)

// maxKeptSlots bounds the memory that one huge map leaves behind.
const maxKeptSlots = 1 << 16

var keySeed = maphash.MakeSeed()

// KeySet is a hash table of a column's entries, each plus one. Unlike a Go map
// of strings, it needs no copy of the keys.
type KeySet []uint32

// Repeats reports whether two of the entries from first on are equal. It
// compares values, since "1" and "1.0" are one key in a map of longs.
func (s *KeySet) Repeats(keys *Column, first int) bool {
	size := 2 << bits.Len(uint(keys.Len()-first))
	*s = slices.Grow((*s)[:0], size)[:size]
	slots := *s
	clear(slots)
	if size > maxKeptSlots {
		*s = nil
	}
	for i := first; i < keys.Len(); i++ {
		slot := int(hashEntry(keys, i) % uint64(size))
		for ; slots[slot] != 0; slot = (slot + 1) % size {
			if equalEntries(keys, i, int(slots[slot]-1)) {
				return true
			}
		}
		slots[slot] = uint32(i + 1)
	}
	return false
}

func hashEntry(c *Column, i int) uint64 {
	if c.Offsets == nil {
		return maphash.Comparable(keySeed, c.Words[i])
	}
	return maphash.Bytes(keySeed, c.Bytes(i))
}

func equalEntries(c *Column, i, j int) bool {
	if c.Offsets == nil {
		return c.Words[i] == c.Words[j]
	}
	return bytes.Equal(c.Bytes(i), c.Bytes(j))
}
