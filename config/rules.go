package config

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// rulesVersion is raised when a release would misread the rules that a later one writes.
const rulesVersion = 1

// rules is the text of [Pipeline.Rules].
type rules struct {
	Version int `json:"version"`
	// Topics are those of the pipeline that wrote them. A command may have none.
	Topics string `json:"topics,omitempty"`
	// Settings leaves out those that are at their defaults, so that a release can read the rules unless they use a newer key.
	Settings map[string]json.RawMessage `json:"settings"`
}

// storedNames are the settings that say how rows are made from records. No secret is among them.
var storedNames = sync.OnceValue(func() (names []string) {
	for field := range reflect.TypeFor[Pipeline]().Fields() {
		for _, k := range keysOf(new(Pipeline)) {
			isInField := strings.HasPrefix(k.name+".", field.Tag.Get("key")+".")
			if isInField && cmp.Or(k.tag.Get("stored"), field.Tag.Get("stored")) == "true" && k.value.Type() != reflect.TypeFor[Secret]() {
				names = append(names, k.name)
			}
		}
	}
	return names
})

func (p *Pipeline) storedKeys() []key {
	return slices.DeleteFunc(keysOf(p), func(k key) bool { return !slices.Contains(storedNames(), k.name) })
}

// Gives reports whether the file, the environment or an override sets a key, or an entry of it, even to its default.
func (p Pipeline) Gives(key string) bool {
	return slices.ContainsFunc(p.given, func(name string) bool { return strings.HasPrefix(name+".", key+".") })
}

// noteWritten notes a key that has a value in the file. The steps of shape make sense only together, so one that is written stands for all.
func (p *Pipeline) noteWritten(name string) {
	p.given = append(p.given, name)
	if name == "shape" || strings.HasPrefix(name, "shape.") && slices.Contains(storedNames(), name) {
		p.given = append(p.given, slices.DeleteFunc(slices.Clone(storedNames()), func(step string) bool { return !strings.HasPrefix(step, "shape.") })...)
	}
}

func (k key) equals(other key) bool {
	isEmpty := func(v reflect.Value) bool {
		return (v.Kind() == reflect.Slice || v.Kind() == reflect.Map) && v.Len() == 0
	}
	return isEmpty(k.value) && isEmpty(other.value) || reflect.DeepEqual(k.value.Interface(), other.value.Interface())
}

func (p Pipeline) topics() string {
	return cmp.Or(p.TopicPattern, strings.Join(slices.Sorted(slices.Values(p.Topics)), ","))
}

// Rules returns the settings that say how rows are made from records, as a table stores them.
func (p Pipeline) Rules() string {
	r, defaults := rules{rulesVersion, p.topics(), map[string]json.RawMessage{}}, new(withDefaults[Pipeline]()).storedKeys()
	for i, k := range p.storedKeys() {
		if !k.equals(defaults[i]) {
			r.Settings[k.name], _ = json.Marshal(k.value.Interface()) // They are plain values.
		}
	}
	text, _ := json.Marshal(r)
	return string(text)
}

// Inherit returns p with the [Pipeline.Rules] that a table stores, which may be "".
//
// The first time, settings that the user gave are kept, and only the defaults give way.
// From then on the table's rules replace them all, unless a pipeline of other topics wrote them.
func (p Pipeline) Inherit(stored string) (Pipeline, error) {
	isFirst := !p.inherited
	p.inherited = true
	if stored == "" {
		return p, nil
	}
	table, r, err := parseRules(stored)
	if err != nil {
		return p, fmt.Errorf("the table's property qbeast.ingest.rows cannot be read: %w; a later release may have written it, so upgrade this one", err)
	}
	if !isFirst && r.Topics != "" && r.Topics != p.topics() {
		return p, nil
	}
	theirs, defaults := table.storedKeys(), new(withDefaults[Pipeline]()).storedKeys()
	for i, k := range p.storedKeys() {
		if isGiven := p.Gives(k.name) || !k.equals(defaults[i]); !isFirst || !isGiven {
			k.value.Set(theirs[i].value)
		}
	}
	return p, nil
}

func parseRules(text string) (*Pipeline, rules, error) {
	p, r := new(withDefaults[Pipeline]()), rules{}
	if err := json.Unmarshal([]byte(text), &r); err != nil {
		return nil, r, err
	}
	if r.Version != rulesVersion {
		return nil, r, fmt.Errorf("it has version %d", r.Version)
	}
	for name, value := range r.Settings {
		k, ok := find(p.storedKeys(), name)
		if !ok {
			return nil, r, fmt.Errorf("it has the unknown key %q", name)
		}
		err := json.Unmarshal(value, k.value.Addr().Interface())
		if err == nil && k.value.Kind() == reflect.String {
			_, err = k.choose(k.value.String())
		}
		if err != nil {
			return nil, r, fmt.Errorf("%s: %w", name, err)
		}
	}
	return p, r, nil
}
