package datafile

import (
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
)

// convert sets v to a page's values, as the leaf's column holds them.
func (v *values) convert(page parquet.Page, l *leaf) error {
	v.reset()
	data, kind, count := page.Data(), page.Type().Kind(), int(page.NumValues()-page.NumNulls())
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
		for _, n := range data.Int32() {
			v.words = append(v.words, int64(n))
		}
	case parquet.Int64:
		v.words = append(v.words, data.Int64()...)
		if l.source.Type().Kind() == parquet.Int32 { // See isDeltaInt32.
			for i, n := range v.words {
				v.words[i] = int64(int32(n))
			}
		}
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
	for _, step := range l.steps {
		if err := step(v); err != nil {
			return err
		}
	}
	return nil
}

// int96Micros reads nanoseconds of the day, followed by a Julian day.
func int96Micros(n deprecated.Int96) int64 {
	return (int64(int32(n[2]))-julianEpoch)*scalar.MicrosPerDay + (int64(n[1])<<32|int64(n[0]))/1000
}
