package filter

import (
	"cmp"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/syntax"
)

// maxDepth is how deep parentheses and NOTs may be nested.
const maxDepth = 100

var relations = map[string]relation{
	"=": equal, "==": equal, "!=": less | greater, "<>": less | greater,
	"<": less, "<=": less | equal, ">": greater, ">=": greater | equal,
}

// parser reads a condition. Its methods return the opposite one if they are told that it is negated.
type parser struct {
	*syntax.Scanner
	schema  *schema.Schema
	columns []*schema.Node
	depth   int
	// operands are those of the predicate that is being read.
	operands []operand
}

func (p *parser) disjunction(negated bool) (condition, error) {
	parts, err := p.series("OR", p.conjunction, negated)
	return join(negated, parts...), err
}

func (p *parser) conjunction(negated bool) (condition, error) {
	parts, err := p.series("AND", p.factor, negated)
	return join(!negated, parts...), err
}

func (p *parser) series(keyword string, part func(bool) (condition, error), negated bool) (parts []condition, err error) {
	for more := true; more; more = p.Accept(keyword) {
		c, err := part(negated)
		if err != nil {
			return nil, err
		}
		parts = append(parts, c)
	}
	return parts, nil
}

func (p *parser) factor(negated bool) (condition, error) {
	if p.depth > maxDepth {
		return nil, p.Errorf(p.Peek(0), "the expression is nested more than %d levels deep", maxDepth)
	}
	p.depth++
	defer func() { p.depth-- }()
	switch {
	case p.Accept("NOT") || p.Accept("!"):
		return p.factor(!negated)
	case p.Accept("("):
		inner, err := p.disjunction(negated)
		if err != nil {
			return nil, err
		}
		return inner, p.Expect(")")
	default:
		p.operands = p.operands[:0]
		c, err := p.predicate(negated)
		return c, cmp.Or(err, p.refuseBareText())
	}
}

// refuseBareText catches "brand" <> 'acme', which names a column in most SQL, but is true of every row in Spark's.
func (p *parser) refuseBareText() error {
	text := slices.IndexFunc(p.operands, func(o operand) bool { return o.kind == schema.String })
	if text < 0 || slices.ContainsFunc(p.operands, func(o operand) bool { return o.column != nil }) {
		return nil
	}
	return p.Errorf(p.operands[text].token, "either kind of quote makes a string, so this tests no column; write a column's name bare or in backquotes")
}

func (p *parser) predicate(negated bool) (condition, error) {
	left, err := p.operand()
	if err != nil {
		return nil, err
	}
	if next := p.Peek(0); next.Is("<=>") || next.Kind == syntax.Symbol && relations[next.Text] != 0 {
		return p.comparison(left, negated)
	}
	if p.Accept("IS") {
		negated = negated != p.Accept("NOT")
		return left.isNull(!negated), p.Expect("NULL")
	}
	switch not := p.Accept("NOT"); {
	case p.Accept("IN"):
		return p.in(left, negated != not)
	case p.Accept("BETWEEN"):
		return p.between(left, negated != not)
	case not:
		return nil, p.Expected("IN or BETWEEN")
	case left.kind != schema.Boolean && left.kind != null:
		return nil, p.Expected("a comparison, IN, BETWEEN or IS NULL")
	default:
		return p.compare(left, equal.negatedIf(negated), operand{token: left.token, kind: schema.Boolean, text: "true"})
	}
}

func (p *parser) comparison(left operand, negated bool) (condition, error) {
	symbol := p.Next().Text
	right, err := p.operand()
	if err != nil {
		return nil, err
	}
	if symbol != "<=>" {
		return p.compare(left, relations[symbol].negatedIf(negated), right)
	}
	values, err := p.compare(left, equal.negatedIf(negated), right)
	if negated {
		return anyOf{values, allOf{left.isNull(true), right.isNull(false)}, allOf{left.isNull(false), right.isNull(true)}}, err
	}
	return anyOf{values, allOf{left.isNull(true), right.isNull(true)}}, err
}

func (p *parser) between(left operand, negated bool) (condition, error) {
	var ends []condition
	for i, r := range []relation{greater | equal, less | equal} {
		if i > 0 && !p.Accept("AND") {
			return nil, p.Expected("AND")
		}
		limit, err := p.operand()
		if err != nil {
			return nil, err
		}
		end, err := p.compare(left, r.negatedIf(negated), limit)
		if err != nil {
			return nil, err
		}
		ends = append(ends, end)
	}
	return join(!negated, ends...), nil
}

// in gathers the list's constants in one test, so that a long list costs a search and not a pass for each.
func (p *parser) in(left operand, negated bool) (condition, error) {
	if err := p.Expect("("); err != nil {
		return nil, err
	}
	r := equal.negatedIf(negated)
	var parts []condition
	var keys []scalar.Key
	for more := true; more; more = p.Accept(",") {
		item, err := p.operand()
		if err != nil {
			return nil, err
		}
		if left.column != nil && item.column == nil && item.kind != null {
			keys = append(keys, scalar.Key{})
			keys[len(keys)-1], err = p.key(item, left.column)
		} else {
			parts = append(parts, nil)
			parts[len(parts)-1], err = p.compare(left, r, item)
		}
		if err != nil {
			return nil, err
		}
	}
	if keys != nil {
		parts = append(parts, among(left.column, r, keys...))
	}
	return join(negated, parts...), p.Expect(")")
}

func (p *parser) compare(left operand, r relation, right operand) (condition, error) {
	switch {
	case left.kind == null || right.kind == null:
		return constant(false), nil
	case left.column == nil && right.column == nil:
		return p.compareConstants(left, r, right)
	case left.column == nil:
		return p.compare(right, r.mirrored(), left)
	case right.column == nil:
		key, err := p.key(right, left.column)
		return among(left.column, r, key), err
	case !areComparable(left.column.Type, right.column.Type):
		return nil, p.Errorf(right.token, "column %q is %s, which cannot be compared with %s", left.column.Path(), left.column.Type, right.column.Type)
	default:
		return pair{left.column, right.column, r}, nil
	}
}

func (p *parser) use(n *schema.Node) {
	if !slices.Contains(p.columns, n) {
		p.columns = append(p.columns, n)
	}
}
