package config

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// rulesVersion is raised when a release would misread the rules that a later one writes.
const rulesVersion = 1

// rules is the text of [Pipeline.Rules].
type rules struct {
	Version int `json:"version"`
	// Sources has one entry unless several pipelines write the table. The last is the newest.
	Sources []source `json:"sources"`
}

// source has the rules for the records of some topics. One that a command wrote has no topics.
type source struct {
	Topics   []string `json:"topics,omitempty"`
	Patterns []string `json:"patterns,omitempty"`
	// Settings leaves out those that are at their defaults, so that a release can read the rules unless they use a newer key.
	Settings map[string]json.RawMessage `json:"settings"`
}

func (s source) isOfNoTopic() bool { return len(s.Topics)+len(s.Patterns) == 0 }

func (s source) has(topic string) bool {
	return slices.Contains(s.Topics, topic) || slices.ContainsFunc(s.Patterns, func(pattern string) bool {
		matches, _ := regexp.MatchString("^(?:"+pattern+")$", topic) // It was checked before it was stored.
		return matches
	})
}

func (s source) overlaps(other source) bool {
	return slices.ContainsFunc(s.Topics, other.has) || slices.ContainsFunc(other.Topics, s.has) ||
		slices.ContainsFunc(s.Patterns, func(pattern string) bool { return slices.Contains(other.Patterns, pattern) })
}

// indexOf returns the position of the entry that s follows, or -1.
func (r rules) indexOf(s source) int {
	if s.isOfNoTopic() {
		return len(r.Sources) - 1
	}
	return slices.IndexFunc(r.Sources, func(entry source) bool { return entry.isOfNoTopic() || entry.overlaps(s) })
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
// It does not know of those under staging.
func (p Pipeline) Gives(key string) bool {
	return slices.ContainsFunc(p.given, func(name string) bool { return strings.HasPrefix(name+".", key+".") })
}

func (p *Pipeline) noteGiven(name string) { p.given = append(p.given, name) }

// settleStaging lets a size or an age that was given decide alone when rows are indexed. It then forgets
// which keys of staging were given, so that a pipeline is equal to itself after a reload that adds or removes one.
func (p *Pipeline) settleStaging() {
	if (p.Gives("staging.size") || p.Gives("staging.max_age")) && !p.Gives("staging.max_percent") {
		p.Staging.MaxPercent = 0
	}
	p.given = append([]string(nil), slices.DeleteFunc(p.given, func(name string) bool { return strings.HasPrefix(name, "staging") })...)
}

// noteWritten notes a key that has a value in the file. The steps of shape make sense only together, so one that is written stands for all.
func (p *Pipeline) noteWritten(name string) {
	p.noteGiven(name)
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

func (p Pipeline) source() source {
	s, defaults := source{Topics: p.Topics, Settings: map[string]json.RawMessage{}}, new(withDefaults[Pipeline]()).storedKeys()
	if p.TopicPattern != "" {
		s.Patterns = []string{p.TopicPattern}
	}
	for i, k := range p.storedKeys() {
		if !k.equals(defaults[i]) {
			s.Settings[k.name], _ = json.Marshal(k.value.Interface()) // They are plain values.
		}
	}
	return s
}

// Rules returns what a table stores about how rows are made from records, once it has p's settings for p's topics.
// stored is what it has so far: "", or text that [Pipeline.Inherit] has accepted.
func (p Pipeline) Rules(stored string) string {
	r, _ := parseRules(stored)
	own := p.source()
	i := r.indexOf(own)
	if i < 0 {
		i, r.Sources = len(r.Sources), append(r.Sources, source{})
	}
	// Topics are only ever added, or replicas with different lists would take turns at rewriting them.
	union := func(a, b []string) []string { return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b)))) }
	r.Sources[i] = source{union(r.Sources[i].Topics, own.Topics), union(r.Sources[i].Patterns, own.Patterns), own.Settings}
	text, _ := json.Marshal(r)
	return string(text)
}

// Inherit returns p with the [Pipeline.Rules] that a table stores for its topics. Those of other topics never apply.
//
// The first time, settings that the user gave are kept, and only the defaults give way.
// From then on the table's rules replace them all.
func (p Pipeline) Inherit(stored string) (Pipeline, error) { return p.inherit(stored, p.source()) }

// InheritFor is [Pipeline.Inherit] for the records of one topic, which may be another pipeline's.
func (p Pipeline) InheritFor(stored, topic string) (Pipeline, error) {
	r, _ := parseRules(stored)
	own, theirs := p.source(), source{Topics: []string{topic}}
	if r.indexOf(theirs) < 0 || r.indexOf(theirs) == r.indexOf(own) {
		return p.Inherit(stored)
	}
	p.inherited = p.inherited || !own.isOfNoTopic()
	return p.inherit(stored, theirs)
}

func (p Pipeline) inherit(stored string, of source) (Pipeline, error) {
	isFirst := !p.inherited
	p.inherited = true
	r, err := parseRules(stored)
	i := r.indexOf(of)
	var table *Pipeline
	if err == nil && i >= 0 {
		table, err = r.Sources[i].pipeline()
	}
	if err != nil {
		return p, fmt.Errorf("the table's property qbeast.ingest.rows cannot be read: %w; a later release may have written it, so upgrade this one", err)
	} else if i < 0 {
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

func parseRules(text string) (r rules, err error) {
	if text == "" {
		return rules{Version: rulesVersion}, nil
	}
	err = json.Unmarshal([]byte(text), &r)
	if err == nil && r.Version != rulesVersion {
		err = fmt.Errorf("it has version %d", r.Version)
	}
	return r, err
}

// pipeline returns the defaults with the source's settings.
func (s source) pipeline() (*Pipeline, error) {
	p := new(withDefaults[Pipeline]())
	for name, value := range s.Settings {
		k, ok := find(p.storedKeys(), name)
		if !ok {
			return nil, fmt.Errorf("it has the unknown key %q", name)
		}
		err := json.Unmarshal(value, k.value.Addr().Interface())
		if err == nil && k.value.Kind() == reflect.String {
			_, err = k.choose(k.value.String())
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return p, nil
}
