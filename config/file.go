package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// file reads one YAML file into a loader, and reports each mistake with its line.
type file struct {
	*loader
	path string
}

// scope is a section that is being read.
type scope struct {
	keys []key
	// path starts the full names of its keys.
	path string
	// list is the key of the sections inside it, each of which item reads.
	list string
	item func(node *yaml.Node, number int)
	// given, if set, hears of each key that has a value.
	given func(name string)
}

func (l *loader) readFile(path string) {
	f := file{l, path}
	text, err := os.ReadFile(path)
	if err != nil {
		l.report("config file", err)
		l.unreadable = true
		return
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for documents := 0; ; documents++ {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			l.report(path, withoutAlias(err))
			l.unreadable = true
			return
		}
		if root := document.Content[0]; documents == 0 {
			f.mapping(root, "", scope{keys: keysOf(&l.config), list: pipelinesKey, item: f.pipeline})
		} else if !isNull(root) {
			f.report(f.at(root), errors.New("a second YAML document starts here; join the two"))
		}
	}
}

// withoutAlias keeps an unknown alias's name out of a syntax error: it may be a password that starts with *.
func withoutAlias(err error) error {
	if strings.Contains(err.Error(), "unknown anchor") {
		return errors.New("a value starts with *, and no anchor (&) has its name; if it is text, put it in quotes")
	}
	return err
}

func (f file) pipeline(node *yaml.Node, number int) {
	p, path := withDefaults[Pipeline](), pipelinePrefix(number)
	f.mapping(node, "", scope{keys: keysOf(&p), path: path, list: hooksKey, given: p.noteWritten, item: func(node *yaml.Node, number int) {
		hook := withDefaults[Hook]()
		f.mapping(node, "", scope{keys: keysOf(&hook), path: fmt.Sprintf("%s%s.%d.", path, hooksKey, number)})
		p.Hooks = append(p.Hooks, hook)
	}})
	f.config.Pipelines = append(f.config.Pipelines, p)
}

func (f file) at(node *yaml.Node) string { return fmt.Sprintf("%s:%d", f.path, node.Line) }

func isNull(node *yaml.Node) bool { return node.Tag == "!!null" }

// resolve follows an alias.
func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// mapping reads those keys of a scope whose names start with prefix.
func (f file) mapping(node *yaml.Node, prefix string, in scope) {
	if isNull(node) {
		return
	}
	f.origins[strings.TrimSuffix(in.path+prefix, ".")] = f.at(node)
	// The library applies merges (<<) and refuses a key that is written twice.
	var values map[string]yaml.Node
	if err := node.Decode(&values); err != nil {
		if node.Kind != yaml.MappingNode {
			err = fmt.Errorf("expected keys and values here, such as %q", strings.TrimPrefix(firstUnder(prefix, in.keys), prefix)+": …")
		}
		f.report(f.at(node), errors.New(strings.Join(strings.Fields(err.Error()), " ")))
		f.unreadable = true
		return
	}
	for _, entry := range inOrder(node, values) {
		name, value, at := prefix+entry.name, resolve(entry.value), f.at(entry.key)
		switch k, ok := find(in.keys, name); {
		case ok:
			f.origins[in.path+name] = at
			f.report(at+": "+name, k.setNode(value))
			if in.given != nil && !isNull(value) {
				in.given(name)
			}
		case name == in.list && (value.Kind == yaml.SequenceNode || isNull(value)):
			for i, item := range value.Content {
				in.item(resolve(item), i)
			}
		case name == in.list:
			f.report(at, fmt.Errorf(`%s must be a list; start each with "- "`, name))
			f.unreadable = true
		case firstUnder(name+".", in.keys) != "":
			f.mapping(value, name+".", in)
			if in.given != nil && value.Kind == yaml.MappingNode && len(value.Content) == 0 {
				in.given(name)
			}
		default:
			f.report(at, in.unknown(name))
		}
	}
}

type entry struct {
	name       string
	key, value *yaml.Node
}

// inOrder lists a mapping's entries as the file has them.
func inOrder(mapping *yaml.Node, values map[string]yaml.Node) (entries []entry) {
	for name, value := range values {
		e := entry{name, &value, &value}
		for pair := range slices.Chunk(mapping.Content, 2) {
			if pair[0].Value == name {
				e.key = pair[0]
			}
		}
		entries = append(entries, e)
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Or(a.key.Line-b.key.Line, a.key.Column-b.key.Column) })
	return entries
}

func firstUnder(prefix string, keys []key) string {
	for _, k := range keys {
		if strings.HasPrefix(k.name, prefix) {
			return k.name
		}
	}
	return ""
}

func (s scope) unknown(name string) error {
	if s.list == pipelinesKey && slices.ContainsFunc(keysOf(new(Pipeline)), func(k key) bool { return strings.HasPrefix(k.name+".", name+".") }) {
		return fmt.Errorf("%q belongs to a pipeline; move it to an entry under %q", name, pipelinesKey+":")
	}
	// Sections can be mistyped too.
	known := append(slices.Clone(s.keys), key{name: s.list})
	for _, k := range s.keys {
		if dot := strings.LastIndex(k.name, "."); dot >= 0 {
			known = append(known, key{name: k.name[:dot]})
		}
	}
	return unknownKey(name, known)
}

// setNode also takes a list for a key that is written with commas, and a mapping for one that holds JSON.
func (k key) setNode(node *yaml.Node) error {
	switch isList, isMapping := node.Kind == yaml.SequenceNode, node.Kind == yaml.MappingNode; {
	case isNull(node):
		return nil
	case node.Kind == yaml.ScalarNode:
		return k.set(node.Value)
	case k.value.Type() == reflect.TypeFor[DerivedColumns]():
		return node.Decode(k.value.Addr().Interface())
	case isList && k.value.Type() == reflect.TypeFor[Command](), isMapping && k.value.Kind() == reflect.Map:
		if node.Decode(k.value.Addr().Interface()) != nil {
			return errors.New("expected plain values, each given once")
		}
		return nil
	case isList && (k.value.Kind() == reflect.Slice || k.name == "index.columns"):
		var items []string
		if node.Decode(&items) != nil {
			return errors.New("expected a list of plain values")
		}
		return k.set(strings.Join(items, ","))
	case isMapping && k.name == "index.column_stats":
		var object map[string]any
		if err := node.Decode(&object); err != nil {
			return err
		}
		text, err := json.Marshal(object)
		return errors.Join(err, k.set(string(text)))
	default:
		return errors.New("expected a single value")
	}
}
