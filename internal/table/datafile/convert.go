package datafile

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

var errOutOfRange = errors.New("a value is outside the range of its Delta type")

// convert sets v to a page's values, as a column of type t holds them.
func (v *values) convert(page parquet.Page, source *parquet.Column, t *schema.Type) error {
	v.reset()
	data, kind, count := page.Data(), source.Type().Kind(), int(page.NumValues()-page.NumNulls())
	if kind == parquet.ByteArray || kind == parquet.FixedLenByteArray {
		v.strings = slices.Grow(v.strings, count)
	} else {
		v.words = slices.Grow(v.words, count)
	}
	switch kind {
	case parquet.Boolean:
		bits := data.Boolean()
		for i := range count {
			v.words = append(v.words, int64(bits[i/8]>>(i%8)&1))
		}
	case parquet.Int32:
		mask := int64(-1)
		if isUnsigned(source) {
			mask = math.MaxUint32
		}
		for _, n := range data.Int32() {
			v.words = append(v.words, int64(n)&mask)
		}
	case parquet.Int64:
		v.words = append(v.words, data.Int64()...)
		if isUnsigned(source) && len(v.words) > 0 && slices.Min(v.words) < 0 {
			return errOutOfRange
		}
		return v.toMicros(timeUnit(source))
	case parquet.Int96:
		for _, n := range data.Int96() {
			v.words = append(v.words, int96Micros(n))
		}
	case parquet.Float:
		for _, f := range data.Float() {
			v.words = append(v.words, column.FloatWord(float64(f)))
		}
	case parquet.Double:
		for _, f := range data.Double() {
			v.words = append(v.words, column.FloatWord(f))
		}
	case parquet.ByteArray:
		bytes, offsets := data.ByteArray()
		for i := 1; i < len(offsets); i++ {
			v.strings = append(v.strings, bytes[offsets[i-1]:offsets[i]])
		}
	case parquet.FixedLenByteArray:
		bytes, size := data.FixedLenByteArray()
		v.strings = slices.AppendSeq(v.strings, slices.Chunk(bytes, size))
	}
	if t.Kind == schema.Decimal {
		v.toDecimals(t)
	}
	return nil
}

func (v *values) toMicros(unit time.Duration) error {
	switch unit {
	case time.Millisecond:
		for i, millis := range v.words {
			if v.words[i] = millis * 1000; v.words[i]/1000 != millis {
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

// int96Micros reads nanoseconds of the day, followed by a Julian day.
func int96Micros(n deprecated.Int96) int64 {
	const julianEpoch, microsPerDay = 2_440_588, 86_400_000_000
	return (int64(int32(n[2]))-julianEpoch)*microsPerDay + (int64(n[1])<<32|int64(n[0]))/1000
}

// toDecimals brings big-endian decimals of any length to a word, or to the wide size.
func (v *values) toDecimals(t *schema.Type) {
	widened := make([]byte, len(v.strings)*column.WideSize)
	for i, s := range v.strings {
		wide := widened[i*column.WideSize:][:column.WideSize]
		s = s[max(len(s)-column.WideSize, 0):]
		padding := len(wide) - len(s)
		if copy(wide[padding:], s) > 0 && s[0] >= 0x80 {
			for j := range padding {
				wide[j] = 0xff
			}
		}
		if v.strings[i] = wide; !t.IsWide() {
			v.words = append(v.words, int64(binary.BigEndian.Uint64(wide[8:])))
		}
	}
	if !t.IsWide() {
		v.strings = v.strings[:0]
	}
}
