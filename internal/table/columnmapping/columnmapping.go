// Package columnmapping keeps Delta's column mapping in step with a table's schema.
//
// With it, each field of a struct has a physical name and an ID, by which data
// files know it. Neither is ever given to another field, so a column can be
// renamed or dropped without touching a file.
package columnmapping

import (
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/datafile"
)

const (
	modeProperty   = "delta.columnMapping.mode"
	lastIDProperty = "delta.columnMapping.maxColumnId"
)

// Mapping is a table's. The zero value is that of a table without column mapping.
type Mapping struct {
	Mode datafile.Mapping
	// LastID is the highest that any column has ever had.
	LastID int32
}

// Of returns the mapping of a table with these properties and this schema.
func Of(properties map[string]string, s *schema.Schema) (m Mapping) {
	switch strings.ToLower(properties[modeProperty]) {
	case "name":
		m.Mode = datafile.ByPhysicalName
	case "id":
		m.Mode = datafile.ByID
	default:
		return m
	}
	stated, _ := strconv.ParseInt(properties[lastIDProperty], 10, 32) // Without it, the schema tells.
	m.LastID = int32(stated)
	for n := range s.Root.All() {
		m.LastID = max(m.LastID, n.ID())
	}
	return m
}

// IsOn reports whether the table has column mapping.
func (m Mapping) IsOn() bool { return m.Mode != datafile.ByName }

// Declare records in a table's properties the IDs that it has used, with those of its new schema.
func (m Mapping) Declare(properties map[string]string, s *schema.Schema) {
	if next := Of(properties, s); next.IsOn() {
		properties[lastIDProperty] = strconv.Itoa(int(max(m.LastID, next.LastID)))
	}
}

// Strip returns s without physical names and IDs: s itself if it has none.
func Strip(s *schema.Schema) *schema.Schema {
	return edit(s, func(n *schema.Node, f *schema.Field) {
		if n.IsMapped() || n.ID() != 0 {
			f.SetMapping("", 0)
		}
	})
}

// Assign returns s as the table's files must have it. A field without a physical name takes that of its
// namesake in one of the known schemas, which may be nil, or else a new one. It reports whether there were new ones.
func (m Mapping) Assign(s *schema.Schema, known ...*schema.Schema) (_ *schema.Schema, hasNew bool) {
	if !m.IsOn() {
		return Strip(s), false
	}
	known = slices.DeleteFunc(known, func(k *schema.Schema) bool { return k == nil })
	last := m.LastID
	for _, k := range known {
		for n := range k.Root.All() {
			last = max(last, n.ID())
		}
	}
	return edit(s, func(n *schema.Node, f *schema.Field) {
		if n.IsMapped() {
			return
		}
		for _, k := range known {
			if same := k.Find(n); same != nil {
				f.SetMapping(same.PhysicalName(), same.ID())
				return
			}
		}
		last, hasNew = last+1, true
		f.SetMapping("col-"+uuid.NewString(), last)
	}), hasNew
}

// Fits reports whether each mapped field of rows is that of the table under the same name, or is new.
// It is false once another writer has renamed or dropped one of them.
func (m Mapping) Fits(table, rows *schema.Schema) bool {
	if !m.IsOn() {
		return true
	}
	for n := range rows.Root.All() {
		same := table.Find(n)
		if n.IsMapped() && (same == nil && n.ID() <= m.LastID || same != nil && !same.HasSameMapping(n.Field)) {
			return false
		}
	}
	return true
}

// edit returns s with the mapping that change gives each field of a struct: s itself if none differs.
func edit(s *schema.Schema, change func(n *schema.Node, copied *schema.Field)) *schema.Schema {
	var isChanged bool
	var fieldsOf func(parent *schema.Node) []schema.Field
	fieldsOf = func(parent *schema.Node) []schema.Field {
		fields := slices.Clone(parent.Type.Fields)
		for i, n := range parent.Children {
			if parent.Type.Kind == schema.Struct {
				change(n, &fields[i])
				isChanged = isChanged || !fields[i].HasSameMapping(n.Field)
			}
			fields[i].Type.Fields = fieldsOf(n)
		}
		return fields
	}
	fields := fieldsOf(s.Root)
	if !isChanged {
		return s
	}
	edited, _ := schema.New(fields) // Only metadata has changed.
	return edited
}
