package chart

import (
	"github.com/qbeast-ingest/qbeast-ingest/internal/read/chart/picture"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// emptyRow stands for a bucket that no row of the table fell in.
const emptyRow = -1

// axis lays a chart's rows out for a picture, with the empty buckets between them.
// On an axis of time, distance is in proportion to time. On any other, all places are 1 apart.
type axis struct {
	// Each place has one of the chart's rows or emptyRow, a label, and the number of its bucket.
	rows    []int
	labels  []scalar.Cell
	indexes []int64
	// times is nil unless it is an axis of time.
	times buckets
}

// rowBuckets returns those that [Chart.buckets] numbers, or nil. Without a span, each instant or day is one.
func (c *Chart) rowBuckets() buckets {
	if s := c.spec.row; s.buckets == nil && c.isOverTime() {
		return timeBuckets{t: s.node.Type, width: 1}
	}
	return c.spec.row.buckets
}

func (c *Chart) isOverTime() bool {
	return c.spec.row.node != nil && scalar.IsTime(c.spec.row.node.Type)
}

// emptyBefore counts the empty buckets between a row and the one before it. Between instants there are none.
func (c *Chart) emptyBefore(row int) uint64 {
	if row == 0 || c.buckets == nil || c.spec.row.buckets == nil && c.spec.row.node.Type.Kind != schema.Date {
		return 0
	}
	return uint64(c.buckets[row] - c.buckets[row-1] - 1)
}

func (c *Chart) newAxis() *axis {
	a, buckets := &axis{}, c.rowBuckets()
	if c.isOverTime() {
		a.times = buckets
	}
	add := func(row int, label scalar.Cell, index int64) {
		if a.times == nil {
			index = int64(len(a.rows))
		}
		a.rows, a.labels, a.indexes = append(a.rows, row), append(a.labels, label), append(a.indexes, index)
	}
	addEmpty := func(index int64) { add(emptyRow, buckets.lowerBound(index), index) }
	for row, label := range c.rows {
		var index int64
		if c.buckets != nil {
			index = c.buckets[row]
		}
		switch empty := c.emptyBefore(row); {
		case empty <= uint64(max(maxPoints-len(a.rows), 2)):
			for before := int64(empty); before > 0; before-- {
				addEmpty(index - before)
			}
		case a.times != nil: // Its ends are enough to draw a long gap.
			addEmpty(c.buckets[row-1] + 1)
			addEmpty(index - 1)
		default:
			add(emptyRow, scalar.String("…"), 0)
		}
		add(row, label, index)
	}
	return a
}

func (a *axis) places() []picture.Place { return a.placesOf(a.labels, a.indexes) }

func (a *axis) placesOf(labels []scalar.Cell, indexes []int64) (places []picture.Place) {
	for i, label := range pictureLabels(labels) {
		places = append(places, picture.Place{Label: label, At: float64(uint64(indexes[i] - a.indexes[0]))})
	}
	return places
}

// ticks returns every so many buckets, at most most. On an axis of time they are round times.
func (a *axis) ticks(most int) []picture.Place {
	first, last := a.indexes[0], a.indexes[len(a.indexes)-1]
	step := a.roundStep(int64(uint64(last-first)/uint64(max(most, 2))) + 1)
	var labels []scalar.Cell
	var indexes []int64
	for multiple := floorDivide(first-1, step) + 1; multiple <= floorDivide(last, step) && len(indexes) < most; multiple++ {
		index := multiple * step
		if indexes = append(indexes, index); a.times == nil {
			labels = append(labels, a.labels[index])
		} else {
			labels = append(labels, a.times.lowerBound(index))
		}
	}
	if indexes == nil {
		return a.placesOf(a.labels[:1], a.indexes[:1])
	}
	return a.placesOf(labels, indexes)
}

// roundStep returns a number of buckets, at least least, that makes a round time or else is round itself.
func (a *axis) roundStep(least int64) int64 {
	const furthest = 3 // A round time is not worth more than so many times fewer ticks.
	for _, step := range a.roundTimes() {
		if step >= least && step/furthest <= least {
			return step
		}
	}
	for unit := int64(1); unit <= 1e18; unit *= 10 {
		for _, step := range []int64{unit, 2 * unit, 5 * unit} {
			if step >= least {
				return step
			}
		}
	}
	return least
}

// roundTimes returns the numbers of buckets that make one, in ascending order.
func (a *axis) roundTimes() (steps []int64) {
	switch b := a.times.(type) {
	case monthBuckets:
		for s := range roundSpans(b.t) {
			if s.months > 0 && s.months%b.months == 0 {
				steps = append(steps, s.months/b.months)
			}
		}
	case timeBuckets:
		width := b.width * microsPerWord(b.t)
		for s := range roundSpans(b.t) {
			if s.micros > 0 && s.micros%width == 0 {
				steps = append(steps, s.micros/width)
			}
		}
		if week := int64(7 * day); week%width == 0 { // Months differ in length, so longer steps are whole weeks.
			for _, weeks := range []int64{2, 4, 8, 13, 26, 52} {
				steps = append(steps, weeks*week/width)
			}
		}
	}
	return steps
}
