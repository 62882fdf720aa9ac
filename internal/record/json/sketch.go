package json

import (
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/literal"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// sketch is what was seen at one position of the records.
type sketch struct {
	tally
	rule    *decode.Rule
	members []*sketch
	byName  map[string]*sketch
	guesses guesses[sketch]
	element *sketch

	// A member has its first spelling, that as a [token], and its index among its siblings.
	name, token string
	position    int
	// seenIn is the last object that had this member, and touchedIn the last record that changed it.
	seenIn, touchedIn uint64
}

type tally struct {
	scalars, objects, arrays int
	ruledOut                 literal.Types
}

func (s *sketch) addMember(name string) *sketch {
	if s.byName == nil {
		s.byName = map[string]*sketch{}
	}
	member := &sketch{rule: s.rule.Child(name), name: name, token: token(name), position: len(s.members)}
	s.members, s.byName[schema.Fold(name)] = append(s.members, member), member
	return member
}

func (s *sketch) keepMembers(n int) {
	for _, member := range s.members[n:] {
		delete(s.byName, schema.Fold(member.name))
		s.guesses = nil
	}
	s.members = slices.Delete(s.members, n, len(s.members))
}

func (s *sketch) fields() (fields []schema.Field) {
	for _, member := range s.members {
		if t, ok := member.resolve(); ok {
			fields = append(fields, schema.Field{Name: schema.ColumnName(member.name), Type: t, Nullable: true})
		}
	}
	return fields
}

// resolve settles a mix of scalars, objects and arrays in favour of the commonest that has a type.
func (s *sketch) resolve() (schema.Type, bool) {
	if s.rule.IsDeclared() {
		return s.rule.Type, s.scalars > 0
	}
	t, most := (^s.ruledOut).Narrowest(), s.scalars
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
