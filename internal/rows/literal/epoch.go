package literal

import (
	"errors"
	"fmt"
	"time"
)

var (
	errNoUnit     = errors.New("it is a number; set decode.epoch_unit, or a type such as timestamp(ms) under types, to say what it counts")
	errEpochRange = errors.New("it is outside the years 0 to 9999; check decode.epoch_unit")
)

// The starts of some years, in microseconds since 1970.
const (
	yearZero  = -719_528 * microsPerDay
	yearOne   = -719_162 * microsPerDay
	year2000  = 10_957 * microsPerDay
	year2100  = 47_482 * microsPerDay
	year10000 = 2_932_897 * microsPerDay
)

// Day is the unit of a date that is sent as a number.
const Day = 24 * time.Hour

func parseDays(text []byte) (int64, error) {
	days, err := parseInteger(text, 32)
	if err != nil || days < yearZero/microsPerDay || days >= year10000/microsPerDay {
		return 0, errors.New("it is not a whole count of days from 1970 to a year from 0 to 9999")
	}
	return days, nil
}

// epochUnit is what a number of time since 1970 may count.
type epochUnit struct {
	length time.Duration
	name   string
	// scale is the power of ten that turns a count into microseconds.
	scale int
}

var epochUnits = [...]epochUnit{{time.Second, "s", 6}, {time.Millisecond, "ms", 3}, {time.Microsecond, "us", 0}, {time.Nanosecond, "ns", -3}}

func (p *Parser) epochUnit() (epochUnit, bool) {
	for _, unit := range epochUnits {
		if unit.length == p.EpochUnit {
			return unit, true
		}
	}
	return epochUnit{}, false
}

// epoch reads a count of the parser's unit. Units are a thousand apart, so a count that lies
// in this century under another one is in the first weeks of 1970, or out of range, under this one.
func (p *Parser) epoch(n numeral) (int64, error) {
	unit, ok := p.epochUnit()
	if !ok {
		return 0, errNoUnit
	}
	micros, err := unit.micros(n)
	if err == nil && (p.TrustEpochUnit || micros <= 0 || micros >= year2100/1000) {
		return micros, nil
	}
	for _, other := range epochUnits {
		switch likely, _ := other.micros(n); {
		case likely < year2000 || likely >= year2100:
		case err != nil:
			return 0, fmt.Errorf("%w, since it seems to count %s", err, other.name)
		default:
			return 0, fmt.Errorf("it is in early 1970 as a count of %s, and seems to count %s; "+
				"correct the producer or decode.epoch_unit, or set decode.trust_epoch_unit to take it", unit.name, other.name)
		}
	}
	return micros, err
}

// micros goes back to a whole microsecond, as a time in text does.
func (u epochUnit) micros(n numeral) (int64, error) {
	n, lost := n.truncated(u.scale)
	x, err := n.scaled(18, u.scale)
	micros := int64(x.low)
	if lost && n.negative {
		micros--
	}
	if err != nil || micros < yearZero || micros >= year10000 {
		return 0, errEpochRange
	}
	return micros, nil
}
