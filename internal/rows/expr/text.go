package expr

import (
	"bytes"
	"math"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

func lower(t term) term { return changeCase(t, 'A', cases.Lower) }
func upper(t term) term { return changeCase(t, 'a', cases.Upper) }

// changeCase flips the ASCII letters from a on. It leaves other text to Unicode's rules, by which ß becomes SS.
func changeCase(t term, a byte, caser func(language.Tag, ...cases.Option) cases.Caser) term {
	return t.apply(stringType, func(c *cursor) error {
		c.buffer = append(c.buffer[:0], c.bytes(0)...)
		text := c.buffer
		for i, b := range text {
			if b >= utf8.RuneSelf {
				return c.putBytes(caser(language.Und).Bytes(c.bytes(0)))
			} else if b-a < 26 {
				text[i] ^= 'a' - 'A'
			}
		}
		return c.putBuffer(text)
	}, t.coerce(stringType))
}

func trimmer(trim func([]byte, string) []byte) function {
	return fixed(stringType, func(c *cursor) error { return c.putBytes(trim(c.bytes(0), " ")) }, stringType)
}

func textTest(holds func(text, part []byte) bool) function {
	return fixed(booleanType, func(c *cursor) error { return c.putBool(holds(c.bytes(0), c.bytes(1))) }, stringType, stringType)
}

// stringOrBinary casts everything else to a string.
func (t term) stringOrBinary() term {
	if t.typ.Kind == schema.Binary {
		return t
	}
	return t.coerce(stringType)
}

// characters counts those of a string, or the bytes of a binary.
func characters(text []byte, kind schema.Kind) int {
	if kind == schema.Binary {
		return len(text)
	}
	return utf8.RuneCount(text)
}

func length(f call) term {
	t := f.arguments[0].stringOrBinary()
	return f.apply(integerType, func(c *cursor) error { return c.putWord(int64(characters(c.bytes(0), t.typ.Kind))) }, t)
}

func substring(f call) term {
	t, count := f.arguments[0].stringOrBinary(), f.word(math.MaxInt32, integerType)
	if len(f.arguments) > 2 {
		count = f.arguments[2].coerce(integerType)
	}
	return f.apply(t.typ, func(c *cursor) error {
		text, first := c.bytes(0), c.word(1)
		total := int64(characters(text, t.typ.Kind))
		if first > 0 {
			first--
		} else if first < 0 {
			first += total
		}
		end := min(max(first+c.word(2), 0), total)
		first = min(max(first, 0), end)
		if total == int64(len(text)) {
			return c.putBytes(text[first:end])
		}
		rest := skipRunes(text, first)
		return c.putBytes(rest[:len(rest)-len(skipRunes(rest, end-first))])
	}, t, f.arguments[1].coerce(integerType), count)
}

func skipRunes(text []byte, count int64) []byte {
	for range count {
		_, size := utf8.DecodeRune(text)
		text = text[size:]
	}
	return text
}

func concat(f call) term {
	t := binaryType
	if slices.ContainsFunc(f.arguments, func(t term) bool { return t.typ.Kind != schema.Binary }) {
		t = stringType
	}
	for i, argument := range f.arguments {
		f.arguments[i] = argument.coerce(t)
	}
	return f.apply(t, func(c *cursor) error {
		text := c.buffer[:0]
		for arg := 0; arg < len(c.in) && len(text) <= maxValueBytes; arg++ {
			text = append(text, c.bytes(arg)...)
		}
		return c.putBuffer(text)
	}, f.arguments...)
}

// concatWithSeparator takes strings and arrays of them, and passes over nulls.
func concatWithSeparator(f call) term {
	for i, argument := range f.arguments {
		if i > 0 && argument.typ.Kind == schema.Array {
			f.arguments[i] = argument.cast(schema.ArrayOf(stringType, true))
		} else {
			f.arguments[i] = argument.coerce(stringType)
		}
	}
	return f.applyToNulls(stringType, func(c *cursor) error {
		if c.in[0].isNull(c.i) {
			return errNull
		}
		text, separator := c.buffer[:0], []byte(nil)
		for arg := 1; arg < len(c.in); arg++ {
			parts, e := &c.in[arg], extent{int32(c.i), int32(c.i) + 1}
			if parts.children != nil {
				parts, e = &parts.children[0], parts.extent(c.i)
			}
			for i := int(e.first); i < int(e.end) && len(text) <= maxValueBytes; i++ {
				if !parts.isNull(i) {
					text, separator = append(append(text, separator...), parts.bytes(i)...), c.bytes(0)
				}
			}
		}
		return c.putBuffer(text)
	}, f.arguments...)
}

func replace(c *cursor) error {
	text, old, replacement := c.bytes(0), c.bytes(1), []byte(nil)
	if len(c.in) > 2 {
		replacement = c.bytes(2)
	}
	switch {
	case len(old) == 0:
		return c.putBytes(text)
	case len(text)+bytes.Count(text, old)*(len(replacement)-len(old)) > maxValueBytes:
		return errTooLong
	default:
		return c.putBytes(bytes.ReplaceAll(text, old, replacement))
	}
}

func splitPart(c *cursor) error {
	text, delimiter, number := c.bytes(0), c.bytes(1), c.word(2)
	if number == 0 {
		return errIndexZero
	}
	if len(delimiter) == 0 {
		if number != 1 && number != -1 {
			text = nil
		}
		return c.putBytes(text)
	}
	if number < 0 {
		number += int64(bytes.Count(text, delimiter)) + 2
	}
	for part := range bytes.SplitSeq(text, delimiter) {
		if number--; number == 0 {
			return c.putBytes(part)
		}
	}
	return c.putBytes(nil)
}
