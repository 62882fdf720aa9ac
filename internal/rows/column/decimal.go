package column

import (
	"math/big"
	"strconv"
	"strings"
)

// WideSize is the bytes in a decimal that is too long for a word.
const WideSize = 16

// Unscaled returns entry i of a decimal column without its point.
func (c *Column) Unscaled(i int) *big.Int {
	if c.Offsets == nil {
		return big.NewInt(c.Words[i])
	}
	return WideInt(c.Bytes(i))
}

// WideInt reads big-endian two's complement.
func WideInt(wide []byte) *big.Int {
	n := new(big.Int).SetBytes(wide)
	if len(wide) > 0 && wide[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(wide))))
	}
	return n
}

// DecimalText writes a decimal in plain notation, with all scale digits.
func DecimalText(unscaled *big.Int, scale int) string {
	digits, negative := strings.CutPrefix(unscaled.String(), "-")
	if scale > 0 {
		digits = strings.Repeat("0", max(scale+1-len(digits), 0)) + digits
		digits = digits[:len(digits)-scale] + "." + digits[len(digits)-scale:]
	}
	if negative {
		return "-" + digits
	}
	return digits
}

// ExactPowersOfTen are those that a float64 holds without rounding.
var ExactPowersOfTen = [...]float64{
	1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11,
	1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
}

// DecimalFloat returns the double nearest to entry i of a decimal column.
func (c *Column) DecimalFloat(i int) float64 {
	scale := c.Leaf.Type.Scale
	if c.Offsets == nil && c.Words[i] > -1<<53 && c.Words[i] < 1<<53 {
		return float64(c.Words[i]) / ExactPowersOfTen[scale] // Both are exact, so this rounds once.
	}
	f, _ := strconv.ParseFloat(DecimalText(c.Unscaled(i), scale), 64) // 38 digits are always in range.
	return f
}
