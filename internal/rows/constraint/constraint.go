// Package constraint holds rows to what a Delta table asks of them beyond their
// types: CHECK constraints, the invariants of columns, generated columns and defaults.
package constraint

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// AlwaysMet is the expression of a CHECK constraint that needs no checking. A commit that adds one raises the table's protocol for it.
const AlwaysMet = "true"

// Constraint is a condition that each row must meet, or the expression that a column must equal.
type Constraint struct {
	// Label says in an error which one it is.
	Label      string
	Expression string
	// Generates, unless empty, names that column.
	Generates string
	// isDefault marks a column's default. Decoders apply it, and it is in a set so that two sets differ when it does.
	isDefault bool
}

// Set is a table's constraints, in a fixed order. Most tables have none.
type Set []Constraint

// Of returns those of a table.
func Of(s *schema.Schema, properties map[string]string, partitionColumns []string) (set Set) {
	for n := range s.Root.All() {
		if text := n.Metadata["delta.generationExpression"]; text != nil {
			set = append(set, Constraint{Label: fmt.Sprintf("the generated column %q", n.Path()), Expression: unquote(text), Generates: n.Path()})
		}
		if n.Default() != "" {
			set = append(set, Constraint{Label: fmt.Sprintf("the default of column %q", n.Path()), Expression: n.Default(), isDefault: true})
		}
		if text := n.Metadata["delta.invariants"]; text != nil {
			var invariant struct{ Expression struct{ Expression string } }
			_ = json.Unmarshal([]byte(unquote(text)), &invariant) // An empty expression is refused when it is compiled.
			set = append(set, Constraint{Label: fmt.Sprintf("the invariant of column %q", n.Path()), Expression: invariant.Expression.Expression})
		}
	}
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		if name, ok := strings.CutPrefix(strings.ToLower(key), "delta.constraints."); ok && properties[key] != AlwaysMet {
			set = append(set, Constraint{Label: fmt.Sprintf("the constraint %q", name), Expression: properties[key]})
		}
	}
	for _, name := range partitionColumns {
		// Delta keeps an empty partition value as null.
		if n := s.Root.Child(name); n != nil && !n.Nullable && n.Type.Kind == schema.String {
			set = append(set, Constraint{Label: fmt.Sprintf("the required partition column %q", n.Name), Expression: schema.Quote(n.Name) + " <> ''"})
		}
	}
	return set
}

// WithoutDefaults returns the part of the set that an [Enforcer] applies.
func (set Set) WithoutDefaults() Set {
	return slices.DeleteFunc(slices.Clone(set), func(c Constraint) bool { return c.isDefault })
}

func unquote(text json.RawMessage) (plain string) {
	_ = json.Unmarshal(text, &plain) // As above.
	return plain
}

// Relax returns s, which may be nil, with nullable generated columns, since a record need not have those.
func (set Set) Relax(s *schema.Schema) *schema.Schema {
	if s == nil || len(set) == 0 {
		return s
	}
	fields := slices.Clone(s.Root.Type.Fields)
	for i, f := range fields {
		fields[i].Nullable = f.Nullable || slices.ContainsFunc(set, func(c Constraint) bool { return c.Generates == f.Name })
	}
	relaxed, _ := schema.New(fields) // Only nullability has changed.
	return relaxed
}
