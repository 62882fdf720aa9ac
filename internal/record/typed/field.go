// Package typed is what the formats with a writer's schema have in common. A
// format describes that schema as a tree of [Field]. The tree is bound once to
// the table's columns, as a tree of [Target] of the same shape, and the
// format's parser then walks both, handing each value to a [Sink].
package typed

import (
	"fmt"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Field is a position in a writer's schema.
type Field struct {
	Name string
	// Kind is that of the column to infer. It is zero for a field that is always null.
	Kind             schema.Kind
	Precision, Scale int
	// Union marks a struct of which just one field is set.
	Union bool
	// Fields are a struct's fields, an array's element, or a map's key and value.
	Fields []*Field

	meaning meaning
}

// columnType returns the type that holds all values of f, unless they are all null or
// of the kind to leave out. The rule, which may be nil, can declare or skip any part of it.
func (f *Field) columnType(leaveOut schema.Kind, rule *decode.Rule) (t schema.Type, ok bool) {
	if rule.IsSkipped() || rule.IsDeclared() {
		return rule.Type, !rule.Skip
	}
	if f.Kind == leaveOut && f.meaning.kind == schema.TimestampNTZ { // A column that is added in a database must appear.
		return schema.Type{Kind: schema.Timestamp}, true
	}
	t = schema.Type{Kind: f.Kind, Precision: f.Precision, Scale: f.Scale}
	for _, child := range f.Fields {
		if inner, ok := child.columnType(leaveOut, f.ruleOf(child, rule)); ok {
			t.Fields = append(t.Fields, schema.Field{Name: schema.ColumnName(child.Name), Type: inner, Nullable: true})
		} else if t.IsRepeated() {
			return t, false
		}
	}
	switch f.Kind {
	case schema.Array:
		return schema.ArrayOf(t.Fields[0].Type, true), true
	case schema.Map:
		return schema.MapOf(t.Fields[0].Type, t.Fields[1].Type, true), true
	case schema.Struct:
		return t, len(t.Fields) > 0
	default:
		return t, f.Kind != 0 && f.Kind != leaveOut
	}
}

// ruleOf returns the rule of one of f's fields, given f's own.
func (f *Field) ruleOf(child *Field, rule *decode.Rule) *decode.Rule {
	switch f.Kind {
	case schema.Struct:
		return rule.Child(child.Name)
	case schema.Array:
		return rule.Element()
	default:
		return nil
	}
}

// CheckNames refuses a struct in which two fields belong in one column.
func (f *Field) CheckNames() error {
	taken := make(map[string]string, len(f.Fields))
	for _, child := range f.Fields {
		folded := schema.Fold(child.Name)
		if other, ok := taken[folded]; ok {
			return fmt.Errorf("fields %q and %q belong in one column; rename one", other, child.Name)
		}
		taken[folded] = child.Name
	}
	return nil
}
