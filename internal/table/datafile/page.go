package datafile

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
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

// resize returns s with length n and any contents.
func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

func (p *page) gather(c *column.Column, rows []uint32) {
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
	def, present, n := p.def, p.present, 0
	for i, entry := range entries {
		def[i], present[n] = c.Def[entry], entry
		if def[i] == c.Leaf.Def {
			n++
		}
	}

	p.values.reset()
	if c.Offsets != nil {
		strings := resize(p.values.strings, n)
		for i, entry := range present[:n] {
			strings[i] = c.Bytes(int(entry))
		}
		// A page's rows are scattered. This loop waits for many cache misses at once, so that later ones need not, one by one.
		var touched byte
		for _, s := range strings {
			if len(s) > 0 {
				touched += s[0] + s[len(s)-1]
			}
		}
		p.values.strings, p.touched = strings, touched
	} else {
		words := resize(p.values.words, n)
		for i, entry := range present[:n] {
			words[i] = c.Words[entry]
		}
		p.values.words = words
	}
}

// release drops the references that would keep a column's memory alive.
func (p *page) release() { clear(p.values.strings[:cap(p.values.strings)]) }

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
		for _, word := range v.words {
			dst = binary.LittleEndian.AppendUint64(dst, uint64(word))
		}
	}
	return dst
}

func wordFloat(word int64) float64 { return math.Float64frombits(uint64(word)) }
