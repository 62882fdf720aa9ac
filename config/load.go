package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/suggest"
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

// Load returns the validated settings. Its error has a line for each mistake.
func Load(sources Sources) (Config, error) {
	c, err := Read(sources)
	if err != nil {
		return c, err
	}
	return c, c.Validate()
}

// Read is [Load] for a program that runs no daemon, and so needs no brokers or topics.
func Read(sources Sources) (Config, error) {
	l := loader{config: withDefaults[Config]()}
	getenv := sources.Getenv
	if getenv == nil {
		getenv = func(string) string { return "" }
	}
	// Variables that other programs read too are only a fallback.
	for _, k := range keysOf(&l.config) {
		for _, variable := range slices.Backward(strings.Split(k.tag.Get("env"), ",")) {
			if text := getenv(variable); variable != "" && text != "" {
				l.report(variable, k.set(text))
			}
		}
	}
	if sources.File != "" {
		l.readFile(sources.File)
	}
	if len(l.config.Pipelines) == 0 {
		l.config.Pipelines = []Pipeline{withDefaults[Pipeline]()}
	}
	for _, k := range append(keysOf(&l.config), keysOf(new(Pipeline))...) {
		if text := getenv(k.variable()); text != "" {
			l.report(k.variable(), l.override(k.name, text))
		}
	}
	for _, o := range sources.Overrides {
		l.report(cmp.Or(o.Origin, o.Key), l.override(o.Key, o.Value))
	}
	for i := range l.config.Pipelines {
		l.config.Pipelines[i].Name = l.config.Pipelines[i].name()
	}
	return l.config, errors.Join(l.mistakes...)
}

type loader struct {
	config   Config
	mistakes []error
}

func (l *loader) report(origin string, err error) {
	if err != nil {
		l.mistakes = append(l.mistakes, fmt.Errorf("%s: %w", origin, err))
	}
}

func (l *loader) override(name, text string) error {
	general, pipelines := keysOf(&l.config), l.config.Pipelines
	if k, ok := find(general, name); ok {
		return k.set(text)
	}
	if rest, ok := strings.CutPrefix(name, pipelinesKey+"."); ok {
		var which string
		which, name, _ = strings.Cut(rest, ".")
		i := slices.IndexFunc(pipelines, func(p Pipeline) bool { return p.name() == which })
		if number, err := strconv.Atoi(which); i < 0 && err == nil && number < len(pipelines) {
			i = number
		}
		if i < 0 {
			return fmt.Errorf("there is no pipeline %q", which)
		}
		general, pipelines = nil, pipelines[i:i+1]
	}
	keys := keysOf(&pipelines[0])
	k, ok := find(keys, name)
	switch {
	case !ok:
		return unknownKey(name, append(general, keys...))
	case len(pipelines) > 1:
		return fmt.Errorf("there are %d pipelines; say which with --set pipelines.NAME.%s=VALUE", len(pipelines), name)
	default:
		return k.set(text)
	}
}

func unknownKey(name string, known []key) error {
	return fmt.Errorf("there is no key %q%s", name, cmp.Or(suggest.Nearest(name, names(known)), "; the keys are listed in docs/configuration.md"))
}
