package decode

import (
	"fmt"

	"github.com/qbeast-ingest/qbeast-ingest/internal/schema"
)

// Limits on an inferred schema.
const (
	maxNesting = 64
	maxFields  = 1000
)

// JSONInference finds the narrowest schema that holds the records it is shown.
// The zero value has seen none.
type JSONInference struct {
	scanner
	times  timeParser
	root   shape
	fields int
}

// fit is the set of scalar types that hold every value seen. A string always does.
type fit uint8

const (
	fitsBoolean fit = 1 << iota
	fitsLong
	fitsDouble
	fitsDecimal
	fitsTimestamp
)

// shape is what was seen at one position of the records.
type shape struct {
	name                     string
	scalars, objects, arrays int
	ruledOut                 fit
	members                  []*shape
	byName                   map[string]*shape
	element                  *shape
}

// Observe takes a JSON record into account. One that it refuses leaves no trace
// unless it broke a limit, and will be refused by the decoder too.
func (in *JSONInference) Observe(record []byte) error {
	// The first walk only checks the syntax, so that half a record gives no column a type.
	for _, into := range [...]*shape{nil, &in.root} {
		if in.reset(record); in.peek() != '{' {
			return errNotObject
		}
		if err := in.value(into, 0); err != nil {
			return err
		}
		if err := in.end(); err != nil {
			return err
		}
	}
	return nil
}

func (in *JSONInference) value(s *shape, depth int) error {
	c := in.peek()
	switch {
	case c == 'n' && in.skip("null"):
		return nil
	case c != '{' && c != '[':
		text, err := in.scalar()
		if err == nil && s != nil {
			s.scalars++
			s.ruledOut |= ^in.fit(text, c == '"')
		}
		return err
	case depth > maxNesting:
		return fmt.Errorf("the record is nested more than %d deep", maxNesting)
	case c == '{':
		return in.object(s, depth)
	default:
		return in.array(s, depth)
	}
}

func (in *JSONInference) object(s *shape, depth int) error {
	if s != nil {
		s.objects++
	}
	for i, more := 0, in.enter('}'); more; i++ {
		name, err := in.key()
		if err != nil {
			return err
		}
		member, err := in.member(s, name, i)
		if err != nil {
			return err
		}
		if err := in.value(member, depth+1); err != nil {
			return err
		}
		if more, err = in.next('}'); err != nil {
			return err
		}
	}
	return nil
}

func (in *JSONInference) member(s *shape, name []byte, position int) (*shape, error) {
	if s == nil {
		return nil, nil
	}
	if position < len(s.members) && s.members[position].name == string(name) {
		return s.members[position], nil
	}
	folded := schema.Fold(string(name))
	if member := s.byName[folded]; member != nil {
		return member, nil
	}
	if in.fields == maxFields {
		return nil, fmt.Errorf("field %s is past the limit of %d columns", excerpt(name), maxFields)
	}
	in.fields++
	member := &shape{name: string(name)}
	if s.byName == nil {
		s.byName = map[string]*shape{}
	}
	s.members, s.byName[folded] = append(s.members, member), member
	return member, nil
}

func (in *JSONInference) array(s *shape, depth int) (err error) {
	var element *shape
	if s != nil {
		if s.arrays++; s.element == nil {
			s.element = &shape{}
		}
		element = s.element
	}
	for more := in.enter(']'); more && err == nil; {
		if err = in.value(element, depth+1); err == nil {
			more, err = in.next(']')
		}
	}
	return err
}

// fit returns the types that hold a value as it was written: "12" stays a string.
func (in *JSONInference) fit(text []byte, quoted bool) (fits fit) {
	if quoted {
		if _, zoned, err := in.times.parse(text); err == nil && zoned {
			return fitsTimestamp
		}
		return 0
	}
	n, ok := parseNumeral(text)
	switch {
	case !ok:
		return fitsBoolean
	case n.integral && len(n.whole) <= 15:
		return fitsLong | fitsDouble | fitsDecimal
	case n.integral && len(n.whole) <= schema.MaxDecimalDigits:
		fits = fitsDecimal
		if _, err := parseInteger(text, 64); err == nil {
			fits |= fitsLong
		}
	}
	if _, err := parseFloat(text, 64); err == nil {
		fits |= fitsDouble
	}
	return fits
}

// Schema returns the schema so far, with columns in the order first seen. A
// field that never had a value has no column.
func (in *JSONInference) Schema() (*schema.Schema, error) {
	fields := in.root.fields()
	if len(fields) == 0 {
		return nil, ErrNoColumns
	}
	return schema.New(fields)
}

func (s *shape) fields() (fields []schema.Field) {
	for _, member := range s.members {
		if t, ok := member.resolve(); ok && member.name != "" {
			fields = append(fields, schema.Field{Name: schema.ColumnName(member.name), Type: t, Nullable: true})
		}
	}
	return fields
}

// resolve settles a mix of objects, arrays and scalars in favour of the commonest.
func (s *shape) resolve() (schema.Type, bool) {
	switch {
	case s.objects > s.scalars && s.objects >= s.arrays:
		if fields := s.fields(); len(fields) > 0 {
			return schema.Type{Kind: schema.Struct, Fields: fields}, true
		}
	case s.arrays > s.scalars:
		if element, ok := s.element.resolve(); ok {
			return schema.ArrayOf(element, true), true
		}
	}
	return (^s.ruledOut).narrowest(), s.scalars > 0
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
	case f&fitsTimestamp != 0:
		return schema.Type{Kind: schema.Timestamp}
	default:
		return schema.Type{Kind: schema.String}
	}
}
