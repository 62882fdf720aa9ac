package transform

import (
	"fmt"
	"math"
	"math/big"
	"strconv"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Values are the values of one column, one for each row. They are in one of the
// four slices, and the others are nil. This package never changes them.
type Values struct {
	Type Type
	// Ints holds an Integer or a Long, a Date in days since 1970, a Timestamp in
	// microseconds since 1970, or a Decimal of up to 18 digits without its point.
	Ints []int64
	// Floats holds a Double, or a Float that was converted from float32.
	Floats []float64
	// Strings holds a String, in UTF-8.
	Strings []string
	// WideInts holds a Decimal whose type has more than 18 digits, without its point, in big-endian two's complement.
	WideInts [][16]byte
	// Scale is the number of a Decimal's digits that follow the point.
	Scale int
	// Nulls is true for each row that has no value. It may be nil if all rows have one.
	Nulls []bool
}

// Len returns the number of rows.
func (v *Values) Len() int { return len(v.Ints) + len(v.Floats) + len(v.Strings) + len(v.WideInts) }

// IsNull reports whether a row has no value.
func (v *Values) IsNull(row int) bool { return v.Nulls != nil && v.Nulls[row] }

// Validate checks that the fields agree with each other. The rest of this package assumes that they do.
func (v *Values) Validate() error {
	field, rows := "Ints", len(v.Ints)
	switch v.Type {
	case Float, Double:
		field, rows = "Floats", len(v.Floats)
	case String:
		field, rows = "Strings", len(v.Strings)
	case Decimal:
		field, rows = "either Ints or WideInts", max(len(v.Ints), len(v.WideInts))
	}
	switch {
	case rows != v.Len():
		return fmt.Errorf("values of type %q belong in %s alone", v.Type, field)
	case v.Nulls != nil && len(v.Nulls) != rows:
		return fmt.Errorf("there are %d values, so Nulls needs as many entries, not %d", rows, len(v.Nulls))
	case v.Scale < 0 || v.Scale > schema.MaxDecimalDigits:
		return fmt.Errorf("the scale must be from 0 to %d, not %d", schema.MaxDecimalDigits, v.Scale)
	}
	return nil
}

// Numbers fills dst with the values from row first on, as transformations see them. Dates and
// timestamps are in milliseconds since 1970, a null becomes null, and a string becomes NaN.
func (v *Values) Numbers(dst []float64, first int, null float64) {
	end := first + len(dst)
	switch {
	case v.Floats != nil:
		copy(dst, v.Floats[first:end])
	case v.Type == Decimal:
		for i := range dst {
			dst[i] = v.decimal(first + i)
		}
	case v.Ints == nil:
		for i := range dst {
			dst[i] = math.NaN()
		}
	case v.Type == Timestamp:
		for i, micros := range v.Ints[first:end] {
			dst[i] = float64(micros/1000 + micros%1000>>63) // This rounds down, before 1970 too.
		}
	case v.Type == Date:
		for i, days := range v.Ints[first:end] {
			dst[i] = float64(days * millisPerDay)
		}
	default:
		for i, n := range v.Ints[first:end] {
			dst[i] = float64(n)
		}
	}
	if v.Nulls != nil {
		for i, isNull := range v.Nulls[first:end] {
			if isNull {
				dst[i] = null
			}
		}
	}
}

// decimal returns the double that is nearest to a Decimal.
func (v *Values) decimal(row int) float64 {
	if len(v.Ints) > 0 && v.Ints[row] > -1<<53 && v.Ints[row] < 1<<53 && v.Scale < len(column.ExactPowersOfTen) {
		return float64(v.Ints[row]) / column.ExactPowersOfTen[v.Scale] // Both are exact, so this rounds once.
	}
	f, _ := strconv.ParseFloat(column.DecimalText(v.unscaled(row), v.Scale), 64) // 128 bits are always in range.
	return f
}

func (v *Values) unscaled(row int) *big.Int {
	if len(v.Ints) > 0 {
		return big.NewInt(v.Ints[row])
	}
	return column.WideInt(v.WideInts[row][:])
}
