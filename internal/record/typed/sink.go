package typed

import (
	"strconv"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/literal"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Sink adds the values of one record at a time to a batch, exactly or not at
// all. Each method takes the repetition level of its value.
type Sink struct {
	options decode.Options
	batch   *column.Batch

	// A record's size bounds neither its row nor the work of reading it: an element can take
	// no bytes, and fill a thousand columns. So room is the bytes that the row may still
	// take, and valuesLeft how many more values may be read, with or without a column.
	room             int
	valuesLeft       int64
	ignored, untyped int

	parser       *literal.Parser
	text, digits []byte
	keys         column.KeySet
	// single holds one value on its way into JSON text.
	single *column.Batch
}

func (s *Sink) column(t *Target) *column.Column { return s.batch.Columns[t.leaf] }

// Null adds a null.
func (s *Sink) Null(t *Target, rep uint8) error {
	if t.node == nil {
		s.untyped++
		return nil
	}
	return s.null(t.node, rep)
}

func (s *Sink) null(n *schema.Node, rep uint8) error {
	if !n.Nullable {
		return &decode.Error{Field: n.Path(), Reason: errNull}
	}
	s.batch.AppendNull(n, n.Def-1, rep)
	return nil
}

// Expect refuses a struct, array or map whose column is of another kind.
func (s *Sink) Expect(t *Target) error {
	if t.node != nil && t.kind != t.field.Kind {
		return t.wrongKind()
	}
	return nil
}

// Struct starts a struct, each field of which the caller must then add.
func (s *Sink) Struct(t *Target, rep uint8) error {
	if err := s.Expect(t); err != nil {
		return err
	}
	for _, absent := range t.absent {
		if absent.fallback != nil {
			s.room -= absent.fallback.AppendTo(s.batch.Columns[absent.node.FirstLeaf])
		} else if err := s.null(absent.node, rep); err != nil {
			return err
		}
	}
	return nil
}

// Branch starts a union, the chosen field of which the caller must then add.
func (s *Sink) Branch(t *Target, chosen int, rep uint8) error {
	if t.shared {
		return nil
	}
	for i, child := range t.Children {
		if i != chosen && child.node != nil {
			if err := s.null(child.node, rep); err != nil {
				return err
			}
		}
	}
	return s.Struct(t, rep)
}

// CheckRoom refuses the record if its row could not take size more bytes.
func (s *Sink) CheckRoom(size int) error {
	if size > s.room {
		return s.options.RowTooLarge()
	}
	return nil
}

// Elements admits count more elements of an array or map that has had some before, ahead of reading any.
func (s *Sink) Elements(t *Target, before int, count int64) error {
	if err := s.Expect(t); err != nil {
		return err
	}
	entries := int(min(count, s.valuesLeft+1))
	if before == 0 { // The first element takes the entries that a null would.
		entries--
	}
	s.room -= entries * t.entrySize
	if err := s.CheckRoom(0); err != nil {
		return err
	}
	cost := max(t.cost-1, 1)
	if count > s.valuesLeft || count*cost > s.valuesLeft {
		return s.tooManyValues(t)
	}
	s.valuesLeft -= count * cost
	return nil
}

// End ends an array or map that had count elements.
func (s *Sink) End(t *Target, count int, rep uint8) error {
	switch {
	case t.node == nil && count == 0:
		s.untyped++
	case t.node == nil:
	case t.kind != t.field.Kind:
		return t.wrongKind()
	case count == 0:
		s.batch.AppendNull(t.node, t.node.Def, rep)
	case t.kind == schema.Map && s.keys.Repeats(s.column(t), s.column(t).Len()-count):
		return t.Refuse("the map has a key twice")
	}
	return nil
}

// Nest admits a value that is depth levels deep inside one field.
func (s *Sink) Nest(t *Target, depth int) error {
	if depth > s.options.MaxNesting {
		return &decode.Error{Field: t.path(), Reason: tooDeep(s.options.MaxNesting)}
	}
	return nil
}

// Unknown reports a field of t that the writer's own schema does not declare.
// No new column could take it, so its error does not wrap [decode.ErrNoColumn].
func (s *Sink) Unknown(t *Target, number int) error {
	if !s.options.IgnoreUnknown {
		return &decode.Error{Field: t.path(), Reason: errUndeclared, Excerpt: "number " + strconv.Itoa(number)}
	}
	s.ignored++
	return nil
}

// withoutColumn reports a value that has no column.
func (s *Sink) withoutColumn(t *Target) error {
	switch {
	case s.options.IgnoreUnknown || t.dropped:
		s.ignored++
		return nil
	case s.options.NoTimestampNTZ && t.field.Kind == schema.TimestampNTZ && t.field.meaning.kind == 0:
		return valueError{&decode.Error{Field: t.path(), Reason: errNoNTZ}, t}
	default:
		return valueError{&decode.Error{Field: t.path(), Reason: decode.ErrNoColumn}, t}
	}
}
