package schema

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// Producers go on sending a field after its column is renamed or dropped. So a
// schema remembers those names in its fields' metadata, folded and with commas between.
const (
	formerKey = "qbeast.ingest.formerNames"
	// droppedKey belongs to a struct. Delta gives the row no metadata, so one of the struct's fields holds it.
	droppedKey = "qbeast.ingest.droppedFields"
)

// FormerNames are those that the column had before. It still receives fields of these names.
func (f Field) FormerNames() []string { return f.names(formerKey) }

// SetFormerNames replaces [Field.FormerNames].
func (f *Field) SetFormerNames(names []string) { f.setNames(formerKey, names) }

// Names are the folded names of all the fields that the column receives.
func (f Field) Names() []string { return append(f.FormerNames(), Fold(f.Name)) }

// Dropped are the folded names of a struct's dropped columns. Fields of these names are ignored.
func (t Type) Dropped() (names []string) {
	for _, f := range t.Fields {
		names = append(names, f.names(droppedKey)...)
	}
	return names
}

// HasDropped reports whether a field of that name is among [Type.Dropped].
func (t Type) HasDropped(name string) bool { return slices.Contains(t.Dropped(), Fold(name)) }

// Receiver returns the child that has that name or once had it, or nil.
func (n *Node) Receiver(name string) *Node {
	name = Fold(name)
	for _, child := range n.Children {
		if slices.Contains(child.Names(), name) {
			return child
		}
	}
	return nil
}

// SetDropped replaces [Type.Dropped] of the struct with these fields, and has one of them hold it.
func SetDropped(fields []Field, holder int, names []string) {
	for i := range fields {
		fields[i].setNames(droppedKey, nil)
	}
	fields[holder].setNames(droppedKey, names)
}

func (f Field) names(key string) []string {
	var list string
	if text := f.Metadata[key]; text == nil || json.Unmarshal(text, &list) != nil {
		return nil
	}
	return strings.Split(list, ",")
}

func (f *Field) setNames(key string, names []string) {
	var list json.RawMessage
	if len(names) > 0 {
		list, _ = json.Marshal(strings.Join(names, ",")) // A string always encodes.
	}
	f.setMetadata(key, list)
}

func (f Field) hasSameOldNames(g Field) bool {
	return bytes.Equal(f.Metadata[formerKey], g.Metadata[formerKey]) && bytes.Equal(f.Metadata[droppedKey], g.Metadata[droppedKey])
}

// checkRetired refuses a field of other under a name that n has given up, unless another writer has put that to use again.
func checkRetired(n, other *Node) error {
	for _, name := range n.Type.Dropped() {
		if old := other.Child(name); old != nil && n.Child(name) == nil {
			return fmt.Errorf("column %q was dropped", old.Path())
		}
	}
	for _, child := range n.Children {
		if i := slices.IndexFunc(child.FormerNames(), func(name string) bool { return other.Child(name) != nil && n.Child(name) == nil }); i >= 0 {
			return fmt.Errorf("column %q was renamed to %q", child.FormerNames()[i], child.Path())
		}
	}
	return nil
}
