package transform

import (
	"math"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Statistic is something that a [Transformer] needs to know about a batch.
type Statistic int

// The statistics.
const (
	Nothing Statistic = iota
	// Range is the least and greatest value that is not absurd.
	Range
	// Distribution is an even sample of the values.
	Distribution
)

// Stats holds a statistic of one column.
type Stats struct {
	numbers []float64
	extent  interval
	strings []string
}

const (
	distributionSample = 1 << 16
	// hugest bounds the numbers in a range, so that arithmetic on it stays finite.
	hugest = 1e150
)

// Gather reads a column once, for the statistic that is needed. It passes over nulls, NaN and infinities.
func Gather(c *column.Column, need Statistic) Stats {
	switch need {
	case Range:
		return gather(c, 1)
	case Distribution:
		return gather(c, 1+c.Len()/distributionSample)
	default:
		return Stats{extent: nowhere}
	}
}

// gather takes one value in step.
func gather(c *column.Column, step int) Stats {
	stats := Stats{extent: nowhere}
	if c.Leaf.Type.Kind == schema.String {
		for i := 0; i < c.Len(); i += step {
			if !c.IsNull(i) {
				stats.strings = append(stats.strings, string(c.Bytes(i)))
			}
		}
		return stats
	}
	all := make([]float64, c.Len())
	Numbers(all, c, math.NaN())
	stats.numbers = all[:0]
	for i := 0; i < len(all); i += step {
		if v := all[i]; math.Abs(v) < hugest {
			if stats.numbers = append(stats.numbers, v); !stats.extent.contains(v) {
				stats.extent = stats.extent.with(v)
			}
		}
	}
	return stats
}

// ordinary returns the extent of the numbers that a range should hold. The
// others are absurd: a few values, cut off by a wide gap from the rest and
// from the known range.
func (s Stats) ordinary(t dataType, known interval) interval {
	if known.covers(s.extent) {
		return s.extent
	}
	found := nowhere
	var outside []float64
	for _, v := range s.numbers {
		if !known.contains(v) {
			outside = append(outside, v)
		} else if !found.contains(v) {
			found = found.with(v)
		}
	}
	slices.Sort(outside)
	if known.isEmpty() {
		known = middleHalf(outside)
		found = known
	}

	// Walk outward on both sides. What one side gains lengthens the other's reach.
	many := max(len(s.numbers)/10, 100)
	above, _ := slices.BinarySearch(outside, known.max)
	below := above - 1
	for {
		var v float64
		switch reach := t.reach(known); {
		case above < len(outside) && (outside[above]-known.max <= reach || len(outside)-above >= many):
			v, above = outside[above], above+1
		case below >= 0 && (known.min-outside[below] <= reach || below+1 >= many):
			v, below = outside[below], below-1
		default:
			return found
		}
		known, found = known.with(v), found.with(v)
	}
}

// middleHalf returns the interquartile range of the distinct values.
func middleHalf(sorted []float64) interval {
	distinct := slices.Compact(slices.Clone(sorted))
	if len(distinct) == 2 { // Of two values, the one nearer to zero is the likelier to be real.
		if math.Abs(distinct[0]) <= math.Abs(distinct[1]) {
			return nowhere.with(distinct[0])
		}
		return nowhere.with(distinct[1])
	}
	skip := (len(distinct) + 2) / 4
	return interval{distinct[skip], distinct[len(distinct)-1-skip]}
}

// reach is the widest gap that may lie between values and the next ordinary one.
func (t dataType) reach(values interval) float64 {
	switch span := values.max - values.min; {
	case t.isTime():
		return max(10*span, 366*millisPerDay) // A stream may pause for long, however young it is.
	case span == 0:
		return 1e6 * max(math.Abs(values.min), 1) // One value gives no scale.
	default:
		return 100 * span
	}
}
