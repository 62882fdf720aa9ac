package constraint

import (
	"errors"
	"fmt"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/expr"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Enforcer applies a set to rows of one schema. Its errors hold no value from a row. It is not safe for concurrent use.
type Enforcer struct {
	// The generated columns go first, since a condition may read them.
	generated, conditions []compiled
	// pending has rows whose generated columns may still be null.
	pending *column.Batch
}

type compiled struct {
	Constraint
	expression *expr.Expression
	// target is the generated column, as pending has it.
	target *schema.Node
}

// Bind compiles the set for rows of s, or names the constraint that cannot be computed.
func (set Set) Bind(s *schema.Schema) (*Enforcer, error) {
	e := &Enforcer{pending: column.NewBatch(set.Relax(s))}
	for _, c := range set.WithoutDefaults() {
		next, err := compile(c, e.pending.Schema)
		switch {
		case err != nil:
			return nil, fmt.Errorf("%s (%.200s) cannot be computed: %w", c.Label, c.Expression, err)
		case next.target != nil:
			e.generated = append(e.generated, next)
		default:
			e.conditions = append(e.conditions, next)
		}
	}
	return e, nil
}

func compile(c Constraint, s *schema.Schema) (next compiled, err error) {
	next.Constraint = c
	if c.Generates == "" {
		next.expression, err = expr.CompileCondition(c.Expression, s, expr.Options{})
		return next, err
	}
	next.target = s.Root.Child(c.Generates)
	if next.target == nil || next.target.Type.IsNested() {
		return next, errors.New("only a primitive column at the top level can be generated")
	}
	next.expression, err = expr.Compile(c.Expression, s, expr.Options{})
	if err == nil {
		next.expression, err = next.expression.StoredAs(next.target.Type)
	}
	return next, err
}

// CheckKeeps refuses another schema unless it has each column that a constraint reads or generates, with the same name and type.
func (e *Enforcer) CheckKeeps(s *schema.Schema) error {
	for _, c := range slices.Concat(e.generated, e.conditions) {
		for _, n := range append(slices.Clip(c.expression.Columns()), c.target) {
			if n != nil && (s.Find(n) == nil || !s.Find(n).Type.Equal(n.Type)) {
				return fmt.Errorf("%s (%.200s) needs column %q as it is", c.Label, c.Expression, n.Path())
			}
		}
	}
	return nil
}

// Append adds rows to a batch of the bound schema, and computes the generated columns where they are null.
// If one of the rows breaks a constraint, it adds none.
func (e *Enforcer) Append(to, rows *column.Batch) error {
	e.pending.Truncate(0)
	if err := e.pending.Append(rows); err != nil {
		return err
	}
	for _, c := range e.generated {
		computed, err := c.compute(e.pending, true)
		if err != nil {
			return err
		}
		filled := e.pending.Columns[c.target.FirstLeaf]
		if filled.HasNulls() { // The values are copied, since they may share the memory of another column.
			filled.Truncate(0)
			for row := range computed.Len() {
				filled.AppendRow(computed, row)
			}
		}
	}
	if err := e.checkConditions(e.pending); err != nil {
		return err
	}
	return to.Append(e.pending)
}

// Check fails unless all the rows, which have the bound schema, meet the constraints as they are.
func (e *Enforcer) Check(rows *column.Batch) error {
	for _, c := range e.generated {
		if _, err := c.compute(rows, false); err != nil {
			return err
		}
	}
	return e.checkConditions(rows)
}

// compute returns the values of a generated column, if those that the rows have agree with them.
func (c compiled) compute(rows *column.Batch, mayLack bool) (*column.Column, error) {
	leaves, failures, err := c.expression.Evaluate(rows, rows.Rows(), c.target, column.MaxSize)
	if err := c.failure(failures, err); err != nil {
		return nil, err
	}
	given, computed := rows.Columns[c.target.FirstLeaf], leaves[0]
	for row := range given.Len() {
		if given.IsNull(row) && (mayLack || computed.IsNull(row)) {
			continue
		}
		if given.IsNull(row) || computed.IsNull(row) || scalar.At(given, row).Compare(scalar.At(computed, row)) != 0 {
			return nil, fmt.Errorf("the row has another value for %s than %.200s gives", c.Label, c.Expression)
		}
	}
	return computed, nil
}

// checkConditions follows Delta, in which a condition that is null fails too.
func (e *Enforcer) checkConditions(rows *column.Batch) error {
	for _, c := range e.conditions {
		holds := make([]bool, rows.Rows())
		if err := c.failure(c.expression.Match(rows, holds, column.MaxSize)); err != nil {
			return err
		}
		if slices.Contains(holds, false) {
			return fmt.Errorf("the row breaks %s: %.200s", c.Label, c.Expression)
		}
	}
	return nil
}

func (c compiled) failure(failures []expr.Failure, err error) error {
	if len(failures) > 0 {
		err = failures[0].Err
	}
	if err != nil {
		return fmt.Errorf("%s: %w", c.Label, err)
	}
	return nil
}
