package expr

import (
	"errors"
	"math"
	"math/big"
	"math/bits"
	"strconv"
	"strings"
	"sync"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// operator is arithmetic for each kind of number.
type operator struct {
	// integers is nil if they are taken as doubles.
	integers func(a, b int64) (int64, error)
	floats   func(a, b float64) float64
	// decimals gets both with one scale, and returns a result that has it too. Multiplication and division have none.
	decimals func(result, a, b *big.Int) *big.Int
	// digits gives the whole digits and the scale of an exact result, from the types of the operands.
	digits  func(a, b schema.Type) (whole, scale int)
	divides bool
}

var (
	addition = &operator{
		integers: addIntegers, floats: func(a, b float64) float64 { return a + b }, decimals: (*big.Int).Add, digits: digitsOfSum,
	}
	subtraction = &operator{
		integers: subtractIntegers, floats: func(a, b float64) float64 { return a - b }, decimals: (*big.Int).Sub, digits: digitsOfSum,
	}
	multiplication = &operator{
		integers: multiplyIntegers, floats: func(a, b float64) float64 { return a * b },
		digits: func(a, b schema.Type) (int, int) { return wholeDigits(a) + wholeDigits(b) + 1, a.Scale + b.Scale },
	}
	division = &operator{
		floats: func(a, b float64) float64 { return a / b }, divides: true,
		digits: func(a, b schema.Type) (int, int) {
			return wholeDigits(a) + b.Scale, max(minScale, a.Scale+b.Precision+1)
		},
	}
	remainder = &operator{
		integers: func(a, b int64) (int64, error) { return a % b, nil }, floats: math.Mod, decimals: (*big.Int).Rem, divides: true,
		digits: func(a, b schema.Type) (int, int) { return min(wholeDigits(a), wholeDigits(b)), max(a.Scale, b.Scale) },
	}
)

// minScale is how many digits Spark keeps after the point when a result has too many in all.
const minScale = 6

func wholeDigits(t schema.Type) int { return t.Precision - t.Scale }

func digitsOfSum(a, b schema.Type) (whole, scale int) {
	return max(wholeDigits(a), wholeDigits(b)) + 1, max(a.Scale, b.Scale)
}

func addIntegers(a, b int64) (int64, error) {
	if sum := a + b; sum > a == (b > 0) {
		return sum, nil
	}
	return 0, errOverflow
}

func subtractIntegers(a, b int64) (int64, error) {
	if difference := a - b; difference < a == (b > 0) {
		return difference, nil
	}
	return 0, errOverflow
}

func multiplyIntegers(a, b int64) (int64, error) {
	high, low := bits.Mul64(uint64(a), uint64(b))
	if signedHigh := int64(high) - a>>63&b - b>>63&a; signedHigh != int64(low)>>63 {
		return 0, errOverflow
	}
	return int64(low), nil
}

func floorDivide(a, b int64) int64 { return (a - (a%b+b)%b) / b }

func isFinite(f float64) bool { return !math.IsNaN(f) && !math.IsInf(f, 0) }

func decimalType(precision, scale int) schema.Type {
	return schema.Type{Kind: schema.Decimal, Precision: min(precision, schema.MaxDecimalDigits), Scale: scale}
}

// asDecimal returns the type that Spark gives an integer beside a decimal.
func asDecimal(t schema.Type) schema.Type {
	if t.Kind == schema.Decimal {
		return t
	}
	return decimalType([]int{3, 5, 10, 20}[t.Kind-schema.Byte], 0)
}

// decimalType gives a literal only the digits that it has.
func (t term) decimalType() schema.Type {
	if t.digits != "" && isInteger(t.typ) {
		return decimalTypeOf(t.digits)
	}
	return asDecimal(t.typ)
}

var powersOfTen = sync.OnceValue(func() []*big.Int {
	powers := make([]*big.Int, 4*schema.MaxDecimalDigits)
	for n := range powers {
		powers[n] = scalar.PowerOfTen(n)
	}
	return powers
})

// powerOfTen returns a number that must not be changed.
func powerOfTen(n int) *big.Int {
	if n < 4*schema.MaxDecimalDigits {
		return powersOfTen()[n]
	}
	return scalar.PowerOfTen(n)
}

// rescale moves the point, and rounds a half away from zero.
func rescale(n *big.Int, from, to int) *big.Int {
	if to >= from {
		return new(big.Int).Mul(n, powerOfTen(to-from))
	}
	return divideRounding(n, powerOfTen(from-to))
}

func divideRounding(a, b *big.Int) *big.Int {
	quotient, rest := new(big.Int).QuoRem(a, b, new(big.Int))
	if rest.Lsh(rest, 1).CmpAbs(b) >= 0 {
		quotient.Add(quotient, big.NewInt(int64(a.Sign()*b.Sign())))
	}
	return quotient
}

// unscaledOf returns a number, rounded to a scale that may be negative, without its point.
func unscaledOf(r *big.Rat, scale int) *big.Int {
	return divideRounding(rescale(r.Num(), 0, max(scale, 0)), rescale(r.Denom(), 0, max(-scale, 0)))
}

// rationalOf returns the shortest decimal that reads back as f, which is finite. That is the number which Spark rounds.
func rationalOf(f float64) *big.Rat {
	r, _ := new(big.Rat).SetString(strconv.FormatFloat(f, 'e', -1, 64)) // It reads whatever Go prints.
	return r
}

// number refuses what is not one, but reads a string as a double.
func (t term) number() term {
	if t.isUntyped() || scalar.IsNumber(t.typ) {
		return t
	}
	if t.typ.Kind != schema.String {
		t.refuse("%s is %s, where a number is needed", t.describe(), t.typ)
	}
	return t.cast(doubleType)
}

// operands returns both as numbers, and their common type. That is none if either has none, for it depends on both.
func operands(left, right term) (_, _ term, common schema.Type) {
	if left.typ.Kind == schema.String && isInteger(right.typ) {
		left = left.cast(longType)
	} else if right.typ.Kind == schema.String && isInteger(left.typ) {
		right = right.cast(longType)
	}
	left, right = left.number(), right.number()
	if !left.isUntyped() && !right.isUntyped() {
		common, _ = widen(left.typ, right.typ) // All numbers go together.
	}
	return left, right, common
}

func (at place) calculate(left, right term, op *operator) term {
	return at.calculateOr(left, right, op, failing)
}

func (at place) calculateOr(left, right term, op *operator, f onFailure) term {
	left, right, t := operands(left, right)
	var k kernel
	switch {
	case t.Kind == 0:
		return at.term(unseen{}, t)
	case t.Kind == schema.Decimal:
		t, k = op.onDecimals(left.decimalType(), right.decimalType())
	case isInteger(t) && op.integers != nil:
		k = op.onIntegers
	default:
		if op.integers == nil {
			t = doubleType
		}
		left, right, k = left.cast(t), right.cast(t), op.onFloats
	}
	return at.apply(t, f.handle(k), left, right)
}

func (op *operator) onIntegers(c *cursor) error {
	if op.divides && c.word(1) == 0 {
		return errDivideByZero
	}
	result, err := op.integers(c.word(0), c.word(1))
	if err != nil {
		return err
	}
	return c.putInteger(result)
}

func (op *operator) onFloats(c *cursor) error {
	if op.divides && c.float(1) == 0 {
		return errDivideByZero
	}
	return c.putFloat(op.floats(c.float(0), c.float(1)))
}

func (op *operator) onDecimals(a, b schema.Type) (schema.Type, kernel) {
	whole, scale := op.digits(a, b)
	if whole+scale > schema.MaxDecimalDigits {
		scale = max(schema.MaxDecimalDigits-whole, min(scale, minScale))
	}
	t, common := decimalType(whole+scale, scale), max(a.Scale, b.Scale)
	if !t.IsWide() && !op.divides { // The type has room for every result, and so has a word.
		factorA, factorB := int64(1), int64(1)
		if op.decimals != nil {
			factorA, factorB = powerOfTen(scale-a.Scale).Int64(), powerOfTen(scale-b.Scale).Int64()
		}
		return t, func(c *cursor) error {
			result, _ := op.integers(c.word(0)*factorA, c.word(1)*factorB)
			return c.putWord(result)
		}
	}
	return t, func(c *cursor) error {
		switch x, y := c.unscaled(0), c.unscaled(1); {
		case op.divides && y.Sign() == 0:
			return errDivideByZero
		case op.decimals != nil:
			return c.putExact(rescale(op.decimals(x, rescale(x, a.Scale, common), rescale(y, b.Scale, common)), common, scale))
		case op.divides:
			return c.putExact(divideRounding(rescale(x, 0, scale+b.Scale), rescale(y, 0, a.Scale)))
		default:
			return c.putExact(rescale(x.Mul(x, y), a.Scale+b.Scale, scale))
		}
	}
}

func (at place) integerDivide(left, right term) term {
	left, right, t := operands(left, right)
	if t.IsFloating() {
		at.refuse("div takes integers and decimals; use / for a %s", t)
	}
	if t.Kind != schema.Decimal {
		return at.apply(longType, (&operator{divides: true, integers: func(a, b int64) (int64, error) {
			if b == -1 {
				return subtractIntegers(0, a)
			}
			return a / b, nil
		}}).onIntegers, left, right)
	}
	return at.apply(longType, func(c *cursor) error {
		x, y := rescale(c.unscaled(0), 0, right.typ.Scale), rescale(c.unscaled(1), 0, left.typ.Scale)
		if y.Sign() == 0 {
			return errDivideByZero
		}
		return c.putExact(x.Quo(x, y))
	}, left, right)
}

// reshape applies to a number a function that keeps its type.
func (at place) reshape(t term, float func(float64) float64, exact func(result, n *big.Int) *big.Int) term {
	t = t.number()
	if t.isUntyped() {
		return t
	}
	if t.typ.IsFloating() {
		return at.apply(t.typ, func(c *cursor) error { return c.putFloat(float(c.float(0))) }, t)
	}
	return at.apply(t.typ, func(c *cursor) error { return c.putExact(exact(new(big.Int), c.unscaled(0))) }, t)
}

func (at place) negate(t term) term {
	return at.reshape(t, func(f float64) float64 { return -f }, (*big.Int).Neg)
}

func abs(f call) term { return f.reshape(f.arguments[0], math.Abs, (*big.Int).Abs) }

func round(f call) term {
	const maxPlaces = 400 // No double has a digit farther from its point.
	t, places := f.arguments[0].number(), 0
	if len(f.arguments) > 1 {
		places = min(max(int(f.arguments[1].setting(integerType).word(0)), -maxPlaces), maxPlaces)
	}
	result := t.typ
	switch {
	case t.isUntyped():
		return t
	case result.IsFloating():
		return f.apply(result, func(c *cursor) error { return c.putFloat(roundFloat(c.float(0), places)) }, t)
	case result.Kind == schema.Decimal && places < 0:
		result = decimalType(max(wholeDigits(result), -places)+1, 0)
	case result.Kind == schema.Decimal:
		result = decimalType(wholeDigits(result)+1+min(result.Scale, places), min(result.Scale, places))
	}
	places = min(places, t.typ.Scale)
	return f.apply(result, func(c *cursor) error {
		return c.putExact(rescale(rescale(c.unscaled(0), t.typ.Scale, places), places, result.Scale))
	}, t)
}

// roundFloat rounds the shortest decimal that reads back as f, so 2.675 goes up although its double is a little less.
func roundFloat(f float64, places int) float64 {
	if !isFinite(f) {
		return f
	}
	mantissa, exponent, _ := strings.Cut(strconv.FormatFloat(math.Abs(f), 'e', -1, 64), "e")
	digits := strings.Replace(mantissa, ".", "", 1)
	power, _ := strconv.Atoi(exponent)
	kept := power + 1 + places
	if kept >= len(digits) && f != 0 {
		return f
	} else if kept < 0 || f == 0 {
		return 0
	}
	n, _ := strconv.ParseInt("0"+digits[:kept], 10, 64) // There are at most 17 digits.
	if digits[kept] >= '5' {
		n++
	}
	if f < 0 {
		n = -n
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatInt(n, 10)+"e"+strconv.Itoa(-places), 64) // Out of range, it is an infinity.
	return rounded
}

// toWhole is floor for a direction of -1, and ceil for +1.
func toWhole(direction int, float func(float64) float64) func(call) term {
	return func(f call) term {
		switch t := f.arguments[0].number(); {
		case t.isUntyped() || t.typ.Kind == schema.Decimal && t.typ.Scale == 0:
			return t
		case isInteger(t.typ):
			return t.cast(longType)
		case t.typ.IsFloating():
			return f.apply(longType, func(c *cursor) error { return c.putTruncated(float(c.float(0))) }, t)
		default:
			return f.apply(decimalType(wholeDigits(t.typ)+1, 0), func(c *cursor) error {
				whole, rest := new(big.Int).QuoRem(c.unscaled(0), powerOfTen(t.typ.Scale), new(big.Int))
				if rest.Sign() == direction {
					whole.Add(whole, big.NewInt(int64(direction)))
				}
				return c.putExact(whole)
			}, t)
		}
	}
}

func (c *cursor) putTruncated(f float64) error {
	if !(f >= math.MinInt64 && f < math.MaxInt64) {
		return errOverflow
	}
	return c.putInteger(int64(f))
}

var errFraction = errors.New("the value has a fraction, and its column holds integers; use round or CAST")

// whole fails for a float or a decimal that has a fraction.
func (t term) whole() term {
	return t.apply(t.typ, func(c *cursor) error {
		if t.typ.IsFloating() && c.float(0) != math.Trunc(c.float(0)) ||
			!t.typ.IsFloating() && new(big.Int).Rem(c.unscaled(0), powerOfTen(t.typ.Scale)).Sign() != 0 {
			return errFraction
		}
		return c.putCopy(0)
	}, t)
}
