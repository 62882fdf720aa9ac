package avro

import (
	"encoding/json"
	"fmt"
	"math"

	"github.com/twmb/avro"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/registry"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// parse reads a schema with its references. Registries hold much that the specification
// forbids, so it checks only what affects the encoding, which names and defaults do not.
func parse(source registry.Source) (*avro.SchemaNode, error) {
	var cache avro.SchemaCache
	parseText := func(text string) (*avro.Schema, error) {
		var tree any
		if err := json.Unmarshal([]byte(text), &tree); err != nil {
			return nil, err
		}
		simplify(tree)
		simple, _ := json.Marshal(tree) // What was decoded always encodes.
		return cache.Parse(string(simple), avro.WithLaxNames(func(string) error { return nil }))
	}
	parsed := map[string]bool{}
	for _, imported := range source.Imports {
		if parsed[imported.Text] {
			continue
		}
		parsed[imported.Text] = true
		if _, err := parseText(imported.Text); err != nil {
			return nil, fmt.Errorf("reference %q: %w", imported.Name, err)
		}
	}
	s, err := parseText(source.Text)
	if err != nil {
		return nil, err
	}
	return s.Root(), nil
}

// simplify takes out of a decoded schema the attributes that reading has no use for, and each logical type that is not valid.
func simplify(tree any) {
	switch tree := tree.(type) {
	case []any:
		for _, item := range tree {
			simplify(item)
		}
	case map[string]any:
		for _, key := range []string{"default", "aliases", "order", "doc"} {
			delete(tree, key)
		}
		if name, ok := tree["logicalType"].(string); !ok || name == "decimal" && !mendDecimal(tree) {
			for _, key := range []string{"logicalType", "precision", "scale"} {
				delete(tree, key)
			}
		}
		for _, key := range []string{"type", "fields", "items", "values"} {
			simplify(tree[key])
		}
	}
}

// mendDecimal reports whether a decimal is valid. Kafka Connect states a precision of 64 where it knows
// none, even beside the scale of 127 that Oracle's NUMBER gets. Such a decimal is given one that keeps it as text.
func mendDecimal(attributes map[string]any) (valid bool) {
	precision, _ := attributes["precision"].(float64)
	scale, ok := attributes["scale"].(float64)
	if !ok && attributes["scale"] != nil {
		return false
	}
	if scale > precision && attributes["connect.name"] == "org.apache.kafka.connect.data.Decimal" {
		precision = scale + schema.MaxDecimalDigits
		attributes["precision"] = precision
	}
	maxPrecision := float64(math.MaxInt16)
	if size, fixed := attributes["size"].(float64); fixed {
		maxPrecision = (8*size - 1) * math.Log10(2)
	}
	return precision >= 1 && precision <= maxPrecision && scale >= 0 && scale <= precision && precision == math.Trunc(precision) && scale == math.Trunc(scale)
}
