package keyed

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// ID stands for one value of a key. It is the same for all widths of an integer.
type ID struct {
	// Lead is the start of the first column's value. It makes IDs sort roughly as keys do, so that a file's bounds rule most of them out.
	Lead int64
	// High and Low are a 128-bit hash of all the columns, or zero if Lead is exact.
	High, Low uint64
}

// Compare returns -1, 0 or +1 as id sorts before, with or after other.
func (id ID) Compare(other ID) int {
	switch {
	case id.Lead != other.Lead:
		return cmp.Compare(id.Lead, other.Lead)
	case id.High != other.High:
		return cmp.Compare(id.High, other.High)
	default:
		return cmp.Compare(id.Low, other.Low)
	}
}

// Lead returns that of a value, or of a bound, of a key's first column. A higher value never has a lower lead.
func Lead(t schema.Type, value scalar.Key) int64 {
	switch {
	case value.Compare(scalar.Lowest) == 0:
		return math.MinInt64
	case value.Compare(scalar.Highest) == 0:
		return math.MaxInt64
	case !t.IsBytes() || t.IsWide():
		return value.Word
	}
	var start [8]byte
	copy(start[:], value.Bytes)
	return int64(binary.BigEndian.Uint64(start[:])) ^ math.MinInt64
}

// Sorted returns the numbers below n in the order of their IDs, and of themselves where those are equal.
func Sorted(n int, idAt func(i uint32) ID) []uint32 {
	least, most := int64(math.MaxInt64), int64(math.MinInt64)
	for i := range uint32(n) {
		lead := idAt(i).Lead
		least, most = min(least, lead), max(most, lead)
	}
	// Plain words sort several times faster. Each is as much of a lead as fits, above its number.
	numberBits := bits.Len(uint(n))
	cut := max(bits.Len64(uint64(most-least))+numberBits-64, 0)
	words := make([]uint64, n)
	for i := range uint32(n) {
		words[i] = uint64(idAt(i).Lead-least)>>cut<<numberBits | uint64(i)
	}
	slices.Sort(words)
	order := make([]uint32, n)
	for first, end := 0, 0; first < n; first = end {
		for ; end < n && words[end]>>numberBits == words[first]>>numberBits; end++ {
			order[end] = uint32(words[end] & (1<<numberBits - 1))
		}
		if end-first > 1 {
			slices.SortFunc(order[first:end], func(a, b uint32) int { return cmp.Or(idAt(a).Compare(idAt(b)), cmp.Compare(a, b)) })
		}
	}
	return order
}
