package transform

import (
	"encoding/json"
	"math"
	"math/big"
	"strconv"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/murmur"
)

const hashingSeed = 0x3c074a61

// hashing scatters values by a hash of the text that Java prints for them.
type hashing struct {
	// null is the number whose text stands in for null values.
	null int64
}

func (*hashing) kind() Kind { return Hashing }

func (h *hashing) coordinates(dst []float64, v *Values) {
	var buffer [20]byte
	isString, isWhole := v.Type == String, v.Type == Integer || v.Type == Long
	for i := range dst {
		var hash uint32
		switch {
		case v.IsNull(i):
			hash = murmur.Bytes(hashingSeed, strconv.AppendInt(buffer[:0], h.null, 10))
		case isString:
			hash = murmur.Bytes(hashingSeed, []byte(v.Strings[i]))
		case isWhole:
			hash = murmur.Bytes(hashingSeed, strconv.AppendInt(buffer[:0], v.Ints[i], 10))
		case v.Type == Decimal:
			hash = murmur.Bytes(hashingSeed, []byte(javaDecimal(v.unscaled(i), v.Scale)))
		default: // The text of other types depends on the reader's JVM.
			dst[i] = math.NaN()
			continue
		}
		dst[i] = float64(hash&math.MaxInt32) / math.MaxInt32
	}
}

// javaDecimal is BigDecimal.toString, which uses an exponent below a millionth.
func javaDecimal(unscaled *big.Int, scale int) string {
	digits := len(new(big.Int).Abs(unscaled).String())
	if exponent := digits - 1 - scale; exponent < -6 {
		return column.DecimalText(unscaled, digits-1) + "E" + strconv.Itoa(exponent)
	}
	return column.DecimalText(unscaled, scale)
}

func (h *hashing) MarshalJSON() ([]byte, error) {
	return json.Marshal(transformationJSON{Class: classPrefix + "HashTransformation", Null: json.Number(strconv.FormatInt(h.null, 10))})
}
