package transform

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
)

// maxDistinct bounds the values that a builder keeps, in its set and in its sample.
const maxDistinct = 100_000

// HistogramBuilder finds the edges for a Histogram or for Quantiles, from any
// number of a column's values, in bounded memory. The zero HistogramBuilder is ready to use.
type HistogramBuilder struct {
	numbers reservoir[float64]
	strings reservoir[string]
}

// Add takes more values into account. It skips nulls, NaN and infinities.
func (b *HistogramBuilder) Add(v *Values) {
	all := sample(v, 1)
	b.numbers.add(all.numbers, compareJava)
	b.strings.add(all.strings, compareUTF16)
}

// Hint returns that many edges, with about equally many rows between them, or fewer if there are fewer
// distinct values. With 0 it returns every distinct value, and fails if there are more than 100,000.
func (b *HistogramBuilder) Hint(edges int) (Hint, error) {
	switch {
	case edges == 0 && max(len(b.numbers.distinct), len(b.strings.distinct)) > maxDistinct:
		return Hint{}, fmt.Errorf("it has over %d distinct values", maxDistinct)
	case edges != 0 && edges < 2:
		return Hint{}, checkBins(edges)
	}
	return Hint{Numbers: b.numbers.edges(edges, compareJava), Strings: b.strings.edges(edges, compareUTF16)}, nil
}

// reservoir keeps a uniform sample of the values that it has seen.
type reservoir[T float64 | string] struct {
	// distinct stops growing once it has more than maxDistinct.
	distinct map[T]bool
	// ends has the least and the greatest value, which the sample may have lost.
	sample, ends []T
	seen         int
	random       rand.PCG
}

func (r *reservoir[T]) add(values []T, compare func(a, b T) int) {
	if r.distinct == nil {
		r.distinct = map[T]bool{}
	}
	random := rand.New(&r.random)
	for _, v := range values {
		r.seen++
		if len(r.sample) < maxDistinct {
			r.sample = append(r.sample, v)
		} else if slot := random.IntN(r.seen); slot < maxDistinct {
			r.sample[slot] = v
		}
		if len(r.distinct) <= maxDistinct {
			r.distinct[v] = true
		}
	}
	if all := slices.Concat(values, r.ends); len(all) > 0 {
		r.ends = []T{slices.MinFunc(all, compare), slices.MaxFunc(all, compare)}
	}
}

func (r *reservoir[T]) edges(count int, compare func(a, b T) int) []T {
	if count == 0 || len(r.distinct) <= min(count, maxDistinct) {
		return slices.SortedFunc(maps.Keys(r.distinct), compare)
	}
	values := slices.Clone(r.sample)
	if r.seen > len(values) {
		values = append(values, r.ends...)
	}
	slices.SortFunc(values, compare)
	return evenlySpaced(values, count)
}
