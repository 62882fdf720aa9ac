package transform

import (
	"encoding/json"
	"math"
	"math/big"
	"strconv"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/murmur"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

const hashingSeed = 0x3c074a61

// hashing scatters values by a hash of the text that Java prints for them.
type hashing struct {
	// null is the number whose text stands in for null values.
	null int64
}

func (*hashing) kind() Kind { return Hashing }

func (h *hashing) Coordinates(dst []float64, c *column.Column) {
	var buffer [20]byte
	for i := range dst {
		var text []byte
		switch t := &c.Leaf.Type; {
		case c.IsNull(i):
			text = strconv.AppendInt(buffer[:0], h.null, 10)
		case t.Kind == schema.String:
			text = c.Bytes(i)
		case t.Kind == schema.Integer || t.Kind == schema.Long:
			text = strconv.AppendInt(buffer[:0], c.Words[i], 10)
		case t.Kind == schema.Decimal:
			text = []byte(javaDecimal(c.Unscaled(i), t.Scale))
		default: // No text is certain to be the reader's.
			dst[i] = math.NaN()
			continue
		}
		dst[i] = float64(murmur.Bytes(hashingSeed, text)&math.MaxInt32) / math.MaxInt32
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
