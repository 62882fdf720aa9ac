package record

import (
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/shape"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/constraint"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/keyed"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/syntax"
)

// shaping is the settings of shape, with what follows from them for decoding.
type shaping struct {
	*shape.Shape
	explode []string
	derived []string
	// mentions has the folded names in the expressions. One is true if it stands for a whole value, with no dot after it.
	mentions map[string]bool
	// hidden skips the fields that must be in no JSON text, and declared is the format's own rules.
	hidden, declared *decode.Rule
}

// WithShape returns l with those steps after decoding.
//
// A dropped field that no expression reads is not decoded. One that is read, or that a derived column
// replaces, is secret: if it does not fit, its record is a misfit whose error does not quote it.
func (l Layout) WithShape(settings shape.Settings) (Layout, error) {
	if settings.Explode == "" && settings.Where == "" && len(settings.Columns) == 0 && len(settings.Drop) == 0 {
		return l, nil
	}
	if _, err := shape.New(settings); err != nil {
		return l, err
	}
	s := &shaping{mentions: map[string]bool{}, hidden: &decode.Rule{}, declared: l.Format.Options().Rules}
	rules := s.declared.Clone()
	if settings.Explode != "" {
		s.explode, _ = syntax.Path(settings.Explode) // This and the other texts were checked above.
		for i := range s.explode {
			rules.At(s.explode[:i+1]).Essential = true
		}
	}
	s.noteMentions(settings.Where)
	for _, c := range settings.Columns {
		s.noteMentions(c.Expression)
		s.derived = append(s.derived, schema.Fold(c.Name))
	}
	hide := func(path []string) {
		s.hidden.At(path).Skip = true
		if !s.isInJSON(path) {
			rules.At(path).Skip = !s.needs(path)
			rules.At(path).MakeSecret()
		}
	}
	for _, name := range s.derived {
		hide([]string{name})
	}
	settings.Drop = slices.DeleteFunc(slices.Clone(settings.Drop), func(text string) bool {
		path, _ := syntax.Path(text)
		hide(path)
		return s.isInJSON(path) // It is cut out of the text, once the expressions have seen it.
	})
	var err error
	s.Shape, err = shape.New(settings)
	l.shaping, l.Format = s, l.Format.With(func(o *decode.Options) { o.Rules = rules })
	return l, err
}

// Table is what a table asks of its rows beyond its schema.
type Table interface {
	// Constraints apply after shaping, and a record that breaks one is a misfit.
	Constraints() constraint.Set
	AllowsTimestampNTZ() bool
}

// For returns l for a table as that is now.
func (l Layout) For(t Table) Layout {
	l.constraints = t.Constraints().WithoutDefaults()
	l.Format = l.Format.With(func(o *decode.Options) { o.NoTimestampNTZ = !t.AllowsTimestampNTZ() })
	if keyedTable, ok := t.(interface{ Key() keyed.Key }); ok {
		l = l.withKeyColumns(keyedTable.Key())
	}
	if len(l.constraints) > 0 {
		return l.alwaysShaping()
	}
	return l
}

// alwaysShaping has rows pass through a shaper even if that has no steps, since they can be checked and refused on that way.
func (l Layout) alwaysShaping() Layout {
	if !l.Shapes() {
		l.shaping = &shaping{Shape: &shape.Shape{}, hidden: &decode.Rule{}, declared: l.Format.Options().Rules}
	}
	return l
}

func (s *shaping) noteMentions(expression string) {
	tokens, _ := syntax.Scan(expression)
	for token := tokens.Next(); token.Kind != syntax.End; token = tokens.Next() {
		if name := schema.Fold(token.Text); token.Kind == syntax.Word || token.Kind == syntax.Name {
			s.mentions[name] = s.mentions[name] || !tokens.Peek(0).Is(".")
		}
	}
}

// needs reports whether a field is on the exploded path, or an expression may read it.
func (s *shaping) needs(path []string) bool {
	if len(path) <= len(s.explode) && slices.EqualFunc(path, s.explode[:len(path)], func(a, b string) bool { return schema.Fold(a) == schema.Fold(b) }) {
		return true
	}
	for _, name := range path {
		if whole, mentioned := s.mentions[schema.Fold(name)]; whole || !mentioned {
			return whole
		}
	}
	return true
}

// isInJSON reports whether a field lies inside one that is declared as json.
func (s *shaping) isInJSON(path []string) bool {
	rule := s.declared
	for _, name := range path {
		if rule.IsJSON() {
			return true
		}
		rule = rule.Child(name)
	}
	return false
}
