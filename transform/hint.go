package transform

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// Hint is what the user knows about a column, as in qbeast-spark's columnStats. The zero Hint says nothing.
// Dates and timestamps are in milliseconds since 1970.
type Hint struct {
	// Min and Max are the range of a Linear column. It is kept exactly for as long as it holds the values.
	Min, Max *float64
	// Numbers or Strings are the edges of the bins of a Histogram or of Quantiles, in ascending order.
	Numbers []float64
	Strings []string
}

// Validate checks that a transformation can follow the hint.
func (h Hint) Validate() error {
	numbers := slices.Clone(h.Numbers)
	for _, bound := range []*float64{h.Min, h.Max} {
		if bound != nil {
			numbers = append(numbers, *bound)
		}
	}
	if i := slices.IndexFunc(numbers, func(v float64) bool { return !isUsable(v) }); i >= 0 {
		return fmt.Errorf(`"%g" is not a number between -%g and %[2]g`, numbers[i], numberLimit)
	}
	switch {
	case h.Min != nil && h.Max != nil && *h.Min > *h.Max:
		return errors.New("the minimum is above the maximum")
	case !slices.IsSorted(h.Numbers), !slices.IsSorted(h.Strings) && !slices.IsSortedFunc(h.Strings, compareUTF16):
		return errors.New("the values must be in ascending order")
	case h.Numbers != nil:
		return checkBins(len(h.numberEdges()))
	case h.Strings != nil:
		return checkBins(len(h.stringEdges()))
	}
	return nil
}

// numberLimit bounds the numbers in a range, so that arithmetic on them stays finite.
const numberLimit = 1e150

func isUsable(v float64) bool { return math.Abs(v) < numberLimit }

// numberEdges and stringEdges drop repeats, on which readers could disagree.
func (h Hint) numberEdges() []float64 { return slices.Compact(slices.Clone(h.Numbers)) }

func (h Hint) stringEdges() []string {
	return slices.Compact(slices.SortedFunc(slices.Values(h.Strings), compareUTF16))
}
