package transform

import (
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strings"
)

// defaultEdges is how many edges quantiles take from the first values, if no hint gives any.
const defaultEdges = 65

func checkBins(edges int) error {
	if edges < 2 {
		return errors.New("a histogram or list of quantiles needs at least two values")
	}
	return nil
}

func reviseNumberBins(t Type, old *numberBins, stats Stats, hint Hint) (next *numberBins, outgrown bool) {
	edges := hint.numberEdges()
	if old != nil && (edges == nil || slices.Equal(edges, old.edges)) {
		return old, false
	}
	if edges == nil {
		edges = evenlySpaced(slices.Sorted(slices.Values(stats.numbers)), defaultEdges)
	}
	if len(edges) == 0 {
		edges = append(edges, 0)
	}
	if len(edges) == 1 {
		edges = append(edges, edges[0]+max(math.Abs(edges[0]), 1))
	}
	return &numberBins{t, edges}, true
}

func reviseStringBins(kind Kind, old *stringBins, stats Stats, hint Hint) (next *stringBins, outgrown bool) {
	edges := hint.stringEdges()
	switch {
	case old != nil && (edges == nil || slices.Equal(edges, old.edges)):
		return old, false
	case edges == nil && kind == Histogram:
		edges = strings.Split("abcdefghijklmnopqrstuvwxyz", "")
	case edges == nil:
		edges = evenlySpaced(slices.SortedFunc(slices.Values(stats.strings), compareUTF16), defaultEdges)
	}
	if len(edges) == 0 {
		edges = append(edges, "")
	}
	if len(edges) == 1 {
		edges = append(edges, edges[0]+"~")
	}
	return &stringBins{kind, edges}, true
}

// evenlySpaced returns count distinct quantiles, or all the distinct values if there are fewer.
func evenlySpaced[T comparable](sorted []T, count int) []T {
	var distinct []T
	rank := make([]int, len(sorted))
	for i, v := range sorted {
		if i == 0 || v != sorted[i-1] {
			distinct = append(distinct, v)
		}
		rank[i] = len(distinct) - 1
	}
	if len(distinct) <= count {
		return distinct
	}
	edges, previous := make([]T, count), -1
	for i := range edges {
		// A value that fills several bins gives all but one to its neighbours.
		previous = min(max(rank[i*(len(sorted)-1)/(count-1)], previous+1), len(distinct)-(count-i))
		edges[i] = distinct[previous]
	}
	return edges
}

// search finds a value among edges, or the place for it. Where edges repeat,
// the result depends on the order of probes, so it is the same as qbeast-spark's.
func search[T float64 | string](edges []T, value T, compare func(a, b T) int) (index int, found bool) {
	low, high := 0, len(edges)
	for low < high {
		probe := low + (high-low-1)/2
		switch order := compare(value, edges[probe]); {
		case order == 0:
			return probe, true
		case order < 0:
			high = probe
		default:
			low = probe + 1
		}
	}
	return low, false
}

// stringBins places a string at the last edge that is not above it.
type stringBins struct {
	as    Kind
	edges []string
}

func (b *stringBins) kind() Kind { return b.as }

func (b *stringBins) coordinates(dst []float64, v *Values) {
	for i, value := range v.Strings {
		if v.IsNull(i) && b.as == Quantiles {
			dst[i] = 0
			continue
		} else if v.IsNull(i) {
			value = "null"
		}
		index, found := search(b.edges, value, compareUTF16)
		if !found {
			index = max(index-1, 0)
		}
		dst[i] = float64(index) / float64(len(b.edges)-1)
	}
}

func (b *stringBins) MarshalJSON() ([]byte, error) {
	if b.as == Histogram {
		return json.Marshal(transformationJSON{Class: classPrefix + "StringHistogramTransformation", Histogram: b.edges})
	}
	edges, err := json.Marshal(b.edges)
	if err != nil {
		return nil, err
	}
	return json.Marshal(transformationJSON{Class: classPrefix + "CDFStringQuantilesTransformation", Quantiles: edges})
}

// compareUTF16 orders UTF-8 text as Java orders strings. That differs from
// byte order only in that surrogate pairs come before U+E000 to U+FFFF.
func compareUTF16(a, b string) int {
	for i := range min(len(a), len(b)) {
		if x, y := a[i], b[i]; x != y {
			if min(x, y) >= 0xee && x >= 0xf0 != (y >= 0xf0) {
				return cmp.Compare(y, x)
			}
			return cmp.Compare(x, y)
		}
	}
	return cmp.Compare(len(a), len(b))
}

// numberBins places a number by interpolating between the edges around it.
type numberBins struct {
	dataType Type
	edges    []float64
}

func (*numberBins) kind() Kind { return Quantiles }

func (b *numberBins) coordinates(dst []float64, values *Values) {
	values.Numbers(dst, 0, math.Inf(-1))
	last := len(b.edges) - 1
	for i, v := range dst {
		index, found := search(b.edges, v, compareJava)
		rank := float64(min(index, last))
		if !found && index > 0 && index <= last {
			low, high := b.edges[index-1], b.edges[index]
			rank = float64(index-1) + (v-low)/(high-low)
		}
		dst[i] = rank / float64(last)
	}
}

// compareJava is Double.compare: -0.0 is below 0.0, and NaN above everything.
func compareJava(a, b float64) int {
	switch {
	case math.IsNaN(a):
		return 1
	case a == b:
		return cmp.Compare(math.Copysign(1, a), math.Copysign(1, b))
	default:
		return cmp.Compare(a, b)
	}
}

func (b *numberBins) MarshalJSON() ([]byte, error) {
	numbers := make([]json.Number, len(b.edges))
	for i, edge := range b.edges {
		numbers[i] = Double.number(edge)
	}
	edges, err := json.Marshal(numbers)
	if err != nil {
		return nil, err
	}
	return json.Marshal(transformationJSON{Class: classPrefix + "CDFNumericQuantilesTransformation", Quantiles: edges, DataType: b.dataType.storedName()})
}
