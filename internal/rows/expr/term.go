package expr

import (
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/syntax"
)

var (
	booleanType   = schema.Type{Kind: schema.Boolean}
	integerType   = schema.Type{Kind: schema.Integer}
	longType      = schema.Type{Kind: schema.Long}
	doubleType    = schema.Type{Kind: schema.Double}
	dateType      = schema.Type{Kind: schema.Date}
	timestampType = schema.Type{Kind: schema.Timestamp}
	stringType    = schema.Type{Kind: schema.String}
	binaryType    = schema.Type{Kind: schema.Binary}
)

func isInteger(t schema.Type) bool { return t.Kind >= schema.Byte && t.Kind <= schema.Long }
func isExact(t schema.Type) bool   { return isInteger(t) || t.Kind == schema.Decimal }
func isText(t schema.Type) bool    { return t.Kind == schema.String || t.Kind == schema.Binary }

// place is where in the source something is written. Its methods make the terms that belong there.
type place struct {
	source *syntax.Scanner
	token  syntax.Token
}

func (at place) errorf(format string, args ...any) error {
	return at.source.Errorf(at.token, format, args...)
}

func (at place) refuse(format string, args ...any) { panic(mistake{at.errorf(format, args...)}) }

// term is a part of an expression, with its type. NULL and an unseen field have none, and take any.
type term struct {
	node
	place
	typ schema.Type
	// digits is how a literal number is written.
	digits string
	// interval is set, in place of a node and a type, for an interval.
	interval *interval
}

func (t term) isUntyped() bool { return t.value().typ.Kind == 0 }

// value refuses an interval, which is no value of a column.
func (t term) value() term {
	if t.interval != nil {
		t.refuse("an interval can only be added to a time, or subtracted from one")
	}
	return t
}

func (t term) isConstant() bool {
	_, ok := t.node.(*constant)
	return ok
}

func (t term) isNullConstant() bool { return t.isConstant() && t.constant().isNull(0) }

func (t term) constant() *vector { return &t.node.(*constant).vector }

// setting returns an argument that is prepared once, such as a pattern.
func (t term) setting(as schema.Type) *vector {
	t = t.coerce(as)
	if !t.isConstant() || t.isNullConstant() {
		t.refuse("this must be a constant, and not null")
	}
	return t.constant()
}

func (t term) text() string { return string(t.setting(stringType).bytes(0)) }

// describe names a term in a message, to be followed by its type.
func (t term) describe() string {
	if r, ok := t.node.(reference); ok {
		return `column "` + r.column.Path() + `"`
	}
	return "this"
}

func (at place) term(n node, t schema.Type) term { return term{node: n, place: at, typ: t} }

func (at place) null(t schema.Type) term { return at.term(&constant{vector{slots: []int32{null}}}, t) }

func (at place) word(word int64, t schema.Type) term {
	c := column.New(leafOf(t))
	c.AppendWord(word, 0)
	return at.term(&constant{vector{slots: []int32{0}, values: c}}, t)
}

func (at place) bytes(value string, t schema.Type) term {
	c := column.New(leafOf(t))
	c.AppendBytes([]byte(value), 0)
	return at.term(&constant{vector{slots: []int32{0}, values: c}}, t)
}

// fold is [place.term], but computes the node at once if all that it rests on is constant.
func (at place) fold(n node, t schema.Type, parts ...term) term {
	if slices.ContainsFunc(parts, func(part term) bool { return !part.isConstant() }) {
		return at.term(n, t)
	}
	s := newScope(nil, maxLength)
	v := n.eval(s, sequence(1))
	if err := s.failed[0]; err != nil {
		panic(mistake{err})
	}
	if s.room < 0 {
		at.refuse("this constant is longer than the limit of %d bytes", maxLength)
	}
	return at.term(&constant{v}, t)
}

func nodesOf(terms []term) []node {
	nodes := make([]node, len(terms))
	for i, t := range terms {
		nodes[i] = t.value().node
	}
	return nodes
}

// apply returns the result of a kernel, which is null if an argument is.
func (at place) apply(t schema.Type, k kernel, arguments ...term) term {
	return at.fold(&strict{nodesOf(arguments), at.loop(t, k)}, t, arguments...)
}

// applyToNulls is [place.apply] for a kernel that takes nulls.
func (at place) applyToNulls(t schema.Type, k kernel, arguments ...term) term {
	return at.fold(&lenient{nodesOf(arguments), at.loop(t, k)}, t, arguments...)
}

// shared lets body use t several times, at the cost of computing it once.
func (t term) shared(body func(term) term) term {
	switch t.value().node.(type) {
	case *constant, reference, *variable, unseen:
		return body(t)
	}
	v := &variable{typ: t.typ}
	result := body(t.term(v, t.typ))
	return result.term(&let{v, t.node, result.node}, result.typ)
}

// choose takes conditions and values by turns, and then may take a last value for the other rows.
func (at place) choose(terms ...term) term {
	var conditions, values []term
	for pair := range slices.Chunk(terms, 2) {
		values = append(values, pair[len(pair)-1])
		if len(pair) == 2 {
			conditions = append(conditions, pair[0].condition())
		}
	}
	return at.firstOf(conditions, values)
}

// firstOf is a [choice]. The values beyond the conditions have none.
func (at place) firstOf(conditions, values []term) term {
	values = unify(values)
	c := &choice{typ: values[0].typ}
	for i, value := range values {
		c.branches = append(c.branches, branch{then: value.node})
		if i < len(conditions) {
			c.branches[i].when = conditions[i].node
		}
	}
	return at.fold(c, c.typ, slices.Concat(conditions, values)...)
}

// unify casts terms to the narrowest type that holds them all.
func unify(terms []term) []term {
	var common schema.Type
	for _, t := range terms {
		wider, ok := widen(common, t.value().typ)
		if !ok {
			t.refuse("%s is %s, which does not go with %s; use CAST", t.describe(), t.typ, common)
		}
		common = wider
	}
	unified := make([]term, len(terms))
	for i, t := range terms {
		unified[i] = t.cast(common)
	}
	return unified
}

// widen follows the type precedence of Spark's ANSI mode.
func widen(a, b schema.Type) (_ schema.Type, ok bool) {
	if a.Kind > b.Kind {
		a, b = b, a
	}
	switch {
	case a.Kind == 0 || a.Equal(b), isInteger(a) && isInteger(b), scalar.IsTime(a) && b.Kind == schema.Timestamp, isText(a) && isText(b):
		return b, true
	case a.Kind == schema.Array && b.Kind == schema.Array:
		element, ok := widen(a.Fields[0].Type, b.Fields[0].Type)
		return schema.ArrayOf(element, true), ok
	case isExact(a) && isExact(b):
		a, b = asDecimal(a), asDecimal(b)
		whole := max(a.Precision-a.Scale, b.Precision-b.Scale)
		scale := min(max(a.Scale, b.Scale), schema.MaxDecimalDigits-whole)
		return decimalType(whole+scale, scale), true
	case isInteger(a) && b.Kind == schema.String:
		return longType, true
	case scalar.IsNumber(a):
		return doubleType, scalar.IsNumber(b) || b.Kind == schema.String
	case a.Kind == schema.Date && b.Kind == schema.TimestampNTZ:
		return b, true
	case scalar.IsTime(a) && scalar.IsTime(b):
		return timestampType, true
	default:
		return a, b.Kind == schema.String
	}
}

// coerce makes the casts that Spark makes unasked for the argument of a function.
func (t term) coerce(to schema.Type) term {
	from := t.typ
	ok := t.isUntyped() || from.Kind == to.Kind || from.Kind == schema.String ||
		to.Kind == schema.String && !from.IsNested() ||
		isInteger(from) && isInteger(to) || scalar.IsNumber(from) && to.IsFloating() || scalar.IsTime(from) && scalar.IsTime(to)
	if !ok {
		t.refuse("%s is %s, where %s is needed; use CAST", t.describe(), from, to)
	}
	return t.cast(to)
}
