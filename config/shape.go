package config

import (
	"errors"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/shape"
)

// Shape says what is done to each decoded record, in the order of these keys.
type Shape struct {
	Explode string         `key:"explode" stored:"true" help:"Path of an array. Each of its elements gives a row, in which the other fields repeat."`
	Columns DerivedColumns `key:"columns" stored:"true" help:"Columns to compute, each a name and a Spark SQL expression that sees those before it."`
	Where   string         `key:"where" stored:"true" help:"Spark SQL condition that a row must meet to be kept."`
	Drop    []string       `key:"drop" stored:"true" help:"Paths of the fields to leave out of the table."`
	HMACKey Secret         `key:"hmac_key" help:"Key of the function hmac."`
}

// DerivedColumn is a column that is computed.
type DerivedColumn struct {
	Name       string `json:"name"`
	Expression string `json:"expression"`
}

// DerivedColumns are written as a mapping, whose order counts, or as a list of mappings.
type DerivedColumns []DerivedColumn

// UnmarshalYAML implements [yaml.Unmarshaler].
func (d *DerivedColumns) UnmarshalYAML(node *yaml.Node) error {
	mappings := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode {
		mappings = node.Content
	}
	var columns DerivedColumns
	for _, mapping := range mappings {
		mapping = resolve(mapping)
		isPlain := mapping.Kind == yaml.MappingNode && !slices.ContainsFunc(mapping.Content, func(n *yaml.Node) bool { return resolve(n).Kind != yaml.ScalarNode })
		if !isPlain {
			return errors.New(`expected names and expressions, such as "day: CAST(event_time AS DATE)"`)
		}
		for pair := range slices.Chunk(mapping.Content, 2) {
			columns = append(columns, DerivedColumn{resolve(pair[0]).Value, resolve(pair[1]).Value})
		}
	}
	*d = columns
	return nil
}

// MarshalYAML writes a list, whose order every tool keeps.
func (d DerivedColumns) MarshalYAML() (any, error) {
	list := make([]map[string]string, len(d))
	for i, c := range d {
		list[i] = map[string]string{c.Name: c.Expression}
	}
	return list, nil
}

// set replaces the expression of a column, or adds the column last.
func (d *DerivedColumns) set(name, expression string) {
	if i := slices.IndexFunc(*d, func(c DerivedColumn) bool { return c.Name == name }); i >= 0 {
		(*d)[i].Expression = expression
	} else {
		*d = append(*d, DerivedColumn{name, expression})
	}
}

// shape leaves a command without the key of hmac alone, which may have no use for it.
func (k *checker) shape(s Shape) {
	var key []byte
	if s.HMACKey.IsSet() || !k.daemon {
		key = []byte("any key")
	}
	check := func(name string, step shape.Settings) {
		step.HMACKey = key
		_, err := shape.New(step)
		k.add("shape."+name, err)
	}
	var columns []shape.Column
	for _, c := range s.Columns {
		columns = append(columns, shape.Column(c))
	}
	check("explode", shape.Settings{Explode: s.Explode})
	check("columns", shape.Settings{Columns: columns})
	check("where", shape.Settings{Where: s.Where})
	check("drop", shape.Settings{Drop: s.Drop})
}
