package iceberg

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"math/big"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/datafile"
)

// datum is one value as Avro holds it: nil, a bool, an int32, an int64, a float32, a float64, a string or bytes.
type datum = any

// datumOf returns the first value of a column.
func datumOf(c *column.Column) datum {
	if c.IsNull(0) {
		return nil
	}
	switch t := c.Leaf.Type; t.Kind {
	case schema.Boolean:
		return c.Words[0] != 0
	case schema.Byte, schema.Short, schema.Integer, schema.Date:
		return int32(c.Words[0])
	case schema.Float:
		return float32(c.Float(0))
	case schema.Double:
		return c.Float(0)
	case schema.String:
		return string(c.Bytes(0))
	case schema.Binary:
		return bytes.Clone(c.Bytes(0))
	case schema.Decimal:
		size := datafile.DecimalSize(t.Precision)
		modulus := new(big.Int).Lsh(big.NewInt(1), uint(8*size))
		return modulus.Mod(c.Unscaled(0), modulus).FillBytes(make([]byte, size))
	default:
		return c.Words[0]
	}
}

// serialize returns a value that is not null as a bound holds it.
func serialize(kind schema.Kind, value datum) []byte {
	switch v := value.(type) {
	case string:
		return []byte(v)
	case []byte:
		for kind == schema.Decimal && len(v) > 1 && int8(v[0]) == int8(v[1])>>7 { // The byte only repeats the sign.
			v = v[1:]
		}
		return slices.Clip(v)
	default:
		encoded, _ := binary.Append(nil, binary.LittleEndian, v) // The rest have fixed sizes.
		return encoded
	}
}

// compareData orders two values of one type, neither null nor NaN. Zero is above minus zero.
func compareData(kind schema.Kind, a, b datum) int {
	switch a := a.(type) {
	case int32:
		return cmp.Compare(a, b.(int32))
	case int64:
		return cmp.Compare(a, b.(int64))
	case float32:
		return compareData(kind, float64(a), float64(b.(float32)))
	case float64:
		return cmp.Or(cmp.Compare(a, b.(float64)), cmp.Compare(math.Copysign(1, a), math.Copysign(1, b.(float64))))
	}
	if kind == schema.Decimal {
		return column.WideInt(a.([]byte)).Cmp(column.WideInt(b.([]byte)))
	}
	return bytes.Compare(serialize(kind, a), serialize(kind, b))
}

func isNaN(value datum) bool {
	switch v := value.(type) {
	case float32:
		return math.IsNaN(float64(v))
	case float64:
		return math.IsNaN(v)
	default:
		return false
	}
}
