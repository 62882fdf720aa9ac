package typed

import (
	"encoding/hex"
	"math"
	"math/bits"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/literal"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Each method here stores a value directly if its column is of the same
// family. Otherwise it spells the value out, and the rules for text decide.

// Delta's dates and timestamps lie in the years 1 to 9999.
const (
	secondsPerDay = 86_400
	firstDay      = -719_162
	lastDay       = 2_932_896
)

// Boolean adds a boolean.
func (s *Sink) Boolean(t *Target, b bool, rep uint8) error {
	if t.kind != schema.Boolean {
		return s.spelled(t, strconv.AppendBool(s.text[:0], b), rep)
	}
	var word int64
	if b {
		word = 1
	}
	s.column(t).AppendWord(word, rep)
	return nil
}

// Long adds a signed integer.
func (s *Sink) Long(t *Target, n int64, rep uint8) error {
	switch k := t.kind; {
	case k == schema.Long, k == schema.Integer && n == int64(int32(n)), k == schema.Short && n == int64(int16(n)), k == schema.Byte && n == int64(int8(n)):
		s.column(t).AppendWord(n, rep)
		return nil
	case t.count.kind != 0:
		return s.counted(t, n, rep)
	case n < 0:
		return s.integer(t, true, -uint64(n), rep)
	default:
		return s.integer(t, false, uint64(n), rep)
	}
}

// Unsigned adds an unsigned integer.
func (s *Sink) Unsigned(t *Target, n uint64, rep uint8) error {
	if n <= math.MaxInt64 {
		return s.Long(t, int64(n), rep)
	}
	return s.integer(t, false, n, rep)
}

func (s *Sink) integer(t *Target, negative bool, magnitude uint64, rep uint8) error {
	if t.kind != schema.Float && t.kind != schema.Double {
		return s.scaled(t, negative, uint128{low: magnitude}, 0, rep)
	}
	f := float64(magnitude)
	if negative {
		f = -f
	}
	if significant := bits.Len64(magnitude) - bits.TrailingZeros64(magnitude); significant > 53 || significant > 24 && t.kind == schema.Float {
		return t.misfit(literal.ErrRounded)
	}
	s.column(t).AppendWord(column.FloatWord(f), rep)
	return nil
}

// Float adds a floating-point number that was sent in size bits.
func (s *Sink) Float(t *Target, f float64, size int, rep uint8) error {
	switch {
	case t.kind == schema.Double, t.kind == schema.Float && (float64(float32(f)) == f || math.IsNaN(f)):
		s.column(t).AppendWord(column.FloatWord(f), rep)
		return nil
	case t.kind == schema.Float:
		return t.misfit(literal.ErrRounded)
	case t.kind != schema.String && f == math.Trunc(f):
		// The shortest spelling of a large whole number is that of another one.
		return s.spelled(t, strconv.AppendFloat(s.text[:0], f, 'f', 0, 64), rep)
	default:
		return s.spelled(t, strconv.AppendFloat(s.text[:0], f, 'g', -1, size), rep)
	}
}

// String adds text.
func (s *Sink) String(t *Target, text []byte, rep uint8) error {
	switch {
	case t.kind == schema.Binary, t.kind == schema.String && utf8.Valid(text):
		s.room -= len(text)
		if s.room < 0 {
			return s.options.RowTooLarge()
		}
		s.column(t).AppendBytes(text, rep)
		return nil
	case t.kind == schema.String:
		return t.Refuse("it is not valid UTF-8")
	default:
		return s.parse(t, t.withoutFalseZone(text), rep)
	}
}

// Bytes adds binary data.
func (s *Sink) Bytes(t *Target, data []byte, rep uint8) error {
	if t.node != nil && t.kind != schema.Binary && t.kind != schema.String {
		return t.misfit(errBinary)
	}
	return s.String(t, data, rep)
}

// UUID adds 16 bytes, as text unless the column is binary.
func (s *Sink) UUID(t *Target, id []byte, rep uint8) error {
	if t.kind == schema.Binary {
		return s.Bytes(t, id, rep)
	}
	text := hex.AppendEncode(s.text[:0], id[:4])
	for _, group := range [...][]byte{id[4:6], id[6:8], id[8:10], id[10:]} {
		text = hex.AppendEncode(append(text, '-'), group)
	}
	return s.spelled(t, text, rep)
}

// Date adds a count of days since 1970.
func (s *Sink) Date(t *Target, days int64, rep uint8) error {
	switch {
	case t.node == nil:
		return s.withoutColumn(t)
	case days < firstDay || days > lastDay:
		if s.infinity(t, days, rep) {
			return nil
		}
		return t.Refuse("its count of days from 1970 is outside the years 1 to 9999")
	case t.kind == schema.Date:
		s.column(t).AppendWord(days, rep)
		return nil
	default:
		return s.spelled(t, time.Unix(days*secondsPerDay, 0).UTC().AppendFormat(s.text[:0], time.DateOnly), rep)
	}
}

// Time adds a time since 1970, of kind Timestamp or TimestampNTZ. Nanos is
// below a second and not negative. A time column drops its last three digits.
func (s *Sink) Time(t *Target, kind schema.Kind, seconds, nanos int64, rep uint8) error {
	switch {
	case t.node == nil:
		return s.withoutColumn(t)
	case seconds < firstDay*secondsPerDay || seconds >= (lastDay+1)*secondsPerDay:
		return t.Refuse("its count of seconds from 1970 is outside the years 1 to 9999")
	case t.kind == kind:
		s.column(t).AppendWord(seconds*1e6+nanos/1e3, rep)
		return nil
	}
	text := time.Unix(seconds, nanos).UTC().AppendFormat(s.text[:0], time.RFC3339Nano)
	if kind == schema.TimestampNTZ {
		text = text[:len(text)-len("Z")]
	}
	return s.spelled(t, text, rep)
}

// TimeOfDay adds, as text, a count since midnight of units that have so many decimal places.
func (s *Sink) TimeOfDay(t *Target, count int64, places int, rep uint8) error {
	perSecond := int64(powersOfTen[places].low)
	switch {
	case t.node == nil:
		return s.withoutColumn(t)
	case count < 0 || count >= secondsPerDay*perSecond:
		return t.Refuse("it is not a time of day")
	}
	return s.spelled(t, literal.AppendClock(s.text[:0], count, places), rep)
}

// spelled adds a value by its text, which was built on s.text.
func (s *Sink) spelled(t *Target, text []byte, rep uint8) error {
	s.text = text
	switch t.kind {
	case schema.Binary: // Some numbers would pass for base64.
		return t.misfit(errBinary)
	case schema.String:
		return s.String(t, text, rep)
	default:
		return s.parse(t, text, rep)
	}
}

// parse adds the value that text spells to a column that is neither string nor binary, by the same rules as JSON's.
func (s *Sink) parse(t *Target, text []byte, rep uint8) error {
	switch {
	case t.node == nil:
		return s.withoutColumn(t)
	case t.node.Type.IsNested():
		return t.wrongKind()
	}
	if t.parser == nil {
		t.parser = t.rule.Parser(s.parser)
	}
	if err := t.parser.Append(s.column(t), text, rep); err != nil {
		if s.options.IsExcused(t.node, text) {
			return s.null(t.node, rep)
		}
		return t.misfit(err)
	}
	return nil
}
