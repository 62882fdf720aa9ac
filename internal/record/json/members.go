package json

import (
	"bytes"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Member is a field of an object, with its value as it is written.
type Member struct{ Name, Value []byte }

// Cutter takes objects apart. It finds where an inner object ends without reading it, so
// whoever uses a value must still check it. The zero value is ready to use, by one goroutine.
type Cutter struct {
	// Likely, if set, is an inner object that many records repeat. One comparison steps over it.
	Likely []byte

	scanner
	members []Member
	// ahead has the place of the next of each of marks.
	ahead [len(marks)]int
}

// marks are all the bytes that decide where an object ends, beside the quotes between them.
const marks = `{}\`

// Members returns those of an object, valid until the next call.
func (c *Cutter) Members(object []byte) (_ []Member, err error) {
	c.members, c.ahead, c.maxNesting = c.members[:0], [...]int{-1, -1, -1}, schema.MaxDepth
	if err := c.beginObject(object); err != nil {
		return nil, err
	}
	for more := c.enter('}'); more; {
		var m Member
		c.unescaped = nil // A name with an escape keeps its memory.
		m.Name, err = c.key()
		if err != nil {
			return nil, err
		}
		c.unescaped = c.unescaped[len(c.unescaped):]
		m.Value, err = c.value()
		if err != nil {
			return nil, err
		}
		c.members = append(c.members, m)
		more, err = c.next('}')
		if err != nil {
			return nil, err
		}
	}
	return c.members, c.end()
}

func (c *Cutter) value() (_ []byte, err error) {
	opening := c.peek()
	start := c.pos
	switch {
	case opening != '{':
		_, err = c.skipValue(1)
	case len(c.Likely) > 0 && bytes.HasPrefix(c.in[start:], c.Likely):
		c.pos += len(c.Likely)
	default:
		err = c.skipObject()
	}
	return c.in[start:c.pos], err
}

// skipObject leaps from mark to mark. One is inside a string if an odd number of quotes came before it.
func (c *Cutter) skipObject() error {
	c.pos++
	for depth, quotes := 1, 0; depth > 0; {
		at := c.nextMark()
		if at == len(c.in) {
			c.pos = at
			return c.syntaxError(`"}"`)
		}
		quotes += bytes.Count(c.in[c.pos:at], []byte{'"'})
		c.pos = at + 1
		switch {
		case c.in[at] == '\\':
			c.pos = min(c.pos+1, len(c.in))
		case quotes%2 == 1:
		case c.in[at] == '{':
			depth++
		default:
			depth--
		}
	}
	return nil
}

func (c *Cutter) nextMark() int {
	for i, at := range c.ahead {
		if at < c.pos {
			c.ahead[i] = len(c.in)
			if distance := bytes.IndexByte(c.in[c.pos:], marks[i]); distance >= 0 {
				c.ahead[i] = c.pos + distance
			}
		}
	}
	return min(c.ahead[0], c.ahead[1], c.ahead[2])
}
