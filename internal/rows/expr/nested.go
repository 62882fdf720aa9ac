package expr

import (
	"errors"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

func (at place) derive(t schema.Type, compute func(*scope, []int32, []vector) vector, arguments ...term) term {
	return at.fold(&strict{nodesOf(arguments), compute}, t, arguments...)
}

func (at place) fieldOf(t term, field int) term {
	return at.derive(t.typ.Fields[field].Type, func(_ *scope, _ []int32, in []vector) vector { return in[0].children[field].take(in[0].slots) }, t)
}

// elementType refuses what is not an array.
func (t term) elementType() schema.Type {
	if t.isUntyped() {
		return t.typ
	}
	if t.typ.Kind != schema.Array {
		t.refuse("%s is %s, where an array is needed", t.describe(), t.typ)
	}
	return t.typ.Fields[0].Type
}

// The ways to number elements. From one, a negative index counts from the end.
const (
	fromZero = iota
	fromOne
)

var (
	errNoElement = errors.New("the array has no element at this index; get and try_element_at give null instead")
	errIndexZero = errors.New("the first has the number 1, not 0")
)

func (at place) element(array, index term, origin int64, f onFailure) term {
	return at.derive(array.elementType(), func(s *scope, rows []int32, in []vector) vector {
		entries, failure := repeat(null, len(rows)), locator{place: at}
		for i, row := range rows {
			e, index := in[0].extent(i), in[1].word(i)
			length, offset := int64(e.end-e.first), index-origin
			if origin == fromOne && index < 0 {
				offset = length + index
			}
			switch {
			case offset >= 0 && offset < length:
				entries[i] = e.first + int32(offset)
			case origin == fromOne && index == 0:
				s.fail(row, failure.locate(errIndexZero))
			case f == failing:
				s.fail(row, failure.locate(errNoElement))
			}
		}
		return in[0].children[0].take(entries)
	}, array, index.coerce(longType))
}

func (at place) lookUp(m, key term) term {
	keyType := m.typ.Fields[0].Type
	if keyType.IsNested() {
		m.refuse("keys of type %s cannot be looked up", keyType)
	} else if isInteger(keyType) {
		keyType = longType
	}
	return at.derive(m.typ.Fields[1].Type, func(_ *scope, rows []int32, in []vector) vector {
		entries, keys := repeat(null, len(rows)), &in[0].children[0]
		for i := range rows {
			e, wanted := in[0].extent(i), in[1].key(i)
			for entry := e.first; entry < e.end && entries[i] == null; entry++ {
				if keys.key(int(entry)).Compare(wanted) == 0 {
					entries[i] = entry
				}
			}
		}
		return in[0].children[1].take(entries)
	}, m, key.coerce(keyType))
}

func elementAt(onFailure onFailure) func(call) term {
	return func(f call) term {
		if f.arguments[0].typ.Kind == schema.Map {
			return f.lookUp(f.arguments[0], f.arguments[1])
		}
		return f.element(f.arguments[0], f.arguments[1], fromOne, onFailure)
	}
}

func size(f call) term {
	if t := f.arguments[0]; !t.typ.IsRepeated() && !t.isUntyped() {
		t.refuse("%s is %s, where an array or a map is needed", t.describe(), t.typ)
	}
	return f.apply(integerType, func(c *cursor) error {
		e := c.in[0].extent(c.i)
		return c.putWord(int64(e.end - e.first))
	}, f.arguments...)
}

// higherOrder are the functions that take an array and a lambda.
var higherOrder = map[string]func(at place, array term, lambda func(term) term) term{
	"transform": place.transform, "filter": place.filter, "exists": place.exists,
}

// each computes a lambda for all entries of all arrays or maps at once. It binds the elements, or the values of a map.
// finish gets the arrays, with children that hold just those entries, and the lambda's result for each.
func (at place) each(container term, lambda func(term) term, finish func(arrays, results vector) vector) (_ node, result schema.Type) {
	v := &variable{}
	if container.typ.Kind == schema.Map {
		v.typ = container.typ.Fields[1].Type
	} else {
		v.typ = container.elementType()
	}
	body := lambda(at.term(v, v.typ))
	return &strict{[]node{container.node}, func(s *scope, rows []int32, in []vector) vector {
		if !s.spend(entryBytes * in[0].entryCount()) {
			return vector{slots: repeat(null, len(rows))}
		}
		arrays, entries, owners := in[0].flatten()
		for _, child := range in[0].children {
			arrays.children = append(arrays.children, child.take(entries))
		}
		inner := s.inner(v, arrays.children[len(arrays.children)-1], pick(rows, owners))
		return finish(arrays, body.eval(inner, sequence(len(entries))))
	}}, body.typ
}

func (at place) transform(array term, lambda func(term) term) term {
	array.elementType()
	return at.replaceEach(array, lambda)
}

// replaceEach is transform, for the values of a map too.
func (at place) replaceEach(container term, lambda func(term) term) term {
	n, result := at.each(container, lambda, func(arrays, results vector) vector {
		arrays.children[len(arrays.children)-1] = results
		return arrays
	})
	switch {
	case container.isUntyped() || result.Kind == 0:
		return at.term(unseen{}, schema.Type{})
	case container.typ.Kind == schema.Map:
		return at.term(n, schema.MapOf(container.typ.Fields[0].Type, result, true))
	default:
		return at.term(n, schema.ArrayOf(result, true))
	}
}

func (at place) eachTruth(array term, lambda func(term) term, finish func(arrays vector, truths []int32) vector) node {
	array.elementType()
	n, _ := at.each(array, func(element term) term { return lambda(element).condition() }, func(arrays, results vector) vector { return finish(arrays, results.truths()) })
	return n
}

func (at place) filter(array term, lambda func(term) term) term {
	return at.term(at.eachTruth(array, lambda, func(arrays vector, truths []int32) vector {
		var kept []int32
		for i, e := range arrays.extents {
			first := int32(len(kept))
			for entry := e.first; entry < e.end; entry++ {
				if truths[entry] == yes {
					kept = append(kept, entry)
				}
			}
			arrays.extents[i] = extent{first, int32(len(kept))}
		}
		arrays.children[0] = arrays.children[0].take(kept)
		return arrays
	}), array.typ)
}

func (at place) exists(array term, lambda func(term) term) term {
	return at.term(at.eachTruth(array, lambda, func(arrays vector, truths []int32) vector {
		found := make([]int32, len(arrays.extents))
		for i, e := range arrays.extents {
			if own := truths[e.first:e.end]; slices.Contains(own, yes) {
				found[i] = yes
			} else if slices.Contains(own, null) {
				found[i] = null
			}
		}
		return vector{slots: found, values: truthValues}
	}), booleanType)
}

func arrayContains(f call) term {
	return f.arguments[1].shared(func(wanted term) term {
		return f.choose(wanted.isNull().not(), f.exists(f.arguments[0], func(element term) term { return compare(element, equal, wanted) }))
	})
}

// storedAs casts a term, and all that is inside it, to the type of its column.
func (t term) storedAs(to schema.Type) term {
	switch from := t.typ; {
	case !from.IsNested() || from.Kind != to.Kind || from.Equal(to):
		if isInteger(to) && (from.IsFloating() || from.Scale > 0) {
			t = t.whole()
		}
		return t.cast(to)
	case from.IsRepeated():
		return t.replaceEach(t, func(entry term) term { return entry.storedAs(to.Fields[len(to.Fields)-1].Type) })
	}
	return t.shared(func(t term) term {
		stored, fields := schema.Type{Kind: schema.Struct, Fields: slices.Clone(t.typ.Fields)}, []term{t}
		for i, f := range stored.Fields {
			field := t.fieldOf(t, i)
			if j := slices.IndexFunc(to.Fields, func(g schema.Field) bool { return schema.Fold(g.Name) == schema.Fold(f.Name) }); j >= 0 {
				field = field.storedAs(to.Fields[j].Type)
			}
			stored.Fields[i].Type, stored.Fields[i].Nullable, fields = field.typ, true, append(fields, field)
		}
		return t.term(&lenient{nodesOf(fields), func(_ *scope, rows []int32, in []vector) vector {
			present := in[0].present()
			return vector{slots: present, children: in[1:]}.spread(present, len(rows))
		}}, stored)
	})
}
