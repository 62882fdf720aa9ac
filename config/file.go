package config

import (
	"bytes"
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

func (l *loader) readFile(path string) {
	text, err := os.ReadFile(path)
	if err != nil {
		l.report("config file", err)
		return
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for documents := 0; ; documents++ {
		var document yaml.Node
		if err := decoder.Decode(&document); err != nil {
			if !errors.Is(err, io.EOF) {
				l.report(path, err)
			}
			return
		}
		f, root := file{l, path}, document.Content[0]
		if documents > 0 && !isNull(root) {
			f.reportAt(root, errors.New("a second YAML document starts here; join the two"))
			return
		}
		f.section(root, "", keysOf(&l.config), true)
	}
}

func (f file) reportAt(node *yaml.Node, err error) {
	f.report(fmt.Sprintf("%s:%d", f.path, node.Line), err)
}

func isNull(node *yaml.Node) bool { return node.Tag == "!!null" }

// resolve follows an alias.
func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// section reads a mapping whose keys' names start with prefix.
func (f file) section(node *yaml.Node, prefix string, keys []key, topLevel bool) {
	if isNull(node) {
		return
	}
	// The library applies merges (<<) and refuses a key that is written twice.
	var values map[string]yaml.Node
	if err := node.Decode(&values); node.Kind != yaml.MappingNode {
		f.reportAt(node, fmt.Errorf("expected keys and values here, such as %q", strings.TrimPrefix(firstUnder(prefix, keys), prefix)+": …"))
		return
	} else if err != nil {
		f.reportAt(node, errors.New(strings.Join(strings.Fields(err.Error()), " ")))
		return
	}
	for _, entry := range inOrder(node, values) {
		name, value := prefix+entry.name, resolve(entry.value)
		switch k, ok := find(keys, name); {
		case ok:
			if err := k.setNode(value); err != nil {
				f.reportAt(entry.at, fmt.Errorf("%s: %w", name, err))
			}
		case topLevel && name == pipelinesKey:
			f.pipelines(value)
		case firstUnder(name+".", keys) != "":
			f.section(value, name+".", keys, false)
		default:
			f.reportAt(entry.at, misplacedKey(name, keys, topLevel))
		}
	}
}

type entry struct {
	name      string
	at, value *yaml.Node
}

// inOrder lists a mapping's entries as the file has them.
func inOrder(mapping *yaml.Node, values map[string]yaml.Node) (entries []entry) {
	for name, value := range values {
		e := entry{name, &value, &value}
		for pair := range slices.Chunk(mapping.Content, 2) {
			if pair[0].Value == name {
				e.at = pair[0]
			}
		}
		entries = append(entries, e)
	}
	slices.SortFunc(entries, func(a, b entry) int { return (a.at.Line-b.at.Line)<<16 + a.at.Column - b.at.Column })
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

func misplacedKey(name string, keys []key, topLevel bool) error {
	if topLevel && slices.ContainsFunc(keysOf(new(Pipeline)), func(k key) bool { return strings.HasPrefix(k.name+".", name+".") }) {
		return fmt.Errorf("%q belongs to a pipeline; move it to an entry under %q", name, pipelinesKey+":")
	}
	// Sections can be mistyped too.
	known := slices.Clone(keys)
	for _, k := range keys {
		if section, _, nested := strings.Cut(k.name, "."); nested {
			known = append(known, key{name: section})
		}
	}
	if topLevel {
		known = append(known, key{name: pipelinesKey})
	}
	return unknownKey(name, known)
}

func (f file) pipelines(node *yaml.Node) {
	if node.Kind != yaml.SequenceNode && !isNull(node) {
		f.reportAt(node, errors.New(`pipelines must be a list; start each with "- "`))
		return
	}
	for _, item := range node.Content {
		p := withDefaults[Pipeline]()
		f.section(resolve(item), "", keysOf(&p), false)
		f.config.Pipelines = append(f.config.Pipelines, p)
	}
}

// setNode takes a list for a key that is written with commas, and a mapping for one that holds JSON.
func (k key) setNode(node *yaml.Node) error {
	switch {
	case isNull(node):
		return nil
	case node.Kind == yaml.ScalarNode:
		return k.set(node.Value)
	case node.Kind == yaml.SequenceNode && (k.value.Kind() == reflect.Slice || k.name == "index.columns"):
		var items []string
		if node.Decode(&items) != nil {
			return errors.New("expected a list of plain values")
		}
		return k.set(strings.Join(items, ","))
	case node.Kind == yaml.MappingNode && k.name == "index.column_stats":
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
