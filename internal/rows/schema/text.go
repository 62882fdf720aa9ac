package schema

import (
	"fmt"
	"strings"
)

// sqlNames are Spark SQL's names for types that Delta calls otherwise.
var sqlNames = map[string]string{"tinyint": "byte", "smallint": "short", "int": "integer", "bigint": "long"}

// ParseType reads a type as [Type.String] writes it, such as map<string,array<long>>. All its parts are nullable.
func ParseType(text string) (Type, error) {
	kind, inner, nested := strings.Cut(text, "<")
	kind = strings.ToLower(strings.ReplaceAll(kind, " ", ""))
	if !nested {
		if name, ok := sqlNames[kind]; ok {
			kind = name
		}
		t, err := ParsePrimitive(kind)
		if err == nil && t.String() != kind {
			err = fmt.Errorf("%q has more after the type %s", text, t)
		}
		return t, err
	}
	if strings.Count(inner, "<") >= MaxDepth {
		return Type{}, fmt.Errorf("the type is nested more than %d deep", MaxDepth)
	}
	inner, closed := strings.CutSuffix(strings.TrimSpace(inner), ">")
	var fields []Field
	for _, part := range splitOutside(inner) {
		f := Field{Nullable: true}
		if kind == "struct" {
			f.Name, part, _ = strings.Cut(part, ":")
			f.Name = ColumnName(strings.TrimSpace(f.Name))
		}
		var err error
		f.Type, err = ParseType(part)
		if err != nil {
			return Type{}, err
		}
		fields = append(fields, f)
	}
	switch {
	case closed && kind == "struct":
		_, err := New(fields)
		return Type{Kind: Struct, Fields: fields}, err
	case closed && kind == "array" && len(fields) == 1:
		return ArrayOf(fields[0].Type, true), nil
	case closed && kind == "map" && len(fields) == 2:
		return MapOf(fields[0].Type, fields[1].Type, true), nil
	default:
		return Type{}, fmt.Errorf("%q is not array<TYPE>, map<TYPE,TYPE> or struct<NAME:TYPE,…>", text)
	}
}

// splitOutside cuts text at the commas that no brackets enclose.
func splitOutside(text string) (parts []string) {
	depth, start := 0, 0
	for i, c := range text {
		switch {
		case c == '<' || c == '(':
			depth++
		case c == '>' || c == ')':
			depth--
		case c == ',' && depth == 0:
			parts, start = append(parts, text[start:i]), i+1
		}
	}
	return append(parts, text[start:])
}
