package expr

import (
	"cmp"
	"math/big"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// relation is the outcomes of a comparison that make it true.
type relation uint8

const (
	less relation = 1 << iota
	equal
	greater
)

var relations = map[string]relation{
	"=": equal, "==": equal, "!=": less | greater, "<>": less | greater,
	"<": less, "<=": less | equal, ">": greater, ">=": greater | equal,
}

func (r relation) holds(order int) bool { return r>>(order+1)&1 == 1 }

// mirrored is the relation with its operands swapped.
func (r relation) mirrored() relation { return r&equal | r&less<<2 | r&greater>>2 }

// condition refuses a term that is not a boolean. It turns a bare column into a test, which can skip files.
func (t term) condition() term {
	if !t.isUntyped() && t.typ.Kind != schema.Boolean {
		t.refuse("expected a comparison or another condition, and %s is %s", t.describe(), t.typ)
	}
	if columnOf(t.node) != nil {
		return t.among(equal, scalar.Key{Word: 1})
	}
	return t.cast(booleanType)
}

func and(parts ...term) term { return connect(no, parts) }
func or(parts ...term) term  { return connect(yes, parts) }

func connect(decisive int32, parts []term) term {
	if len(parts) == 1 {
		return parts[0]
	}
	j := &junction{decisive: decisive}
	for _, part := range parts {
		j.parts = append(j.parts, part.condition().node)
	}
	return parts[0].fold(j, booleanType, parts...)
}

// not pushes the negation down to the tests: NOT x < 5 becomes x >= 5, which skips files just as well.
func (t term) not() term {
	switch n := t.condition().node.(type) {
	case *membership:
		return t.term(n.complement(), booleanType)
	case *nullTest:
		return t.term(newNullTest(n.operand, !n.Null), booleanType)
	case *junction:
		opposite := &junction{decisive: yes - n.decisive}
		for _, part := range n.parts {
			opposite.parts = append(opposite.parts, t.term(part, booleanType).not().node)
		}
		return t.term(opposite, booleanType)
	default:
		return t.among(equal, scalar.Key{})
	}
}

func (t term) isNull() term { return t.fold(newNullTest(t.value().node, true), booleanType, t) }

// isSame is <=>, for which null equals null and nothing else.
func isSame(left, right term) term {
	return left.shared(func(left term) term {
		return right.shared(func(right term) term {
			return or(and(left.isNull(), right.isNull()), and(left.isNull().not(), right.isNull().not(), compare(left, equal, right)))
		})
	})
}

// in gathers the list's constants in one test, so that a long list costs a search and not a pass for each.
func (t term) in(list []term) term {
	return t.shared(func(t term) term {
		var parts []term
		var keys []scalar.Key
		for _, item := range list {
			if key, ok := item.keyAmong(t); ok {
				keys = append(keys, key)
			} else {
				parts = append(parts, compare(t, equal, item))
			}
		}
		if keys != nil {
			parts = append([]term{t.among(equal, keys...)}, parts...)
		}
		return or(parts...)
	})
}

func compare(left term, r relation, right term) term {
	if left.isUntyped() || right.isUntyped() || left.isNullConstant() || right.isNullConstant() {
		if left.isNullConstant() || right.isNullConstant() {
			return left.null(booleanType)
		}
		return left.term(unseen{}, booleanType)
	}
	if left.isConstant() && (!right.isConstant() || left.typ.Kind == schema.String && right.typ.Kind != schema.String) {
		left, r, right = right, r.mirrored(), left
	}
	if key, ok := right.keyAmong(left); ok {
		return left.among(r, key)
	}
	a, b := left.typ, right.typ
	common, ok := widen(a, b)
	switch {
	case !ok || a.IsNested() || isText(a) != isText(b):
		right.refuse("%s is %s, and cannot be compared with this %s; %s", left.describe(), a, b, advice(a))
	case common.Kind == schema.Decimal && (a.Scale != b.Scale || a.IsWide() != b.IsWide()):
		scale := max(a.Scale, b.Scale) // No decimal type may hold both.
		return left.apply(booleanType, func(c *cursor) error {
			return c.putBool(r.holds(rescale(c.unscaled(0), a.Scale, scale).Cmp(rescale(c.unscaled(1), b.Scale, scale))))
		}, left, right)
	case !scalar.IsNumber(common):
		left, right = left.cast(common), right.cast(common)
	}
	return left.derive(booleanType, func(_ *scope, rows []int32, in []vector) vector {
		truths, x, y := make([]int32, len(rows)), &in[0], &in[1]
		for i := range truths {
			var order int
			if common.IsFloating() {
				order = cmp.Compare(x.floatOrder(i), y.floatOrder(i))
			} else {
				order = x.key(i).Compare(y.key(i))
			}
			truths[i] = int32(r >> (order + 1) & 1)
		}
		return vector{slots: truths, values: truthValues}
	}, left, right)
}

// floatOrder returns the place of any number among the doubles.
func (v *vector) floatOrder(i int) int64 {
	return scalar.FloatOrder(column.FloatWord(scalar.Number(v.values, int(v.slots[i]))))
}

// keyAmong returns the exact place of a constant among the values of other. As in Spark, a string may spell a value of any type.
func (t term) keyAmong(other term) (_ scalar.Key, ok bool) {
	if !t.isConstant() || t.isNullConstant() || other.isUntyped() {
		return scalar.Key{}, false
	}
	spelt := t.typ.Kind == schema.String
	switch of := other.typ; {
	case isExact(of):
		if number, ok := t.rational(); ok {
			return scalar.Exact(number, of), true
		}
	case of.IsFloating() && (spelt || scalar.IsNumber(t.typ)):
		return t.keyAs(doubleType)
	case of.Kind == schema.Date && (spelt || scalar.IsTime(t.typ)):
		key, ok := t.keyAs(timestampType)
		return scalar.Exact(big.NewRat(key.Word, scalar.MicrosPerDay), of), ok
	case scalar.IsTime(of) && (spelt || scalar.IsTime(t.typ)):
		return t.keyAs(timestampType)
	case isText(of) && isText(t.typ):
		return t.constant().key(0), true
	case of.Kind == schema.Boolean && (spelt || t.typ.Kind == schema.Boolean):
		return t.keyAs(of)
	}
	return scalar.Key{}, false
}

func (t term) keyAs(to schema.Type) (_ scalar.Key, ok bool) {
	t = t.tryCast(to)
	if t.isNullConstant() {
		return scalar.Key{}, false
	}
	return t.constant().key(0), true
}

// rational returns the number that a constant is or spells. A computed double has none, since Spark compares with it as a double.
func (t term) rational() (_ *big.Rat, ok bool) {
	switch v := t.constant(); {
	case isExact(t.typ):
		return new(big.Rat).SetFrac(v.values.Unscaled(int(v.slots[0])), powerOfTen(t.typ.Scale)), true
	case t.typ.Kind == schema.String:
		return parseRational(string(trimSpace(v.bytes(0))))
	default:
		return parseRational(t.digits)
	}
}

// parseRational refuses Go's other notations, and what would take long to multiply out.
func parseRational(text string) (_ *big.Rat, ok bool) {
	const maxDigits = 1000
	_, exponent, _ := strings.Cut(strings.ToLower(text), "e")
	if strings.Trim(text, "0123456789.eE+-") != "" || len(exponent) > len("+308") || len(text) > maxDigits {
		return nil, false
	}
	return new(big.Rat).SetString(text)
}

func advice(t schema.Type) string {
	switch {
	case scalar.IsNumber(t):
		return "give a number"
	case scalar.IsTime(t):
		return "give DATE '2026-01-31' or TIMESTAMP '2026-01-31 23:59:00'"
	case t.Kind == schema.Boolean:
		return "give TRUE or FALSE"
	case t.IsNested():
		return "only IS NULL and IS NOT NULL apply to it as a whole"
	default:
		return "give a string in quotes, or use CAST"
	}
}

// extreme is least or greatest, which pass over nulls.
func extreme(r relation) func(call) term {
	return func(f call) term {
		arguments := unify(f.arguments)
		if first := arguments[0]; first.isUntyped() {
			return first
		} else if first.typ.IsNested() {
			first.refuse("values of %s have no order", first.typ)
		}
		return f.applyToNulls(arguments[0].typ, func(c *cursor) error {
			best := -1
			for arg := range c.in {
				if !c.in[arg].isNull(c.i) && (best < 0 || r.holds(c.key(arg).Compare(c.key(best)))) {
					best = arg
				}
			}
			if best < 0 {
				return errNull
			}
			return c.putCopy(best)
		}, arguments...)
	}
}
