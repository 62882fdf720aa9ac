package json

import (
	"encoding/binary"
	"math/bits"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
)

// The commonest numbers are read here in one pass, a word at a time. Any other is left, unread, to [literal.Parser].

var powersOfTen = [...]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8}

// digits appends the digits from in[i] on to those of n, and returns where they end. Past 19 in all, n is of no use.
func digits(in []byte, i int, n uint64) (_ uint64, end int) {
	for i+8 <= len(in) {
		w := binary.LittleEndian.Uint64(in[i:]) ^ ones*'0'
		count := bits.TrailingZeros64((w|(w+ones*(0x80-10)))&highs) / 8
		// The bytes after the digits are shifted out. Neighbours are then joined into pairs, fours and the eight.
		w <<= 64 - 8*count
		w = (w * (10<<8 + 1) >> 8) & 0x00ff00ff00ff00ff
		w = (w * (100<<16 + 1) >> 16) & 0x0000ffff0000ffff
		n, i = n*powersOfTen[count]+w*(10000<<32+1)>>32, i+count
		if count < 8 {
			return n, i
		}
	}
	for ; i < len(in) && in[i]-'0' <= 9; i++ {
		n = n*10 + uint64(in[i]-'0')
	}
	return n, i
}

// plainLong reads bare digits.
func (s *scanner) plainLong() (word int64, ok bool) {
	in, start := s.in, s.pos
	n, end := digits(in, start, 0)
	if count := end - start; count == 0 || count > 19 || int64(n) < 0 || count > 1 && in[start] == '0' ||
		end == len(in) || in[end] == '.' || in[end]|0x20 == 'e' {
		return 0, false
	}
	s.pos = end
	return int64(n), true
}

// plainDouble reads up to 15 digits, with no exponent. It divides one exact float by another, so it rounds only once.
func (s *scanner) plainDouble() (word int64, ok bool) {
	in, start, sign := s.in, s.pos, 1.0
	if start < len(in) && in[start] == '-' {
		start, sign = start+1, -1
	}
	n, point := digits(in, start, 0)
	if point == start || point == len(in) || point > start+1 && in[start] == '0' {
		return 0, false
	}
	end, places := point, 0
	if in[point] == '.' {
		n, end = digits(in, point+1, n)
		places = end - point - 1
	}
	if end == point+1 || point-start+places > 15 || end == len(in) || in[end]|0x20 == 'e' {
		return 0, false
	}
	s.pos = end
	return column.FloatWord(sign * float64(int64(n)) / column.ExactPowersOfTen[places]), true
}
