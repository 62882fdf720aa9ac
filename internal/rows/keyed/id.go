package keyed

import (
	"cmp"
	"encoding/binary"
	"math"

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
