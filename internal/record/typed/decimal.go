package typed

import (
	"encoding/binary"
	"math/bits"
	"strconv"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// A decimal that is too long for a decimal column becomes text, at a cost that these bound.
const (
	maxDecimalBytes = 512
	maxScale        = 1024
)

type uint128 struct{ high, low uint64 }

func (x uint128) negated() uint128 {
	low, borrow := bits.Sub64(0, x.low, 0)
	return uint128{-x.high - borrow, low}
}

func (x uint128) less(y uint128) bool { return x.high < y.high || x.high == y.high && x.low < y.low }

// appendDigits needs x to be at most 2^127.
func (x uint128) appendDigits(text []byte) []byte {
	if x.high == 0 {
		return strconv.AppendUint(text, x.low, 10)
	}
	upper, lower := bits.Div64(x.high, x.low, 1e19)
	return appendPadded(strconv.AppendUint(text, upper, 10), lower, 19)
}

// appendPadded writes the last width digits of n.
func appendPadded(text []byte, n uint64, width int) []byte {
	text = append(text, make([]byte, width)...)
	for i := range width {
		text[len(text)-1-i] = '0' + byte(n%10)
		n /= 10
	}
	return text
}

var powersOfTen = func() (powers [schema.MaxDecimalDigits + 1]uint128) {
	powers[0].low = 1
	for i, x := range powers[:schema.MaxDecimalDigits] {
		carry, low := bits.Mul64(x.low, 10)
		powers[i+1] = uint128{x.high*10 + carry, low}
	}
	return powers
}()

// Decimal adds unscaled × 10^-scale, where unscaled is big-endian two's complement.
func (s *Sink) Decimal(t *Target, unscaled []byte, scale int, rep uint8) error {
	if len(unscaled) > maxDecimalBytes || scale > maxScale || scale < -maxScale {
		return t.Refuse("its decimal has too many bytes, or too large a scale")
	}
	negative := len(unscaled) > 0 && unscaled[0] >= 0x80
	if len(unscaled) > column.WideSize {
		n := column.WideInt(unscaled)
		s.digits = n.Abs(n).Append(s.digits[:0], 10)
		return s.pointed(t, negative, scale, rep)
	}
	var x uint128
	if negative {
		x = uint128{high: 0, low: 1}.negated()
	}
	for _, b := range unscaled {
		x = uint128{x.high<<8 | x.low>>56, x.low<<8 | uint64(b)}
	}
	if negative {
		x = x.negated()
	}
	return s.scaled(t, negative, x, scale, rep)
}

// Seconds adds a length of time, as a decimal. Its parts must not differ in sign.
func (s *Sink) Seconds(t *Target, seconds, nanos int64, rep uint8) error {
	negative := seconds < 0 || nanos < 0
	if negative {
		seconds, nanos = -seconds, -nanos
	}
	high, low := bits.Mul64(uint64(seconds), 1e9)
	low, carry := bits.Add64(low, uint64(nanos), 0)
	return s.scaled(t, negative, uint128{high + carry, low}, 9, rep)
}

func (s *Sink) scaled(t *Target, negative bool, x uint128, scale int, rep uint8) error {
	if t.kind != schema.Decimal || t.node.Type.Scale != scale || !x.less(powersOfTen[t.node.Type.Precision]) {
		s.digits = x.appendDigits(s.digits[:0])
		return s.pointed(t, negative, scale, rep)
	}
	if negative {
		x = x.negated()
	}
	if !t.node.Type.IsWide() {
		s.column(t).AppendWord(int64(x.low), rep)
		return nil
	}
	var wide [column.WideSize]byte
	binary.BigEndian.PutUint64(wide[:], x.high)
	binary.BigEndian.PutUint64(wide[8:], x.low)
	s.column(t).AppendBytes(wide[:], rep)
	return nil
}

// pointed adds s.digits as a number in plain notation.
func (s *Sink) pointed(t *Target, negative bool, scale int, rep uint8) error {
	text := s.text[:0]
	if negative {
		text = append(text, '-')
	}
	switch whole := len(s.digits) - scale; {
	case scale <= 0:
		text = append(text, s.digits...)
		if s.digits[0] != '0' {
			text = appendPadded(text, 0, -scale)
		}
	case whole > 0:
		text = append(append(append(text, s.digits[:whole]...), '.'), s.digits[whole:]...)
	default:
		text = append(appendPadded(append(text, "0."...), 0, -whole), s.digits...)
	}
	return s.spelled(t, text, rep)
}
