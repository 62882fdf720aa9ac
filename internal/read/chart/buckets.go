package chart

import (
	"math"
	"math/big"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// buckets cut a column's values into equal spans, which are numbered in order.
type buckets interface {
	// index returns the number of a value's bucket. It fails if that has too many digits.
	index(c *column.Column, row int) (_ int64, ok bool)
	// lowerBound is the bucket's label.
	lowerBound(index int64) scalar.Cell
}

func newBuckets(s span, t schema.Type) buckets {
	perWord := microsPerWord(t)
	switch {
	case s.months > 0:
		return monthBuckets{t, s.months, perWord}
	case s.micros > 0:
		return timeBuckets{t, s.micros / perWord, s.origin / perWord}
	case t.IsFloating():
		b := floatBuckets{kind: t.Kind}
		b.numerator, _ = s.number.Num().Float64()
		b.denominator, _ = s.number.Denom().Float64()
		return b
	}
	b := exactBuckets{t: t, width: s.number, unscaled: new(big.Rat).Mul(s.number, new(big.Rat).SetInt(scalar.PowerOfTen(t.Scale)))}
	if b.unscaled.IsInt() && b.unscaled.Num().IsInt64() && !t.IsWide() {
		b.word = b.unscaled.Num().Int64()
	}
	return b
}

func microsPerWord(t schema.Type) int64 {
	if t.Kind == schema.Date {
		return day
	}
	return 1
}

func floorDivide(n, positive int64) int64 {
	quotient := n / positive
	if quotient*positive > n {
		quotient--
	}
	return quotient
}

// timeBuckets have their width and origin in the column's unit.
type timeBuckets struct {
	t             schema.Type
	width, origin int64
}

func (b timeBuckets) index(c *column.Column, row int) (int64, bool) {
	return floorDivide(c.Words[row]-b.origin, b.width), true
}

func (b timeBuckets) lowerBound(index int64) scalar.Cell {
	return scalar.Key{Word: index*b.width + b.origin}.Cell(b.t)
}

// monthBuckets count from January 1970.
type monthBuckets struct {
	t                     schema.Type
	months, microsPerWord int64
}

func (b monthBuckets) index(c *column.Column, row int) (int64, bool) {
	year, month, _ := time.UnixMicro(c.Words[row] * b.microsPerWord).UTC().Date()
	return floorDivide(int64(year-1970)*12+int64(month-time.January), b.months), true
}

func (b monthBuckets) lowerBound(index int64) scalar.Cell {
	start := time.Date(1970, time.January+time.Month(index*b.months), 1, 0, 0, 0, 0, time.UTC)
	return scalar.Key{Word: start.UnixMicro() / b.microsPerWord}.Cell(b.t)
}

// exactBuckets are for integers and decimals.
type exactBuckets struct {
	t schema.Type
	// unscaled is the width in the column's unit, and word the same if it is one.
	width, unscaled *big.Rat
	word            int64
}

func (b exactBuckets) index(c *column.Column, row int) (int64, bool) {
	if b.word > 0 {
		return floorDivide(c.Words[row], b.word), true
	}
	n := c.Unscaled(row)
	n.Div(n.Mul(n, b.unscaled.Denom()), b.unscaled.Num())
	return n.Int64(), n.IsInt64()
}

func (b exactBuckets) lowerBound(index int64) scalar.Cell {
	digits, _ := b.width.FloatPrec()
	bound := new(big.Rat).SetInt64(index)
	return scalar.Cell{Kind: schema.Decimal, Text: bound.Mul(bound, b.width).FloatString(max(digits, b.t.Scale))}
}

// floatBuckets start at the float nearest to each multiple of the width. So 0.3 starts a bucket
// of 0.1, though 0.3/0.1 is below 3. NaN and the infinities each have a bucket of their own.
type floatBuckets struct {
	kind                   schema.Kind
	numerator, denominator float64
}

const (
	belowAll = math.MinInt64
	aboveAll = math.MaxInt64 - 1
	nan      = math.MaxInt64
)

func (b floatBuckets) index(c *column.Column, row int) (int64, bool) {
	x := c.Float(row)
	switch guess := math.Floor(x * b.denominator / b.numerator); {
	case math.Abs(guess) < 1<<52:
		index := int64(guess)
		if start := b.start(index); start > x {
			index--
		} else if start < x && b.start(index+1) <= x {
			index++
		}
		return index, true
	case math.IsNaN(x):
		return nan, true
	case x < 0:
		return belowAll, math.IsInf(x, 0)
	default:
		return aboveAll, math.IsInf(x, 0)
	}
}

func (b floatBuckets) start(index int64) float64 {
	start := float64(index) * b.numerator / b.denominator
	if b.kind == schema.Float {
		return float64(float32(start))
	}
	return start
}

func (b floatBuckets) lowerBound(index int64) scalar.Cell {
	start := b.start(index)
	switch index {
	case belowAll:
		start = math.Inf(-1)
	case aboveAll:
		start = math.Inf(1)
	case nan:
		start = math.NaN()
	}
	return scalar.Float(start).Cell(schema.Type{Kind: b.kind})
}
