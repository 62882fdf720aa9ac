// Package qbeast places rows in Qbeast's OTree, and packs them into files. It does no I/O.
//
// A row has a position, from the transformations of its indexed columns, and a
// pseudo-random weight. A cube keeps the rows of its region that are lighter
// than its cut, and passes the others down to its children. The top of the
// tree is thus a uniform sample, which a reader can take without the rest.
//
// Every file is sound alone: it lists the cut of each ancestor of the cubes
// that it has rows of. So any subset of a table's files is a correct index,
// and appends, rewrites and other writers need no order among themselves.
package qbeast

import (
	"math"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/murmur"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Weight is Spark's hash of a row's indexed columns. A sample is the rows below some weight.
type Weight int32

const (
	minWeight Weight = math.MinInt32
	// maxWeight is also the cut of a leaf.
	maxWeight Weight = math.MaxInt32

	weightSeed = 42
)

// weightAt returns the weight below which that fraction of rows lies.
func weightAt(fraction float64) Weight {
	// The conversion forbids a fused multiply-add, which would round differently.
	return Weight(min(float64(fraction*math.MaxUint32)+math.MinInt32, math.MaxInt32))
}

func (w Weight) fraction() float64 { return (float64(w) - math.MinInt32) / math.MaxUint32 }

// weigh returns the weight of each row. Readers compute it again, so it matches Spark bit for bit.
func weigh(columns []*column.Column) []Weight {
	weights := make([]Weight, columns[0].Len())
	for i := range weights {
		weights[i] = weightSeed
	}
	for _, c := range columns {
		hash := hasher(c)
		for i, seed := range weights {
			if !c.IsNull(i) {
				weights[i] = Weight(hash(uint32(seed), i))
			}
		}
	}
	return weights
}

func hasher(c *column.Column) func(seed uint32, row int) uint32 {
	switch t := c.Leaf.Type; {
	case t.IsWide():
		return func(seed uint32, row int) uint32 { return murmur.Words(seed, shortest(c.Bytes(row))) }
	case t.IsBytes():
		return func(seed uint32, row int) uint32 { return murmur.Words(seed, c.Bytes(row)) }
	case t.Kind == schema.Float:
		return func(seed uint32, row int) uint32 {
			return murmur.Uint32(seed, math.Float32bits(float32(canonical(c.Float(row)))))
		}
	case t.Kind == schema.Double:
		return func(seed uint32, row int) uint32 {
			return murmur.Uint64(seed, math.Float64bits(canonical(c.Float(row))))
		}
	case t.Kind == schema.Long || t.Kind == schema.Timestamp || t.Kind == schema.Decimal:
		return func(seed uint32, row int) uint32 { return murmur.Uint64(seed, uint64(c.Words[row])) }
	default:
		return func(seed uint32, row int) uint32 { return murmur.Uint32(seed, uint32(c.Words[row])) }
	}
}

// canonical returns Java's one NaN for any, and 0.0 for -0.0.
func canonical(f float64) float64 {
	switch {
	case math.IsNaN(f):
		return math.Float64frombits(0x7ff8 << 48)
	case f == 0:
		return 0
	default:
		return f
	}
}

// shortest drops the bytes of a two's complement number that only repeat its sign.
func shortest(n []byte) []byte {
	for len(n) > 1 && int8(n[0]) == int8(n[1])>>7 {
		n = n[1:]
	}
	return n
}
