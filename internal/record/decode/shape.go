package decode

import (
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// shape is what was seen at one position of the records.
type shape struct {
	tally
	members []*shape
	byName  map[string]*shape
	element *shape

	// A member has its first spelling, that as a [token], and its index among its siblings.
	name, token string
	position    int
	// seenIn is the last object that had this member, and touchedIn the last record that changed it.
	seenIn, touchedIn uint64
}

type tally struct {
	scalars, objects, arrays int
	ruledOut                 fit
}

func (s *shape) addMember(name string) *shape {
	if s.byName == nil {
		s.byName = map[string]*shape{}
	}
	member := &shape{name: name, token: token(name), position: len(s.members)}
	s.members, s.byName[schema.Fold(name)] = append(s.members, member), member
	return member
}

func (s *shape) keepMembers(n int) {
	for _, member := range s.members[n:] {
		delete(s.byName, schema.Fold(member.name))
	}
	s.members = slices.Delete(s.members, n, len(s.members))
}

func (s *shape) fields() (fields []schema.Field) {
	for _, member := range s.members {
		if t, ok := member.resolve(); ok {
			fields = append(fields, schema.Field{Name: schema.ColumnName(member.name), Type: t, Nullable: true})
		}
	}
	return fields
}

// resolve settles a mix of scalars, objects and arrays in favour of the commonest that has a type.
func (s *shape) resolve() (schema.Type, bool) {
	t, most := (^s.ruledOut).narrowest(), s.scalars
	if s.objects > most {
		if fields := s.fields(); len(fields) > 0 {
			t, most = schema.Type{Kind: schema.Struct, Fields: fields}, s.objects
		}
	}
	if s.arrays > most {
		if element, ok := s.element.resolve(); ok {
			t, most = schema.ArrayOf(element, true), s.arrays
		}
	}
	return t, most > 0
}

// fit is a set of scalar types that hold a value. A string always does.
type fit uint8

const (
	fitsBoolean fit = 1 << iota
	fitsLong
	fitsDouble
	fitsDecimal
	fitsDate
	fitsTimestamp
)

// fitQuoted takes a string as it was meant: "12" is not a number.
func fitQuoted(text []byte, times *timeParser) fit {
	if _, err := parseDate(text); err == nil {
		return fitsDate
	}
	if _, _, err := times.parse(text); err == nil {
		return fitsTimestamp
	}
	return 0
}

// fitBare may leave out what is ruled out already, because long numbers are slow to try as doubles.
func fitBare(text []byte, ruledOut fit) (fits fit) {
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

func (f fit) narrowest() schema.Type {
	switch {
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
