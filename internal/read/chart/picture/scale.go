package picture

import (
	"math"
	"strconv"

	"github.com/dustin/go-humanize"
)

const mostSteps = 6

// scale is the axis of values. It has a few round steps, from first*step to last*step, and always holds zero.
type scale struct {
	step        float64
	first, last int
}

func newScale(panel Panel) scale {
	var lowest, highest float64
	stacks := map[int]float64{}
	for _, series := range panel.Values {
		for place, v := range series {
			if !v.IsDrawn {
				continue
			}
			if panel.Stacked {
				stacks[place] += v.Number
			}
			lowest, highest = min(lowest, v.Number), max(highest, v.Number, stacks[place])
		}
	}
	if highest-lowest < 1/MaxValue {
		highest = 1
	}
	for exponent := int(math.Floor(math.Log10(highest-lowest))) - 1; ; exponent++ {
		for _, digit := range []float64{1, 2, 5} {
			step := digit * math.Pow10(exponent)
			if s := (scale{step, int(math.Floor(lowest / step)), int(math.Ceil(highest / step))}); s.last-s.first <= mostSteps {
				return s
			}
		}
	}
}

// share is how far along the axis a value lies, from 0 to 1.
func (s scale) share(value float64) float64 {
	return (value/s.step - float64(s.first)) / float64(s.last-s.first)
}

// ticks are at the values that they name.
func (s scale) ticks() (ticks []Place) {
	for i := s.first; i <= s.last; i++ {
		value := float64(i) * s.step
		ticks = append(ticks, Place{Label{Short: s.label(value)}, value})
	}
	return ticks
}

// label goes by the step, so that all of an axis is written in one way.
func (s scale) label(value float64) string {
	switch {
	case value == 0 || s.step < 1 || s.step >= 1e12:
		return strconv.FormatFloat(value, 'g', 6, 64)
	case s.step >= 1e6:
		return humanize.Commaf(value/1e6) + "M"
	default:
		return humanize.Commaf(value)
	}
}
