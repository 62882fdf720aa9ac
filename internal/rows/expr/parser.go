package expr

import (
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/syntax"
)

// parser has a method for each level of precedence, from the loosest to the tightest.
type parser struct {
	*syntax.Scanner
	options     Options
	row         *schema.Node
	isCondition bool

	depth int
	// variables are the parameters of the lambdas around this place, the innermost last.
	variables []*variable
	// names counts the columns and variables so far, and lastString is the latest string in quotes.
	names      int
	lastString place

	columns []*schema.Node
	unseen  []error
}

func (p *parser) here() place { return place{p.Scanner, p.Peek(0)} }

func (p *parser) take() place { return place{p.Scanner, p.Next()} }

func (p *parser) expected(what string) { panic(mistake{p.Expected(what)}) }

func (p *parser) expect(text string) {
	if err := p.Expect(text); err != nil {
		panic(mistake{err})
	}
}

// nested reads a part that is one level deeper.
func (p *parser) nested(part func() term) term {
	if p.depth > maxDepth {
		p.here().refuse("the expression is nested more than %d levels deep", maxDepth)
	}
	p.depth++
	t := part()
	p.depth--
	return t
}

func (p *parser) series(separator string, part func() term) (parts []term) {
	for more := true; more; more = p.Accept(separator) {
		parts = append(parts, part())
	}
	return parts
}

func (p *parser) expression() term {
	return p.nested(func() term { return or(p.series("OR", p.conjunction)...) })
}

func (p *parser) conjunction() term { return and(p.series("AND", p.negation)...) }

func (p *parser) negation() term {
	if p.Accept("NOT") || p.Accept("!") {
		return p.nested(p.negation).not()
	}
	names, lastString := p.names, p.lastString
	t := p.predicate()
	// "brand" <> 'acme' names a column in most SQL, but is true of every row in Spark's.
	if p.isCondition && t.typ.Kind == schema.Boolean && p.names == names && p.lastString != lastString {
		t.refuse("either kind of quote makes a string, so this tests no column; write a column's name bare or in backquotes")
	}
	return t
}

func (p *parser) predicate() term {
	left := p.sum()
	if next := p.Peek(0); next.Kind == syntax.Symbol && relations[next.Text] != 0 {
		return compare(left, relations[p.Next().Text], p.sum())
	}
	if p.Accept("<=>") {
		return isSame(left, p.sum())
	}
	is, not := p.Accept("IS"), p.Accept("NOT")
	var test term
	switch {
	case is:
		test = p.is(left)
	case p.Accept("IN"):
		p.expect("(")
		test = left.in(p.series(",", p.expression))
		p.expect(")")
	case p.Accept("BETWEEN"):
		low := p.sum()
		p.expect("AND")
		high := p.sum()
		test = left.shared(func(t term) term { return and(compare(t, greater|equal, low), compare(t, less|equal, high)) })
	case p.Peek(0).Is("LIKE") || p.Peek(0).Is("ILIKE"):
		test = p.like(left)
	case p.Accept("RLIKE") || p.Accept("REGEXP"):
		test = left.matches(p.sum().regexp())
	case not:
		p.expected("IN, BETWEEN, LIKE, ILIKE or RLIKE")
	default:
		return left
	}
	if not {
		return test.not()
	}
	return test
}

func (p *parser) is(left term) term {
	switch {
	case p.Accept("DISTINCT"):
		p.expect("FROM")
		return isSame(left, p.sum()).not()
	case p.Peek(0).Is("TRUE") || p.Peek(0).Is("FALSE"):
		return isSame(left.condition(), p.primary())
	case !p.Accept("NULL"):
		p.expected("NULL, TRUE, FALSE or DISTINCT FROM")
	}
	return left.isNull()
}

func (p *parser) like(left term) term {
	if p.Next().Is("ILIKE") {
		return lower(left).like(lower(p.sum()), p.escape())
	}
	return left.like(p.sum(), p.escape())
}

func (p *parser) escape() rune {
	if !p.Accept("ESCAPE") {
		return '\\'
	}
	escape := []rune(p.Peek(0).Text)
	if p.Peek(0).Kind != syntax.String || len(escape) != 1 {
		p.expected("one character in quotes")
	}
	p.Next()
	return escape[0]
}

func (p *parser) sum() term {
	left := p.product()
	for {
		switch at := p.here(); {
		case p.Accept("+"):
			left = at.add(left, p.product(), addition)
		case p.Accept("-"):
			left = at.add(left, p.product(), subtraction)
		case p.Accept("||"):
			left = concat(call{place: at, arguments: []term{left, p.product()}})
		default:
			return left
		}
	}
}

func (p *parser) product() term {
	left := p.signed()
	for {
		switch at := p.here(); {
		case p.Accept("*"):
			left = at.calculate(left, p.signed(), multiplication)
		case p.Accept("/"):
			left = at.calculate(left, p.signed(), division)
		case p.Accept("%"):
			left = at.calculate(left, p.signed(), remainder)
		case p.Accept("DIV"):
			left = at.integerDivide(left, p.signed())
		default:
			return left
		}
	}
}

func (p *parser) signed() term {
	switch at := p.here(); {
	case p.Peek(1).Kind == syntax.Number && at.token.Is("-"): // The sign is part of the literal, or the lowest integer would have none.
	case p.Accept("-"):
		return at.negate(p.nested(p.signed))
	case p.Accept("+"):
		return p.nested(p.signed).number()
	}
	return p.postfix()
}

func (p *parser) postfix() term {
	t := p.primary()
	for {
		switch at := p.here(); {
		case p.Accept("."):
			t = p.field(t)
		case p.Accept("["):
			t = p.subscript(at, t, p.expression())
			p.expect("]")
		case p.Accept("::"):
			t = at.convert(t, p.typeName(), failing)
		default:
			return t
		}
	}
}
