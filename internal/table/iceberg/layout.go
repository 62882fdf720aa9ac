package iceberg

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

const (
	nameMappingProperty = "schema.name-mapping.default"
	firstPartitionID    = 1000
)

// Spec is a way to partition.
type Spec struct {
	ID     int              `json:"spec-id"`
	Fields []PartitionField `json:"fields"`
}

// PartitionField is a partition column.
type PartitionField struct {
	ID        int32  `json:"field-id"`
	SourceID  int32  `json:"source-id"`
	Name      string `json:"name"`
	Transform string `json:"transform"`
}

// Spec returns the one that new files have.
func (m *Metadata) Spec() Spec {
	if i := slices.IndexFunc(m.Specs, func(s Spec) bool { return s.ID == m.DefaultSpecID }); i >= 0 {
		return m.Specs[i]
	}
	return Spec{}
}

// Layout is a Delta table's columns and partitioning, with what they are in Iceberg.
type Layout struct {
	// Columns has an ID in every field.
	Columns *schema.Schema

	schema     Schema
	spec       Spec
	partitions []*schema.Node
	entries    entryFormat
}

// Shift says how far a layout is from the one before it.
type Shift int

// The shifts.
const (
	Same Shift = iota
	// Evolved leaves the manifests and the earlier snapshots as good as they were.
	Evolved
	// Broken means that the partitioning, or the meaning of a name or an ID, has changed. Earlier snapshots may be misread.
	Broken
)

// SetLayout gives the table these columns, in which every field has its ID, and an identity partition for each partition column.
func (m *Metadata) SetLayout(columns *schema.Schema, partitionColumns []string) (_ *Layout, shift Shift, err error) {
	l := &Layout{Columns: columns, schema: Schema{Type: "struct", Fields: typeOf(columns.Root).Fields}}
	for _, name := range partitionColumns {
		n, err := columns.Column(name)
		if err != nil {
			return nil, 0, fmt.Errorf("a partition column: %w", err)
		}
		l.partitions = append(l.partitions, n)
		l.schema.Fields[slices.Index(columns.Root.Children, n)].Required = false // Older files lack it, which not every reader allows of a required one.
	}
	shift = max(m.setSchema(l), m.setSpec(l), m.setNameMapping(columns))
	l.entries, err = newEntryFormat(l)
	return l, shift, err
}

func (m *Metadata) setSchema(l *Layout) (shift Shift) {
	before := map[int32]string{}
	Type{Fields: m.Schema().Fields}.eachField(func(id int32, t Type) { before[id] = t.Name })
	Type{Fields: l.schema.Fields}.eachField(func(id int32, t Type) {
		m.LastColumnID = max(m.LastColumnID, id)
		if was, ok := before[id]; ok && was != t.Name {
			shift = Broken
		}
	})
	var isKnown bool
	l.schema.ID, isKnown = m.SchemaID(l.schema.Fields)
	if !isKnown {
		m.Schemas = append(m.Schemas, l.schema)
	}
	if !isKnown || l.schema.ID != m.CurrentSchemaID {
		shift = max(shift, Evolved)
	}
	m.CurrentSchemaID = l.schema.ID
	return shift
}

func (m *Metadata) setSpec(l *Layout) Shift {
	isSame := func(f PartitionField, n *schema.Node) bool { return f.SourceID == n.ID() && f.Transform == "identity" }
	if l.spec = m.Spec(); slices.EqualFunc(l.spec.Fields, l.partitions, isSame) {
		return Same
	}
	l.spec = Spec{Fields: []PartitionField{}}
	var known []PartitionField
	for _, s := range m.Specs {
		l.spec.ID, known = max(l.spec.ID, s.ID+1), append(known, s.Fields...)
	}
	for _, n := range l.partitions {
		id := m.LastPartitionID + 1
		if i := slices.IndexFunc(known, func(f PartitionField) bool { return isSame(f, n) }); i >= 0 {
			id = known[i].ID
		}
		l.spec.Fields, m.LastPartitionID = append(l.spec.Fields, PartitionField{id, n.ID(), n.Name, "identity"}), max(m.LastPartitionID, id)
	}
	if i := slices.IndexFunc(m.Specs, func(s Spec) bool { return slices.EqualFunc(s.Fields, l.partitions, isSame) }); i >= 0 {
		l.spec = m.Specs[i]
	}
	// Readers bind every spec to the current schema, and some fail on one whose column is gone.
	m.Specs = slices.DeleteFunc(m.Specs, func(s Spec) bool { return len(s.Fields) > 0 || s.ID == l.spec.ID })
	m.Specs, m.DefaultSpecID = append(m.Specs, l.spec), l.spec.ID
	return Broken
}

func (m *Metadata) setNameMapping(columns *schema.Schema) Shift {
	var mapping []mappedField
	_ = json.Unmarshal([]byte(m.Properties[nameMappingProperty]), &mapping) // A new table has none.
	mapping, isRebound := mapNames(mapping, columns.Root)
	text, _ := json.Marshal(mapping) // Strings and numbers always encode.
	m.Properties[nameMappingProperty] = string(text)
	if isRebound {
		return Broken
	}
	return Same
}
