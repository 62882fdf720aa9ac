package literal

import "github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"

// Types is a set of primitive types that hold a value. A string always does.
type Types uint8

const (
	fitsBoolean Types = 1 << iota
	fitsLong
	fitsDouble
	fitsDecimal
	fitsDate
	fitsTimestamp
	// isInfinity is left in a set only by words that may as well be plain text.
	isInfinity
)

// TypesOfString returns those to infer for text that was sent as a string, so "12" is not a number.
func (p *Parser) TypesOfString(text []byte) Types {
	if _, err := parseDate(text); err == nil {
		return fitsDate
	}
	if _, _, err := p.times.parse(text); err == nil {
		return fitsTimestamp
	}
	if p.Infinities && (string(text) == "infinity" || string(text) == "-infinity") {
		return fitsTimestamp | fitsDate | isInfinity
	}
	return 0
}

// TypesOfBare returns those to infer for a number or a boolean. It may leave out
// what is ruled out already, because long numbers are slow to try as doubles.
func TypesOfBare(text []byte, ruledOut Types) (fits Types) {
	const exactDigits = 15 // A double holds any number with this many.
	n, ok := parseNumeral(text)
	switch {
	case !ok:
		return fitsBoolean
	case n.integral && len(n.whole) <= exactDigits:
		return fitsLong | fitsDouble | fitsDecimal
	case n.exponent == 0 && len(n.whole)+len(n.fraction) <= exactDigits:
		return fitsDouble
	case n.integral && len(n.whole) <= schema.MaxDecimalDigits:
		fits = fitsDecimal
		if _, err := parseInteger(text, 64); err == nil {
			fits |= fitsLong
		}
	}
	if ruledOut&fitsDouble == 0 {
		if _, err := parseFloat(text, 64); err == nil {
			fits |= fitsDouble
		}
	}
	return fits
}

// Narrowest returns the type to choose among those of the set.
func (f Types) Narrowest() schema.Type {
	switch {
	case f&isInfinity != 0:
		return schema.Type{Kind: schema.String}
	case f&fitsBoolean != 0:
		return schema.Type{Kind: schema.Boolean}
	case f&fitsLong != 0:
		return schema.Type{Kind: schema.Long}
	case f&fitsDecimal != 0:
		return schema.Type{Kind: schema.Decimal, Precision: schema.MaxDecimalDigits}
	case f&fitsDouble != 0:
		return schema.Type{Kind: schema.Double}
	case f&fitsDate != 0:
		return schema.Type{Kind: schema.Date}
	case f&fitsTimestamp != 0:
		return schema.Type{Kind: schema.Timestamp}
	default:
		return schema.Type{Kind: schema.String}
	}
}
