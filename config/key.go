package config

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"
)

// key is one setting: a field of a section, with its dotted name.
type key struct {
	name  string
	tag   reflect.StructTag
	value reflect.Value
	// isFile marks the second key of a secret, which names its file.
	isFile bool
}

// section is a struct whose keys are named from its top.
type section interface{ Config | Pipeline | Hook }

const (
	pipelinesKey = "pipelines"
	hooksKey     = "hooks"
	fileSuffix   = "_file"
)

// keysOf lists the settings in a section, leaving out its lists of other sections.
func keysOf[S section](settings *S) []key { return keysUnder("", reflect.ValueOf(settings).Elem()) }

func keysUnder(prefix string, parent reflect.Value) (keys []key) {
	for field, value := range parent.Fields() {
		switch name := prefix + field.Tag.Get("key"); {
		case !field.IsExported():
		case field.Type == reflect.TypeFor[Secret]():
			keys = append(keys, key{name, field.Tag, value, false}, key{name + fileSuffix, "", value, true})
		case value.Kind() == reflect.Struct:
			keys = append(keys, keysUnder(name+".", value)...)
		case name != pipelinesKey && name != hooksKey:
			keys = append(keys, key{name, field.Tag, value, false})
		}
	}
	return keys
}

func withDefaults[S section]() (settings S) {
	for _, k := range keysOf(&settings) {
		if text, ok := k.tag.Lookup("default"); ok {
			if err := k.set(text); err != nil {
				panic(fmt.Sprintf("the default of %s: %v", k.name, err))
			}
		}
	}
	return settings
}

func find(keys []key, name string) (key, bool) {
	if i := slices.IndexFunc(keys, func(k key) bool { return k.name == name }); i >= 0 {
		return keys[i], true
	}
	return key{}, false
}

// variable is the environment variable that overrides the key.
func (k key) variable() string {
	return "QBEAST_INGEST_" + strings.ToUpper(strings.ReplaceAll(k.name, ".", "_"))
}

func (k key) choices() []string { return strings.FieldsFunc(k.tag.Get("oneof"), isSeparator) }

func isSeparator(r rune) bool { return r == ',' || r == ' ' }

// choose checks a value against the key's choices, which are in lower case.
func (k key) choose(text string) (string, error) {
	choices := k.choices()
	if _, hasDefault := k.tag.Lookup("default"); len(choices) == 0 || text == "" && !hasDefault {
		return text, nil
	}
	if !slices.Contains(choices, strings.ToLower(text)) {
		return "", fmt.Errorf("%q is not supported; use %s or %s", text, strings.Join(choices[:len(choices)-1], ", "), choices[len(choices)-1])
	}
	return strings.ToLower(text), nil
}

// set leaves the value as it was if text is wrong, so that one mistake is reported once.
func (k key) set(text string) error {
	switch field := k.value.Addr().Interface().(type) {
	case *string:
		return assign(field, text, "", k.choose)
	case *[]string:
		return assign(field, text, "", k.parseList)
	case *Secret:
		return assign(field, text, "", k.parseSecret)
	case *Command:
		return assign(field, text, `a list such as ["program", "argument"]`, parseCommand)
	case *map[string]string:
		return assign(field, text, `a mapping such as {"key": "value"}`, parseYAML[map[string]string])
	case *DerivedColumns:
		return assign(field, text, `a mapping such as {"day": "CAST(event_time AS DATE)"}`, parseYAML[DerivedColumns])
	case *bool:
		return assign(field, text, "true or false", strconv.ParseBool)
	case *int:
		return assign(field, text, "a whole number above 0", parseCount)
	case *time.Duration:
		return assign(field, text, "a duration such as 500ms, 10s, 15m or 30d", parseDuration)
	case *Size:
		return assign(field, text, "a size such as 1000000, 256MiB or 1GB", parseSize)
	case *slog.Level:
		return assign(field, text, "debug, info, warn or error", parseLevel)
	default:
		panic(fmt.Sprintf("%s has the type %T, which cannot be set", k.name, field))
	}
}

// assign says what was wanted in place of parse's own error, unless that is "".
func assign[T any](field *T, text, wanted string, parse func(string) (T, error)) error {
	value, err := parse(text)
	if err == nil {
		*field = value
	} else if wanted != "" {
		err = fmt.Errorf("%q is not %s", text, wanted)
	}
	return err
}

func (k key) parseList(text string) (items []string, err error) {
	for item := range strings.FieldsFuncSeq(text, isSeparator) {
		item, err = k.choose(item)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(items, item) {
			items = append(items, item)
		}
	}
	return items, nil
}

func (k key) parseSecret(text string) (s Secret, err error) {
	if k.isFile {
		s.file = text
		_, err = s.Reveal()
	} else if text != "" {
		s.value = &text
	}
	return s, err
}

func parseCommand(text string) (Command, error) {
	if !strings.HasPrefix(text, "[") {
		return Command{text}, nil
	}
	return parseYAML[Command](text)
}

func parseYAML[T any](text string) (value T, err error) {
	err = yaml.Unmarshal([]byte(text), &value)
	return value, err
}

func parseCount(text string) (int, error) {
	n, err := strconv.ParseInt(text, 10, 32)
	if n < 1 {
		return 0, strconv.ErrRange
	}
	return int(n), err
}

func parseDuration(text string) (time.Duration, error) {
	if days, ok := strings.CutSuffix(text, "d"); ok {
		count, err := strconv.ParseUint(days, 10, 16)
		return time.Duration(count) * 24 * time.Hour, err
	}
	d, err := time.ParseDuration(text)
	if d < 0 {
		return 0, strconv.ErrRange
	}
	return d, err
}

func parseSize(text string) (Size, error) {
	bytes, err := humanize.ParseBytes(text)
	if bytes > math.MaxInt64 || strings.Contains(text, ",") { // The library would read 1,5GB as 15GB.
		return 0, errors.ErrUnsupported
	}
	return Size(bytes), err
}

func parseLevel(text string) (level slog.Level, err error) {
	err = level.UnmarshalText([]byte(text))
	return level, err
}
