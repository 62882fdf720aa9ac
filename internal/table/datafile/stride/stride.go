// Package stride writes zstd frames (RFC 8878) without searching for matches.
//
// A search is most of zstd's time, and finds little in a page of numbers or of random IDs. What repeats
// there is known beforehand: the values have one size, and each ends as the one before it does, in a
// number's high bytes or in the next string's length. Equal matches cost next to no bits.
package stride

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/klauspost/compress/huff0"
)

const (
	// frameStart is the magic number, and the flags of a single segment whose size takes four bytes.
	frameStart = "\x28\xb5\x2f\xfd\xa0"
	maxBlock   = 128 << 10

	rawBlock, compressedBlock = 0, 2
	// oneSymbolEach says that all of a block's sequences have the same three codes.
	oneSymbolEach = 0x54
	minMatch      = 3

	// The values of the first block spell out their distance. Later ones repeat it for free.
	firstValues = 32
	// Fewer numbers in a block share more of their bytes.
	numbersPerBlock = 256
	// leastHuffman is the bytes that are worth a table of codes.
	leastHuffman = 256
	// Longer values gain too little.
	longestValue = 128
)

// literalBases are the lengths that the codes from 16 on start at.
var literalBases = []int{16, 18, 20, 22, 24, 28, 32, 40, 48, 64, 128}

// Values says where a text has values of one size: from Start to its end. The last may be cut short.
// The zero value says that it has none.
type Values struct{ Start, Size int }

// Compressor reuses its memory from one frame to the next. The zero value is ready.
type Compressor struct {
	huffman  huff0.Scratch
	literals []byte
	out      []byte
	// lastBlock is where the header of the last block starts.
	lastBlock int
}

// Append adds to dst a frame that decompresses to text, which is under 4 GiB.
func (c *Compressor) Append(dst, text []byte, v Values) []byte {
	c.out = binary.LittleEndian.AppendUint32(append(dst, frameStart...), uint32(len(text)))
	if v.Size >= 8 && v.Size <= longestValue && len(text)-v.Start > firstValues*v.Size {
		c.literalBlocks(text[:v.Start+v.Size])
		text = c.valueBlocks(text[v.Start:], v.Size)
	}
	c.literalBlocks(text)
	c.out[c.lastBlock] |= 1
	dst, c.out = c.out, nil
	return dst
}

// literalBlocks writes at least one block, so that a frame has a last one.
func (c *Compressor) literalBlocks(text []byte) {
	for more := true; more; more = len(text) > 0 {
		block := text[:min(len(text), maxBlock)]
		text = text[len(block):]
		c.openBlock()
		if c.appendHuffman(block) {
			c.out = append(c.out, 0) // No sequences.
			c.closeBlock(compressedBlock)
		} else {
			c.out = append(c.out, block...)
			c.closeBlock(rawBlock)
		}
	}
}

// valueBlocks writes the values after the first, and returns the bytes that it leaves.
func (c *Compressor) valueBlocks(values []byte, size int) (rest []byte) {
	perBlock, knowsDistance := maxBlock/size, false
	if size == 8 {
		perBlock = numbersPerBlock
	}
	// Values that share too little wait, so that they need one table of codes in all. A reader builds each table anew.
	written := size
	for start := size; (len(values)-start)/size >= firstValues; {
		count := min((len(values)-start)/size, perBlock)
		if !knowsDistance {
			count = firstValues
		}
		end := start + count*size
		if shared := sharedEnd(values[start-size:end], size); shared >= minMatch {
			if written < start {
				c.literalBlocks(values[written:start])
			}
			c.matchBlock(values[start:end], size, shared, knowsDistance)
			written, knowsDistance = end, true
		}
		start = end
	}
	return values[written:]
}

// sharedEnd counts the bytes that all the values end in, up to seven: a match that repeats a distance needs a literal before it.
func sharedEnd(values []byte, size int) int {
	first, differing := binary.LittleEndian.Uint64(values[size-8:]), uint64(1)
	for end := 2 * size; end <= len(values); end += size {
		differing |= first ^ binary.LittleEndian.Uint64(values[end-8:end])
	}
	return bits.LeadingZeros64(differing) / 8
}

// matchBlock writes each value as its own bytes, and a match of the shared ones with the value before it.
func (c *Compressor) matchBlock(values []byte, size, shared int, knowsDistance bool) {
	count, own := len(values)/size, size-shared
	literals := slices.Grow(c.literals[:0], count*own+8)[:count*own+8]
	for i := range count {
		if size == 8 {
			*(*[8]byte)(literals[i*own:]) = [8]byte(values[i*8:])
		} else {
			copy(literals[i*own:], values[i*size:][:own])
		}
	}
	c.literals = literals[:count*own]

	c.openBlock()
	if size == 8 || !c.appendHuffman(c.literals) {
		header := 3<<2 | len(c.literals)<<4
		c.out = append(append(c.out, byte(header), byte(header>>8), byte(header>>16)), c.literals...)
	}
	if count >= 128 {
		c.out = append(c.out, byte(count>>8+128))
	}
	length, distance := literalLength(own), code{}
	if !knowsDistance {
		width := bits.Len(uint(size+3)) - 1
		distance = code{width, size + 3 - 1<<width, width}
	}
	c.out = append(c.out, byte(count), oneSymbolEach, byte(length.symbol), byte(distance.symbol), byte(shared-minMatch))
	c.appendRepeated(length.extra|distance.extra<<length.width, length.width+distance.width, count)
	c.closeBlock(compressedBlock)
}

// code is a number as a sequence has it: a symbol, and extra bits that are added to the symbol's base.
type code struct{ symbol, extra, width int }

func literalLength(n int) code {
	if n < literalBases[0] {
		return code{symbol: n}
	}
	next, _ := slices.BinarySearch(literalBases, n+1)
	base := literalBases[next-1]
	return code{literalBases[0] + next - 1, n - base, bits.Len(uint(literalBases[next]-base)) - 1}
}

// appendRepeated writes a stream that has the same bits count times, and then the mark of its end.
func (c *Compressor) appendRepeated(value, width, count int) {
	var pending, filled int
	for range count * min(width, 1) {
		pending, filled = pending|value<<filled, filled+width
		for ; filled >= 8; pending, filled = pending>>8, filled-8 {
			c.out = append(c.out, byte(pending))
		}
	}
	c.out = append(c.out, byte(pending|1<<filled))
}

// appendHuffman writes a section of literals in four streams, unless that would save little.
func (c *Compressor) appendHuffman(literals []byte) bool {
	if len(literals) < leastHuffman {
		return false
	}
	c.huffman.Reuse, c.huffman.WantLogLess = huff0.ReusePolicyNone, 4
	coded, _, err := huff0.Compress4X(literals, &c.huffman)
	if err != nil { // Each error says that the bytes have too little or too much in common.
		return false
	}
	header := 2 | 3<<2 | uint64(len(literals))<<4 | uint64(len(coded))<<22
	c.out = append(append(binary.LittleEndian.AppendUint32(c.out, uint32(header)), byte(header>>32)), coded...)
	return true
}

func (c *Compressor) openBlock() { c.lastBlock, c.out = len(c.out), append(c.out, 0, 0, 0) }

func (c *Compressor) closeBlock(kind int) {
	header := kind<<1 | (len(c.out)-c.lastBlock-3)<<3
	copy(c.out[c.lastBlock:], []byte{byte(header), byte(header >> 8), byte(header >> 16)})
}
