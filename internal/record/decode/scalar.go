package decode

import (
	"bytes"
	"encoding/base64"
	"errors"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// scalars turns the text of a value into an entry of its column. How the text
// was quoted does not matter: "12" fits a long, and 12 a string.
type scalars struct {
	zone      *time.Location
	epochUnit time.Duration
	times     timeParser
	binary    []byte
}

// append adds the value that text spells, exactly or not at all.
func (s *scalars) append(c *column.Column, text []byte, rep uint8) (err error) {
	switch t := &c.Leaf.Type; {
	case t.Kind == schema.String:
		c.AppendBytes(text, rep)
	case t.Kind == schema.Binary:
		if s.binary, err = base64.StdEncoding.AppendDecode(s.binary[:0], text); err != nil {
			return misfit(c.Leaf, text, errors.New("it is not base64"))
		}
		c.AppendBytes(s.binary, rep)
	case t.Kind == schema.Decimal && t.IsWide():
		x, err := parseScaled(text, t.Precision, t.Scale)
		if err != nil {
			return misfit(c.Leaf, text, err)
		}
		wide := x.bytes()
		c.AppendBytes(wide[:], rep)
	default:
		word, err := s.word(t, text)
		if err != nil {
			return misfit(c.Leaf, text, err)
		}
		c.AppendWord(word, rep)
	}
	return nil
}

func (s *scalars) word(t *schema.Type, text []byte) (int64, error) {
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
	case schema.Date:
		return s.date(text)
	default:
		return s.timestamp(text, t.Kind == schema.TimestampNTZ)
	}
}

// date also takes midnight, which is how many programs print a date.
func (s *scalars) date(text []byte) (int64, error) {
	if len(text) <= dateLength {
		return parseDate(text)
	}
	micros, _, err := s.times.parse(text)
	if err != nil || micros != s.times.days*microsPerDay || twoDigits(text, 11) != 0 || twoDigits(text, 14) != 0 {
		return 0, errNotDate
	}
	return s.times.days, nil
}

func (s *scalars) timestamp(text []byte, wallClock bool) (int64, error) {
	micros, zoned, err := s.times.parse(text)
	if err != nil {
		if n, ok := parseNumeral(text); ok {
			return epochMicros(n, s.epochUnit)
		}
		days, err := parseDate(text)
		if err != nil {
			return 0, errNotTime
		}
		micros = days * microsPerDay
	}
	switch {
	case zoned && wallClock:
		return 0, errors.New("its time zone would be lost")
	case zoned || wallClock || s.zone == time.UTC:
		return micros, nil
	default:
		return inZone(micros, s.zone)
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
