package chart

import (
	"iter"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/syntax"
)

// span is the width of a bucket: a number, a length of time, or months.
type span struct {
	number         *big.Rat
	micros, months int64
	// origin is a time at which a bucket starts.
	origin int64
}

const (
	day = scalar.MicrosPerDay
	// monday is the first one of 1970.
	monday = 4 * day
	// longestYears keeps a span's microseconds far from overflow.
	longestYears = 10_000
)

// units are written as in PPL, where "m" is a minute and "M" a month.
var units = []struct {
	names string
	span
}{
	{"us", span{micros: 1}},
	{"ms millisecond", span{micros: time.Millisecond.Microseconds()}},
	{"s sec second", span{micros: time.Second.Microseconds()}},
	{"m min minute", span{micros: time.Minute.Microseconds()}},
	{"h hr hour", span{micros: time.Hour.Microseconds()}},
	{"d day", span{micros: day}},
	{"w week", span{micros: 7 * day, origin: monday}},
	{"M mon month", span{months: 1}},
	{"q qtr quarter", span{months: 3}},
	{"y yr year", span{months: 12}},
}

// timeSpan returns so many of a unit.
func timeSpan(amount int64, unit string) (_ span, ok bool) {
	if unit != "M" {
		unit = strings.ToLower(unit)
	}
	for _, u := range units {
		for name := range strings.FieldsSeq(u.names) {
			if unit == name || len(name) > 1 && unit == name+"s" {
				ok = amount > 0 && amount <= longestYears*366*day/max(u.micros, u.months*30*day)
				return span{micros: amount * u.micros, months: amount * u.months, origin: u.origin}, ok
			}
		}
	}
	return span{}, false
}

// suits reports whether the values of a column of type t can be put in buckets of this width.
func (s span) suits(t schema.Type) bool {
	if s.number != nil {
		return scalar.IsNumber(t)
	}
	return scalar.IsTime(t) && (t.Kind != schema.Date || s.micros%day == 0)
}

func canBucket(t schema.Type) bool { return scalar.IsNumber(t) || scalar.IsTime(t) }

// roundSpans yields the spans that bins=N chooses from, narrowest first.
func roundSpans(t schema.Type) iter.Seq[span] {
	return func(yield func(span) bool) {
		if scalar.IsTime(t) {
			const times = "1ms 10ms 100ms 1s 2s 5s 10s 15s 30s 1m 2m 5m 10m 15m 30m 1h 2h 3h 6h 12h 1d 2d 1w 1mon 3mon 6mon " +
				"1y 2y 5y 10y 20y 50y 100y 200y 500y 1000y 2000y 5000y 10000y"
			for text := range strings.FieldsSeq(times) {
				unit := strings.TrimLeft(text, "0123456789")
				amount, _ := strconv.ParseInt(strings.TrimSuffix(text, unit), 10, 64) // They are all valid.
				if s, _ := timeSpan(amount, unit); s.suits(t) && !yield(s) {
					return
				}
			}
			return
		}
		exponent := -t.Scale
		if t.IsFloating() {
			exponent = -maxExponent
		}
		for ; exponent <= maxExponent; exponent++ {
			for _, digit := range "125" {
				if number, _ := new(big.Rat).SetString(string(digit) + "e" + strconv.Itoa(exponent)); !yield(span{number: number}) {
					return
				}
			}
		}
	}
}

// maxExponent keeps a span inside the range of a double.
const maxExponent = 300

// bucketing is span= or bins= as it was written.
type bucketing struct {
	at   syntax.Token
	span span
	bins int
}

func (p *parser) atBucketing() bool {
	return p.atOption() && (p.Peek(0).Is("span") || p.Peek(0).Is("bins"))
}

func (p *parser) bucketing() (_ *bucketing, err error) {
	name, _, amount := p.Next(), p.Next(), p.Next()
	b, unit := &bucketing{at: amount}, p.Peek(0)
	ok := amount.Kind == syntax.Number
	switch {
	case name.Is("bins"):
		b.bins, err = strconv.Atoi(amount.Text)
		if err != nil || b.bins < 2 || b.bins > maxCells {
			return nil, p.Errorf(amount, "expected a number of bins from 2 to %d", maxCells)
		}
	case ok && unit.Kind == syntax.Word && unit.Start == amount.End:
		whole, _ := strconv.ParseInt(amount.Text, 10, 64) // 0 and the largest are refused.
		b.span, ok = timeSpan(whole, p.Next().Text)
	case ok:
		size, _ := strconv.ParseFloat(amount.Text, 64) // So are 0 and infinity.
		ok = size >= math.Pow10(-maxExponent) && size <= math.Pow10(maxExponent)
		if ok {
			b.span.number, ok = new(big.Rat).SetString(amount.Text)
		}
	}
	if !ok {
		return nil, p.Errorf(amount, "expected a span above 0: a number, or a whole number of ms, s, m, h, d, w, mon, q or y, such as 15m")
	}
	return b, nil
}

func (p *parser) apply(b *bucketing, s *split) error {
	if s.node == nil {
		return p.Errorf(b.at, "there is nothing to put in buckets; add over COLUMN")
	}
	advice := "only numbers and times go in buckets"
	switch t := s.node.Type; {
	case b.bins > 0 && canBucket(t):
		s.bins, s.buckets = b.bins, nil
		return nil
	case b.bins == 0 && b.span.suits(t):
		s.bins, s.buckets = 0, newBuckets(b.span, t)
		return nil
	case scalar.IsNumber(t):
		advice = "give its span as a number without a unit"
	case t.Kind == schema.Date:
		advice = "give its span in whole days, such as 1d or 1mon"
	case scalar.IsTime(t):
		advice = "give its span a unit, such as 15m or 1d"
	}
	return p.Errorf(b.at, "column %q is %s; %s", s.node.Path(), s.node.Type, advice)
}
