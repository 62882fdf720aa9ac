package datafile

import (
	"encoding/binary"
	"slices"

	"github.com/klauspost/compress/huff0"
	"github.com/klauspost/compress/zstd"
)

// compressor makes zstd frames of a column's pages. Most of zstd's time goes to
// looking for repeats, which identifiers and dictionary indexes do not have. So
// it tries a page both with that search and without, and keeps to the better way.
type compressor struct {
	zstd    *zstd.Encoder
	huffman huff0.Scratch
	// tried means that search is decided for the pages at hand.
	tried, search bool
	out, other    []byte
}

const (
	// leastBlock is the fewest bytes that are worth a Huffman table.
	leastBlock   = 1 << 10
	largestBlock = 128 << 10
	// The search must save one byte in searchGain.
	searchGain = 32
)

// forget must be called before pages of another kind.
func (c *compressor) forget() { c.tried = false }

// compress returns a frame that is valid until the next call.
func (c *compressor) compress(page []byte) (_ []byte, err error) {
	if c.tried && !c.search && len(page) >= leastBlock {
		c.out = c.appendWithoutSearch(c.out[:0], page)
		return c.out, nil
	}
	if c.zstd == nil {
		// Numbers seldom repeat whole, so their pages shrink only if bytes without matches are entropy-coded too.
		c.zstd, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithAllLitEntropyCompression(true),
			zstd.WithWindowSize(pageBytes), zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false), zstd.WithZeroFrames(true))
		if err != nil {
			return nil, err
		}
	}
	c.out = c.zstd.EncodeAll(page, c.out[:0])
	if !c.tried && len(page) >= leastBlock {
		c.other = c.appendWithoutSearch(c.other[:0], page)
		c.tried, c.search = true, len(c.out)+len(c.out)/searchGain < len(c.other)
	}
	return c.out, nil
}

// appendWithoutSearch writes a frame whose blocks have only literals (RFC 8878, section 3.1.1). page is not empty.
func (c *compressor) appendWithoutSearch(dst, page []byte) []byte {
	const (
		frameMagic          = 0xFD2FB528
		singleSegment       = 2<<6 | 1<<5 // With the content's size in four bytes.
		rawBlock, coded     = 0, 2
		fourHuffmanStreams  = 2 | 3<<2 // With both sizes in 18 bits.
		literalsHeaderBytes = 5
		noSequences         = 0
	)
	dst = append(binary.LittleEndian.AppendUint32(dst, frameMagic), singleSegment)
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(page)))
	header := func(value uint64, bytes int) { dst = binary.LittleEndian.AppendUint64(dst, value)[:len(dst)+bytes] }

	var lastHeader int
	c.huffman.Reuse = huff0.ReusePolicyNone
	for block := range slices.Chunk(page, largestBlock) {
		lastHeader = len(dst)
		literals, _, err := huff0.Compress4X(block, &c.huffman)
		// The library's errors say that the block does not shrink.
		if size := literalsHeaderBytes + len(literals) + 1; err == nil && len(block) >= leastBlock && size < len(block) {
			header(coded<<1|uint64(size)<<3, 3)
			header(fourHuffmanStreams|uint64(len(block))<<4|uint64(len(literals))<<22, literalsHeaderBytes)
			dst = append(append(dst, literals...), noSequences)
		} else {
			header(rawBlock<<1|uint64(len(block))<<3, 3)
			dst = append(dst, block...)
		}
	}
	dst[lastHeader] |= 1
	return dst
}
