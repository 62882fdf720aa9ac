// Package murmur has the two variants of 32-bit Murmur3 that the Qbeast format
// is defined by. Neither is the standard one on inputs with a partial word, so
// no library computes them.
package murmur

import (
	"encoding/binary"
	"math/bits"
)

// Uint32 hashes four bytes.
func Uint32(seed, value uint32) uint32 { return finish(mix(seed, value), 4) }

// Uint64 hashes eight bytes.
func Uint64(seed uint32, value uint64) uint32 {
	return finish(mix(mix(seed, uint32(value)), uint32(value>>32)), 8)
}

// Words is Spark's variant: whole words, then each remaining byte as a signed word.
func Words(seed uint32, data []byte) uint32 {
	rest := data
	for ; len(rest) >= 4; rest = rest[4:] {
		seed = mix(seed, binary.LittleEndian.Uint32(rest))
	}
	return finish(mixBytes(seed, rest), len(data))
}

// Bytes is the variant that takes every byte as a signed word.
func Bytes(seed uint32, data []byte) uint32 { return finish(mixBytes(seed, data), len(data)) }

func mixBytes(state uint32, data []byte) uint32 {
	for _, b := range data {
		state = mix(state, uint32(int8(b)))
	}
	return state
}

func mix(state, word uint32) uint32 {
	word = bits.RotateLeft32(word*0xcc9e2d51, 15) * 0x1b873593
	return bits.RotateLeft32(state^word, 13)*5 + 0xe6546b64
}

func finish(state uint32, length int) uint32 {
	state ^= uint32(length)
	state = (state ^ state>>16) * 0x85ebca6b
	state = (state ^ state>>13) * 0xc2b2ae35
	return state ^ state>>16
}
