// Package sortkey turns values into 64-bit keys that are ordered as min/max statistics order the values,
// and samples rows to learn how the keys are spread. Values that are very close may share a key.
package sortkey

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/transform"
)

// Of returns a key for each row. Nulls come first. Strings are told apart
// by what follows prefix. scratch has a place for each row.
func Of(v *transform.Values, prefix string, scratch []float64) []uint64 {
	keys := make([]uint64, v.Len())
	Fill(keys, v, prefix, scratch)
	return keys
}

// Fill is [Of] into keys that are zero.
func Fill(keys []uint64, v *transform.Values, prefix string, scratch []float64) {
	if v.Type != transform.String {
		v.Numbers(scratch, 0, math.Inf(-1))
		for i, number := range scratch {
			bits := math.Float64bits(number)
			keys[i] = bits ^ (uint64(int64(bits)>>63) | 1<<63)
		}
		return
	}
	for i, s := range v.Strings {
		switch rest, ok := strings.CutPrefix(s, prefix); {
		case v.IsNull(i):
		case ok:
			var start [8]byte
			copy(start[:], rest)
			keys[i] = binary.BigEndian.Uint64(start[:])
		case s > prefix:
			keys[i] = math.MaxUint64
		}
	}
}

// SharedPrefix returns what all of a column's strings start with, which keys need not hold.
func SharedPrefix(v *transform.Values) (prefix string) {
	isFirst := true
	for i, s := range v.Strings {
		if v.IsNull(i) {
			continue
		}
		if isFirst {
			prefix, isFirst = strings.Clone(s), false
		}
		n := 0
		for n < min(len(s), len(prefix)) && s[n] == prefix[n] {
			n++
		}
		if n == 0 {
			return ""
		}
		prefix = prefix[:n]
	}
	return prefix
}

// Sample takes one row from each stride, at random so that periodic data cannot mislead it.
func Sample(rows []uint32, stride int) (sample []uint32) {
	random := rand.New(rand.NewPCG(0, 0))
	for part := range slices.Chunk(rows, stride) {
		sample = append(sample, part[random.IntN(len(part))])
	}
	return sample
}
