// Package shape turns decoded records into a table's rows. It explodes arrays, derives
// columns, keeps the rows that pass a condition and drops fields, in that order.
//
// There are two schemas: that of the records as they are decoded, and that of the table. A caller:
//
//  1. checks the settings once, with [New];
//  2. gets the schema to decode with from [Shape.Input], at the start and whenever the table changes or an inference has added a field;
//  3. calls [Shape.Bind] for each such schema, and merges [Shaper.Schema] into the table's;
//  4. decodes records into a batch, calls [Shaper.Apply], and appends the rows of each [Piece] to its buffer.
//
// What [Shape.Hides] must be kept out of rescued data, logs and errors. No error of this package holds a value.
package shape

import (
	"errors"
	"fmt"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/expr"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/syntax"
)

// Settings are the steps. Each may be left out.
type Settings struct {
	// Explode is a dotted path. Each array on it becomes one of its elements, and keeps its name.
	Explode string
	// Columns each see those before them. One replaces the top-level field of its name.
	Columns []Column
	Where   string
	// Drop has dotted paths, which pass through arrays as if they were their elements.
	Drop []string
	// HMACKey is the secret of the function hmac.
	HMACKey []byte
}

// Column is a derived column.
type Column struct{ Name, Expression string }

// Shape is settings that have been checked. It is safe for concurrent use.
type Shape struct {
	settings Settings
	explode  path
	drop     []path
}

// path is the names of the fields that lead to one, without the steps into arrays.
type path []string

// New refuses what is wrong whatever the records. Its errors start with the key, such as shape.columns.day.
func New(settings Settings) (_ *Shape, err error) {
	s := &Shape{settings: settings}
	if settings.Explode != "" {
		s.explode, err = syntax.Path(settings.Explode)
		if err != nil {
			return nil, fmt.Errorf("shape.explode: %w", err)
		}
	}
	for _, text := range settings.Drop {
		dropped, err := syntax.Path(text)
		if err != nil {
			return nil, fmt.Errorf("shape.drop: %w", err)
		}
		s.drop = append(s.drop, dropped)
	}
	for i, c := range settings.Columns {
		if c.Name == "" || schema.ColumnName(c.Name) != c.Name {
			return nil, fmt.Errorf("shape.columns: %q cannot name a column; leave out spaces and ,;{}()=", c.Name)
		}
		if slices.ContainsFunc(settings.Columns[:i], func(earlier Column) bool { return isSameName(earlier.Name, c.Name) }) {
			return nil, fmt.Errorf("shape.columns: %q appears twice; names must differ by more than letter case", c.Name)
		}
	}
	if _, err := s.Bind(nil, nil); err != nil && !errors.Is(err, ErrNoColumns) {
		return nil, err
	}
	return s, nil
}

func (s *Shape) options() expr.Options {
	return expr.Options{HMACKey: s.settings.HMACKey, AllowUnseen: true}
}

func isSameName(a, b string) bool { return schema.Fold(a) == schema.Fold(b) }

func (p path) startsWith(prefix path) bool {
	return len(p) >= len(prefix) && slices.EqualFunc(p[:len(prefix)], prefix, isSameName)
}

// Hides reports whether a record's field must reach nothing that is stored or logged: it is dropped, or replaced by a
// derived column, or inside such a field. names lead from the record to the field, without the steps into arrays.
func (s *Shape) Hides(names ...string) bool {
	return s.derives(names[0]) || slices.ContainsFunc(s.drop, path(names).startsWith)
}

// HidesPartOf reports whether a field that [Shape.Hides] may be inside this one. Its whole value must then not be kept either.
func (s *Shape) HidesPartOf(names ...string) bool {
	return slices.ContainsFunc(s.drop, func(dropped path) bool { return len(dropped) > len(names) && dropped.startsWith(names) })
}

func (s *Shape) derives(name string) bool {
	return slices.ContainsFunc(s.settings.Columns, func(c Column) bool { return isSameName(c.Name, name) })
}

// Input returns the schema to decode with. A field that becomes a column as it is has that column's type and metadata.
//
// The table cannot tell the rest: the types of the fields that [Shape.Hides], and where the exploded path has arrays.
// That comes from seen, which is an earlier result after an inference has added to it, or declared types. Until seen
// has them, those fields are left out, so that a decoder finds them new. Either schema may be nil, and so may the result.
func (s *Shape) Input(table, seen *schema.Schema) (*schema.Schema, error) {
	if table == nil {
		return seen, nil
	}
	fields := s.inputFields(table.Root.Type, rootType(seen), nil)
	if fields == nil {
		return nil, nil
	}
	input, err := schema.New(fields)
	if err == nil && seen != nil && input.Equal(seen) {
		return seen, nil
	}
	return input, err
}

func rootType(s *schema.Schema) schema.Type {
	if s == nil {
		return schema.Type{}
	}
	return s.Root.Type
}

// inputFields merges the fields of two structs at a path. The table's come first.
func (s *Shape) inputFields(table, seen schema.Type, at path) (fields []schema.Field) {
	rest := slices.DeleteFunc(slices.Clone(seen.Fields), func(f schema.Field) bool {
		return table.HasDropped(f.Name) && !s.Hides(append(slices.Clip(at), f.Name)...)
	})
	for _, f := range table.Fields {
		if slices.ContainsFunc(f.Names(), func(name string) bool { return s.Hides(append(slices.Clip(at), name)...) }) {
			continue
		}
		var seenType schema.Type
		if i := slices.IndexFunc(rest, func(g schema.Field) bool { return slices.Contains(f.Names(), schema.Fold(g.Name)) }); i >= 0 {
			seenType = rest[i].Type
			rest = slices.Delete(rest, i, i+1)
		}
		var known bool
		if f.Type, known = s.inputType(f.Type, seenType, append(slices.Clip(at), f.Name)); known {
			fields = append(fields, f)
		}
	}
	if fields = append(fields, rest...); len(fields) > 0 {
		schema.SetDropped(fields, 0, table.Dropped())
	}
	return fields
}

func (s *Shape) inputType(table, seen schema.Type, at path) (_ schema.Type, known bool) {
	switch exploded := s.explode.startsWith(at); {
	case exploded && seen.Kind == 0:
		return seen, false
	case exploded && seen.Kind == schema.Array:
		element, known := s.mergedType(table, seen.Fields[0].Type, at)
		return schema.ArrayOf(element, true), known
	default:
		return s.mergedType(table, seen, at)
	}
}

func (s *Shape) mergedType(table, seen schema.Type, at path) (_ schema.Type, known bool) {
	if seen.Kind != table.Kind {
		seen = schema.Type{}
	}
	switch {
	case table.Kind == schema.Struct:
		table.Fields = s.inputFields(table, seen, at)
		return table, table.Fields != nil
	case table.IsRepeated():
		last, inner := len(table.Fields)-1, schema.Type{}
		if seen.Kind != 0 {
			inner = seen.Fields[last].Type
		}
		table.Fields = slices.Clone(table.Fields)
		table.Fields[last].Type, known = s.mergedType(table.Fields[last].Type, inner, at)
		return table, known
	default:
		return table, true
	}
}
