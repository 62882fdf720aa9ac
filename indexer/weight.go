package indexer

import (
	"math"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/murmur"
	"github.com/qbeast-ingest/qbeast-ingest/transform"
)

// Weight is Spark's hash of a row's indexed columns. A sample is the rows below some weight.
type Weight int32

// MaxWeight is the highest weight. It is also the cut of a leaf, which keeps all its rows.
const MaxWeight Weight = math.MaxInt32

const weightSeed = 42

// WeightAt returns the weight below which that fraction of rows lies. The fraction is at least 0.
func WeightAt(fraction float64) Weight {
	// The conversion forbids a fused multiply-add, which would round differently.
	return Weight(min(float64(fraction*math.MaxUint32)+math.MinInt32, math.MaxInt32))
}

// Fraction is the inverse of [WeightAt].
func (w Weight) Fraction() float64 { return (float64(w) - math.MinInt32) / math.MaxUint32 }

// Weigh returns the weight of each row, as Spark's hash function computes it. There
// must be at least one column, and all must be valid and equally long.
func Weigh(columns []transform.Values) []Weight {
	weights := make([]Weight, columns[0].Len())
	weigh(weights, columns)
	return weights
}

func weigh(weights []Weight, columns []transform.Values) {
	for i := range weights {
		weights[i] = weightSeed
	}
	for d := range columns {
		v := &columns[d]
		hash := hasher(v)
		for i, seed := range weights {
			if !v.IsNull(i) {
				weights[i] = Weight(hash(uint32(seed), i))
			}
		}
	}
}

func hasher(v *transform.Values) func(seed uint32, row int) uint32 {
	switch {
	case len(v.WideInts) > 0:
		return func(seed uint32, row int) uint32 { return murmur.Words(seed, shortest(v.WideInts[row][:])) }
	case len(v.Strings) > 0:
		return func(seed uint32, row int) uint32 { return murmur.Words(seed, []byte(v.Strings[row])) }
	case v.Type == transform.Float:
		return func(seed uint32, row int) uint32 {
			return murmur.Uint32(seed, math.Float32bits(float32(canonical(v.Floats[row]))))
		}
	case v.Type == transform.Double:
		return func(seed uint32, row int) uint32 {
			return murmur.Uint64(seed, math.Float64bits(canonical(v.Floats[row])))
		}
	case v.Type == transform.Long || v.Type == transform.Timestamp || v.Type == transform.Decimal:
		return func(seed uint32, row int) uint32 { return murmur.Uint64(seed, uint64(v.Ints[row])) }
	default:
		return func(seed uint32, row int) uint32 { return murmur.Uint32(seed, uint32(v.Ints[row])) }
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
