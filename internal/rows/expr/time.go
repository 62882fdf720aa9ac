package expr

import (
	"math"
	"math/big"
	"strings"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/syntax"
)

// interval is a length of time. Months have no fixed length, and so are counted apart.
type interval struct {
	months, micros int64
	// hasClock is set if it was written with a unit below a day, and so turns a date into a timestamp.
	hasClock bool
}

var units = map[string]interval{
	"year": {months: 12}, "month": {months: 1}, "week": {micros: 7 * scalar.MicrosPerDay}, "day": {micros: scalar.MicrosPerDay},
	"hour": {0, 3600e6, true}, "minute": {0, 60e6, true}, "second": {0, 1e6, true}, "millisecond": {0, 1e3, true}, "microsecond": {0, 1, true},
}

func unitNamed(name string) (_ interval, ok bool) {
	unit, ok := units[strings.TrimSuffix(strings.ToLower(name), "s")]
	return unit, ok
}

// intervalLiteral reads amounts and units by turns: INTERVAL 1 DAY 2 HOURS, INTERVAL '1' DAY or INTERVAL '1 day'.
func (p *parser) intervalLiteral() term {
	at := p.take()
	var words []string
	for {
		signs := 0
		if p.Peek(0).Is("-") {
			signs = 1
		}
		amount, unit := p.Peek(signs), p.Peek(signs+1)
		if _, ok := unitNamed(unit.Text); !ok || unit.Kind != syntax.Word || amount.Kind != syntax.Number && amount.Kind != syntax.String {
			break
		}
		words = append(words, strings.Repeat("-", signs)+amount.Text, unit.Text)
		for range signs + 2 {
			p.Next()
		}
	}
	if words == nil && p.Peek(0).Kind == syntax.String {
		words = strings.Fields(p.Next().Text)
	}
	sum, ok := sumOfUnits(words)
	if !ok {
		at.refuse("expected an interval such as INTERVAL 90 MINUTES, of less than 10,000 years; its units go from microseconds to years")
	}
	return term{place: at, interval: &sum}
}

func sumOfUnits(words []string) (sum interval, ok bool) {
	const maxMonths, maxMicros = 12 * 10_000, 366 * 10_000 * scalar.MicrosPerDay
	for ; len(words) >= 2; words = words[2:] {
		amount, isNumber := parseRational(words[0])
		unit, isUnit := unitNamed(words[1])
		if !isNumber || !isUnit {
			return sum, false
		}
		total, limit := &sum.micros, int64(maxMicros)
		if unit.months > 0 {
			total, limit = &sum.months, maxMonths
		}
		amount.Add(amount.Mul(amount, big.NewRat(unit.months+unit.micros, 1)), big.NewRat(*total, 1))
		if !amount.IsInt() || amount.Num().CmpAbs(big.NewInt(limit)) > 0 {
			return sum, false
		}
		*total, sum.hasClock, ok = amount.Num().Int64(), sum.hasClock || unit.hasClock, true
	}
	return sum, ok && len(words) == 0
}

// add is + or -, for times as well as numbers.
func (at place) add(left, right term, op *operator) term {
	sign := int64(1)
	if op == subtraction {
		sign = -1
	} else if left.interval != nil || right.typ.Kind == schema.Date {
		left, right = right, left
	}
	switch {
	case right.interval != nil:
		return at.shift(left, interval{sign * right.interval.months, sign * right.interval.micros, right.interval.hasClock})
	case left.typ.Kind == schema.Date && !scalar.IsTime(right.typ):
		return at.apply(dateType, func(c *cursor) error { return c.putTime(microsOf(dateType, c.word(0)+sign*c.word(1))) }, left, right.coerce(integerType))
	case scalar.IsTime(left.typ) || scalar.IsTime(right.typ):
		at.refuse("a time takes an interval, as in t - INTERVAL 1 HOUR; for the time between two, use datediff or unix_timestamp")
	}
	return at.calculate(left, right, op)
}

func (at place) shift(t term, by interval) term {
	if t.isUntyped() {
		return t
	}
	if !scalar.IsTime(t.typ) || t.typ.Kind == schema.Date && by.hasClock {
		t = t.coerce(timestampType)
	}
	return at.apply(t.typ, func(c *cursor) error {
		micros := microsOf(t.typ, c.word(0))
		if by.months != 0 {
			from := time.UnixMicro(micros).UTC()
			to := from.AddDate(0, int(by.months), 0)
			if to.Day() != from.Day() { // The month is shorter, so its last day stands in.
				to = to.AddDate(0, 0, -to.Day())
			}
			micros = to.UnixMicro()
		}
		return c.putTime(micros + by.micros)
	}, t)
}

// microsOf returns the instant of a date or a timestamp. A date too far off for one gives an instant that is out of range too.
func microsOf(t schema.Type, word int64) int64 {
	const farOff = 1 << 24
	if t.Kind == schema.Date {
		return min(max(word, -farOff), farOff) * scalar.MicrosPerDay
	}
	return word
}

func (c *cursor) time(arg int) time.Time { return time.UnixMicro(c.word(arg)).UTC() }

func now(f call) term {
	if f.options.Now.IsZero() {
		f.refuse("the current time is only for query and chart, since the same rows must always give the same result; write the time out")
	}
	return f.word(f.options.Now.UnixMicro(), timestampType)
}

func timeField(of schema.Type, field func(time.Time) int) function {
	return fixed(integerType, func(c *cursor) error { return c.putWord(int64(field(time.UnixMicro(microsOf(of, c.word(0))).UTC()))) }, of)
}

// fromEpoch reads a number that counts units of so many microseconds from 1970.
func fromEpoch(t schema.Type, unit int64) kernel {
	return func(c *cursor) error {
		micros := int64(math.MaxInt64)
		switch {
		case t.IsFloating():
			if f := c.float(0) * float64(unit); math.Abs(f) < math.MaxInt64 {
				micros = int64(f)
			}
		case t.Kind == schema.Decimal:
			if n := c.unscaled(0); n.Quo(n.Mul(n, big.NewInt(unit)), powerOfTen(t.Scale)).IsInt64() {
				micros = n.Int64()
			}
		default:
			if n, err := multiplyIntegers(c.word(0), unit); err == nil {
				micros = n
			}
		}
		return c.putTime(micros)
	}
}

func toEpoch(unit int64) kernel {
	return func(c *cursor) error { return c.putWord(floorDivide(c.word(0), unit)) }
}

func timestampSeconds(f call) term {
	t := f.arguments[0].number()
	return f.apply(timestampType, fromEpoch(t.typ, 1e6), t)
}

func unixTimestamp(f call) term {
	if t := f.arguments[0]; scalar.IsNumber(t.typ) {
		t.refuse("%s is %s, where a time or a string is needed", t.describe(), t.typ)
	}
	// Unlike its kin, Spark's rounds toward 1970.
	return f.apply(longType, func(c *cursor) error { return c.putWord(c.word(0) / 1e6) }, toTime(timestampType, failing)(f))
}

func toTime(to schema.Type, onFailure onFailure) func(call) term {
	return func(f call) term {
		t := f.arguments[0]
		if len(f.arguments) == 1 || scalar.IsTime(t.typ) {
			return f.convert(t, to, onFailure)
		}
		return f.apply(to, onFailure.handle(f.arguments[1].timePattern().parser()), t.coerce(stringType))
	}
}

var truncationAliases = map[string]string{"yyyy": "year", "yy": "year", "mm": "month", "mon": "month", "dd": "day"}

func dateTrunc(f call) term {
	name := strings.ToLower(f.arguments[0].text())
	if alias, ok := truncationAliases[name]; ok {
		name = alias
	}
	unit, ok := units[name]
	if name == "quarter" {
		unit = interval{months: 3}
	} else if !ok {
		f.arguments[0].refuse("give year, quarter, month, week, day, hour, minute, second, millisecond or microsecond")
	}
	return f.apply(timestampType, func(c *cursor) error {
		const monday = 4 * scalar.MicrosPerDay // Every shorter unit starts then too.
		if unit.months == 0 {
			return c.putTime(floorDivide(c.word(0)-monday, unit.micros)*unit.micros + monday)
		}
		year, month, _ := c.time(0).Date()
		return c.putTime(time.Date(year, month-(month-1)%time.Month(unit.months), 1, 0, 0, 0, 0, time.UTC).UnixMicro())
	}, f.arguments[1].coerce(timestampType))
}
