package schema

import (
	"bytes"
	"encoding/json"
	"strconv"
)

// With Delta's column mapping, a field's metadata says how data files know it.
const (
	physicalNameKey = "delta.columnMapping.physicalName"
	idKey           = "delta.columnMapping.id"
)

// PhysicalName is the field's name in data files, statistics and partition values. Without column mapping it is Name.
func (f Field) PhysicalName() string {
	text := f.Metadata[physicalNameKey]
	if text == nil {
		return f.Name
	}
	name := f.Name
	_ = json.Unmarshal(text, &name) // What is not a string names nothing.
	return name
}

// ID is the field's ID in data files, or 0 if it has none.
func (f Field) ID() int32 {
	text := f.Metadata[idKey]
	if text == nil {
		return 0
	}
	id, _ := strconv.ParseInt(string(text), 10, 32) // What is not a number is no ID.
	return int32(id)
}

// IsMapped reports whether the field has a physical name.
func (f Field) IsMapped() bool { return f.Metadata[physicalNameKey] != nil }

// SetMapping sets [Field.PhysicalName] and [Field.ID]. An empty name, or 0, removes it.
func (f *Field) SetMapping(physicalName string, id int32) {
	var name, number json.RawMessage
	if physicalName != "" {
		name, _ = json.Marshal(physicalName) // A string always encodes.
	}
	if id != 0 {
		number = strconv.AppendInt(nil, int64(id), 10)
	}
	f.setMetadata(physicalNameKey, name)
	f.setMetadata(idKey, number)
}

// HasSameMapping reports whether data files know both fields in the same way, if their names are the same.
func (f Field) HasSameMapping(g Field) bool {
	return f.ID() == g.ID() && (bytes.Equal(f.Metadata[physicalNameKey], g.Metadata[physicalNameKey]) || f.PhysicalName() == g.PhysicalName())
}
