package json

import (
	"cmp"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/literal"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// inference reads each record once. Its decoder checks the fields that the
// base has, and hands it the others, which it tallies in sketches. A journal of
// the sketches that a record touched lets it take that record back.
type inference struct {
	*decoder
	base *schema.Schema
	// added has the new members of each struct of the base, and top those of a record without a base.
	added map[*field]*sketch
	top   sketch

	size
	// record numbers the records observed so far.
	record  uint64
	journal []change
	// widthError is that of the records that would add too many columns.
	widthError error
}

// size counts the sketches that have a name, and the columns of the base and the sketches together.
type size struct{ named, columns int }

// change is a sketch as it was before the record at hand.
type change struct {
	sketch  *sketch
	tally   tally
	members int
}

func newInference(o decode.Options, base *schema.Schema) *inference {
	in := &inference{decoder: newDecoder(o.Uncounted(), base), base: base, added: map[*field]*sketch{}}
	in.top.rule, in.options.RescueUnknown = o.Rules, false
	if base != nil {
		in.batch, in.columns, in.unknown = column.NewBatch(base), len(base.Leaves), in.newMember
	}
	return in
}

func (in *inference) Observe(_ string, record []byte) error {
	err := in.observeOrUndo(record)
	if in.options.RescuesFrom(err) && in.base != nil { // The record will land, so its new fields count.
		if kept, rescued, _ := in.split(in.base, record); len(rescued) > 0 {
			return in.observeOrUndo(kept)
		}
	}
	return err
}

func (in *inference) observeOrUndo(record []byte) error {
	in.record++
	in.journal = in.journal[:0]
	before := in.size
	err := in.observe(record)
	if err == nil && in.columns > before.columns {
		err = in.checkRowSize(record)
	}
	if err != nil {
		in.size = before
		for _, c := range in.journal {
			c.sketch.tally = c.tally
			c.sketch.keepMembers(c.members)
		}
	}
	return err
}

func (in *inference) observe(record []byte) error {
	if in.base != nil {
		defer in.batch.Undo(0)
		return in.Decode(in.batch, "", record)
	}
	if err := in.begin(record); err != nil {
		return err
	}
	return in.finish(in.observeValue(&in.top, 0))
}

// surelyFits reports whether no record of that length has too large a row.
func (in *inference) surelyFits(length int) bool {
	// An element takes two bytes of the record or more, and less than this in each column.
	const maxEntrySize = 32
	return length/2*in.columns*maxEntrySize <= in.options.MaxRowBytes
}

// checkRowSize refuses a record whose row is too large under the columns that it has just added.
func (in *inference) checkRowSize(record []byte) error {
	if in.surelyFits(len(record)) {
		return nil
	}
	s, err := in.Schema()
	if err != nil {
		return &decode.Error{Reason: err}
	}
	trial := newDecoder(in.options, s)
	err = trial.Decode(column.NewBatch(s), "", record)
	if trial.room < 0 {
		return err
	}
	return nil // Any other fault may pass once later records have had a say in the types.
}

// touch must come before any change to s.
func (in *inference) touch(s *sketch) {
	if s.touchedIn != in.record {
		s.touchedIn = in.record
		in.journal = append(in.journal, change{s, s.tally, len(s.members)})
	}
}

// observeValue tallies the value at hand, which is inside depth objects and arrays.
func (in *inference) observeValue(s *sketch, depth int) error {
	c := in.peek()
	if c == 'n' && in.skip("null") {
		return nil
	}
	in.touch(s)
	switch {
	case s.rule.IsDeclared():
		_, err := in.skipValue(depth)
		return cmp.Or(err, in.countScalar(s))
	case c != '{' && c != '[':
		return in.observeScalar(s, c == '"')
	case depth >= in.maxNesting:
		return in.tooDeep()
	case c == '{':
		return in.observeObject(s, depth+1)
	default:
		return in.observeArray(s, depth+1)
	}
}

func (in *inference) countScalar(s *sketch) error {
	s.scalars++
	if s.scalars == 1 {
		in.columns++
		if in.columns > in.options.MaxColumns {
			return in.tooWide()
		}
	}
	return nil
}

func (in *inference) observeScalar(s *sketch, quoted bool) error {
	text, err := in.scalar()
	if err != nil {
		return err
	}
	if err := in.countScalar(s); err != nil {
		return err
	}
	switch {
	case ^s.ruledOut == 0: // Only a string is left.
	case quoted:
		s.ruledOut |= ^in.parser.TypesOfString(text)
	default:
		s.ruledOut |= ^literal.TypesOfBare(text, s.ruledOut)
	}
	return nil
}

func (in *inference) observeArray(s *sketch, depth int) (err error) {
	s.arrays++
	if s.element == nil {
		s.element = &sketch{rule: s.rule.Element()}
	}
	for more := in.enter(']'); more && err == nil; {
		err = in.observeValue(s.element, depth)
		if err == nil {
			more, err = in.next(']')
		}
	}
	return err
}

func (in *inference) observeObject(s *sketch, depth int) (err error) {
	s.objects++
	in.objects++
	object, expected := in.objects, 0
	for more := in.enter('}'); more; {
		var member *sketch
		in.peek()
		if expected < len(s.members) && in.skip(s.members[expected].token) {
			member = s.members[expected]
		} else if guess := s.guesses.at(&in.scanner, len(s.members)); *guess != nil && in.skip((*guess).token) {
			member = *guess
		} else {
			key, err := in.key()
			if err != nil {
				return err
			}
			in.setName(key)
			member, err = in.memberOf(s, depth)
			if err != nil {
				return err
			}
			*guess = member
		}
		if member != nil {
			expected = member.position + 1
			if err := in.observeMember(member, object, depth); err != nil {
				return err
			}
		}
		more, err = in.next('}')
		if err != nil {
			return err
		}
	}
	return nil
}

func (in *inference) observeMember(member *sketch, object uint64, depth int) error {
	if member.seenIn == object {
		return &decode.Error{Reason: errSameColumn, Excerpt: decode.Excerpt([]byte(member.name))}
	}
	member.seenIn = object
	return in.observeValue(member, depth)
}

// newMember takes a field that a struct of the base has no column for.
func (in *inference) newMember(parent *field, object uint64) error {
	s := in.added[parent]
	if s == nil {
		s = &sketch{rule: parent.rule}
		in.added[parent] = s
	}
	in.touch(s)
	member, err := in.memberOf(s, parent.depth+1)
	if member == nil {
		return err
	}
	return in.observeMember(member, object, parent.depth+1)
}

// memberOf returns the sketch for the name just read, or steps over its value and returns nil.
func (in *inference) memberOf(s *sketch, depth int) (*sketch, error) {
	if member := s.byName[string(in.folded)]; member != nil {
		return member, nil
	}
	if s.rule.HasChildren() && s.rule.Child(string(in.name)).IsSkipped() {
		_, err := in.skipValue(depth)
		return nil, err
	}
	// A field without a value gets a sketch only to keep its place among the
	// columns, so there is no need to let such fields fill the memory.
	if len(in.name) == 0 || in.named >= in.options.MaxColumns {
		start := in.pos
		if hasValue, err := in.skipValue(depth); err != nil || !hasValue {
			return nil, err
		}
		if len(in.name) == 0 {
			return nil, &decode.Error{Reason: errNameless}
		}
		in.pos = start
	}
	in.named++
	return s.addMember(string(in.name)), nil
}

// Schema has new columns in the order first seen. A field that never had a value has none.
func (in *inference) Schema() (*schema.Schema, error) {
	if in.base == nil {
		fields := in.top.fields()
		if len(fields) == 0 {
			return nil, decode.ErrNoColumns
		}
		return schema.New(fields)
	}
	if in.columns == len(in.base.Leaves) {
		return in.base, nil
	}
	return schema.New(in.extended(in.root))
}

// extended returns the fields of f's type, with all that was added under it.
func (in *inference) extended(f *field) []schema.Field {
	fields := slices.Clone(f.Type.Fields)
	for i, child := range f.children {
		fields[i].Type.Fields = in.extended(child)
	}
	if s := in.added[f]; s != nil {
		fields = append(fields, s.fields()...)
	}
	return fields
}
