package debezium

import (
	"crypto/md5"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Placeholder is what Debezium sends for a large value that an update left unchanged, and that the database did not log.
type Placeholder struct {
	// bytes are the elements of an array of numbers.
	bytes []int8
	// texts are the forms of a single value, or of an array's one element.
	texts []string
}

// NewPlaceholder takes the connector's unavailable.value.placeholder.
func NewPlaceholder(setting string) (*Placeholder, error) {
	data := []byte(setting)
	if digits, ok := strings.CutPrefix(setting, "hex:"); ok {
		var err error
		data, err = hex.DecodeString(digits)
		if err != nil {
			return nil, errors.New("what follows hex: must be pairs of hexadecimal digits")
		}
	}
	if len(data) == 0 {
		return nil, errors.New("it cannot be empty, since every empty value would be taken for it")
	}
	p, numbers := &Placeholder{}, make([]string, len(data))
	for i, b := range data {
		p.bytes, numbers[i] = append(p.bytes, int8(b)), strconv.Itoa(int(int8(b)))
	}
	quoted := scalar.String(string(data)).JSON()
	p.texts = []string{"{" + quoted + ":" + quoted + "}", "[" + strings.Join(numbers, ",") + "]"}
	for _, text := range []string{string(data), base64.StdEncoding.EncodeToString(data), base64.URLEncoding.EncodeToString(data), hex.EncodeToString(data), nameUUID(data), p.texts[0]} {
		quoted := scalar.String(text).JSON() // A column may keep its values as JSON.
		p.texts = append(p.texts, text, quoted, "["+quoted+"]")
	}
	slices.Sort(p.texts)
	p.texts = slices.Compact(p.texts)
	return p, nil
}

// nameUUID is the UUID of version 3 that Java makes of some bytes.
func nameUUID(data []byte) string {
	id := md5.Sum(data)
	id[6], id[8] = id[6]&0x0f|0x30, id[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}

// IsText reports whether text is one of the placeholder's forms.
func (p *Placeholder) IsText(text []byte) bool {
	return len(text) >= len(p.bytes) && slices.ContainsFunc(p.texts, func(form string) bool { return string(text) == form })
}

// CanHold reports whether a leaf's type has room for any form of a placeholder.
func CanHold(leaf *schema.Node) bool {
	return leaf.Rep > 0 || leaf.Type.Kind == schema.String || leaf.Type.Kind == schema.Binary
}

// IsIn reports whether one row of a leaf that [CanHold] it is the placeholder.
func (p *Placeholder) IsIn(c *column.Column, row int) bool {
	first, end := c.Entries(row)
	if end-first == 1 && c.Offsets != nil && p.IsText(c.Bytes(first)) {
		return true
	}
	if end-first != len(p.bytes) || c.Leaf.Rep == 0 {
		return false
	}
	for i, b := range p.bytes {
		if c.IsNull(first+i) || !isNumber(c, first+i, int64(b)) {
			return false
		}
	}
	return true
}

// isNumber reports whether an entry was sent as n, whatever its logical type has made of that.
func isNumber(c *column.Column, entry int, n int64) bool {
	switch c.Leaf.Type.Kind {
	case schema.Boolean:
		return false
	case schema.Date, schema.Timestamp, schema.TimestampNTZ:
		return c.Words[entry] == n || c.Words[entry] == n*1000
	default:
		f, err := strconv.ParseFloat(strings.TrimPrefix(scalar.Text(c, entry), "00:00:00."), 64)
		return err == nil && f == float64(n)
	}
}
