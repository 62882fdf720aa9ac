package decode

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/literal"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/syntax"
)

// Rule says how one field is read, and has the rules of the fields under it.
// A path passes through arrays. A nil Rule says nothing, and may be asked.
type Rule struct {
	// Type is the declared one, if its Kind is not zero.
	Type schema.Type
	// JSON keeps any value as its JSON text. EpochUnit is what a number counts.
	JSON      bool
	EpochUnit time.Duration
	// Base64 says that a decimal in a JSON string is the base64 of its unscaled value.
	Base64 bool
	// ClockPlaces, if not zero, says that a number is a time of day, in units that have so many decimal places.
	ClockPlaces int
	// Skip leaves the field unread.
	Skip bool
	// Essential keeps a value from being rescued, because there is no row without it.
	Essential bool

	// secret holds for the fields under this one too.
	secret   bool
	children map[string]*Rule
}

var (
	stringType                   = schema.Type{Kind: schema.String}
	timestampType, wallClockType = schema.Type{Kind: schema.Timestamp}, schema.Type{Kind: schema.TimestampNTZ}

	// readings are the declarations that say more than a column's type.
	readings = map[string]Rule{
		"json":              {Type: stringType, JSON: true},
		"timestamp(s)":      {Type: timestampType, EpochUnit: time.Second},
		"timestamp(ms)":     {Type: timestampType, EpochUnit: time.Millisecond},
		"timestamp(us)":     {Type: timestampType, EpochUnit: time.Microsecond},
		"timestamp(ns)":     {Type: timestampType, EpochUnit: time.Nanosecond},
		"timestamp_ntz(s)":  {Type: wallClockType, EpochUnit: time.Second},
		"timestamp_ntz(ms)": {Type: wallClockType, EpochUnit: time.Millisecond},
		"timestamp_ntz(us)": {Type: wallClockType, EpochUnit: time.Microsecond},
		"timestamp_ntz(ns)": {Type: wallClockType, EpochUnit: time.Nanosecond},
		"time(ms)":          {Type: stringType, ClockPlaces: 3},
		"time(us)":          {Type: stringType, ClockPlaces: 6},
		"time(ns)":          {Type: stringType, ClockPlaces: 9},
		"date(days)":        {Type: schema.Type{Kind: schema.Date}, EpochUnit: literal.Day},
	}
)

// ParseTypes returns the rules of a record whose fields, by path, are declared to have those types.
func ParseTypes(types map[string]string) (*Rule, error) {
	root := &Rule{}
	for _, field := range slices.Sorted(maps.Keys(types)) {
		path, err := syntax.Path(field)
		if err != nil {
			return nil, fmt.Errorf("types: %q: %w", field, err)
		}
		declared, err := parseDeclaration(types[field])
		if err != nil {
			return nil, fmt.Errorf("types.%s: %w; there are also %s and decimal(P,S,base64)", field, err, strings.Join(slices.Sorted(maps.Keys(readings)), ", "))
		}
		r := root
		for i := 0; i < len(path) && !r.IsDeclared(); i++ {
			r = r.At(path[i : i+1])
		}
		if r.IsDeclared() || r.children != nil {
			return nil, fmt.Errorf("types.%s: the field is declared twice, or both as a whole and in part", field)
		}
		*r = declared
	}
	return root, nil
}

func parseDeclaration(text string) (declared Rule, err error) {
	compact := strings.ToLower(strings.ReplaceAll(text, " ", ""))
	if reading, ok := readings[compact]; ok {
		return reading, nil
	}
	if decimal, ok := strings.CutSuffix(compact, ",base64)"); ok && strings.HasPrefix(decimal, "decimal(") && strings.Contains(decimal, ",") {
		declared.Base64, text = true, decimal+")"
	}
	declared.Type, err = schema.ParseType(text)
	return declared, err
}

// At returns the rule of a path, which it adds if need be.
func (r *Rule) At(path []string) *Rule {
	for _, name := range path {
		if r.children == nil {
			r.children = map[string]*Rule{}
		}
		name = schema.Fold(name)
		if r.children[name] == nil {
			r.children[name] = &Rule{secret: r.secret}
		}
		r = r.children[name]
	}
	return r
}

// Clone returns a copy that can be changed. It is never nil.
func (r *Rule) Clone() *Rule {
	if r == nil {
		return &Rule{}
	}
	c := *r
	c.children = maps.Clone(r.children)
	for name, child := range c.children {
		c.children[name] = child.Clone()
	}
	return &c
}

// Child returns the rule of a field of this object.
func (r *Rule) Child(name string) *Rule {
	if r.HasChildren() {
		if child := r.children[schema.Fold(name)]; child != nil {
			return child
		}
	}
	return r.inherited()
}

var secretRule = &Rule{secret: true}

// inherited returns the rule of a value under this field that has none of its own.
func (r *Rule) inherited() *Rule {
	if r.IsSecret() {
		return secretRule
	}
	return nil
}

// MakeSecret keeps every value at or under the field from being rescued, and from being quoted in an error.
func (r *Rule) MakeSecret() {
	r.secret = true
	for _, child := range r.children {
		child.MakeSecret()
	}
}

// IsSecret reports whether the field is at or under one of [Rule.MakeSecret].
func (r *Rule) IsSecret() bool { return r != nil && r.secret }

// Element returns the rule of this array's elements.
func (r *Rule) Element() *Rule {
	if r == nil {
		return nil
	}
	return &Rule{Essential: r.Essential, secret: r.secret, children: r.children}
}

// Under returns the rule of a node whose parent has the rule r. A renamed column keeps the rule of its field.
func (r *Rule) Under(n *schema.Node) *Rule {
	switch {
	case r == nil || n.Parent.Type.Kind == schema.Map:
		return r.inherited()
	case n.Parent.Type.Kind == schema.Array:
		return r.Element()
	}
	for _, name := range n.Names() {
		if child := r.children[name]; child != nil {
			return child
		}
	}
	return r.inherited()
}

// HasChildren reports whether a field under this one has a rule.
func (r *Rule) HasChildren() bool { return r != nil && r.children != nil }

// IsDeclared reports whether the rule has a type.
func (r *Rule) IsDeclared() bool { return r != nil && r.Type.Kind != 0 }

// IsJSON is [Rule.JSON] of a rule that may be nil.
func (r *Rule) IsJSON() bool { return r != nil && r.JSON }

// IsSkipped is [Rule.Skip] of a rule that may be nil.
func (r *Rule) IsSkipped() bool { return r != nil && r.Skip }

// BarsRescue reports whether the field is essential or secret.
func (r *Rule) BarsRescue() bool { return r != nil && (r.Essential || r.secret) }

// Parser returns the one for the field's values, which is shared unless the field has its own unit.
func (r *Rule) Parser(shared *literal.Parser) *literal.Parser {
	if r == nil || r.EpochUnit == 0 {
		return shared
	}
	return &literal.Parser{TimeZone: shared.TimeZone, EpochUnit: r.EpochUnit, TrustEpochUnit: shared.TrustEpochUnit, Infinities: shared.Infinities}
}

// Check refuses a column under n whose type is not the declared one.
func (r *Rule) Check(n *schema.Node) error {
	for _, child := range n.Children {
		rule := r.Under(child)
		if rule.IsDeclared() && !rule.Skip && !isDeclaredAs(child.Type, rule.Type) {
			return fmt.Errorf("types declares %[1]q as %[2]s, and its column is %[3]s; change the declaration, or the column with 'qbeast-ingest schema alter TABLE --type %[1]s=%[2]s'",
				child.Path(), rule.Type, child.Type)
		}
		if err := rule.Check(child); err != nil {
			return err
		}
	}
	return nil
}

// isDeclaredAs lets a struct have gained or lost fields.
func isDeclaredAs(t, declared schema.Type) bool {
	if t.IsRepeated() && t.Kind == declared.Kind {
		return slices.EqualFunc(t.Fields, declared.Fields, func(f, g schema.Field) bool { return isDeclaredAs(f.Type, g.Type) })
	}
	return t.Kind == declared.Kind && t.Precision == declared.Precision && t.Scale == declared.Scale
}
