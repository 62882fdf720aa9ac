package decode

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/qbeast-ingest/qbeast-ingest/internal/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/schema"
)

// scalars turns the text of a value into an entry of its column. How the text
// was quoted does not matter: "12" fits a long, and 12 a string.
type scalars struct {
	times  timeParser
	binary []byte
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
		return parseDate(text)
	default:
		micros, zoned, err := s.times.parse(text)
		if zoned && t.Kind == schema.TimestampNTZ {
			return 0, errors.New("its time zone would be lost")
		}
		return micros, err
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

func misfit(n *schema.Node, text []byte, cause error) error {
	return fmt.Errorf("field %q: %s does not fit type %s: %w", n.Path(), excerpt(text), n.Type, cause)
}

// excerpt quotes the start of a record's text for a message.
func excerpt(text []byte) string {
	const limit = 48
	if len(text) > limit {
		return fmt.Sprintf("%q…", text[:limit])
	}
	return fmt.Sprintf("%q", text)
}
