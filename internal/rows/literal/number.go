package literal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"strconv"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
)

var (
	errNotNumber = errors.New("it is not a number")
	errRange     = errors.New("it is out of range")
)

// ErrRounded means that a type holds a value only roughly.
var ErrRounded = errors.New("it would be rounded")

// maxFloatDigits is more significant digits than any float has.
const maxFloatDigits = 800

// numeral is a number in decimal notation: ±whole.fraction × 10^exponent.
type numeral struct {
	negative        bool
	whole, fraction []byte
	exponent        int
	// integral is set if it was written with neither a point nor an exponent.
	integral bool
}

func parseNumeral(text []byte) (n numeral, ok bool) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		n.negative, text = text[0] == '-', text[1:]
	}
	end := SkipDigits(text, 0)
	n.whole, text = text[:end], text[end:]
	n.integral = len(text) == 0
	if len(text) > 0 && text[0] == '.' {
		end = SkipDigits(text, 1)
		n.fraction, text = text[1:end], text[end:]
	}
	if len(text) > 0 && text[0]|0x20 == 'e' {
		exponent, err := strconv.ParseInt(string(text[1:]), 10, 32)
		if err != nil && !errors.Is(err, strconv.ErrRange) {
			return n, false
		}
		n.exponent, text = int(exponent), nil
	}
	return n, len(text) == 0 && len(n.whole)+len(n.fraction) > 0
}

// significant strips the zeros around the digits, so that the value is
// ±(whole, then fraction) × 10^power.
func (n numeral) significant() (whole, fraction []byte, power int) {
	whole, fraction = bytes.TrimLeft(n.whole, "0"), bytes.TrimRight(n.fraction, "0")
	power = n.exponent - len(fraction)
	if len(fraction) == 0 {
		trimmed := bytes.TrimRight(whole, "0")
		whole, power = trimmed, power+len(whole)-len(trimmed)
	}
	if len(whole) == 0 {
		fraction = bytes.TrimLeft(fraction, "0")
	}
	return whole, fraction, power
}

// int128 is a two's complement integer.
type int128 struct{ high, low uint64 }

func (x int128) timesTenPlus(digit byte) int128 {
	high, low := bits.Mul64(x.low, 10)
	low, carry := bits.Add64(low, uint64(digit), 0)
	return int128{x.high*10 + high + carry, low}
}

func (x int128) bytes() (wide [column.WideSize]byte) {
	binary.BigEndian.PutUint64(wide[:], x.high)
	binary.BigEndian.PutUint64(wide[8:], x.low)
	return wide
}

// parseScaled returns text × 10^scale, which must be an integer of at most precision digits.
func parseScaled(text []byte, precision, scale int) (x int128, err error) {
	n, ok := parseNumeral(text)
	if !ok {
		return x, errNotNumber
	}
	return n.scaled(precision, scale)
}

func (n numeral) scaled(precision, scale int) (x int128, err error) {
	whole, fraction, power := n.significant()
	switch digits := len(whole) + len(fraction); {
	case digits == 0:
		return x, nil
	case power+scale < 0:
		return x, ErrRounded
	case digits+power+scale > precision:
		return x, errRange
	}
	for _, part := range [...][]byte{whole, fraction} {
		for _, c := range part {
			x = x.timesTenPlus(c - '0')
		}
	}
	for range power + scale {
		x = x.timesTenPlus(0)
	}
	if n.negative {
		low, borrow := bits.Sub64(0, x.low, 0)
		x = int128{-x.high - borrow, low}
	}
	return x, nil
}

// truncated returns n without the digits that are more than places after its
// point, and whether any of those was not zero.
func (n numeral) truncated(places int) (_ numeral, lost bool) {
	whole, fraction, power := n.significant()
	excess := -places - power
	if excess <= 0 || len(whole)+len(fraction) == 0 {
		return n, false
	}
	keep := max(len(whole)+len(fraction)-excess, 0)
	n.whole, n.fraction = whole[:min(keep, len(whole))], fraction[:max(keep-len(whole), 0)]
	n.exponent = len(n.fraction) - places
	return n, true
}

// parseInteger reads any spelling of an integer that fits in size bits.
func parseInteger(text []byte, size int) (int64, error) {
	x, err := parseScaled(text, 19, 0)
	if err != nil {
		return 0, err
	}
	value := int64(x.low)
	if sign := int64(x.high); value>>(size-1) != sign || sign != 0 && sign != -1 {
		return 0, errRange
	}
	return value, nil
}

// parseFloat reads the nearest float of size bits. Like any reader of floats
// it rounds 0.1, but it refuses digits that the float would not keep.
func parseFloat(text []byte, size int) (float64, error) {
	n, ok := parseNumeral(text)
	if !ok {
		if f, err := strconv.ParseFloat(string(text), size); err == nil && (math.IsNaN(f) || math.IsInf(f, 0)) {
			return f, nil
		}
		return 0, errNotNumber
	}
	if size == 64 && n.exponent == 0 && len(n.whole)+len(n.fraction) <= 15 {
		return n.shortFloat(), nil
	}
	if len(n.whole) > maxFloatDigits || len(n.fraction) > 2*maxFloatDigits {
		return 0, errRange // strconv misplaces the point in far longer ones.
	}
	f, err := strconv.ParseFloat(string(text), size)
	if err != nil {
		return 0, errRange
	}
	if !n.survivesAs(f, size) {
		return 0, ErrRounded
	}
	return f, nil
}

// shortFloat divides one exact float by another, so it rounds only once.
func (n numeral) shortFloat() float64 {
	var digits int64
	for _, c := range n.whole {
		digits = digits*10 + int64(c-'0')
	}
	for _, c := range n.fraction {
		digits = digits*10 + int64(c-'0')
	}
	f := float64(digits) / column.ExactPowersOfTen[len(n.fraction)]
	if n.negative {
		return -f
	}
	return f
}

// survivesAs reports whether n is a way to print f.
func (n numeral) survivesAs(f float64, size int) bool {
	// Printers use this many digits to identify a float, and do not all round the last alike.
	identifying := 17
	if size == 32 {
		identifying = 9
	}
	whole, fraction, power := n.significant()
	digits := len(whole) + len(fraction)
	switch {
	case digits == 0 || f == 0:
		return digits == 0
	case digits <= identifying && (power < 0 || n.exponent != 0):
		return true
	case digits > maxFloatDigits:
		return false
	}
	var buffer [32]byte
	printed, _ := parseNumeral(strconv.AppendFloat(buffer[:0], f, 'e', digits-1, 64))
	return string(printed.whole)+string(printed.fraction) == string(whole)+string(fraction)
}

// SkipDigits returns the position of the first byte from i on that is not a digit.
func SkipDigits(in []byte, i int) int {
	for i < len(in) && in[i]-'0' <= 9 {
		i++
	}
	return i
}
