// Package alter changes the types and names of a schema's columns, and converts rows to match.
package alter

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/kafkacolumn"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Change is what to do to one column. It has a type, a name or both, or else drops it.
type Change struct {
	// Column is its dotted name before the change.
	Column string
	// Type also brings back a column that was dropped, without values.
	Type *schema.Type
	Name string
}

// Drops reports whether the column goes.
func (c Change) Drops() bool { return c.Type == nil && c.Name == "" }

// Plan leads from one schema to another.
type Plan struct {
	From, To *schema.Schema

	// kept is what From keeps, and converted the same columns in the same places, as To has them.
	kept, converted *schema.Schema
	options         decode.Options
}

// planner holds the changes that are not in effect yet.
type planner struct {
	changes map[*schema.Node]Change
	// restored has the columns that come back to each struct.
	restored map[*schema.Node][]schema.Field
}

// New checks changes against a schema. It passes over those that are already
// in effect. The options say how text and numbers are read as times.
func New(from *schema.Schema, changes []Change, options decode.Options) (_ *Plan, err error) {
	p := planner{map[*schema.Node]Change{}, map[*schema.Node][]schema.Field{}}
	for _, c := range changes {
		if err := p.add(from, c); err != nil {
			return nil, err
		}
	}
	kept, converted, to, err := p.fields(from.Root)
	if err != nil {
		return nil, err
	}
	plan := &Plan{From: from, options: options}
	plan.To, err = schema.New(to)
	if err != nil {
		return nil, err
	}
	plan.kept, _ = schema.New(kept) // Parts of valid schemas are valid, and fields has left none empty.
	plan.converted, _ = schema.New(converted)
	return plan, nil
}

func (p planner) add(s *schema.Schema, c Change) error {
	parent, name := locate(s.Root, c.Column)
	n := parent.Child(name)
	if c.Name != "" && parent.Parent != nil { // A field of a struct may be given its whole new path.
		c.Name = strings.TrimPrefix(c.Name, parent.Path()+".")
	}
	if renamed := parent.Child(c.Name); n == nil && renamed != nil && slices.Contains(renamed.FormerNames(), schema.Fold(name)) {
		n = renamed
	}
	switch {
	case n == nil && parent.Type.HasDropped(name) && c.Name == "":
		if c.Type != nil {
			p.restored[parent] = append(p.restored[parent], schema.Field{Name: name, Type: *c.Type, Nullable: true})
		}
		return nil
	case n == nil:
		var known []string
		for n := range s.Root.All() {
			known = append(known, n.Path())
		}
		return fmt.Errorf("there is no column %q; the columns are %q", c.Column, known)
	}
	if _, twice := p.changes[n]; twice {
		return fmt.Errorf("column %q is given twice", n.Path())
	}
	p.changes[n] = c
	return check(n, c)
}

// locate returns the deepest node that a dotted name leads through, and the rest of the name.
func locate(parent *schema.Node, path string) (*schema.Node, string) {
	if first, rest, dotted := strings.Cut(path, "."); dotted && parent.Child(path) == nil && parent.Child(first) != nil {
		return locate(parent.Child(first), rest)
	}
	return parent, path
}

func check(n *schema.Node, c Change) error {
	top := n
	for top.Parent.Parent != nil {
		top = top.Parent
	}
	switch {
	case isKafkaColumn(top.Parent, top.Name) && (top != n || !c.Drops()), isKafkaColumn(n.Parent, c.Name):
		return fmt.Errorf("column %q: the columns of kafka_columns have fixed names and types, and can only be dropped", n.Path())
	case n.Parent.Type.IsRepeated() && (c.Name != "" || c.Drops() || n.Name == "key"):
		return fmt.Errorf("%q is part of the array or map %q; alter that column", n.Path(), n.Parent.Path())
	case strings.Contains(c.Name, "."):
		return fmt.Errorf("the name %q has a dot, and a column cannot move into or out of a struct", c.Name)
	case schema.ColumnName(c.Name) != c.Name:
		return fmt.Errorf("the name %q has a character that Delta forbids; use %q", c.Name, schema.ColumnName(c.Name))
	case c.Type != nil && n.Type.IsNested() && (c.Type.Kind != schema.String || n.Rep > 0):
		return fmt.Errorf("column %q is %s, which can only become a string, and only outside arrays and maps", n.Path(), n.Type)
	default:
		return nil
	}
}

// isKafkaColumn reports whether a column of that name is filled from Kafka's own fields, not from a record's value.
func isKafkaColumn(parent *schema.Node, name string) bool {
	return parent.Parent == nil && kafkacolumn.IsColumn(name)
}

// fields returns those of a node for each of a plan's schemas.
func (p planner) fields(parent *schema.Node) (kept, converted, to []schema.Field, err error) {
	dropped := parent.Type.Dropped()
	for _, n := range parent.Children {
		c, changed := p.changes[n]
		if changed && c.Drops() {
			if !isKafkaColumn(parent, n.Name) { // The settings decide whether such a column comes back.
				dropped = append(dropped, n.Names()...)
			}
			continue
		}
		old, next := n.Field, n.Field
		if c.Name != "" {
			next.Name = c.Name
			next.SetFormerNames(slices.DeleteFunc(n.Names(), func(name string) bool { return name == schema.Fold(c.Name) }))
		}
		if c.Type != nil {
			if err := p.checkNoneDropped(n); err != nil {
				return nil, nil, nil, err
			}
			next.Type = *c.Type
			next.SetTakesJSON(c.Type.Kind == schema.String && (n.Type.IsNested() || n.TakesJSON()))
		}
		final := next
		if c.Type == nil && n.Type.IsNested() {
			old.Type.Fields, next.Type.Fields, final.Type.Fields, err = p.fields(n)
			if err != nil {
				return nil, nil, nil, err
			}
		}
		kept, converted, to = append(kept, old), append(converted, next), append(to, final)
	}
	holder := slices.IndexFunc(to, func(f schema.Field) bool { return !isKafkaColumn(parent, f.Name) })
	if holder < 0 {
		return nil, nil, nil, errors.New("the table, and each struct in it, must keep a column of the records' own; drop the whole struct instead")
	}
	for _, f := range p.restored[parent] {
		to, dropped = append(to, f), slices.DeleteFunc(dropped, func(name string) bool { return name == schema.Fold(f.Name) })
	}
	schema.SetDropped(to, holder, dropped)
	return kept, converted, to, checkNames(to, dropped)
}

// checkNoneDropped refuses to make text of a column with a dropped field in it, which later records would put in that text.
func (p planner) checkNoneDropped(n *schema.Node) error {
	dropped := n.Type.Dropped()
	for inner := range n.All() {
		dropped = append(dropped, inner.Type.Dropped()...)
		if c, changed := p.changes[inner]; changed && c.Drops() {
			dropped = append(dropped, inner.Name)
		}
	}
	if len(dropped) > 0 {
		return fmt.Errorf("as a string, column %q would keep its dropped field %q again; if that is meant, first bring the field back with --type", n.Path(), dropped[0])
	}
	return nil
}

// checkNames makes sure that a field of any name has one place to go.
func checkNames(fields []schema.Field, dropped []string) error {
	receivers := map[string]string{}
	for _, f := range fields {
		for _, name := range f.Names() {
			if slices.Contains(dropped, name) {
				return fmt.Errorf("%q is the name of a dropped column, whose field is ignored; choose another name", name)
			} else if other, taken := receivers[name]; taken {
				return fmt.Errorf("columns %q and %q would both receive the field %q; choose another name", other, f.Name, name)
			}
			receivers[name] = f.Name
		}
	}
	return nil
}

// IsIdle reports whether the plan changes nothing.
func (p *Plan) IsIdle() bool { return p.From.Equal(p.To) }

// Target returns what becomes of the top-level column of that name, or nil if it is dropped.
func (p *Plan) Target(name string) *schema.Node {
	if i := slices.Index(p.kept.Root.Children, p.kept.Root.Child(name)); i >= 0 {
		return p.To.Root.Children[i]
	}
	return nil
}

// Retyped returns the top-level columns of To in which a value might not fit, or nil.
func (p *Plan) Retyped() *schema.Schema {
	return p.To.Select(func(n *schema.Node) bool {
		i := slices.Index(p.To.Root.Children, n)
		return i < len(p.kept.Root.Children) && retypes(p.kept.Root.Children[i].Type, p.converted.Root.Children[i].Type)
	})
}

func retypes(from, to schema.Type) bool {
	if !to.IsNested() {
		return !from.Equal(to)
	}
	return !slices.EqualFunc(from.Fields, to.Fields, func(f, g schema.Field) bool { return !retypes(f.Type, g.Type) })
}
