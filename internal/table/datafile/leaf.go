package datafile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

var errOutOfRange = errors.New("a value is outside the range of its Delta type")

// leaf says how one leaf of a Delta schema is read from a column of a file.
type leaf struct {
	source *parquet.Column
	// constant, if set, takes the place of source: it has the one value of a partition column.
	constant *column.Column
	// steps turn the stored values into those of the Delta type.
	steps []step
	// reordered is set if the column's bounds do not bound the values that the steps make.
	reordered bool
	// codes is set by [Reader.KeepCodes].
	codes *Codes
}

type step func(*values) error

var (
	unannotated = map[parquet.Kind]schema.Kind{
		parquet.Boolean: schema.Boolean, parquet.Int32: schema.Integer, parquet.Int64: schema.Long,
		parquet.Float: schema.Float, parquet.Double: schema.Double,
		parquet.ByteArray: schema.Binary, parquet.FixedLenByteArray: schema.Binary,
	}
	integersByWidth = map[int8]schema.Kind{8: schema.Byte, 16: schema.Short, 32: schema.Integer, 64: schema.Long}
)

// leafType returns the nearest Delta type that holds all the values of c, which is the one that they would get from Avro.
// A UUID stays binary, and an unsigned 64-bit integer a long, if target is such a column.
func (s *fileSchema) leafType(c *parquet.Column, target *schema.Node) (schema.Type, error) {
	stored := unannotated[c.Type().Kind()]
	asStored := target != nil && target.Type.Kind == stored
	t, l := schema.Type{Kind: stored}, leaf{source: c}
	switch logical := logicalType(c).(type) {
	case nil:
		if s.isAnnotated(c, deprecated.Interval) && c.Type().Length() == 12 {
			return s.intervalType(c), nil
		}
		if c.Type().Kind() == parquet.Int96 { // Parquet defines no order for this type.
			t.Kind, l.steps, l.reordered = schema.Timestamp, s.calendar.int96Steps(), true
		}
	case *format.BsonType:
	case *format.StringType, *format.EnumType, *format.JsonType:
		t.Kind = schema.String
	case *format.NullType:
		t.Kind = schema.Integer // It has no values, so any column can take it.
	case *format.UUIDType:
		if !asStored {
			t.Kind, l.steps = schema.String, []step{(*values).uuidsToText}
		}
	case *format.Float16Type:
		t.Kind, l.steps = schema.Float, []step{(*values).halvesToFloats}
	case *format.DateType:
		t.Kind, l.steps = schema.Date, s.calendar.dateSteps()
	case *format.TimeType:
		t.Kind, l.steps = schema.String, []step{timesToText(logical.Unit.Value.Duration())}
	case *format.TimestampType:
		t.Kind, l.steps = schema.TimestampNTZ, []step{toMicros(logical.Unit.Value.Duration())}
		if logical.IsAdjustedToUTC {
			t.Kind, l.steps = schema.Timestamp, append(l.steps, s.calendar.timestampSteps()...)
		}
	case *format.DecimalType:
		var err error
		t, err = schema.ParsePrimitive(fmt.Sprintf("decimal(%d,%d)", logical.Precision, logical.Scale))
		switch {
		case err == nil:
			l.steps = []step{toDecimals(t)}
		case logical.Precision > schema.MaxDecimalDigits && stored == schema.Binary && 0 <= logical.Scale && logical.Scale <= min(logical.Precision, maxScale):
			t, l.steps, l.reordered = schema.Type{Kind: schema.String}, []step{decimalsToText(int(logical.Scale))}, true
		default:
			return t, unsupported(c, logical.String())
		}
	case *format.IntType:
		t, l.steps = integerType(logical, asStored)
	default:
		return t, unsupported(c, logical.String())
	}
	s.leaves = append(s.leaves, l)
	return t, nil
}

// maxScale keeps a damaged footer from making each decimal's text huge.
const maxScale = 1000

func integerType(logical *format.IntType, asStored bool) (schema.Type, []step) {
	switch kind := integersByWidth[logical.BitWidth]; {
	case logical.IsSigned:
		return schema.Type{Kind: kind}, nil
	case kind != schema.Long:
		return schema.Type{Kind: kind + 1}, []step{(*values).toUnsigned32} // The next wider type.
	case asStored:
		return schema.Type{Kind: kind}, []step{(*values).requireSigned64}
	default:
		return schema.Type{Kind: schema.Decimal, Precision: 20}, []step{(*values).unsigned64ToDecimals}
	}
}

// intervalType reads an INTERVAL, which is three unsigned 32-bit integers, once for each of them.
func (s *fileSchema) intervalType(c *parquet.Column) schema.Type {
	t := schema.Type{Kind: schema.Struct}
	for i, name := range []string{"months", "days", "milliseconds"} {
		t.Fields = append(t.Fields, schema.Field{Name: name, Type: schema.Type{Kind: schema.Long}})
		s.leaves = append(s.leaves, leaf{source: c, reordered: true, steps: []step{func(v *values) error {
			return v.stringsToWords(func(b []byte) int64 { return int64(binary.LittleEndian.Uint32(b[4*i:])) })
		}}})
	}
	return t
}

func (v *values) stringsToWords(word func([]byte) int64) error {
	for _, s := range v.strings {
		v.words = append(v.words, word(s))
	}
	v.strings = v.strings[:0]
	return nil
}

func (v *values) toUnsigned32() error {
	for i := range v.words {
		v.words[i] &= math.MaxUint32
	}
	return nil
}

func (v *values) requireSigned64() error {
	if len(v.words) > 0 && slices.Min(v.words) < 0 {
		return errOutOfRange
	}
	return nil
}

func (v *values) unsigned64ToDecimals() error {
	data := make([]byte, len(v.words)*column.WideSize)
	v.strings = slices.AppendSeq(v.strings, slices.Chunk(data, column.WideSize))
	for i, word := range v.words {
		binary.BigEndian.PutUint64(v.strings[i][8:], uint64(word))
	}
	v.words = v.words[:0]
	return nil
}

func (v *values) uuidsToText() error {
	for i, s := range v.strings {
		v.strings[i] = []byte(uuid.UUID(s).String())
	}
	return nil
}

// halvesToFloats reads IEEE 754's binary16: a sign, 5 bits of exponent and 10 of fraction.
func (v *values) halvesToFloats() error {
	return v.stringsToWords(func(b []byte) int64 {
		half := binary.LittleEndian.Uint16(b)
		exponent, fraction := int(half>>10&31), float64(half&1023)
		f := math.Ldexp(1024+fraction, exponent-25)
		switch {
		case exponent == 0:
			f = math.Ldexp(fraction, -24)
		case exponent == 31 && fraction == 0:
			f = math.Inf(1)
		case exponent == 31:
			return column.FloatWord(math.NaN())
		}
		return column.FloatWord(math.Copysign(f, float64(int16(half))))
	})
}

func timesToText(unit time.Duration) step {
	layout := time.TimeOnly + map[time.Duration]string{time.Millisecond: ".000", time.Microsecond: ".000000", time.Nanosecond: ".000000000"}[unit]
	return func(v *values) error {
		for _, count := range v.words {
			if count < 0 || count >= int64(24*time.Hour/unit) {
				return errors.New("a value is not a time of day")
			}
			v.strings = append(v.strings, time.Unix(0, count*int64(unit)).UTC().AppendFormat(nil, layout))
		}
		v.words = v.words[:0]
		return nil
	}
}

func toMicros(unit time.Duration) step {
	return func(v *values) error {
		switch unit {
		case time.Millisecond:
			for i, millis := range v.words {
				v.words[i] = millis * 1000
				if v.words[i]/1000 != millis {
					return errOutOfRange
				}
			}
		case time.Nanosecond:
			for i, nanos := range v.words {
				v.words[i] = time.Unix(0, nanos).UnixMicro()
			}
		}
		return nil
	}
}

// toDecimals brings big-endian decimals of any length to a word, or to the wide size.
func toDecimals(t schema.Type) step {
	return func(v *values) error {
		widened := make([]byte, len(v.strings)*column.WideSize)
		for i, s := range v.strings {
			wide := widened[i*column.WideSize:][:column.WideSize]
			s = s[max(len(s)-column.WideSize, 0):]
			padding := len(wide) - len(s)
			if len(s) > 0 && s[0] >= 0x80 {
				for j := range padding {
					wide[j] = 0xff
				}
			}
			copy(wide[padding:], s)
			v.strings[i] = wide
		}
		if t.IsWide() {
			return nil
		}
		return v.stringsToWords(func(wide []byte) int64 { return int64(binary.BigEndian.Uint64(wide[8:])) })
	}
}

func decimalsToText(scale int) step {
	return func(v *values) error {
		for i, s := range v.strings {
			v.strings[i] = []byte(column.DecimalText(column.WideInt(s), scale))
		}
		return nil
	}
}
