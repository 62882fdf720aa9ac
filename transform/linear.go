package transform

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
)

// headroom is the room left beyond the values, in multiples of their distance
// from the centre. A column that only grows thus needs a new revision each time
// its span quadruples, and no range is wider than four times its values'.
const headroom = 3

// linear scales [min, max] to [0, 1].
type linear struct {
	dataType Type
	interval
	// null stands in for null values. It is also the centre from which headroom is
	// measured. It lies among the first values, and each revision takes it from the last.
	null float64
}

func (*linear) kind() Kind { return Linear }

func (l *linear) coordinates(dst []float64, values *Values) {
	values.Numbers(dst, 0, l.null)
	scale := 1 / (l.max - l.min)
	for i, v := range dst {
		dst[i] = (v - l.min) * scale
	}
}

func (l *linear) MarshalJSON() ([]byte, error) {
	t := l.dataType
	return json.Marshal(transformationJSON{
		Class: classPrefix + "LinearTransformation",
		Min:   t.number(l.min), Max: t.number(l.max), Null: t.number(l.null), OrderedDataType: t.storedName(),
	})
}

func parseLinear(in transformationJSON) (mapping, error) {
	t := storedType(in.OrderedDataType)
	low, lowErr := t.parse(in.Min)
	high, highErr := t.parse(in.Max)
	null, nullErr := t.parse(in.Null)
	if errors.Join(lowErr, highErr, nullErr) != nil || high <= low {
		return nil, fmt.Errorf("a linear transformation needs minNumber < maxNumber and a nullValue, and has %q, %q and %q", in.Min, in.Max, in.Null)
	}
	return &linear{t, interval{low, high}, null}, nil
}

func reviseLinear(t Type, old *linear, stats Stats, hint Hint) (next *linear, outgrown bool) {
	// known is the range that stays, whatever the batch holds.
	known := emptyInterval
	if old != nil {
		known = old.interval
	}
	if hint.Min != nil && hint.Max != nil {
		known = known.with(*hint.Min).with(*hint.Max)
	}
	values := stats.withoutOutliers(t, known)

	next = &linear{dataType: t, interval: known}
	switch {
	case old != nil && known.contains(old.null):
		next.null = old.null
	case !known.isEmpty():
		next.null = t.floor(known.middle())
	case !values.isEmpty():
		next.null = t.floor(values.middle())
	}
	// A range that the user gave is kept exactly, for as long as it holds the values.
	if !values.isEmpty() && (hint.Min == nil || hint.Max == nil || !known.covers(values)) {
		next.makeRoom(values, hint)
	}
	next.round()
	return next, old == nil || !old.covers(values) || !old.covers(known) ||
		hint.Min != nil && *hint.Min < old.min || hint.Max != nil && *hint.Max > old.max
}

func (l *linear) makeRoom(values interval, hint Hint) {
	low := values.min - headroom*max(l.null-values.min, 0)
	high := values.max + headroom*max(values.max-l.null, 0)
	if min(values.min, l.min) >= 0 {
		low = max(low, 0) // A column that has had no negative value seldom gets one.
	}
	if hint.Min != nil && *hint.Min <= values.min {
		low = *hint.Min
	}
	if hint.Max != nil && *hint.Max >= values.max {
		high = *hint.Max
	}
	l.interval = l.with(low).with(high)
}

// round makes the bounds values of the column's type, far enough apart to divide by.
func (l *linear) round() {
	t := l.dataType
	l.interval = l.with(l.null)
	if l.max-l.min < 1/numberLimit {
		margin := max(math.Abs(l.null)/(1<<20), 1)
		l.interval = interval{l.min - margin, l.max + margin}
	}
	l.interval = interval{t.floor(l.min), t.ceil(l.max)}
}

// interval is the numbers from min to max, both included.
type interval struct{ min, max float64 }

var emptyInterval = interval{math.Inf(1), math.Inf(-1)}

func (i interval) isEmpty() bool           { return i.min > i.max }
func (i interval) contains(v float64) bool { return i.min <= v && v <= i.max }
func (i interval) covers(j interval) bool  { return i.min <= j.min && j.max <= i.max }
func (i interval) with(v float64) interval { return interval{min(i.min, v), max(i.max, v)} }
func (i interval) middle() float64         { return i.min/2 + i.max/2 }
