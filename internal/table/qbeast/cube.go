package qbeast

import "math"

// CubeID names a cube by its path from the root, which is "". Each level adds
// one bit for each dimension, set for the upper half, written six to a symbol.
type CubeID string

const symbols = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"

// maxDepth is where the tree ends in leaves, however many rows share a position.
const maxDepth = 32

func symbolsPerLevel(dimensions int) int { return (dimensions + 5) / 6 }

// child returns the cube under id whose bits, first dimension highest, are halves.
func (id CubeID) child(dimensions, halves int) CubeID {
	n := symbolsPerLevel(dimensions)
	halves <<= 6*n - dimensions
	for n--; n >= 0; n-- {
		id += CubeID(symbols[halves>>(6*n)&63])
	}
	return id
}

// parent returns the cube above id, which is not the root.
func (id CubeID) parent(dimensions int) CubeID {
	return id[:max(len(id)-symbolsPerLevel(dimensions), 0)]
}

// cell returns the first maxDepth binary digits of a coordinate: its half at
// each level. A boundary belongs to the upper half, and so does 1.
func cell(coordinate float64) uint32 {
	return uint32(min(int64(coordinate*(1<<maxDepth)), math.MaxUint32))
}
