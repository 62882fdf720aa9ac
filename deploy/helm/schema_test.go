// Package helm keeps the chart's schema in step with the daemon's config.
package helm

import (
	"encoding/json"
	"flag"
	"log/slog"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/config"
)

var update = flag.Bool("update", false, "rewrite the config's part of values.schema.json")

// node is a JSON Schema.
type node = map[string]any

func TestSchemaHasTheConfigsKeys(t *testing.T) {
	const file = "values.schema.json"
	stored, err := os.ReadFile(file)
	var schema node
	if err == nil {
		err = json.Unmarshal(stored, &schema)
	}
	if err != nil {
		t.Fatal(err)
	}
	schema["properties"].(node)["config"] = describe(reflect.TypeFor[config.Config](), "")
	want, err := json.MarshalIndent(schema, "", "  ")
	if want = append(want, '\n'); err == nil && *update {
		stored, err = want, os.WriteFile(file, want, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	if string(stored) != string(want) {
		t.Errorf("%s is out of date; run: go test ./deploy/helm -update", file)
	}
}

func describe(t reflect.Type, choices string) node {
	switch t {
	case reflect.TypeFor[time.Duration]():
		return node{"type": []string{"string", "integer"}, "pattern": `^(0|[0-9]+d|([0-9.]+(ns|us|µs|ms|s|m|h))+)$`, "minimum": 0, "maximum": 0}
	case reflect.TypeFor[config.Size]():
		return node{"type": []string{"string", "integer"}, "pattern": `^(?i)[0-9.]+ *([kmgtpe]i?)?b?$`, "minimum": 0}
	case reflect.TypeFor[config.DerivedColumns](): // Helm sorts a mapping's keys, and the order counts.
		return node{"type": "array", "items": node{"type": "object", "maxProperties": 1, "additionalProperties": node{"type": "string"}}}
	case reflect.TypeFor[slog.Level]():
		return node{"enum": []string{"debug", "info", "warn", "error"}}
	}
	switch t.Kind() {
	case reflect.Struct:
		return describeSection(t)
	case reflect.Slice:
		return node{"type": []string{"array", "string"}, "items": describe(t.Elem(), choices)}
	case reflect.Map:
		return node{"type": "object"}
	case reflect.Bool:
		return node{"type": "boolean"}
	case reflect.Int:
		return node{"type": "integer", "minimum": 1}
	case reflect.String:
		if choices != "" {
			return node{"enum": strings.Split(choices, ",")}
		}
		return node{"type": "string"}
	default:
		panic("the schema has no form for " + t.String())
	}
}

func describeSection(t reflect.Type) node {
	keys := node{}
	for field := range t.Fields() {
		switch key := field.Tag.Get("key"); {
		case !field.IsExported():
		case key == "listen" || strings.HasPrefix(key, "until"): // The chart sets the one, and a Deployment must not end.
		case field.Type == reflect.TypeFor[config.Secret]():
			keys[key+"_file"] = node{"type": "string"}
			if key == "url" { // Most hold no secret. Passwords and tokens stay out of a ConfigMap.
				keys[key] = node{"type": "string"}
			}
		case t == reflect.TypeFor[config.Index]() && key == "columns":
			keys[key] = describe(reflect.TypeFor[[]string](), "")
		default:
			keys[key] = describe(field.Type, field.Tag.Get("oneof"))
		}
	}
	return node{"type": "object", "additionalProperties": false, "properties": keys}
}
