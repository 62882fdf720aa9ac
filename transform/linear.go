package transform

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
)

// headroom is the room left beyond the values, in multiples of their distance
// from the anchor. A column that only grows thus needs a new revision each time
// its span quadruples, and no range is wider than four times its values'.
const headroom = 3

// linear scales [min, max] to [0, 1].
type linear struct {
	dataType dataType
	interval
	// null stands in for null values. It is also the anchor from which headroom
	// is measured: a point among the first values, carried from revision to revision.
	null float64
}

func (*linear) kind() Kind { return Linear }

func (l *linear) Coordinates(dst []float64, c *column.Column) {
	Numbers(dst, c, l.null)
	scale := 1 / (l.max - l.min)
	for i, v := range dst {
		dst[i] = (v - l.min) * scale
	}
}

func (l *linear) MarshalJSON() ([]byte, error) {
	t := l.dataType
	return json.Marshal(transformationJSON{
		Class: classPrefix + "LinearTransformation",
		Min:   t.number(l.min), Max: t.number(l.max), Null: t.number(l.null), OrderedDataType: t,
	})
}

func parseLinear(in transformationJSON) (Transformation, error) {
	t := in.OrderedDataType
	low, lowErr := t.parse(in.Min)
	high, highErr := t.parse(in.Max)
	null, nullErr := t.parse(in.Null)
	if errors.Join(lowErr, highErr, nullErr) != nil || high <= low {
		return nil, fmt.Errorf("a linear transformation needs minNumber < maxNumber and a nullValue, and has %q, %q and %q", in.Min, in.Max, in.Null)
	}
	return &linear{t, interval{low, high}, null}, nil
}

func reviseLinear(t dataType, old *linear, stats Stats, hint Hint) (Transformation, bool) {
	// known is the range that stays, whatever the batch holds.
	known := nowhere
	if old != nil {
		known = old.interval
	}
	if hint.min != nil && hint.max != nil {
		known = known.with(*hint.min).with(*hint.max)
	}
	values := stats.ordinary(t, known)

	next := &linear{dataType: t, interval: known}
	switch {
	case old != nil && known.contains(old.null):
		next.null = old.null
	case !known.isEmpty():
		next.null = t.floor(known.middle())
	case !values.isEmpty():
		next.null = t.floor(values.middle())
	}
	// A range that the user gave is kept exactly, for as long as it holds the values.
	if !values.isEmpty() && (hint.min == nil || hint.max == nil || !known.covers(values)) {
		next.makeRoom(values, hint)
	}
	next.round()
	return next, old == nil || !old.covers(values) || !old.covers(known) ||
		hint.min != nil && *hint.min < old.min || hint.max != nil && *hint.max > old.max
}

func (l *linear) makeRoom(values interval, hint Hint) {
	low := values.min - headroom*max(l.null-values.min, 0)
	high := values.max + headroom*max(values.max-l.null, 0)
	if min(values.min, l.min) >= 0 {
		low = max(low, 0) // What has never been negative seldom will be.
	}
	if hint.min != nil && *hint.min <= values.min {
		low = *hint.min
	}
	if hint.max != nil && *hint.max >= values.max {
		high = *hint.max
	}
	l.interval = l.with(low).with(high)
}

// round makes the bounds values of the column's type, far enough apart to divide by.
func (l *linear) round() {
	t := l.dataType
	if l.interval = l.with(l.null); l.max-l.min < 1/hugest {
		margin := max(math.Abs(l.null)/(1<<20), 1)
		l.interval = interval{l.min - margin, l.max + margin}
	}
	l.interval = interval{t.floor(l.min), t.ceil(l.max)}
}

// interval is the numbers from min to max, both included.
type interval struct{ min, max float64 }

var nowhere = interval{math.Inf(1), math.Inf(-1)}

func (i interval) isEmpty() bool           { return i.min > i.max }
func (i interval) contains(v float64) bool { return i.min <= v && v <= i.max }
func (i interval) covers(j interval) bool  { return i.min <= j.min && j.max <= i.max }
func (i interval) with(v float64) interval { return interval{min(i.min, v), max(i.max, v)} }
func (i interval) middle() float64         { return i.min/2 + i.max/2 }
