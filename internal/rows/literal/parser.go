// Package literal reads single values from text: numbers, booleans, dates and
// times. A value is read exactly, or refused with the cause.
package literal

import (
	"bytes"
	"encoding/base64"
	"errors"
	"regexp"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Parser turns the text of a value into an entry of its column. How the text was
// quoted does not matter: "12" fits a long, and 12 a string. Its errors hold
// nothing of the text. The zero value is ready to use, by one goroutine.
type Parser struct {
	// TimeZone is that of times which name none. Nil means UTC.
	TimeZone *time.Location
	// EpochUnit is what a number in a timestamp column counts. Without one, such a number is refused.
	// [Day] is for a date column alone.
	EpochUnit time.Duration
	// TrustEpochUnit takes such a number even if it is far likelier to count another unit.
	TrustEpochUnit bool
	// Infinities takes the dates and times that [Infinity] knows.
	Infinities bool

	times  timeParser
	binary []byte
	// layout is the one of wallLayouts that matched last, and zones are those loaded so far.
	layout string
	zones  map[string]*time.Location
}

// Append adds the value that text spells. It takes a time back to a whole microsecond.
func (p *Parser) Append(c *column.Column, text []byte, rep uint8) (err error) {
	switch t := &c.Leaf.Type; {
	case t.Kind == schema.String:
		c.AppendBytes(text, rep)
	case t.Kind == schema.Binary:
		p.binary, err = base64.StdEncoding.AppendDecode(p.binary[:0], text)
		if err != nil {
			return errors.New("it is not base64")
		}
		c.AppendBytes(p.binary, rep)
	case t.Kind == schema.Decimal && t.IsWide():
		x, err := parseScaled(text, t.Precision, t.Scale)
		if err != nil {
			return err
		}
		wide := x.bytes()
		c.AppendBytes(wide[:], rep)
	default:
		word, err := p.word(t, text)
		if err != nil {
			return err
		}
		c.AppendWord(word, rep)
	}
	return nil
}

// AppendExact is [Parser.Append], but refuses a time that is finer than a microsecond.
func (p *Parser) AppendExact(c *column.Column, text []byte, rep uint8) error {
	if kind := c.Leaf.Type.Kind; (kind == schema.Timestamp || kind == schema.TimestampNTZ) && p.isTooFine(text) {
		return errors.New("it is finer than a microsecond")
	}
	return p.Append(c, text, rep)
}

var belowMicrosecond = regexp.MustCompile(`(:\d\d|T\d{6})[.,]\d{6}0*[1-9]`)

func (p *Parser) isTooFine(text []byte) bool {
	unit, hasUnit := p.epochUnit()
	if n, ok := parseNumeral(text); ok && hasUnit {
		_, lost := n.truncated(unit.scale)
		return lost
	}
	return belowMicrosecond.Match(text)
}

func (p *Parser) word(t *schema.Type, text []byte) (int64, error) {
	switch t.Kind {
	case schema.Boolean:
		return parseBoolean(text)
	case schema.Byte, schema.Short, schema.Integer, schema.Long:
		return parseInteger(text, 8<<(t.Kind-schema.Byte))
	case schema.Float, schema.Double:
		f, err := parseFloat(text, 32<<(t.Kind-schema.Float))
		return column.FloatWord(f), err
	case schema.Decimal:
		x, err := parseScaled(text, t.Precision, t.Scale)
		return int64(x.low), err
	}
	if p.Infinities && (p.EpochUnit != 0 || bytes.HasSuffix(text, []byte("y"))) {
		if word, ok := Infinity(t.Kind, text); ok {
			return word, nil
		}
	}
	if t.Kind == schema.Date {
		return p.date(text)
	}
	return p.timestamp(text, t.Kind == schema.TimestampNTZ)
}

// date also takes midnight, which is how many programs print a date.
func (p *Parser) date(text []byte) (int64, error) {
	if p.EpochUnit == Day {
		if _, ok := parseNumeral(text); ok {
			return parseDays(text)
		}
	}
	if len(text) <= dateLength {
		return parseDate(text)
	}
	micros, _, err := p.times.parse(text)
	if err != nil || micros != p.times.days*microsPerDay || twoDigits(text, 11) != 0 || twoDigits(text, 14) != 0 {
		return 0, errNotDate
	}
	return p.times.days, nil
}

func (p *Parser) timestamp(text []byte, wallClock bool) (int64, error) {
	micros, zoned, err := p.times.parse(text)
	if err != nil {
		if n, ok := parseNumeral(text); ok {
			return p.epoch(n)
		}
		micros, zoned, err = p.otherSpelling(text)
	}
	switch {
	case err != nil:
		return 0, err
	case zoned && wallClock:
		return 0, errors.New("its time zone would be lost")
	case zoned || wallClock || p.TimeZone == nil || p.TimeZone == time.UTC:
		return micros, nil
	default:
		return inZone(micros, p.TimeZone)
	}
}

func parseBoolean(text []byte) (int64, error) {
	switch {
	case bytes.EqualFold(text, []byte("true")):
		return 1, nil
	case bytes.EqualFold(text, []byte("false")):
		return 0, nil
	default:
		return 0, errors.New("it is neither true nor false")
	}
}
