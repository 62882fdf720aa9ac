package protobuf

import (
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/typed"
)

// cursor steps through the fields of an encoded message. Declare it outside
// the for statement, which would copy it for each field.
type cursor struct {
	in  []byte
	pos int
	// packed marks a run of values of one wire type, which have no tags.
	packed bool

	number protowire.Number
	wire   protowire.Type
	// The field's value is word or data, as its wire type has it.
	word uint64
	data []byte
}

func (c *cursor) more() bool { return c.pos < len(c.in) }

// next reads a field, and reports whether it was well formed. Most tags and
// lengths take one byte, and are read without a call.
func (c *cursor) next() bool {
	in := c.in[c.pos:]
	if !c.packed {
		tag, size := uint64(in[0]), 1
		if tag >= 0x80 {
			tag, size = protowire.ConsumeVarint(in)
		}
		c.number, c.wire = protowire.DecodeTag(tag)
		if size < 0 || !c.number.IsValid() {
			return false
		}
		in = in[size:]
	}
	size := -1
	switch c.wire {
	case protowire.VarintType:
		c.word, size = protowire.ConsumeVarint(in)
	case protowire.BytesType:
		if len(in) > 0 && in[0] < 0x80 && int(in[0]) < len(in) {
			size = 1 + int(in[0])
			c.data = in[1:size]
		} else {
			c.data, size = protowire.ConsumeBytes(in)
		}
	case protowire.Fixed64Type:
		c.word, size = protowire.ConsumeFixed64(in)
	case protowire.Fixed32Type:
		var word uint32
		word, size = protowire.ConsumeFixed32(in)
		c.word = uint64(word)
	case protowire.StartGroupType:
		c.data, size = protowire.ConsumeGroup(c.number, in)
	}
	c.pos = len(c.in) - len(in) + size
	return size >= 0
}

func damaged(t *typed.Target) error {
	return t.Refuse("the message is cut short, or a tag or length in it is damaged")
}
