package json

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/syntax"
)

// manyKeys is where an object starts to look as if its keys were data. It is a power of two.
const manyKeys = 32

// growth is an object that has gained keys.
type growth struct {
	path         []string
	before, keys int
	// sparse says that the average object has under half of the keys.
	sparse bool
}

// grown lists the objects that have gained keys, leaving out the record itself.
func (in *inference) grown() (all []growth) {
	var visit func(s *sketch, path []string, before int)
	visit = func(s *sketch, path []string, before int) {
		var present int
		for _, member := range s.members {
			present += member.scalars + member.objects + member.arrays
			visit(member, append(slices.Clip(path), member.name), 0)
		}
		if s.element != nil {
			visit(s.element, path, 0)
		}
		if len(path) > 0 && len(s.members) > 0 {
			all = append(all, growth{path, before, before + len(s.members), before > 0 || 2*present < s.objects*len(s.members)})
		}
	}
	visit(&in.top, nil, 0)
	for f, s := range in.added {
		visit(s, f.FieldPath(), len(f.children))
	}
	slices.SortFunc(all, func(a, b growth) int {
		if a.keys != b.keys {
			return b.keys - a.keys
		}
		return slices.Compare(a.path, b.path)
	})
	return all
}

// name is the object's path as types takes it.
func (g growth) name() string {
	names := slices.Clone(g.path)
	for i, name := range names {
		if parsed, _ := syntax.Path(name); !slices.Equal(parsed, []string{name}) {
			names[i] = "`" + strings.ReplaceAll(name, "`", "``") + "`"
		}
	}
	return strings.Join(names, ".")
}

func (g growth) remedy() string {
	return fmt.Sprintf("if the keys of %[1]q are data, keep it as text with 'types: {%[1]q: json}', "+
		"and if the table has that column, with 'qbeast-ingest schema alter TABLE --type %[1]s=string'", g.name())
}

// Warnings name each object whose keys have doubled, from manyKeys on.
func (in *inference) Warnings() (warnings []string) {
	for _, g := range in.grown() {
		if g.sparse && g.keys >= manyKeys && bits.Len(uint(g.keys)) > bits.Len(uint(g.before)) {
			warnings = append(warnings, fmt.Sprintf("the object %q has grown to %d keys, and each is a column toward the limit of %d; %s",
				g.name(), g.keys, in.options.MaxColumns, g.remedy()))
		}
	}
	return warnings
}

// tooWide blames an object that has a good part of the columns, if there is one.
func (in *inference) tooWide() error {
	if in.widthError != nil {
		return in.widthError
	}
	in.widthError = in.options.TooWide()
	if all := in.grown(); len(all) > 0 && all[0].keys >= max(manyKeys, in.options.MaxColumns/10) {
		in.widthError = &decode.Error{Reason: fmt.Errorf("%w; or, %s", in.widthError, all[0].remedy())}
	}
	return in.widthError
}
