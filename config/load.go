package config

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/suggest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/route"
)

// Sources are where settings come from. Each overrides those before it.
type Sources struct {
	// File is the path of a YAML file, or "".
	File string
	// Getenv reads the environment, if it is not nil. A key such as staging.size
	// is read from QBEAST_INGEST_STAGING_SIZE.
	Getenv    func(string) string
	Overrides []Override
}

// Override sets one dotted key. A pipeline's key may be written in full, as
// pipelines.NAME.staging.size, and if there is only one pipeline also as staging.size.
type Override struct {
	Key, Value string
	// Origin is what an error calls the override, such as its flag. It defaults to the key.
	Origin string
}

// Load returns the daemon's settings. Its error has a line for each mistake, which says where it was made.
func Load(sources Sources) (Config, error) {
	l := newLoader(sources)
	l.overrideAll(sources)
	return l.finish(true)
}

// LoadFor returns the settings of a command that works on one table, and needs
// no brokers. They have one pipeline: the file's for that table, or else a
// default one. With no table, it is the file's first.
func LoadFor(table string, sources Sources) (Config, error) {
	l := newLoader(sources)
	i := slices.IndexFunc(l.config.Pipelines, func(p Pipeline) bool { _, ok := p.writes(table); return table == "" || ok })
	if i < 0 {
		i, l.config.Pipelines = len(l.config.Pipelines), append(l.config.Pipelines, withDefaults[Pipeline]())
	}
	l.config.Pipelines, l.first = l.config.Pipelines[i:i+1], i
	p := &l.config.Pipelines[0]
	if topic, _ := p.writes(table); topic != "" {
		p.Topics, p.TopicPattern, p.DeadLetters.Table = []string{topic}, "", route.WithTopic(p.DeadLetters.Table, topic)
	}
	template := p.Table
	l.overrideAll(sources)
	p.Table, p.Iceberg.Name = table, route.NameFor(p.Iceberg.Name, absolute(template), absolute(table))
	return l.finish(false)
}

// writes reports whether a table is the pipeline's, or one of them, and for which topic if each has its own.
func (p Pipeline) writes(table string) (topic string, ok bool) {
	return route.Match(absolute(p.Table), absolute(table))
}

func absolute(table string) string {
	if path, err := filepath.Abs(table); err == nil {
		return path
	}
	return table
}

func sameTable(a, b string) bool {
	a, errA := filepath.Abs(a)
	b, errB := filepath.Abs(b)
	return a == b && errA == nil && errB == nil
}

type loader struct {
	config   Config
	getenv   func(string) string
	mistakes []error
	// origins says where each key was last set, by its full name, with a pipeline's number for its name.
	origins map[string]string
	// first is the number in the file of the first pipeline that is kept.
	first int
	// unreadable means that the file's settings are not known, so nothing can be said to be missing.
	unreadable bool
}

func newLoader(sources Sources) *loader {
	l := &loader{config: withDefaults[Config](), getenv: sources.Getenv, origins: map[string]string{}}
	if l.getenv == nil {
		l.getenv = func(string) string { return "" }
	}
	l.config.MemoryLimit = defaultMemoryLimit()
	// Variables that other programs read too are only a fallback.
	for _, k := range keysOf(&l.config) {
		for _, variable := range slices.Backward(strings.FieldsFunc(k.tag.Get("env"), isSeparator)) {
			if text := l.getenv(variable); text != "" {
				l.override(k.name, text, variable)
			}
		}
	}
	if sources.File != "" {
		l.readFile(sources.File)
	}
	return l
}

func (l *loader) overrideAll(sources Sources) {
	if len(l.config.Pipelines) == 0 {
		l.config.Pipelines = []Pipeline{withDefaults[Pipeline]()}
	}
	for _, k := range append(keysOf(&l.config), keysOf(new(Pipeline))...) {
		if text := l.getenv(k.variable()); text != "" {
			l.override(k.name, text, k.variable())
		}
	}
	for _, o := range sources.Overrides {
		l.override(o.Key, o.Value, cmp.Or(o.Origin, o.Key))
	}
}

func (l *loader) finish(daemon bool) (Config, error) {
	for i := range l.config.Pipelines {
		l.config.Pipelines[i].Name = l.config.Pipelines[i].name()
		l.config.Pipelines[i].settleStaging()
	}
	for _, m := range l.config.check(daemon) {
		if !l.unreadable {
			l.report(l.originOf(m), m.err)
		}
	}
	return l.config, errors.Join(l.mistakes...)
}

// originOf returns where a mistake's key was set, or else the section that lacks it.
func (l *loader) originOf(m mistake) string {
	name := m.key
	if m.pipeline >= 0 {
		name = pipelinePrefix(l.first+m.pipeline) + name
	}
	for l.origins[name] == "" && strings.Contains(name, ".") {
		name = name[:strings.LastIndex(name, ".")]
	}
	return l.origins[name]
}

func pipelinePrefix(number int) string { return pipelinesKey + "." + strconv.Itoa(number) + "." }

func (l *loader) report(origin string, err error) {
	if err != nil && origin != "" {
		err = fmt.Errorf("%s: %w", origin, err)
	}
	if err != nil {
		l.mistakes = append(l.mistakes, err)
	}
}

func (l *loader) override(name, text, origin string) {
	general := keysOf(&l.config)
	if k, ok := find(general, name); ok {
		l.origins[name] = origin
		l.report(origin, k.set(text))
		return
	}
	i, rest, err := l.pipelineOf(name)
	if err == nil {
		l.origins[pipelinePrefix(l.first+i)+rest] = origin
		l.config.Pipelines[i].noteGiven(rest)
		err = l.config.Pipelines[i].set(rest, text, general)
	}
	l.report(origin, err)
}

// pipelineOf splits the name of a pipeline's key.
func (l *loader) pipelineOf(name string) (index int, rest string, err error) {
	pipelines := l.config.Pipelines
	rest, named := strings.CutPrefix(name, pipelinesKey+".")
	if !named {
		if _, known := find(keysOf(new(Pipeline)), name); len(pipelines) > 1 && (known || strings.HasPrefix(name, hooksKey+".") || isEntry(name)) {
			err = fmt.Errorf("there are %d pipelines; say which with --set pipelines.NAME.%s=VALUE", len(pipelines), name)
		}
		return 0, name, err
	}
	for i, p := range pipelines {
		for _, label := range []string{p.name(), strconv.Itoa(l.first + i)} {
			if key, ok := strings.CutPrefix(rest, label+"."); ok {
				return i, key, nil
			}
		}
	}
	label, _, _ := strings.Cut(rest, ".")
	return 0, "", fmt.Errorf("there is no pipeline %q", label)
}

func isEntry(name string) bool {
	return slices.ContainsFunc([]string{"table_properties.", "types.", "shape.columns."}, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// set takes hooks.NAME.KEY for a hook, which it adds if need be, and one more part for an entry of a mapping, as in types.price.
func (p *Pipeline) set(name, text string, others []key) error {
	keys := keysOf(p)
	if rest, ok := strings.CutPrefix(name, hooksKey+"."); ok {
		var hook string
		hook, name, _ = strings.Cut(rest, ".")
		i := slices.IndexFunc(p.Hooks, func(h Hook) bool { return h.Name == hook })
		if i < 0 {
			i, p.Hooks = len(p.Hooks), append(p.Hooks, withDefaults[Hook]())
			p.Hooks[i].Name = hook
		}
		keys, others = keysOf(&p.Hooks[i]), nil
	}
	if k, ok := find(keys, name); ok {
		return k.set(text)
	}
	if column, ok := strings.CutPrefix(name, "shape.columns."); ok {
		p.Shape.Columns.set(column, text)
		return nil
	}
	parent, entry, _ := strings.Cut(name, ".")
	if k, ok := find(keys, parent); ok && k.value.Kind() == reflect.Map {
		if k.value.IsNil() {
			k.value.Set(reflect.MakeMap(k.value.Type()))
		}
		k.value.SetMapIndex(reflect.ValueOf(entry), reflect.ValueOf(text))
		return nil
	}
	return unknownKey(name, append(keys, others...))
}

func unknownKey(name string, known []key) error {
	names := make([]string, len(known))
	for i, k := range known {
		names[i] = k.name
	}
	return fmt.Errorf("there is no key %q%s", name, cmp.Or(suggest.Nearest(name, names), "; 'qbeast-ingest config print' shows the keys"))
}
