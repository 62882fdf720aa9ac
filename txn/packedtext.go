package txn

import (
	"encoding/binary"
	"strconv"
	"strings"
	"sync"
)

// packedText is a text that is split into what differs from file to file, and what does not.
//
// One value stands at its start, and one after each colon. values has those, with integers in binary, and frame has the rest:
//
//	{"rows":1200,"min":{"brand":"acme"}}  is  {"rows":,"min":{"brand":}}  with  none, 1200, none, "acme"
//
// That suits JSON, but any text comes back as it was.
type packedText struct{ frame, values string }

// A value is a varint, whose lowest bits say which of these it is. The others hold the number, or the length of the bytes that follow.
const (
	bare = iota
	quoted
	positive
	negative
	kindBits = 2
)

// largestInt32 is the weight of most blocks. It is packed as minus zero, in one byte instead of five.
const largestInt32 = "2147483647"

// mostDigits fit in a varint beside the kind.
const mostDigits = 18

// packText appends the two halves of a [packedText].
func packText(frame, values []byte, text string) (_, _ []byte) {
	for {
		values, text = packValue(values, text)
		end := strings.IndexByte(text, ':') + 1
		if end == 0 {
			return append(frame, text...), values
		}
		frame, text = append(frame, text[:end]...), text[end:]
	}
}

// packValue appends the value at the start of text, which may be empty, and returns what follows it.
func packValue(values []byte, text string) (_ []byte, rest string) {
	if inner, ok := strings.CutPrefix(text, `"`); ok {
		if end := strings.IndexByte(inner, '"'); end >= 0 {
			return append(appendHead(values, uint64(end), quoted), inner[:end]...), inner[end+1:]
		}
	}
	kind, first := uint64(positive), 0
	if strings.HasPrefix(text, "-") {
		kind, first = negative, 1
	}
	n, end := uint64(0), first
	for ; end < len(text) && text[end]-'0' <= 9; end++ {
		n = n*10 + uint64(text[end]-'0')
	}
	digits := end - first
	switch {
	case !endsValue(text, end) || digits == 0 || digits > mostDigits:
	case text[:end] == largestInt32:
		return appendHead(values, 0, negative), text[end:]
	case text[first] != '0' || end == 1:
		return appendHead(values, n, kind), text[end:]
	}
	for !endsValue(text, end) {
		end++
	}
	return append(appendHead(values, uint64(end), bare), text[:end]...), text[end:]
}

func appendHead(values []byte, n, kind uint64) []byte {
	return binary.AppendUvarint(values, n<<kindBits|kind)
}

func endsValue(text string, at int) bool {
	return at == len(text) || text[at] == ',' || text[at] == '}' || text[at] == '{' || text[at] == '['
}

var unpackBuffers = sync.Pool{New: func() any { return new([]byte) }}

func (p packedText) String() string {
	buffer, _ := unpackBuffers.Get().(*[]byte)
	defer unpackBuffers.Put(buffer)
	*buffer = p.appendTo((*buffer)[:0])
	return string(*buffer)
}

func (p packedText) appendTo(text []byte) []byte {
	for frame, values := p.frame, p.values; ; {
		var head uint64
		head, values = cutVarint(values)
		switch n := head >> kindBits; head & (1<<kindBits - 1) {
		case bare:
			text, values = append(text, values[:n]...), values[n:]
		case quoted:
			text, values = append(append(append(text, '"'), values[:n]...), '"'), values[n:]
		case positive:
			text = strconv.AppendUint(text, n, 10)
		case negative:
			if n == 0 {
				text = append(text, largestInt32...)
			} else {
				text = strconv.AppendUint(append(text, '-'), n, 10)
			}
		}
		end := strings.IndexByte(frame, ':') + 1
		if end == 0 {
			return append(text, frame...)
		}
		text, frame = append(text, frame[:end]...), frame[end:]
	}
}

// appendPart appends a part after its length.
func appendPart[T string | []byte](parts []byte, part T) []byte {
	return append(binary.AppendUvarint(parts, uint64(len(part))), part...)
}

func cutPart(parts string) (part, rest string) {
	n, rest := cutVarint(parts)
	return rest[:n], rest[n:]
}

// cutVarint is [binary.Uvarint] for a string that is known to start with one.
func cutVarint(text string) (n uint64, rest string) {
	for i := 0; ; i++ {
		n |= uint64(text[i]&0x7f) << (7 * i)
		if text[i] < 0x80 {
			return n, text[i+1:]
		}
	}
}
