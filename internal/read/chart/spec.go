// Package chart pivots a table's rows as the chart command of OpenSearch's PPL does, and draws the result.
package chart

import (
	"slices"
	"strconv"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/suggest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/syntax"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
)

const (
	defaultLimit = 10
	// defaultBins is for a timechart without a span.
	defaultBins = 50
)

// spec is a chart's definition, checked against a schema.
type spec struct {
	measures []measure
	// A split that was not given has no node, and one value.
	row, column split

	// limit is how many columns to keep. 0 keeps all.
	limit               int
	fromBottom          bool
	useOther, useNull   bool
	otherText, nullText string
}

type function string

const (
	count         function = "count"
	sum           function = "sum"
	average       function = "avg"
	minimum       function = "min"
	maximum       function = "max"
	distinctCount function = "distinct_count"
)

// measure is an aggregation. The count of rows has no node.
type measure struct {
	function function
	node     *schema.Node
	name     string
}

// isAdditive reports whether the measure of some rows is the sum of those of their parts, and so grows with a sample.
func (m measure) isAdditive() bool { return m.function == count || m.function == sum }

// columns returns those that the rows are split by, and those that are measured.
func (s *spec) columns() (splits, measured []*schema.Node) {
	for _, m := range s.measures {
		measured = append(measured, m.node)
	}
	isNil := func(n *schema.Node) bool { return n == nil }
	return slices.DeleteFunc([]*schema.Node{s.row.node, s.column.node}, isNil), slices.DeleteFunc(measured, isNil)
}

type parser struct {
	*syntax.Scanner
	spec
	schema *schema.Schema
	isTime bool
	// rowBuckets waits for the row split, which may be named after it.
	rowBuckets *bucketing
}

// parse reads a chart or a timechart. The latter prefers a time column that is among those indexed.
func parse(text string, s *schema.Schema, indexed qbeast.Columns) (*spec, error) {
	scanner, err := syntax.Scan(text)
	if err != nil {
		return nil, err
	}
	p := &parser{Scanner: scanner, schema: s, spec: spec{limit: defaultLimit, useOther: true, useNull: true, otherText: "OTHER", nullText: "NULL"}}
	first := p.Peek(0)
	p.isTime = !p.Accept("chart") && p.Accept("timechart")
	if p.isTime {
		p.row.node, p.rowBuckets = timeColumn(s, indexed), &bucketing{bins: defaultBins}
	}
	for _, step := range []func() error{p.options, p.aggregations, p.splits, p.options} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	switch {
	case p.Peek(0).Kind != syntax.End:
		return nil, p.Expected("over, by, an option or the end")
	case p.isTime && p.row.node == nil:
		return nil, p.Errorf(first, "the table has no timestamp or date column; name a field with timefield=, or write AGG over COLUMN")
	case p.rowBuckets != nil:
		return &p.spec, p.apply(p.rowBuckets, &p.row)
	default:
		return &p.spec, nil
	}
}

// timeColumn returns the first indexed time, or else the first timestamp, or else the first date.
func timeColumn(s *schema.Schema, indexed qbeast.Columns) (date *schema.Node) {
	for _, c := range indexed {
		if n := s.Root.Child(c.Name); n != nil && scalar.IsTime(n.Type) {
			return n
		}
	}
	for _, n := range s.Leaves {
		switch {
		case n.Rep > 0 || !scalar.IsTime(n.Type):
		case n.Type.Kind != schema.Date:
			return n
		case date == nil:
			date = n
		}
	}
	return date
}

func (p *parser) atOption() bool { return p.Peek(0).Kind == syntax.Word && p.Peek(1).Is("=") }

func (p *parser) options() (err error) {
	for err == nil && p.atOption() {
		if p.atBucketing() {
			p.rowBuckets, err = p.bucketing()
			continue
		}
		name, _ := p.Next(), p.Next()
		switch {
		case name.Is("limit"):
			err = p.limitOption()
		case name.Is("useother"):
			p.useOther, err = p.boolean()
		case name.Is("usenull"):
			p.useNull, err = p.boolean()
		case name.Is("otherstr"):
			p.otherText, err = p.label()
		case name.Is("nullstr"):
			p.nullText, err = p.label()
		case name.Is("timefield") && p.isTime:
			at := p.Peek(0)
			p.row.node, err = p.Column(p.schema)
			if err == nil && !scalar.IsTime(p.row.node.Type) {
				err = p.Errorf(at, "column %q is %s, not a timestamp or a date", p.row.node.Path(), p.row.node.Type)
			}
		default:
			known := []string{"limit", "useother", "usenull", "otherstr", "nullstr", "span", "bins"}
			err = p.Errorf(name, "there is no option %q%s", name.Text, oneOf(name.Text, known))
		}
	}
	return err
}

func oneOf(typed string, known []string) string {
	return " among " + strings.Join(known, ", ") + suggest.Nearest(typed, known)
}

func (p *parser) limitOption() (err error) {
	at := p.Next()
	digits, fromBottom := strings.CutPrefix(strings.ToLower(at.Text), "bottom")
	if !fromBottom {
		digits = strings.TrimPrefix(digits, "top")
	}
	if digits == "" {
		digits = p.Next().Text
	}
	p.limit, err = strconv.Atoi(digits)
	if err != nil || p.limit < 0 {
		return p.Errorf(at, "expected a limit such as 10, top10 or bottom 5")
	}
	p.fromBottom = fromBottom
	return nil
}

func (p *parser) boolean() (bool, error) {
	switch {
	case p.Accept("true") || p.Accept("t"):
		return true, nil
	case p.Accept("false") || p.Accept("f"):
		return false, nil
	default:
		return false, p.Expected("true or false")
	}
}

func (p *parser) label() (string, error) {
	if kind := p.Peek(0).Kind; kind != syntax.String && kind != syntax.Word && kind != syntax.Name {
		return "", p.Expected("a name in quotes")
	}
	return p.Next().Text, nil
}

func (p *parser) aggregations() error {
	for more := true; more; more = p.Accept(",") || p.Peek(0).Kind == syntax.Word && p.Peek(1).Is("(") {
		at := p.Peek(0)
		m, err := p.aggregation()
		if err == nil && p.Accept("as") {
			m.name, err = p.label()
		}
		if err != nil {
			return err
		}
		if slices.ContainsFunc(p.measures, func(other measure) bool { return other.name == m.name }) {
			return p.Errorf(at, "%q is listed twice", m.name)
		}
		p.measures = append(p.measures, m)
	}
	return nil
}

func (p *parser) aggregation() (m measure, err error) {
	if p.Peek(0).Kind != syntax.Word {
		return m, p.Expected("an aggregation, such as count or avg(COLUMN)")
	}
	name := p.Next()
	m.function = function(strings.ToLower(name.Text))
	if m.function == "dc" {
		m.function = distinctCount
	}
	known := []string{string(count), string(sum), string(average), string(minimum), string(maximum), string(distinctCount)}
	if !slices.Contains(known, string(m.function)) {
		return m, p.Errorf(name, "there is no aggregation %q%s", name.Text, oneOf(name.Text, known))
	}
	switch opened := p.Accept("("); {
	case m.function == count && (!opened || p.Accept(")")):
		return measure{function: count, name: "count"}, nil
	case m.function == count && p.Accept("*"):
		return measure{function: count, name: "count"}, p.Expect(")")
	case !opened:
		return m, p.Expected("a column in parentheses")
	}
	at := p.Peek(0)
	m.node, err = p.scalarColumn()
	if err != nil {
		return m, err
	}
	if (m.function == sum || m.function == average) && !scalar.IsNumber(m.node.Type) {
		return m, p.Errorf(at, "%s needs a number, and column %q is %s", m.function, m.node.Path(), m.node.Type)
	}
	m.name = string(m.function) + "(" + m.node.Path() + ")"
	return m, p.Expect(")")
}

func (p *parser) scalarColumn() (*schema.Node, error) {
	at := p.Peek(0)
	n, err := p.Column(p.schema)
	if err == nil && n.Type.IsNested() {
		return nil, p.Errorf(at, "column %q is %s, and a chart needs single values", n.Path(), n.Type)
	}
	return n, err
}

func (p *parser) splits() error {
	var err error
	switch {
	case p.isTime && p.Peek(0).Is("over"):
		return p.Errorf(p.Peek(0), "a timechart is over the table's time; name another with timefield=")
	case p.isTime:
	case p.Accept("over"):
		err = p.split(&p.row)
	case p.Accept("by"):
		err = p.split(&p.row)
		if err == nil && (p.Accept(",") || p.Peek(0).Kind != syntax.End && !p.atOption() && !p.Peek(0).Is("by")) {
			return p.split(&p.column)
		}
		return err
	}
	if err == nil && p.Accept("by") {
		err = p.split(&p.column)
	}
	return err
}

// split reads a column, and any span that follows. One that cannot be the column's own is left as an option, for the rows.
func (p *parser) split(s *split) (err error) {
	s.node, err = p.scalarColumn()
	if err != nil {
		return err
	}
	if !p.atBucketing() || s == &p.column && (p.isTime || !canBucket(s.node.Type)) {
		return nil
	}
	b, err := p.bucketing()
	if err != nil {
		return err
	}
	return p.apply(b, s)
}
