// Package expr is the product's one expression language: Spark SQL's, in ANSI mode and with UTC as its time zone.
//
// The parser gives each part its type as it reads it, and computes at once what is constant. The result is a
// tree whose nodes each compute a whole vector of values, for just the rows that reach them. So a branch of
// CASE fails only on rows that take it. A row that fails goes on as a null, and its first error is reported.
// No error holds a value from a row.
package expr

import (
	"errors"
	"fmt"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/syntax"
)

// The limits of an expression.
const (
	maxLength     = 256 << 10
	maxDepth      = 100
	maxValueBytes = 64 << 20
)

// ErrOverBudget means that the rows take too much memory to compute at once. Fewer may not.
var ErrOverBudget = errors.New("the expression computes more than its memory allows")

// Options say what an expression may use.
type Options struct {
	// Now is the value of now(). If it is zero, that function is refused.
	Now time.Time
	// HMACKey is the key of hmac(). If it is empty, that function is refused.
	HMACKey []byte
	// AllowUnseen takes a column or field that the schema lacks as a null of no type, and lets the schema be nil.
	AllowUnseen bool
}

// Expression computes a value from each row of one schema. It is safe for concurrent use.
type Expression struct {
	root    term
	source  *syntax.Scanner
	columns []*schema.Node
	unseen  []error
}

// Failure is a row for which an expression has no value.
type Failure struct {
	Row int
	Err error
}

// Compile parses an expression, and checks its names and types against s.
func Compile(text string, s *schema.Schema, o Options) (*Expression, error) {
	return compile(text, s, o, false)
}

// CompileCondition is [Compile] for an expression that must be true, false or null.
func CompileCondition(text string, s *schema.Schema, o Options) (*Expression, error) {
	return compile(text, s, o, true)
}

func compile(text string, s *schema.Schema, o Options, isCondition bool) (_ *Expression, err error) {
	if len(text) > maxLength {
		return nil, fmt.Errorf("the expression is longer than the limit of %d bytes", maxLength)
	}
	scanner, err := syntax.Scan(text)
	if err != nil {
		return nil, err
	}
	defer catch(&err)
	p := &parser{Scanner: scanner, options: o, row: &schema.Node{}, isCondition: isCondition}
	if s != nil {
		p.row = s.Root
	}
	root := p.expression()
	if p.Peek(0).Kind != syntax.End {
		p.expected("an operator or the end")
	}
	if isCondition {
		root = root.condition()
	}
	return &Expression{root.value(), scanner, p.columns, p.unseen}, nil
}

// mistake is what the parser panics with, so that its many small rules need not each pass an error up.
type mistake struct{ error }

func catch(err *error) {
	switch r := recover().(type) {
	case nil:
	case mistake:
		*err = r.error
	default:
		panic(r)
	}
}

// Type is that of the values. ok is false if there is none, since the expression is NULL or rests on an unseen field.
func (e *Expression) Type() (t schema.Type, ok bool) { return e.root.typ, !e.root.isUntyped() }

// Columns are the nodes that the expression reads. They have only structs above them.
func (e *Expression) Columns() []*schema.Node { return e.columns }

// Unseen says of each name that [Options.AllowUnseen] let pass where it is, and what may have been meant.
func (e *Expression) Unseen() []error { return e.unseen }

// StoredAs returns the expression with a cast to t, the type of its column. Unlike CAST, that fails
// rather than cut a fraction off for an integer, and matches the fields of structs by name, keeping those that t lacks.
func (e *Expression) StoredAs(t schema.Type) (_ *Expression, err error) {
	defer catch(&err)
	stored := *e
	stored.root = e.root.storedAs(t)
	return &stored, nil
}

// Evaluate returns the leaves of a top-level column of the expression's type, with a null for each row that fails.
// They may share the memory of the batch, which has the expression's columns and may have others, or none at all.
// The only error is [ErrOverBudget], for more than about budget bytes of strings and elements.
func (e *Expression) Evaluate(batch *column.Batch, rows int, as *schema.Node, budget int64) ([]*column.Column, []Failure, error) {
	s := newScope(batch, budget)
	v := e.root.eval(s, sequence(rows))
	leaves := s.store(v, as)
	if s.room < 0 {
		return nil, nil, ErrOverBudget
	}
	return leaves, s.failures(), nil
}

// Match is [Expression.Evaluate] for a condition. It sets keep, which is as long as the batch, to whether that is true.
func (e *Expression) Match(batch *column.Batch, keep []bool, budget int64) ([]Failure, error) {
	s := newScope(batch, budget)
	v := e.root.eval(s, sequence(len(keep)))
	if s.room < 0 {
		return nil, ErrOverBudget
	}
	for row, truth := range v.truths() {
		keep[row] = truth == yes
	}
	return s.failures(), nil
}

// MayHold reports whether a condition can be true, given which of its tests of a column can.
func (e *Expression) MayHold(possible func(*Test) bool) bool { return mayHold(e.root.node, possible) }
