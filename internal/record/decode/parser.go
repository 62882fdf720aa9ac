package decode

import (
	"errors"
	"regexp"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

var belowMicrosecond = regexp.MustCompile(`[.,]\d{6}0*[1-9]`)

// Parser reads single values as a decoder does.
type Parser struct{ scalars scalars }

// NewParser returns one that is not safe for concurrent use.
func NewParser(o Options) *Parser {
	return &Parser{scalars{zone: o.WithDefaults().TimeZone, epochUnit: o.EpochUnit}}
}

// Append adds the value that text spells to a column, or returns an [*Error].
// Unlike a decoder, it keeps every digit of a time too.
func (p *Parser) Append(c *column.Column, text []byte, rep uint8) error {
	if kind := c.Leaf.Type.Kind; (kind == schema.Timestamp || kind == schema.TimestampNTZ) && p.isTooFine(text) {
		return misfit(c.Leaf, text, errors.New("it is finer than a microsecond"))
	}
	return p.scalars.append(c, text, rep)
}

// AppendFloored is [Parser.Append], but takes a time back to a whole microsecond.
func (p *Parser) AppendFloored(c *column.Column, text []byte, rep uint8) error {
	return p.scalars.append(c, text, rep)
}

func (p *Parser) isTooFine(text []byte) bool {
	if n, ok := parseNumeral(text); ok && p.scalars.epochUnit != 0 {
		_, lost := n.truncated(microsDigits[p.scalars.epochUnit])
		return lost
	}
	return belowMicrosecond.Match(text)
}

// Rounded returns the error for a value that a column's type holds only roughly.
func Rounded(n *schema.Node, text []byte) error { return misfit(n, text, errRounded) }
