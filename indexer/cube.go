package indexer

import (
	"math"
	"strings"
)

// CubeID names a cube by its path from the root, which is "". Each level adds
// one bit for each dimension, set for the upper half, written six to a symbol.
type CubeID string

const symbols = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"

// maxDepth is where the tree ends in leaves, however many rows share a position.
const maxDepth = 32

func symbolsPerLevel(dimensions int) int { return (dimensions + 5) / 6 }

// Child returns a cube under id. halves has a bit for each dimension, the first one highest, that is set for the upper half.
func (id CubeID) Child(dimensions, halves int) CubeID {
	n := symbolsPerLevel(dimensions)
	halves <<= 6*n - dimensions
	for n--; n >= 0; n-- {
		id += CubeID(symbols[halves>>(6*n)&63])
	}
	return id
}

// Parent returns the cube above id. For the root, that is the root.
func (id CubeID) Parent(dimensions int) CubeID {
	return id[:max(len(id)-symbolsPerLevel(dimensions), 0)]
}

// Overlaps reports whether the cube may hold a coordinate from low to high, which are between 0 and 1, in one dimension.
func (id CubeID) Overlaps(dimensions, dimension int, low, high float64) bool {
	step := symbolsPerLevel(dimensions)
	var halves uint32
	depth := min(len(id)/step, maxDepth)
	for level := range depth {
		bits := strings.IndexByte(symbols, id[level*step+dimension/6])
		if bits < 0 {
			return true
		}
		halves = halves<<1 | uint32(bits>>(5-dimension%6)&1)
	}
	return cell(low)>>(maxDepth-depth) <= halves && halves <= cell(high)>>(maxDepth-depth)
}

// cell returns the first maxDepth binary digits of a coordinate: its half at
// each level. A boundary belongs to the upper half, and so does 1.
func cell(coordinate float64) uint32 {
	return uint32(min(int64(coordinate*(1<<maxDepth)), math.MaxUint32))
}
