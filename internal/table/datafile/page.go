package datafile

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/datafile/stride"
)

// page is some rows of a column as Parquet stores them: every entry's levels,
// and the values that are not null.
type page struct {
	def, rep []uint8
	values   values

	entries, present []uint32
	touched          byte
}

// values are words, or byte strings that point into a column. One of the two is empty.
type values struct {
	words   []int64
	strings [][]byte
}

func (v *values) len() int { return len(v.words) + len(v.strings) }

func (v *values) reset() { v.words, v.strings = v.words[:0], v.strings[:0] }

func (v *values) release() {
	if cap(v.strings) > 0 && v.strings[:1][0] != nil { // Otherwise it has had no string since the last time.
		clear(v.strings[:cap(v.strings)])
	}
}

// resize returns s with length n and any contents.
func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

func (p *page) gather(c *column.Column, rows []uint32, s shortcut) {
	present := rows
	if s.dense {
		p.def = append(p.def[:0], c.Def[:len(rows)]...)
	} else {
		present = p.gatherLevels(c, rows)
	}

	p.values.reset()
	switch {
	case s.codes != nil:
		p.values.words = gatherWords(p.values.words, s.codes.ofEntry, present)
	case c.Offsets == nil:
		p.values.words = gatherWords(p.values.words, c.Words, present)
	default:
		p.gatherStrings(c, present)
	}
}

func gatherWords[T int64 | uint16](words []int64, from []T, entries []uint32) []int64 {
	words = resize(words, len(entries))
	for i, entry := range entries {
		words[i] = int64(from[entry])
	}
	return words
}

func (p *page) gatherStrings(c *column.Column, entries []uint32) {
	strings, offsets, data := resize(p.values.strings, len(entries)), c.Offsets, c.Data
	for i, entry := range entries {
		strings[i] = data[offsets[entry]:offsets[entry+1]]
	}
	// A page's rows are scattered. This loop waits for many cache misses at once, so that later ones need not, one by one.
	var touched byte
	for _, s := range strings {
		if len(s) > 0 {
			touched += s[0] + s[len(s)-1]
		}
	}
	p.values.strings, p.touched = strings, touched
}

// gatherLevels returns the entries of the rows that have a value.
func (p *page) gatherLevels(c *column.Column, rows []uint32) []uint32 {
	entries := rows
	if c.Leaf.Rep > 0 {
		p.entries, p.rep = p.entries[:0], p.rep[:0]
		for _, row := range rows {
			first, end := c.Entries(int(row))
			p.rep = append(p.rep, c.Rep[first:end]...)
			for i := first; i < end; i++ {
				p.entries = append(p.entries, uint32(i))
			}
		}
		entries = p.entries
	}
	p.def, p.present = resize(p.def, len(entries)), resize(p.present, len(entries))
	def, present, from, defined, n := p.def, p.present, c.Def, c.Leaf.Def, 0
	for i, entry := range entries {
		def[i] = from[entry]
	}
	for i, entry := range entries {
		present[n] = entry
		if def[i] == defined {
			n++
		}
	}
	return present[:n]
}

// appendPlain writes the values in Parquet's PLAIN encoding.
func (v *values) appendPlain(dst []byte, t *schema.Type) []byte {
	switch physicalType(t) {
	case format.Boolean:
		for i, word := range v.words {
			if i%8 == 0 {
				dst = append(dst, 0)
			}
			dst[len(dst)-1] |= byte(word) << (i % 8)
		}
	case format.Int32:
		for _, word := range v.words {
			dst = binary.LittleEndian.AppendUint32(dst, uint32(word))
		}
	case format.Float:
		for _, word := range v.words {
			dst = binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(wordFloat(word))))
		}
	case format.ByteArray:
		for _, s := range v.strings {
			dst = append(binary.LittleEndian.AppendUint32(dst, uint32(len(s))), s...)
		}
	case format.FixedLenByteArray:
		size := DecimalSize(t.Precision)
		for _, s := range v.strings {
			dst = append(dst, narrow(s, size)...)
		}
	default:
		dst, _ = binary.Append(dst, binary.LittleEndian, v.words) // It takes any slice of integers.
	}
	return dst
}

// stride says where the PLAIN encoding, written from start on, has values of one size.
func (v *values) stride(t *schema.Type, start int) stride.Values {
	const lengthBytes = 4
	switch physical := physicalType(t); {
	case physical == format.Int64 || physical == format.Double:
		return stride.Values{Start: start, Size: 8}
	case physical != format.ByteArray || len(v.strings) == 0:
		return stride.Values{}
	case slices.ContainsFunc(v.strings, func(s []byte) bool { return len(s) != len(v.strings[0]) }):
		return stride.Values{}
	default: // Each string is taken with the length of the next.
		return stride.Values{Start: start + lengthBytes, Size: len(v.strings[0]) + lengthBytes}
	}
}

func wordFloat(word int64) float64 { return math.Float64frombits(uint64(word)) }
