package syntax

import (
	"fmt"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/suggest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Column takes the name of a column, or of a field under its structs.
func (s *Scanner) Column(in *schema.Schema) (*schema.Node, error) {
	first, node, path := s.Peek(0), in.Root, ""
	for {
		if kind := s.Peek(0).Kind; kind != Word && kind != Name {
			return nil, s.Expected("a column")
		}
		name := s.Next().Text
		path, node = path+name, node.Child(name)
		if node == nil {
			for s.Accept(".") {
				path += "." + s.Next().Text
			}
			return nil, s.Errorf(first, "there is no column %q%s", path, Hint(path, in.Root))
		}
		if next := s.Peek(0); node.Type.IsRepeated() && (next.Is(".") || next.Is("[")) {
			return nil, s.Errorf(first, "column %q is %s, and only a condition can look inside it", path, node.Type)
		}
		if !s.Accept(".") {
			return node, nil
		}
		path += "."
	}
}

// Hint returns the end of a message about a path that is not under a row: what may have been meant.
func Hint(typed string, in *schema.Node) string {
	var known []string
	for n := range in.All() {
		if n.Rep == 0 {
			known = append(known, n.Path())
		}
	}
	if nearest := suggest.Nearest(typed, known); nearest != "" {
		return nearest + quotingHint(typed, in)
	}
	return fmt.Sprintf("; the columns are %q", known) + quotingHint(typed, in)
}

func quotingHint(typed string, in *schema.Node) string {
	for _, n := range in.Children {
		if _, word, _ := firstToken(n.Name); word != n.Name && len(word) <= len(typed) && schema.Fold(word) == schema.Fold(typed[:len(word)]) {
			return fmt.Sprintf(" (write it in backquotes: `%s`)", n.Name)
		}
	}
	return ""
}

// Columns reads names with commas between them.
func Columns(source string, in *schema.Schema) (nodes []*schema.Node, err error) {
	s, err := Scan(source)
	if err != nil {
		return nil, err
	}
	for more := true; more; more = s.Accept(",") {
		at := s.Peek(0)
		node, err := s.Column(in)
		if err != nil {
			return nil, err
		}
		if slices.Contains(nodes, node) {
			return nil, s.Errorf(at, "column %q is listed twice", node.Path())
		}
		nodes = append(nodes, node)
	}
	if s.Peek(0).Kind != End {
		return nil, s.Expected("a comma")
	}
	return nodes, nil
}

// Path reads names with dots between them.
func Path(source string) (names []string, err error) {
	s, err := Scan(source)
	if err != nil {
		return nil, err
	}
	for more := true; more; more = s.Accept(".") {
		if kind := s.Peek(0).Kind; kind != Word && kind != Name {
			return nil, s.Expected("a name, bare or in backquotes")
		}
		names = append(names, s.Next().Text)
	}
	if s.Peek(0).Kind != End {
		return nil, s.Expected("a dot or the end; write an odd name in backquotes")
	}
	return names, nil
}
