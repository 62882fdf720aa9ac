package transform

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"
)

// Type is a column's data type, by its name in Delta Lake. A decimal's name has no precision or scale.
type Type string

// The types that can be indexed.
const (
	Integer   Type = "integer"
	Long      Type = "long"
	Float     Type = "float"
	Double    Type = "double"
	Decimal   Type = "decimal"
	Date      Type = "date"
	Timestamp Type = "timestamp"
	String    Type = "string"
)

const millisPerDay = 86_400_000

// storedName returns the name that a revision has for the type, such as LongDataType.
func (t Type) storedName() string {
	if t == "" {
		return ""
	}
	return strings.ToUpper(string(t[:1])) + string(t[1:]) + "DataType"
}

func storedType(name string) Type { return Type(strings.ToLower(strings.TrimSuffix(name, "DataType"))) }

// kinds lists what may index the type, the default first. qbeast-spark throws
// on the combinations left out, except hashing of floats, which depends on its JVM.
func (t Type) kinds() []Kind {
	switch t {
	case Integer, Long:
		return []Kind{Linear, Hashing, Quantiles}
	case Float, Double, Date, Timestamp:
		return []Kind{Linear, Quantiles}
	case Decimal:
		return []Kind{Linear, Hashing}
	case String:
		return []Kind{Hashing, Histogram, Quantiles}
	default:
		return nil
	}
}

func (t Type) isTime() bool { return t == Date || t == Timestamp }

func (t Type) isFractional() bool { return t == Float || t == Double || t == Decimal }

// floor returns the greatest bound of this type that is not above v, or else the least there is.
func (t Type) floor(v float64) float64 {
	switch t {
	case Integer:
		return min(max(math.Floor(v), math.MinInt32), math.MaxInt32)
	case Float:
		f := float32(min(max(v, -math.MaxFloat32), math.MaxFloat32))
		if float64(f) > v {
			f = math.Nextafter32(f, -math.MaxFloat32)
		}
		return float64(f)
	case Double, Decimal:
		return v
	default:
		return min(max(math.Floor(v), math.MinInt64), math.MaxInt64)
	}
}

// ceil mirrors floor.
func (t Type) ceil(v float64) float64 {
	if t == Integer {
		return t.floor(math.Ceil(v))
	}
	return 0 - t.floor(-v)
}

// number writes a bound. qbeast-spark throws on an integer where it expects a fraction.
func (t Type) number(v float64) json.Number {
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

func (t Type) parse(n json.Number) (float64, error) {
	if t == Float {
		return strconv.ParseFloat(string(n), 32)
	}
	return n.Float64()
}
