package transform

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// dataType is a column's type as a revision names it.
type dataType string

const (
	integerType   dataType = "IntegerDataType"
	longType      dataType = "LongDataType"
	floatType     dataType = "FloatDataType"
	doubleType    dataType = "DoubleDataType"
	decimalType   dataType = "DecimalDataType"
	dateType      dataType = "DateDataType"
	timestampType dataType = "TimestampDataType"
	stringType    dataType = "StringDataType"
)

var dataTypes = map[schema.Kind]dataType{
	schema.Integer: integerType, schema.Long: longType, schema.Float: floatType, schema.Double: doubleType,
	schema.Decimal: decimalType, schema.Date: dateType, schema.Timestamp: timestampType, schema.String: stringType,
}

// kinds lists what may index the type, the default first. qbeast-spark throws
// on the combinations left out, except hashing of floats, which depends on its JVM.
func (t dataType) kinds() []Kind {
	switch t {
	case integerType, longType:
		return []Kind{Linear, Hashing, Quantiles}
	case floatType, doubleType, dateType, timestampType:
		return []Kind{Linear, Quantiles}
	case decimalType:
		return []Kind{Linear, Hashing}
	case stringType:
		return []Kind{Hashing, Histogram, Quantiles}
	default:
		return nil
	}
}

func (t dataType) isTime() bool { return t == dateType || t == timestampType }

func (t dataType) isFractional() bool { return t == floatType || t == doubleType || t == decimalType }

// floor returns the greatest bound of this type that is not above v, or else the least there is.
func (t dataType) floor(v float64) float64 {
	switch t {
	case integerType:
		return min(max(math.Floor(v), math.MinInt32), math.MaxInt32)
	case floatType:
		f := float32(min(max(v, -math.MaxFloat32), math.MaxFloat32))
		if float64(f) > v {
			f = math.Nextafter32(f, -math.MaxFloat32)
		}
		return float64(f)
	case doubleType, decimalType:
		return v
	default:
		return min(max(math.Floor(v), math.MinInt64), math.MaxInt64)
	}
}

// ceil mirrors floor.
func (t dataType) ceil(v float64) float64 {
	if t == integerType {
		return t.floor(math.Ceil(v))
	}
	return 0 - t.floor(-v)
}

// number writes a bound. The reader throws on an integer where it expects a fraction.
func (t dataType) number(v float64) json.Number {
	switch {
	case t.isFractional():
		text := strconv.FormatFloat(v, 'g', -1, 64)
		if !strings.ContainsAny(text, ".e") {
			text += ".0"
		}
		return json.Number(text)
	case v >= math.MaxInt64:
		return json.Number(strconv.FormatInt(math.MaxInt64, 10))
	default:
		return json.Number(strconv.FormatInt(int64(v), 10))
	}
}

func (t dataType) parse(n json.Number) (float64, error) {
	if t == floatType {
		return strconv.ParseFloat(string(n), 32)
	}
	return n.Float64()
}

const millisPerDay = 86_400_000

// Numbers fills dst with c's values as transformations see them: doubles, with
// times and dates in milliseconds since 1970.
func Numbers(dst []float64, c *column.Column, null float64) {
	switch c.Leaf.Type.Kind {
	case schema.Float, schema.Double:
		for i := range dst {
			dst[i] = c.Float(i)
		}
	case schema.Decimal:
		for i := range dst {
			if !c.IsNull(i) {
				dst[i] = c.DecimalFloat(i)
			}
		}
	case schema.Timestamp:
		for i, micros := range c.Words {
			dst[i] = float64(micros/1000 + micros%1000>>63) // Rounds down, before 1970 too.
		}
	case schema.Date:
		for i, days := range c.Words {
			dst[i] = float64(days * millisPerDay)
		}
	default:
		for i, n := range c.Words {
			dst[i] = float64(n)
		}
	}
	for i, def := range c.Def {
		if def != c.Leaf.Def {
			dst[i] = null
		}
	}
}
