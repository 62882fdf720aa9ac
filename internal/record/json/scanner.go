package json

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/bits"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/literal"
)

// ones has 1 in each byte of a word, and highs the top bit.
const ones, highs = 0x0101010101010101, 0x8080808080808080

// scanner reads the tokens of one JSON text (RFC 8259) without allocating.
type scanner struct {
	in         []byte
	pos        int
	maxNesting int
	// unescaped backs the last string that had an escape in it.
	unescaped []byte
}

func (s *scanner) reset(in []byte) {
	s.in, s.pos = bytes.TrimPrefix(in, []byte("\uFEFF")), 0
}

// peek skips white space and returns the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.pos < len(s.in); s.pos++ {
		if c := s.in[s.pos]; c > ' ' || c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c
		}
	}
	return 0
}

// kind names the kind of the value at hand, going by its first byte.
func (s *scanner) kind() string {
	switch c := s.peek(); {
	case s.pos == len(s.in):
		return "empty"
	case c == '{':
		return "an object"
	case c == '[':
		return "an array"
	case c == '"':
		return "a string"
	case c == '-' || c-'0' <= 9:
		return "a number"
	case bytes.HasPrefix(s.in[s.pos:], []byte("true")), bytes.HasPrefix(s.in[s.pos:], []byte("false")):
		return "a boolean"
	default:
		return "something else"
	}
}

func (s *scanner) syntaxError(expected string) error {
	if s.pos >= len(s.in) {
		return &decode.Error{Reason: errSyntax, Excerpt: fmt.Sprintf("it ends where %s should be", expected)}
	}
	return &decode.Error{Reason: errSyntax, Excerpt: fmt.Sprintf("%s should be at byte %d", expected, s.pos+1)}
}

func (s *scanner) tooDeep() error {
	return decode.Options{MaxNesting: s.maxNesting}.TooDeep()
}

func (s *scanner) end() error {
	s.peek()
	if s.pos < len(s.in) {
		return s.syntaxError("the end")
	}
	return nil
}

// enter steps into the object or array at hand, and reports whether it has a member.
func (s *scanner) enter(closing byte) bool {
	s.pos++
	if s.peek() == closing {
		s.pos++
		return false
	}
	return true
}

// next steps over what follows a member, and reports whether there is another.
func (s *scanner) next(closing byte) (bool, error) {
	c := s.peek()
	if c != ',' && c != closing {
		return false, s.syntaxError(`"," or "` + string(closing) + `"`)
	}
	s.pos++
	return c == ',', nil
}

// key reads a member's name and its colon.
func (s *scanner) key() ([]byte, error) {
	if s.peek() != '"' {
		return nil, s.syntaxError("a field name")
	}
	name, err := s.string()
	if err != nil {
		return nil, err
	}
	if s.peek() != ':' {
		return nil, s.syntaxError(`":"`)
	}
	s.pos++
	return name, nil
}

// skip steps over text, if that is what comes next.
func (s *scanner) skip(text string) bool {
	if end := s.pos + len(text); end <= len(s.in) && string(s.in[s.pos:end]) == text {
		s.pos = end
		return true
	}
	return false
}

// skipValue steps over the value at hand, which is inside depth objects and
// arrays, and reports whether there is a scalar anywhere in it.
func (s *scanner) skipValue(depth int) (hasValue bool, err error) {
	opening := s.peek()
	switch {
	case s.skip("null"):
		return false, nil
	case opening != '{' && opening != '[':
		_, err := s.scalar()
		return true, err
	case depth >= s.maxNesting:
		return false, s.tooDeep()
	}
	closing := opening + 2 // So it is in ASCII, for both.
	for more := s.enter(closing); more; {
		if opening == '{' {
			if _, err := s.key(); err != nil {
				return false, err
			}
		}
		inner, err := s.skipValue(depth + 1)
		if err != nil {
			return false, err
		}
		hasValue = hasValue || inner
		more, err = s.next(closing)
		if err != nil {
			return false, err
		}
	}
	return hasValue, nil
}

// scalar reads a string, number or boolean, and returns its text.
func (s *scanner) scalar() ([]byte, error) {
	start := s.pos
	switch {
	case start < len(s.in) && s.in[start] == '"':
		return s.string()
	case s.skipNumber() || s.skip("true") || s.skip("false"):
		return s.in[start:s.pos], nil
	default:
		return nil, s.syntaxError("a value")
	}
}

func (s *scanner) skipNumber() bool {
	in, i := s.in, s.pos
	if i < len(in) && in[i] == '-' {
		i++
	}
	end := literal.SkipDigits(in, i)
	if end == i || in[i] == '0' && end > i+1 {
		return false
	}
	if end < len(in) && in[end] == '.' {
		i = end + 1
		end = literal.SkipDigits(in, i)
		if end == i {
			return false
		}
	}
	if end < len(in) && in[end]|0x20 == 'e' {
		i = end + 1
		if i < len(in) && (in[i] == '+' || in[i] == '-') {
			i++
		}
		end = literal.SkipDigits(in, i)
		if end == i {
			return false
		}
	}
	s.pos = end
	return true
}

// string reads the string at hand. The result is valid until the next one is read.
func (s *scanner) string() ([]byte, error) {
	in, start := s.in, s.pos+1
	i := start
	// Eight bytes at a time, find the first quote, backslash, control or non-ASCII byte.
	for ; i+8 <= len(in); i += 8 {
		w := binary.LittleEndian.Uint64(in[i:])
		if special := ((w ^ ones*'"' - ones) | (w ^ ones*'\\' - ones) | (w - ones*' ') | w) & highs; special != 0 {
			if i += bits.TrailingZeros64(special) / 8; in[i] == '"' {
				s.pos = i + 1
				return in[start:i], nil
			}
			break
		}
	}
	for ; i < len(in) && in[i] >= ' ' && in[i] < utf8.RuneSelf && in[i] != '\\'; i++ {
		if in[i] == '"' {
			s.pos = i + 1
			return in[start:i], nil
		}
	}
	s.pos = i
	s.unescaped = append(s.unescaped[:0], in[start:i]...)
	return s.restOfString()
}

func (s *scanner) restOfString() ([]byte, error) {
	for s.pos < len(s.in) && s.in[s.pos] >= ' ' {
		switch c := s.in[s.pos]; c {
		case '"':
			if !utf8.Valid(s.unescaped) {
				return nil, &decode.Error{Reason: errSyntax, Excerpt: fmt.Sprintf("the string that ends at byte %d is not UTF-8", s.pos+1)}
			}
			s.pos++
			return s.unescaped, nil
		case '\\':
			r, ok := s.escape()
			if !ok {
				return nil, s.syntaxError("the rest of an escape for a whole character")
			}
			s.unescaped = utf8.AppendRune(s.unescaped, r)
		default:
			s.unescaped = append(s.unescaped, c)
			s.pos++
		}
	}
	return nil, s.syntaxError("a closing quote")
}

var escapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// escape refuses half of a surrogate pair, which UTF-8 could only replace.
func (s *scanner) escape() (rune, bool) {
	if s.pos+1 < len(s.in) && escapes[s.in[s.pos+1]] != 0 {
		s.pos += 2
		return rune(escapes[s.in[s.pos-1]]), true
	}
	high, ok := s.codeUnit()
	if !ok || !utf16.IsSurrogate(high) {
		return high, ok
	}
	low, ok := s.codeUnit()
	r := utf16.DecodeRune(high, low)
	return r, ok && r != utf8.RuneError
}

func (s *scanner) codeUnit() (rune, bool) {
	if !s.skip(`\u`) || s.pos+4 > len(s.in) {
		return 0, false
	}
	unit, err := strconv.ParseUint(string(s.in[s.pos:s.pos+4]), 16, 16)
	if err != nil {
		return 0, false
	}
	s.pos += 4
	return rune(unit), true
}
