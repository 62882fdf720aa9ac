// Package scalar orders and prints single values, as Spark SQL does.
package scalar

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"math/big"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// MicrosPerDay turns a date into the timestamp of its midnight.
const MicrosPerDay = 86_400_000_000

// Key is a place in the order of one type's values. Keys compare alike whatever
// the type: by Word, then by Bytes. A string is all Bytes, and a wide decimal half of each.
//
// There are keys between values too. So 5.5 has a place among the integers, and needs no rounding.
type Key struct {
	// beyond is -1 below every value and +1 above.
	beyond int8
	Word   int64
	Bytes  []byte
}

// Lowest and Highest lie beyond the values of every type.
var (
	Lowest  = Key{beyond: -1}
	Highest = Key{beyond: +1}
)

// NaN is above every other float.
var NaN = Float(math.NaN())

// Compare returns -1, 0 or +1 as k is below, at or above other.
func (k Key) Compare(other Key) int {
	switch {
	case k.beyond != other.beyond:
		return cmp.Compare(k.beyond, other.beyond)
	case k.Word != other.Word:
		return cmp.Compare(k.Word, other.Word)
	default:
		return bytes.Compare(k.Bytes, other.Bytes)
	}
}

// Next returns the first key above k.
func (k Key) Next() Key {
	k.Bytes = append(slices.Clip(k.Bytes), 0)
	return k
}

// Clone returns k in memory of its own.
func (k Key) Clone() Key {
	k.Bytes = bytes.Clone(k.Bytes)
	return k
}

// At returns the key of entry i, which is not null. It shares the column's memory.
func At(c *column.Column, i int) Key {
	switch t := &c.Leaf.Type; {
	case c.Offsets != nil && t.Kind == schema.Decimal:
		return Wide(c.Bytes(i))
	case c.Offsets != nil:
		return Key{Bytes: c.Bytes(i)}
	case t.Kind == schema.Float || t.Kind == schema.Double:
		return Key{Word: FloatOrder(c.Words[i])}
	default:
		return Key{Word: c.Words[i]}
	}
}

// Wide returns the key of a wide decimal.
func Wide(wide []byte) Key {
	return Key{Word: int64(binary.BigEndian.Uint64(wide)), Bytes: wide[8:]}
}

// Column returns a column whose one row is the last value at or below k, or nil if k is beyond all values.
func (k Key) Column(t schema.Type) *column.Column {
	c := column.New(&schema.Node{Field: schema.Field{Type: t}})
	switch {
	case k.beyond != 0:
		return nil
	case t.IsWide():
		c.AppendBytes(append(binary.BigEndian.AppendUint64(nil, uint64(k.Word)), k.Bytes[:8]...), 0)
	case t.IsBytes():
		c.AppendBytes(k.Bytes, 0)
	case t.IsFloating():
		c.AppendWord(flipSign(k.Word), 0)
	default:
		c.AppendWord(k.Word, 0)
	}
	return c
}

// FloatOrder turns a float's bits into a word that orders as Spark orders floats:
// both zeros are equal, and so are all NaNs, above infinity.
func FloatOrder(bits int64) int64 {
	const infinity, nan = 0x7ff0 << 48, 0x7ff8 << 48
	if bits&math.MaxInt64 > infinity {
		return nan
	}
	return flipSign(bits)
}

// flipSign converts between sign and magnitude and two's complement, either way.
func flipSign(word int64) int64 {
	if word < 0 {
		return math.MinInt64 - word
	}
	return word
}

// Float returns the key of a float or double.
func Float(f float64) Key { return Key{Word: FloatOrder(column.FloatWord(f))} }

// Exact returns the place of a number among the values of an integer or decimal type.
func Exact(number *big.Rat, t schema.Type) Key {
	floor := PowerOfTen(t.Scale)
	_, rest := floor.DivMod(floor.Mul(floor, number.Num()), number.Denom(), new(big.Int))
	var k Key
	switch {
	case t.IsWide() && floor.BitLen() < 8*column.WideSize:
		modulus := new(big.Int).Lsh(big.NewInt(1), 8*column.WideSize)
		k = Wide(floor.Mod(floor, modulus).FillBytes(make([]byte, column.WideSize)))
	case floor.IsInt64():
		k = Key{Word: floor.Int64()}
	case floor.Sign() < 0:
		return Lowest
	default:
		return Highest
	}
	if rest.Sign() != 0 {
		return k.Next()
	}
	return k
}

// PowerOfTen returns ten to the n.
func PowerOfTen(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

// IsNumber reports whether t is an integer, a float or a decimal.
func IsNumber(t schema.Type) bool { return t.Kind >= schema.Byte && t.Kind <= schema.Decimal }

// IsTime reports whether t is a date or a timestamp.
func IsTime(t schema.Type) bool { return t.Kind >= schema.Date && t.Kind <= schema.TimestampNTZ }

// Number returns the double nearest to entry i of a column of numbers.
func Number(c *column.Column, i int) float64 {
	switch c.Leaf.Type.Kind {
	case schema.Float, schema.Double:
		return c.Float(i)
	case schema.Decimal:
		return c.DecimalFloat(i)
	default:
		return float64(c.Words[i])
	}
}
