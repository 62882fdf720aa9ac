package iceberg

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Schema is a table's columns at some time.
type Schema struct {
	ID     int     `json:"schema-id"`
	Type   string  `json:"type"`
	Fields []Field `json:"fields"`
}

// Field is a column, or a field of a struct.
type Field struct {
	ID       int32  `json:"id"`
	Name     string `json:"name"`
	Required bool   `json:"required"`
	Type     Type   `json:"type"`
}

// Type is a primitive, which has only a name, or a struct, a list or a map.
type Type struct {
	Name            string  `json:"type"`
	Fields          []Field `json:"fields,omitempty"`
	ElementID       int32   `json:"element-id,omitempty"`
	Element         *Type   `json:"element,omitempty"`
	ElementRequired *bool   `json:"element-required,omitempty"`
	KeyID           int32   `json:"key-id,omitempty"`
	Key             *Type   `json:"key,omitempty"`
	ValueID         int32   `json:"value-id,omitempty"`
	Value           *Type   `json:"value,omitempty"`
	ValueRequired   *bool   `json:"value-required,omitempty"`
}

type nestedType Type

// MarshalJSON implements [json.Marshaler].
func (t Type) MarshalJSON() ([]byte, error) {
	if t.Fields == nil && t.Element == nil && t.Key == nil {
		return json.Marshal(t.Name)
	}
	return json.Marshal(nestedType(t))
}

// UnmarshalJSON implements [json.Unmarshaler].
func (t *Type) UnmarshalJSON(text []byte) error {
	if text[0] != '"' {
		return json.Unmarshal(text, (*nestedType)(t))
	}
	err := json.Unmarshal(text, &t.Name)
	t.Name = strings.ReplaceAll(t.Name, " ", "") // Catalogs write decimal(9, 2).
	return err
}

var primitives = map[schema.Kind]string{
	schema.Byte: "int", schema.Short: "int", schema.Integer: "int", schema.Timestamp: "timestamptz", schema.TimestampNTZ: "timestamp",
}

func typeOf(n *schema.Node) Type {
	switch c := n.Children; n.Type.Kind {
	case schema.Struct:
		t := Type{Name: "struct"}
		for _, child := range c {
			t.Fields = append(t.Fields, Field{child.ID(), child.Name, !child.Nullable, typeOf(child)})
		}
		return t
	case schema.Array:
		return Type{Name: "list", ElementID: c[0].ID(), Element: new(typeOf(c[0])), ElementRequired: new(!c[0].Nullable)}
	case schema.Map:
		return Type{Name: "map", KeyID: c[0].ID(), Key: new(typeOf(c[0])), ValueID: c[1].ID(), Value: new(typeOf(c[1])), ValueRequired: new(!c[1].Nullable)}
	}
	if name, differs := primitives[n.Type.Kind]; differs {
		return Type{Name: name}
	}
	return Type{Name: n.Type.String()}
}

// eachField visits what has an ID inside a type.
func (t Type) eachField(visit func(id int32, t Type)) {
	inner := slices.Clone(t.Fields)
	for id, part := range map[int32]*Type{t.ElementID: t.Element, t.KeyID: t.Key, t.ValueID: t.Value} {
		if part != nil {
			inner = append(inner, Field{ID: id, Type: *part})
		}
	}
	for _, f := range inner {
		visit(f.ID, f.Type)
		f.Type.eachField(visit)
	}
}

// Schema returns the current one, which is empty in a new table.
func (m *Metadata) Schema() Schema {
	if i := slices.IndexFunc(m.Schemas, func(s Schema) bool { return s.ID == m.CurrentSchemaID }); i >= 0 {
		return m.Schemas[i]
	}
	return Schema{}
}

// SchemaID returns the ID that a catalog gives to a schema with these fields, and whether the table has it already.
func (m *Metadata) SchemaID(fields []Field) (id int, isKnown bool) {
	for _, s := range m.Schemas {
		if reflect.DeepEqual(s.Fields, fields) {
			return s.ID, true
		}
		id = max(id, s.ID+1)
	}
	return id, false
}

// mappedField is an entry of a name mapping, by which readers find the columns of a file that has no field IDs.
type mappedField struct {
	ID     int32         `json:"field-id"`
	Names  []string      `json:"names"`
	Fields []mappedField `json:"fields,omitempty"`
}

// mapNames adds the children of parent to a name mapping. Old entries stay, since old files have those columns.
// It reports whether a name has passed from one field to another.
func mapNames(mapping []mappedField, parent *schema.Node) (_ []mappedField, isRebound bool) {
	for _, n := range parent.Children {
		name := n.PhysicalName()
		i := slices.IndexFunc(mapping, func(f mappedField) bool { return slices.Contains(f.Names, name) })
		if i >= 0 && mapping[i].ID != n.ID() {
			mapping, isRebound = slices.Delete(mapping, i, i+1), true
		}
		i = slices.IndexFunc(mapping, func(f mappedField) bool { return f.ID == n.ID() })
		if i < 0 {
			i, mapping = len(mapping), append(mapping, mappedField{ID: n.ID()})
		}
		f := &mapping[i]
		if !slices.Contains(f.Names, name) {
			f.Names = append(f.Names, name)
		}
		var inner bool
		f.Fields, inner = mapNames(f.Fields, n)
		isRebound = isRebound || inner
	}
	return mapping, isRebound
}
