package filter

import (
	"encoding/hex"
	"math/big"
	"strconv"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/literal"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/syntax"
)

// null is the kind of the literal NULL.
const null schema.Kind = 0

// operand is a column or a literal. A literal stays text until it meets a column, whose type says how to read it.
type operand struct {
	token  syntax.Token
	column *schema.Node
	// kind is Decimal for every number, and Timestamp for dates too.
	kind schema.Kind
	text string
}

func (o operand) isNull(want bool) condition {
	if o.column == nil {
		return constant(o.kind == null == want)
	}
	return isNull(o.column, want)
}

func (p *parser) operand() (o operand, err error) {
	defer func() { p.operands = append(p.operands, o) }()
	o.token = p.Peek(0)
	switch first, second := o.token, p.Peek(1); {
	case first.Kind == syntax.Number:
		o.kind, o.text = schema.Decimal, p.Next().Text
	case (first.Is("-") || first.Is("+")) && second.Kind == syntax.Number:
		o.kind, o.text = schema.Decimal, p.Next().Text+p.Next().Text
	case first.Kind == syntax.String:
		o.kind, o.text = schema.String, p.Next().Text
	case first.Is("TRUE") || first.Is("FALSE"):
		o.kind, o.text = schema.Boolean, p.Next().Text
	case p.Accept("NULL"):
	case first.Kind == syntax.Word && second.Kind == syntax.String:
		return p.typedLiteral()
	case first.Kind == syntax.Word && second.Is("("):
		return o, p.Errorf(first, "functions are not supported")
	case first.Kind != syntax.Word && first.Kind != syntax.Name:
		return o, p.Expected("a column or a value")
	default:
		if o.column, err = p.Column(p.schema); err == nil {
			o.kind = o.column.Type.Kind
			p.use(o.column)
		}
	}
	return o, err
}

func (p *parser) typedLiteral() (operand, error) {
	prefix, text := p.Next(), p.Next()
	switch _, err := literal.Time(text.Text); {
	case prefix.Is("X"):
		value, err := hex.DecodeString(text.Text)
		if err != nil {
			return operand{}, p.Errorf(text, "expected pairs of hexadecimal digits")
		}
		return operand{token: prefix, kind: schema.Binary, text: string(value)}, nil
	case !prefix.Is("DATE") && !prefix.Is("TIMESTAMP") && !prefix.Is("TIMESTAMP_NTZ"):
		return operand{}, p.Errorf(text, "expected a comparison before the string")
	case prefix.Is("DATE") && (err != nil || strings.Contains(text.Text, ":")):
		return operand{}, p.Errorf(text, "expected a date such as '2026-01-31'")
	case err != nil:
		return operand{}, p.Errorf(text, "expected a time such as '2026-01-31 23:59:00'")
	default:
		return operand{token: prefix, kind: schema.Timestamp, text: text.Text}, nil
	}
}

// key returns a literal's place among the values of a column.
func (p *parser) key(literal operand, n *schema.Node) (scalar.Key, error) {
	key, ok := literal.as(n.Type)
	if !ok {
		return key, p.Errorf(literal.token, "column %q is %s, and cannot be compared with this; %s", n.Path(), n.Type, advice(n.Type))
	}
	return key, nil
}

// as reads a literal for a column of type t. As in Spark, a string may spell a value of any type.
func (o operand) as(t schema.Type) (_ scalar.Key, ok bool) {
	is := func(kind schema.Kind) bool { return o.kind == kind || o.kind == schema.String }
	switch {
	case t.IsFloating() && is(schema.Decimal):
		f, err := strconv.ParseFloat(o.text, 64)
		return scalar.Float(f), err == nil
	case scalar.IsNumber(t) && is(schema.Decimal):
		if number, ok := o.number(); ok {
			return scalar.Exact(number, t), true
		}
	case scalar.IsTime(t) && is(schema.Timestamp):
		instant, err := literal.Time(o.text)
		if t.Kind == schema.Date {
			return scalar.Exact(big.NewRat(instant.UnixMicro(), scalar.MicrosPerDay), t), err == nil
		}
		return scalar.Key{Word: instant.UnixMicro()}, err == nil
	case t.Kind == schema.Boolean && is(schema.Boolean):
		if strings.EqualFold(o.text, "true") {
			return scalar.Key{Word: 1}, true
		}
		return scalar.Key{}, strings.EqualFold(o.text, "false")
	case t.Kind == schema.String || t.Kind == schema.Binary:
		return scalar.Key{Bytes: []byte(o.text)}, is(t.Kind)
	}
	return scalar.Key{}, false
}

// number refuses Go's other notations, and exponents that would take long to multiply out.
func (o operand) number() (*big.Rat, bool) {
	_, exponent, _ := strings.Cut(strings.ToLower(o.text), "e")
	if strings.Trim(o.text, "0123456789.eE+-") != "" || len(exponent) > len("+308") {
		return nil, false
	}
	return new(big.Rat).SetString(o.text)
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
		return "only IS NULL and IS NOT NULL apply to it"
	default:
		return "give a string in quotes"
	}
}

func (p *parser) compareConstants(left operand, r relation, right operand) (condition, error) {
	if left.kind != right.kind {
		return nil, p.Errorf(left.token, "this compares two values of different types; write a column's name bare or in backquotes")
	}
	if left.kind != schema.Decimal {
		a, _ := left.as(schema.Type{Kind: left.kind}) // A literal is a value of its own kind.
		b, _ := right.as(schema.Type{Kind: left.kind})
		return constant(r.holds(a.Compare(b))), nil
	}
	a, okA := left.number()
	b, okB := right.number()
	if !okA || !okB {
		return nil, p.Errorf(left.token, "a number is out of range")
	}
	return constant(r.holds(a.Cmp(b))), nil
}
