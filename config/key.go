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
)

// key is one setting: a field of a [Config] or [Pipeline], with its dotted name.
type key struct {
	name  string
	tag   reflect.StructTag
	value reflect.Value
}

const pipelinesKey = "pipelines"

// keysOf lists the settings in a struct, leaving out the pipelines.
func keysOf[S Config | Pipeline](settings *S) []key {
	return keysUnder("", reflect.ValueOf(settings).Elem())
}

func keysUnder(prefix string, section reflect.Value) (keys []key) {
	for field, value := range section.Fields() {
		switch name := prefix + field.Tag.Get("key"); {
		case value.Kind() == reflect.Struct:
			keys = append(keys, keysUnder(name+".", value)...)
		case name != pipelinesKey:
			keys = append(keys, key{name, field.Tag, value})
		}
	}
	return keys
}

func withDefaults[S Config | Pipeline]() (settings S) {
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

func names(keys []key) []string {
	all := make([]string, len(keys))
	for i, k := range keys {
		all[i] = k.name
	}
	return all
}

// variable is the environment variable that overrides the key.
func (k key) variable() string {
	return "QBEAST_INGEST_" + strings.ToUpper(strings.ReplaceAll(k.name, ".", "_"))
}

func (k key) set(text string) (err error) {
	if choices := k.tag.Get("oneof"); choices != "" {
		if text = strings.ToLower(text); !slices.Contains(strings.Split(choices, ","), text) {
			return fmt.Errorf("%q is not supported; use %s", text, strings.ReplaceAll(choices, ",", " or "))
		}
	}
	var want string
	switch field := k.value.Addr().Interface().(type) {
	case *string:
		*field = text
	case *Secret:
		*field = Secret(text)
	case *[]string:
		*field = strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
	case *bool:
		want = "true or false"
		*field, err = strconv.ParseBool(text)
	case *int:
		want = "a whole number above 0"
		if *field, err = strconv.Atoi(text); *field < 1 || *field > math.MaxInt32 {
			err = strconv.ErrRange
		}
	case *time.Duration:
		want = "a duration such as 500ms, 10s or 15m"
		if *field, err = time.ParseDuration(text); *field < 0 {
			err = strconv.ErrRange
		}
	case *Size:
		want = "a size such as 1000000, 256MiB or 1GB"
		*field, err = parseSize(text)
	case *slog.Level:
		want = "debug, info, warn or error"
		err = field.UnmarshalText([]byte(text))
	default:
		panic(fmt.Sprintf("%s has the type %T, which cannot be set", k.name, field))
	}
	if err != nil {
		return fmt.Errorf("%q is not %s", text, want)
	}
	return nil
}

func parseSize(text string) (Size, error) {
	bytes, err := humanize.ParseBytes(text)
	if bytes > math.MaxInt64 || strings.Contains(text, ",") { // The library would read 1,5GB as 15GB.
		return 0, errors.ErrUnsupported
	}
	return Size(bytes), err
}
