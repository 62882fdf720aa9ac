package expr

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// onFailure tells a function from its twin whose name starts with try_.
type onFailure bool

const (
	failing     onFailure = false
	givingNulls onFailure = true
)

func (f onFailure) handle(k kernel) kernel {
	if f == givingNulls {
		return k.orNull()
	}
	return k
}

var errMalformed = errors.New("malformed")

func (t term) cast(to schema.Type) term    { return t.convert(t, to, failing) }
func (t term) tryCast(to schema.Type) term { return t.convert(t, to, givingNulls) }

func (at place) convert(t term, to schema.Type, f onFailure) term {
	from := t.typ
	if t.isUntyped() || from.Equal(to) || isInteger(from) && isInteger(to) && from.Kind < to.Kind {
		return t.term(t.node, to)
	}
	if from.Kind == schema.Array && to.Kind == schema.Array {
		return at.transform(t, func(element term) term { return at.convert(element, to.Fields[0].Type, f) })
	}
	k := caster(from, to)
	if k == nil && from.IsNested() && to.Kind == schema.String {
		at.refuse("%s cannot be cast to string; use to_json", from.Kind)
	} else if k == nil {
		at.refuse("%s cannot be cast to %s", from, to)
	}
	misfit := fmt.Errorf("this %s does not fit type %s; try_cast gives null instead", from, to)
	return at.apply(to, f.handle(func(c *cursor) error {
		if k(c) != nil {
			return misfit
		}
		return nil
	}), t)
}

// caster returns nil for a cast that Spark's ANSI mode does not have.
func caster(from, to schema.Type) kernel {
	switch {
	case from.IsNested() || to.IsNested():
		return nil
	case from.Kind == schema.String:
		return parserOf(to)
	case to.Kind == schema.String:
		return func(c *cursor) error {
			if from.Kind == schema.Binary && !utf8.Valid(c.bytes(0)) {
				return errMalformed
			}
			return c.putBuffer(appendText(c.buffer[:0], from, &c.in[0], c.i))
		}
	case scalar.IsTime(from) && scalar.IsTime(to):
		return func(c *cursor) error { return c.putTime(microsOf(from, c.word(0))) }
	case from.Kind == schema.Timestamp && isInteger(to):
		return func(c *cursor) error { return c.putInteger(floorDivide(c.word(0), 1e6)) }
	case from.Kind == schema.Timestamp && scalar.IsNumber(to):
		return numberCaster(decimalType(schema.MaxInt64Digits, 6), to)
	case scalar.IsNumber(from) && to.Kind == schema.Timestamp:
		return fromEpoch(from, 1e6)
	case scalar.IsNumber(from) && to.Kind == schema.Boolean:
		return func(c *cursor) error { return c.putBool(scalar.Number(c.in[0].values, int(c.in[0].slots[c.i])) != 0) }
	case (scalar.IsNumber(from) || from.Kind == schema.Boolean) && scalar.IsNumber(to):
		return numberCaster(from, to)
	default:
		return nil
	}
}

func numberCaster(from, to schema.Type) kernel {
	switch {
	case from.IsFloating() && to.IsFloating():
		return func(c *cursor) error { return c.putFloat(c.float(0)) }
	case from.IsFloating() && isInteger(to):
		return func(c *cursor) error { return c.putTruncated(c.float(0)) }
	case from.IsFloating():
		return func(c *cursor) error {
			if !isFinite(c.float(0)) {
				return errOverflow
			}
			return c.putExact(unscaledOf(rationalOf(c.float(0)), to.Scale))
		}
	case to.IsFloating():
		return func(c *cursor) error { return c.putFloat(c.exactFloat(from)) }
	case to.Kind == schema.Decimal:
		return func(c *cursor) error { return c.putExact(rescale(c.unscaled(0), from.Scale, to.Scale)) }
	case from.Kind == schema.Decimal:
		return func(c *cursor) error { return c.putExact(new(big.Int).Quo(c.unscaled(0), powerOfTen(from.Scale))) }
	default:
		return func(c *cursor) error { return c.putInteger(c.word(0)) }
	}
}

// exactFloat returns the double nearest to an integer or a decimal.
func (c *cursor) exactFloat(t schema.Type) float64 {
	if !t.IsWide() && (t.Scale == 0 || c.word(0) > -1<<53 && c.word(0) < 1<<53) {
		return float64(c.word(0)) / column.ExactPowersOfTen[t.Scale]
	}
	f, _ := new(big.Rat).SetFrac(c.unscaled(0), powerOfTen(t.Scale)).Float64()
	return f
}

// trimSpace removes what Spark's casts do: spaces and control characters.
func trimSpace(text []byte) []byte {
	for len(text) > 0 && text[0] <= ' ' {
		text = text[1:]
	}
	for len(text) > 0 && text[len(text)-1] <= ' ' {
		text = text[:len(text)-1]
	}
	return text
}

var booleanSpellings = map[string]int64{"t": 1, "true": 1, "y": 1, "yes": 1, "1": 1, "f": 0, "false": 0, "n": 0, "no": 0, "0": 0}

// parserOf returns the cast of a string to a primitive type.
func parserOf(to schema.Type) kernel {
	switch {
	case to.Kind == schema.Binary:
		return func(c *cursor) error { return c.putCopy(0) }
	case to.Kind == schema.Boolean:
		return func(c *cursor) error {
			word, ok := booleanSpellings[strings.ToLower(string(trimSpace(c.bytes(0))))]
			if !ok {
				return errMalformed
			}
			return c.putWord(word)
		}
	case isInteger(to):
		return func(c *cursor) error {
			n, err := strconv.ParseInt(string(trimSpace(c.bytes(0))), 10, 64)
			if err != nil {
				return err
			}
			return c.putInteger(n)
		}
	case to.IsFloating():
		return func(c *cursor) error {
			text := trimSpace(c.bytes(0))
			f, err := strconv.ParseFloat(string(text), 32<<(to.Kind-schema.Float))
			if errors.Is(err, strconv.ErrSyntax) || bytes.IndexByte(text, '_') >= 0 {
				return errMalformed
			}
			return c.putFloat(f)
		}
	case to.Kind == schema.Decimal:
		return func(c *cursor) error {
			r, ok := parseRational(string(trimSpace(c.bytes(0))))
			if !ok {
				return errMalformed
			}
			return c.putExact(unscaledOf(r, to.Scale))
		}
	default:
		return func(c *cursor) error {
			micros, ok := parseTime(string(trimSpace(c.bytes(0))), to.Kind)
			if !ok {
				return errMalformed
			}
			return c.putTime(micros)
		}
	}
}

// appendText prints a primitive as Spark's cast to string does.
func appendText(text []byte, t schema.Type, v *vector, i int) []byte {
	switch slot := int(v.slots[i]); {
	case isText(t):
		return append(text, v.bytes(i)...)
	case isInteger(t):
		return strconv.AppendInt(text, v.word(i), 10)
	case t.IsFloating():
		return append(text, javaFloatText(v.values.Float(slot), 32<<(t.Kind-schema.Float))...)
	case t.Kind == schema.Timestamp || t.Kind == schema.TimestampNTZ:
		return time.UnixMicro(v.word(i)).UTC().AppendFormat(text, "2006-01-02 15:04:05.999999")
	default:
		return append(text, scalar.Text(v.values, slot)...)
	}
}

func javaFloatText(f float64, bits int) string {
	if !isFinite(f) {
		return scalar.FloatText(f, bits)
	}
	notation := byte('E')
	if size := math.Abs(f); size == 0 || size >= 1e-3 && size < 1e7 {
		notation = 'f'
	}
	text, exponent, scientific := strings.Cut(strconv.FormatFloat(f, notation, -1, bits), "E")
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	if scientific {
		power, _ := strconv.Atoi(exponent) // Go has just printed it.
		text += "E" + strconv.Itoa(power)
	}
	return text
}
