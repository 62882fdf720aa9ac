package config

import (
	"reflect"
	"slices"
	"strings"
)

// ChangedKeys names the keys outside the pipelines that have other values in old.
func (c Config) ChangedKeys(old Config) []string { return differing(keysOf(&c), keysOf(&old)) }

// ChangedKeys names the keys that have other values in old. A key that a table stores
// also counts if only one of the two gives it, since that decides whether it overrides the table's.
func (p Pipeline) ChangedKeys(old Pipeline) []string {
	changed := differing(keysOf(&p), keysOf(&old))
	if len(p.Hooks)+len(old.Hooks) > 0 && !reflect.DeepEqual(p.Hooks, old.Hooks) {
		changed = append(changed, hooksKey)
	}
	for _, name := range append([]string{"start"}, storedNames()...) {
		// One step of shape gives them all, and is enough to name.
		section, _, _ := strings.Cut(name, ".")
		isNamed := slices.ContainsFunc(changed, func(other string) bool {
			return other == name || section == "shape" && strings.HasPrefix(other, "shape.")
		})
		if !isNamed && p.Gives(name) != old.Gives(name) {
			changed = append(changed, name)
		}
	}
	return changed
}

func differing(keys, old []key) (names []string) {
	for i, k := range keys {
		if !k.isFile && !k.equals(old[i]) {
			names = append(names, k.name)
		}
	}
	return names
}
