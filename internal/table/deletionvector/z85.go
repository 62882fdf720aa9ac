package deletionvector

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"strings"
)

// Z85 writes four bytes as five of these digits. It is not the alphabet of encoding/ascii85.
const z85Digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"

var errNotZ85 = errors.New("its text in the log is not Z85")

// encodeZ85 pads data with zeros to a multiple of four bytes.
func encodeZ85(data []byte) string {
	var text []byte
	for group := range slices.Chunk(data, 4) {
		var padded [4]byte
		copy(padded[:], group)
		var digits [5]byte
		for i, n := 4, binary.BigEndian.Uint32(padded[:]); i >= 0; i, n = i-1, n/85 {
			digits[i] = z85Digits[n%85]
		}
		text = append(text, digits[:]...)
	}
	return string(text)
}

func decodeZ85(text string) (data []byte, _ error) {
	for group := range slices.Chunk([]byte(text), 5) {
		var n uint64
		for _, c := range group {
			digit := strings.IndexByte(z85Digits, c)
			if digit < 0 {
				return nil, errNotZ85
			}
			n = n*85 + uint64(digit)
		}
		if len(group) < 5 || n > math.MaxUint32 {
			return nil, errNotZ85
		}
		data = binary.BigEndian.AppendUint32(data, uint32(n))
	}
	return data, nil
}
