package expr

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/suggest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/syntax"
)

func (p *parser) primary() term {
	at, second := p.here(), p.Peek(1)
	// As in Spark, few words are reserved: a column may be called interval or case.
	isColumn := at.token.Kind == syntax.Word && p.row.Child(at.token.Text) != nil
	switch first := at.token; {
	case first.Kind == syntax.Number, first.Is("-") && second.Kind == syntax.Number:
		return p.numberLiteral()
	case first.Kind == syntax.String:
		p.lastString = p.take()
		return at.bytes(first.Text, stringType)
	case first.Is("TRUE"), first.Is("FALSE"):
		return at.bytes(p.Next().Text, stringType).cast(booleanType)
	case p.Accept("NULL"):
		return at.null(schema.Type{})
	case p.Accept("("):
		inner := p.expression()
		p.expect(")")
		return inner
	case first.Is("CASE") && (!isColumn || second.Is("WHEN")):
		return p.caseWhen()
	case first.Is("INTERVAL") && (second.Kind == syntax.String || second.Kind == syntax.Number || second.Is("-") && !isColumn):
		return p.intervalLiteral()
	case first.Kind == syntax.Word && second.Kind == syntax.String:
		return p.typedLiteral()
	case first.Kind == syntax.Word && second.Is("("):
		return p.call()
	case !isColumn && (first.Is("current_timestamp") || first.Is("current_date")):
		return p.bind(p.take(), nil)
	case first.Kind != syntax.Word && first.Kind != syntax.Name:
		p.expected("a column or a value")
	}
	return p.name()
}

var suffixes = map[string]schema.Kind{"Y": schema.Byte, "S": schema.Short, "L": schema.Long, "F": schema.Float, "D": schema.Double, "BD": schema.Decimal}

func (p *parser) numberLiteral() term {
	at, digits := p.here(), ""
	if p.Accept("-") {
		digits = "-"
	}
	number := p.Next()
	digits += number.Text
	t := typeOfNumber(digits)
	if next := p.Peek(0); next.Kind == syntax.Word && next.Start == number.End && suffixes[strings.ToUpper(next.Text)] != 0 {
		t = schema.Type{Kind: suffixes[strings.ToUpper(p.Next().Text)]}
		if t.Kind == schema.Decimal {
			t = decimalTypeOf(digits)
		}
	}
	literal := at.bytes(digits, stringType).tryCast(t)
	if literal.isNullConstant() || t.IsFloating() && !isFinite(literal.constant().values.Float(0)) || t.Kind == schema.Decimal && strings.ContainsAny(digits, "eE") {
		at.refuse("give a number that fits type %s", t)
	}
	if t.Kind != schema.Float {
		literal.digits = digits
	}
	return literal
}

func typeOfNumber(digits string) schema.Type {
	switch n, err := strconv.ParseInt(digits, 10, 64); {
	case err == nil && n == int64(int32(n)):
		return integerType
	case err == nil:
		return longType
	case strings.ContainsAny(digits, "eE"):
		return doubleType
	default:
		return decimalTypeOf(digits)
	}
}

// decimalTypeOf returns double for more digits than a decimal has.
func decimalTypeOf(digits string) schema.Type {
	whole, fraction, _ := strings.Cut(strings.TrimLeft(digits, "-0"), ".")
	if len(whole)+len(fraction) > schema.MaxDecimalDigits {
		return doubleType
	}
	return decimalType(max(len(whole)+len(fraction), 1), len(fraction))
}

func (p *parser) typedLiteral() term {
	prefix, at := p.take(), p.take()
	text := at.token.Text
	if prefix.token.Is("X") {
		value, err := hex.DecodeString(text)
		if err != nil {
			at.refuse("expected pairs of hexadecimal digits")
		}
		return prefix.bytes(string(value), binaryType)
	}
	t, _ := typeNamed(prefix.token.Text)
	if !scalar.IsTime(t) {
		at.refuse("expected an operator before the string")
	}
	literal := prefix.bytes(text, stringType).tryCast(t)
	if t.Kind == schema.Date && (literal.isNullConstant() || strings.Contains(text, ":")) {
		at.refuse("expected a date such as '2026-01-31'")
	} else if literal.isNullConstant() {
		at.refuse("expected a time such as '2026-01-31 23:59:00'")
	}
	return literal
}

var typeAliases = map[string]string{
	"tinyint": "byte", "smallint": "short", "int": "integer", "bigint": "long", "real": "float", "timestamp_ltz": "timestamp",
	"decimal": "decimal(10,0)", "dec": "decimal(10,0)", "numeric": "decimal(10,0)",
}

func typeNamed(name string) (schema.Type, error) {
	name = strings.ToLower(name)
	return schema.ParsePrimitive(cmp.Or(typeAliases[name], name))
}

func (p *parser) typeName() schema.Type {
	if p.Peek(0).Kind != syntax.Word {
		p.expected("a type")
	}
	at := p.take()
	t, err := typeNamed(at.token.Text)
	if t.Kind == schema.Decimal && p.Accept("(") {
		precision, scale := p.Next().Text, "0"
		if p.Accept(",") {
			scale = p.Next().Text
		}
		p.expect(")")
		t, err = schema.ParsePrimitive(fmt.Sprintf("decimal(%s,%s)", precision, scale))
	}
	if err != nil {
		at.refuse("%v", err)
	}
	return t
}

func (p *parser) caseWhen() term {
	at := p.take()
	branches := func(condition func(term) term) term {
		var terms []term
		p.expect("WHEN")
		for more := true; more; more = p.Accept("WHEN") {
			terms = append(terms, condition(p.expression()))
			p.expect("THEN")
			terms = append(terms, p.expression())
		}
		if p.Accept("ELSE") {
			terms = append(terms, p.expression())
		}
		p.expect("END")
		return at.choose(terms...)
	}
	if p.Peek(0).Is("WHEN") {
		return branches(term.condition)
	}
	return p.expression().shared(func(subject term) term {
		return branches(func(value term) term { return compare(subject, equal, value) })
	})
}

func (p *parser) identifier() place {
	if kind := p.Peek(0).Kind; kind != syntax.Word && kind != syntax.Name {
		p.expected("a name")
	}
	return p.take()
}

// name reads a variable, or a column with the fields under its structs, so that only those need to be read.
func (p *parser) name() term {
	p.names++
	at := p.identifier()
	for _, v := range slices.Backward(p.variables) {
		if strings.EqualFold(v.name, at.token.Text) {
			return at.term(v, v.typ)
		}
	}
	n, path := p.child(p.row, at.token.Text), at.token.Text
	for (n == nil || n.Type.Kind == schema.Struct) && p.Accept(".") {
		name := p.identifier().token.Text
		path += "." + name
		if n != nil {
			n = p.child(n, name)
		}
	}
	if n == nil {
		return p.missing(at, "there is no column %q%s", path, syntax.Hint(path, p.row))
	}
	if !slices.Contains(p.columns, n) {
		p.columns = append(p.columns, n)
	}
	return at.term(reference{column: n}, n.Type)
}

// child follows a column that was renamed, if the old name would otherwise be taken as null.
func (p *parser) child(parent *schema.Node, name string) *schema.Node {
	if n := parent.Child(name); n != nil || !p.options.AllowUnseen {
		return n
	}
	return parent.Receiver(name)
}

func (p *parser) missing(at place, format string, args ...any) term {
	if !p.options.AllowUnseen {
		at.refuse(format, args...)
	}
	p.unseen = append(p.unseen, at.errorf(format, args...))
	return at.term(unseen{}, schema.Type{})
}

func (p *parser) field(t term) term {
	at := p.identifier()
	return p.member(at, t, at.token.Text)
}

// member is a field of a struct, that field of each struct in an array, or a map's value for a key.
func (p *parser) member(at place, t term, name string) term {
	switch {
	case t.isUntyped():
		return t
	case t.typ.Kind == schema.Map:
		return at.lookUp(t, at.bytes(name, stringType))
	case t.typ.Kind == schema.Array && t.typ.Fields[0].Type.Kind == schema.Struct:
		return at.transform(t, func(element term) term { return p.member(at, element, name) })
	case t.typ.Kind == schema.String:
		at.refuse("%s is a string, which has no fields; if it holds JSON, use get_json_object", t.describe())
	case t.typ.Kind != schema.Struct:
		at.refuse("%s is %s, which has no fields", t.describe(), t.typ)
	}
	var names []string
	for i, f := range t.typ.Fields {
		names = append(names, f.Name)
		if schema.Fold(f.Name) == schema.Fold(name) {
			return at.fieldOf(t, i)
		}
	}
	return p.missing(at, "there is no field %q%s", name, cmp.Or(suggest.Nearest(name, names), fmt.Sprintf("; the fields are %q", names)))
}

func (p *parser) subscript(at place, t, index term) term {
	switch {
	case t.typ.Kind == schema.Array:
		return at.element(t, index, fromZero, failing)
	case t.typ.Kind == schema.Map:
		return at.lookUp(t, index)
	case t.typ.Kind == schema.Struct:
		return p.member(index.place, t, index.text())
	case !t.isUntyped():
		at.refuse("%s is %s, and only an array or a map has subscripts", t.describe(), t.typ)
	}
	return t
}

func (p *parser) call() term {
	at := p.take()
	p.expect("(")
	var result term
	switch name := strings.ToLower(at.token.Text); {
	case name == "cast" || name == "try_cast":
		operand := p.expression()
		p.expect("AS")
		result = at.convert(operand, p.typeName(), onFailure(name == "try_cast"))
	case higherOrder[name] != nil:
		array := p.expression()
		p.expect(",")
		result = higherOrder[name](at, array, p.lambda)
	case p.Peek(0).Is(")"):
		result = p.bind(at, nil)
	default:
		at.function() // A wrong name comes before any mistake in the arguments.
		result = p.bind(at, p.series(",", p.expression))
	}
	p.expect(")")
	return result
}

// lambda reads x -> body, in which x stands for parameter, a variable.
func (p *parser) lambda(parameter term) term {
	v := parameter.node.(*variable)
	parenthesized := p.Accept("(")
	v.name = p.identifier().token.Text
	if parenthesized {
		p.expect(")")
	}
	p.expect("->")
	p.variables = append(p.variables, v)
	body := p.expression()
	p.variables = p.variables[:len(p.variables)-1]
	return body.value()
}
