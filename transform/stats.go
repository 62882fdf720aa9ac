package transform

import (
	"math"
	"slices"
	"strings"
)

// Stats are what a [Transformer] needs to know about some values.
// They leave out nulls, NaN and infinities, and are valid until the values change.
type Stats struct {
	// A Linear column needs its extent, and its values only if it has to look for outliers.
	extent interval
	values *Values
	// Quantiles need an even sample.
	numbers []float64
	strings []string
}

// quantileSample is about the most values that quantiles are taken from.
const quantileSample = 1 << 16

// Stats gathers what [Transformer.Revise] needs, given the newest revision's transformation: the
// range of a Linear column, a sample for Quantiles that have no edges yet, and otherwise nothing.
func (t Transformer) Stats(current Transformation, v *Values) Stats {
	switch {
	case t.Kind == Linear:
		return Stats{extent: extentOf(v), values: v}
	case t.Kind == Quantiles && current.Kind() != Quantiles:
		return sample(v, 1+v.Len()/quantileSample)
	default:
		return Stats{}
	}
}

func extentOf(v *Values) interval {
	var buffer [512]float64
	extent := emptyInterval
	for first := 0; first < v.Len(); first += len(buffer) {
		numbers := buffer[:min(len(buffer), v.Len()-first)]
		v.Numbers(numbers, first, math.NaN())
		for _, x := range numbers {
			if !extent.contains(x) && isUsable(x) {
				extent = extent.with(x)
			}
		}
	}
	return extent
}

// sample copies one value in step.
func sample(v *Values, step int) (stats Stats) {
	if v.Type == String {
		for i := 0; i < len(v.Strings); i += step {
			if !v.IsNull(i) {
				stats.strings = append(stats.strings, strings.Clone(v.Strings[i]))
			}
		}
		return stats
	}
	all := make([]float64, v.Len())
	v.Numbers(all, 0, math.NaN())
	stats.numbers = all[:0]
	for i := 0; i < len(all); i += step {
		if isUsable(all[i]) {
			stats.numbers = append(stats.numbers, all[i])
		}
	}
	return stats
}

// withoutOutliers returns the extent of the numbers that a range should hold. Outliers
// are a few values that a wide gap cuts off from the rest and from the known range.
func (s Stats) withoutOutliers(t Type, known interval) interval {
	if s.values == nil {
		return emptyInterval
	}
	if known.covers(s.extent) {
		return s.extent
	}
	numbers, found := sample(s.values, 1).numbers, emptyInterval
	var outside []float64
	for _, v := range numbers {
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

	// Walk outward on both sides. As the range grows on one side, a wider gap is allowed on the other.
	many := max(len(numbers)/10, 100)
	above, _ := slices.BinarySearch(outside, known.max)
	below := above - 1
	for {
		var v float64
		switch gap := t.widestGap(known); {
		case above < len(outside) && (outside[above]-known.max <= gap || len(outside)-above >= many):
			v, above = outside[above], above+1
		case below >= 0 && (known.min-outside[below] <= gap || below+1 >= many):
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
			return emptyInterval.with(distinct[0])
		}
		return emptyInterval.with(distinct[1])
	}
	skip := (len(distinct) + 2) / 4
	return interval{distinct[skip], distinct[len(distinct)-1-skip]}
}

// widestGap is how far from the values the next one may lie without being an outlier.
func (t Type) widestGap(values interval) float64 {
	switch span := values.max - values.min; {
	case t.isTime():
		return max(10*span, 366*millisPerDay) // A stream may pause for long, however young it is.
	case span == 0:
		return 1e6 * max(math.Abs(values.min), 1) // One value gives no scale.
	default:
		return 100 * span
	}
}
