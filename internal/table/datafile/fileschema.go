package datafile

import (
	"fmt"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// fileSchema reads a Parquet schema as Delta types with the same levels. Its
// methods take the place in a table that the column goes to, which may be nil.
type fileSchema struct {
	calendar calendar
	mapping  Mapping
	// elements has what the footer says of each column. The library hides some annotations.
	elements map[*parquet.Column]*format.SchemaElement
	// leaves are in the order of the resulting schema's leaves.
	leaves []leaf
}

func newFileSchema(file *parquet.File, mapping Mapping) *fileSchema {
	s := &fileSchema{calendar: calendarOf(file), mapping: mapping, elements: map[*parquet.Column]*format.SchemaElement{}}
	var visit func(*parquet.Column)
	visit = func(c *parquet.Column) {
		s.elements[c] = &file.Metadata().Schema[len(s.elements)]
		for _, child := range c.Columns() {
			visit(child)
		}
	}
	visit(file.Root())
	return s
}

func (s *fileSchema) field(c *parquet.Column, target *schema.Node) (schema.Field, error) {
	if c.Repeated() { // Outside a LIST or MAP, this is an array that is never null.
		element, err := s.typeOf(c, childOf(target, "element"))
		return schema.Field{Name: schema.ColumnName(c.Name()), Type: schema.ArrayOf(element, false)}, err
	}
	t, err := s.typeOf(c, target)
	return schema.Field{Name: schema.ColumnName(c.Name()), Type: t, Nullable: c.Optional()}, err
}

func (s *fileSchema) typeOf(c *parquet.Column, target *schema.Node) (schema.Type, error) {
	if c.Leaf() {
		return s.leafType(c, target)
	}
	children := c.Columns()
	hasEntries := len(children) == 1 && children[0].Repeated()
	switch logicalType(c).(type) {
	case *format.ListType:
		if hasEntries {
			return s.arrayOf(c, children[0], childOf(target, "element"))
		}
	case *format.MapType:
		if hasEntries {
			return s.mapOf(c, children[0], target)
		}
	case *format.VariantType:
		return schema.Type{}, unsupported(c, "VARIANT")
	default:
		// Some old writers put the annotation of a map's entries on the map itself.
		if hasEntries && s.isAnnotated(c, deprecated.MapKeyValue) {
			return s.mapOf(c, children[0], target)
		}
	}
	return s.structOf(s.mapping.match(children, target))
}

func (s *fileSchema) arrayOf(list, entry *parquet.Column, target *schema.Node) (schema.Type, error) {
	// Parquet's rules for old files: in these forms the repeated field is itself the element.
	inner := entry.Columns()
	if len(inner) != 1 || inner[0].Repeated() || entry.Name() == "array" || entry.Name() == list.Name()+"_tuple" {
		element, err := s.typeOf(entry, target)
		return schema.ArrayOf(element, false), err
	}
	element, err := s.field(inner[0], target)
	return schema.ArrayOf(element.Type, element.Nullable), err
}

func (s *fileSchema) mapOf(c, entry *parquet.Column, target *schema.Node) (schema.Type, error) {
	pair := entry.Columns()
	if len(pair) != 2 || pair[0].Optional() {
		return schema.Type{}, unsupported(c, "MAP with optional keys or without values")
	}
	key, err := s.field(pair[0], childOf(target, "key"))
	if err != nil {
		return schema.Type{}, err
	}
	value, err := s.field(pair[1], childOf(target, "value"))
	return schema.MapOf(key.Type, value.Type, value.Nullable), err
}

func (s *fileSchema) structOf(columns []match) (schema.Type, error) {
	t := schema.Type{Kind: schema.Struct}
	for _, c := range columns {
		f, err := s.field(c.stored, c.target)
		switch {
		case err != nil:
			return t, err
		case s.mapping == ByName:
		case c.target != nil:
			f.Name, f.Metadata = c.target.Name, c.target.Metadata
		default: // The column was dropped, and another may have its name now.
			f.Name = "\x00" + f.Name
		}
		t.Fields = append(t.Fields, f)
	}
	return t, nil
}

func (s *fileSchema) isAnnotated(c *parquet.Column, as deprecated.ConvertedType) bool {
	converted := s.elements[c].ConvertedType
	return converted.Valid && converted.V == as
}

func childOf(n *schema.Node, name string) *schema.Node {
	if n == nil {
		return nil
	}
	return n.Child(name)
}

func logicalType(c *parquet.Column) format.LogicalTypeValue {
	if t := c.Type().LogicalType(); t != nil {
		return t.Value
	}
	return nil
}

func unsupported(c *parquet.Column, parquetType string) error {
	return fmt.Errorf("column %q has the Parquet type %s, which no column of a table can hold; write the file with that column as text, or without it", c.Name(), parquetType)
}
