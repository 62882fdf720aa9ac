package datafile

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go/format"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// prefixRunes is how much of a string its bounds keep, as in Spark.
const prefixRunes = 32

// value is a word or a byte string, as the column's type says.
type value struct {
	word  int64
	bytes []byte
}

// bounds summarises a page, a chunk or a file's column.
type bounds struct {
	min, max  value
	hasValues bool
	// unordered means that no bounds may be stated: readers disagree on where
	// NaN sorts, and long binary has no short upper bound that all accept.
	unordered bool
	nulls     int64
}

func compare(t *schema.Type, a, b value) int {
	switch {
	case t.IsFloating():
		return cmp.Compare(wordFloat(a.word), wordFloat(b.word))
	case t.IsWide():
		return compareWide(a.bytes, b.bytes)
	case t.IsBytes():
		return bytes.Compare(a.bytes, b.bytes)
	default:
		return cmp.Compare(a.word, b.word)
	}
}

func compareWide(a, b []byte) int {
	return cmp.Or(cmp.Compare(int8(a[0]), int8(b[0])), bytes.Compare(a, b))
}

func (v *values) bounds(t *schema.Type) (b bounds) {
	b.hasValues = v.len() > 0
	if !b.hasValues {
		return b
	}
	switch {
	case t.IsFloating():
		low, high := math.Inf(1), math.Inf(-1)
		for _, word := range v.words {
			low, high = min(low, wordFloat(word)), max(high, wordFloat(word))
		}
		// Either zero stands for both.
		if low == 0 {
			low = math.Copysign(0, -1)
		}
		b.min.word, b.max.word, b.unordered = column.FloatWord(low), column.FloatWord(high+0), math.IsNaN(low)
	case t.IsWide():
		b.min.bytes, b.max.bytes = slices.MinFunc(v.strings, compareWide), slices.MaxFunc(v.strings, compareWide)
	case t.IsBytes():
		b.min.bytes, b.max.bytes = stringBounds(v.strings)
		b.unordered = t.Kind == schema.Binary && max(len(b.min.bytes), len(b.max.bytes)) > 4*prefixRunes
	default:
		b.min.word, b.max.word = slices.Min(v.words), slices.Max(v.words)
	}
	return b
}

func stringBounds(strings [][]byte) (low, high []byte) {
	low, high = strings[0], strings[0]
	for _, s := range strings[1:] {
		if len(s) > 0 && len(low) > 0 && low[0] < s[0] && s[0] < high[0] {
			continue // Most strings are settled by their first byte.
		}
		if bytes.Compare(s, low) < 0 {
			low = s
		} else if bytes.Compare(s, high) > 0 {
			high = s
		}
	}
	return low, high
}

func (b *bounds) merge(t *schema.Type, other bounds) {
	b.nulls += other.nulls
	b.unordered = b.unordered || other.unordered
	if !other.hasValues {
		return
	}
	if !b.hasValues || compare(t, other.min, b.min) < 0 {
		b.min = other.min
	}
	if !b.hasValues || compare(t, other.max, b.max) > 0 {
		b.max = other.max
	}
	b.hasValues = true
}

// encoded returns the bounds as Parquet's statistics hold them.
func (b bounds) encoded(t *schema.Type) (low, high []byte) {
	switch {
	case !b.hasValues || b.unordered:
		return nil, nil
	case t.Kind == schema.String:
		return lowerBound(b.min.bytes), upperBound(b.max.bytes)
	case t.IsWide():
		size := DecimalSize(t.Precision)
		return bytes.Clone(narrow(b.min.bytes, size)), bytes.Clone(narrow(b.max.bytes, size))
	case t.IsBytes():
		return append([]byte{}, b.min.bytes...), append([]byte{}, b.max.bytes...)
	}
	plain := func(v value) []byte { return (&values{words: []int64{v.word}}).appendPlain(nil, t) }
	return plain(b.min), plain(b.max)
}

func (b bounds) statistics(t *schema.Type) format.Statistics {
	low, high := b.encoded(t)
	return format.Statistics{NullCount: b.nulls, MinValue: low, MaxValue: high}
}

func (b bounds) addTo(index *format.ColumnIndex, t *schema.Type) {
	low, high := b.encoded(t)
	index.NullPages = append(index.NullPages, !b.hasValues)
	index.NullCounts = append(index.NullCounts, b.nulls)
	index.MinValues = append(index.MinValues, low)
	index.MaxValues = append(index.MaxValues, high)
}

// lowerBound returns a copy of the start of s.
func lowerBound(s []byte) []byte {
	end := 0
	for range prefixRunes {
		_, size := utf8.DecodeRune(s[end:])
		end += size
	}
	return append([]byte{}, s[:end]...)
}

// upperBound returns a short string that is not below s. A bare prefix would be.
func upperBound(s []byte) []byte {
	const last = string(utf8.MaxRune)
	bound := lowerBound(s)
	for len(bound) < len(s) && bytes.HasPrefix(s, bound) {
		bound = append(bound, last...)
	}
	if bytes.Compare(bound, s) < 0 { // Only bytes that are not UTF-8 sort above the last rune.
		return bytes.Clone(s)
	}
	return bound
}
