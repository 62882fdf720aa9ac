// Package fieldid gives a table's fields the IDs by which Iceberg finds them in data files.
//
// With column mapping, a field of a struct has Delta's own ID. Every other ID is in one table
// property, which only grows. So all writers number a field alike, also after a restore.
// A field keeps its ID when it is renamed, and gets a new one with a new type, as Iceberg demands.
package fieldid

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Property holds a table's [Set]. Without it, writers add no IDs to those of column mapping.
const Property = "qbeast.ingest.fieldIds"

// mappedRange is where the IDs of elements, keys and values start under column mapping, which counts up from 1 itself.
const mappedRange = 1_000_000

// Set has every ID that has been given, under a key that holds the ID of the field's parent, its first name and its type.
// It is immutable.
type Set map[string]int32

// Parse reads the text of a set. It returns nil for "".
func Parse(text string) (s Set, _ error) {
	if text == "" {
		return nil, nil
	}
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		return nil, fmt.Errorf("the table property %s is damaged; set it to what it was in an earlier version: %w", Property, err)
	}
	return s, nil
}

func (s Set) String() string {
	text, _ := json.Marshal(s) // Strings and numbers always encode.
	return string(text)
}

// Join returns s with the IDs of other, and whether the two agree. Where they do not, s has its way.
func (s Set) Join(other Set) (joined Set, agree bool) {
	joined, agree = Set{}, true
	taken := map[int32]bool{}
	for key, id := range s {
		joined[key], taken[id] = id, true
	}
	for key, id := range other {
		if s[key] == 0 && !taken[id] {
			joined[key] = id
		}
		agree = agree && joined[key] == id
	}
	return joined, agree
}

// Number returns a schema in which every field has an ID, and the set with those that were new.
func (s Set) Number(of *schema.Schema) (*schema.Schema, Set) {
	n := numbering{set: Set{}, isMapped: of.Root.Children[0].ID() != 0}
	maps.Copy(n.set, s)
	if n.isMapped {
		n.last = mappedRange
	}
	for _, id := range s {
		n.last = max(n.last, id)
	}
	numbered, _ := schema.New(n.fields(of.Root.Type, 0)) // Only metadata has changed.
	return numbered, n.set
}

type numbering struct {
	set      Set
	last     int32
	isMapped bool
}

// fields numbers siblings before their children, as a catalog does in a new table.
func (n *numbering) fields(parent schema.Type, parentID int32) []schema.Field {
	fields := slices.Clone(parent.Fields)
	for i, name := range firstNames(fields) {
		f := &fields[i]
		if n.isMapped && parent.Kind == schema.Struct {
			continue
		}
		key := fmt.Sprintf("%d/%s:%s", parentID, name, typeName(f.Type))
		if n.isMapped { // Mapping may be turned on later, and then the parent's ID means another field.
			key = "mapped/" + key
		}
		if n.set[key] == 0 {
			n.last++
			n.set[key] = n.last
		}
		f.SetMapping("", n.set[key])
	}
	for i, f := range fields {
		fields[i].Type.Fields = n.fields(f.Type, f.ID())
	}
	return fields
}

// firstNames returns the name that each field was made with. Another engine may have given that to a new field since.
func firstNames(fields []schema.Field) []string {
	names, retired := make([]string, len(fields)), map[string]bool{}
	for i, f := range fields {
		if former := f.FormerNames(); len(former) > 0 {
			names[i], retired[former[0]] = former[0], true
		}
	}
	for i, f := range fields {
		if names[i] == "" {
			names[i] = schema.Fold(f.Name)
			if retired[names[i]] {
				names[i] += " again"
			}
		}
	}
	return names
}

func typeName(t schema.Type) string {
	if t.IsNested() {
		return t.Kind.String()
	}
	return t.String()
}
