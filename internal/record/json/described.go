package json

import (
	"encoding/json"
	"fmt"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/typed"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// description is a schema as Kafka Connect's JSON converter writes it beside a value.
type description struct {
	Type, Name, Field   string
	Parameters          map[string]string
	Fields              []*description
	Items, Keys, Values *description
}

// encoding says how a described value is written.
type encoding uint8

const (
	asBoolean encoding = iota + 1
	asInteger
	asFloat
	asDouble
	asString
	asBytes
	asDecimal
	asVariableDecimal
	asStruct
	asArray
	asMap
)

var describedTypes = map[string]struct {
	encoding encoding
	column   schema.Kind
}{
	"boolean": {asBoolean, schema.Boolean},
	// Each integer gets a long column because the database may widen it, and a column's type is for good.
	"int8": {asInteger, schema.Long}, "int16": {asInteger, schema.Long}, "int32": {asInteger, schema.Long}, "int64": {asInteger, schema.Long},
	"float": {asFloat, schema.Float}, "float32": {asFloat, schema.Float}, "double": {asDouble, schema.Double}, "float64": {asDouble, schema.Double},
	"string": {asString, schema.String}, "bytes": {asBytes, schema.Binary},
	"struct": {asStruct, schema.Struct}, "array": {asArray, schema.Array}, "map": {asMap, schema.Map},
}

// described is a type at one place in a description.
type described struct {
	encoding encoding
	field    *typed.Field
	// children match field.Fields.
	children []*described
	token    string
	scale    int
}

// Describe returns the writer of JSON values that have one of Connect's schemas. Unless that is
// a struct, its payloads must be wrapped as the one field of an object, under the name bareField.
func Describe(text []byte, bareField string, bounds typed.Bounds) (*typed.Writer, error) {
	var d description
	if err := json.Unmarshal(text, &d); err != nil {
		return nil, err
	}
	if d.Type != "struct" {
		bare := d
		bare.Field = bareField
		d = description{Type: "struct", Fields: []*description{&bare}}
	}
	root, err := d.build("", 1, &bounds)
	if err != nil {
		return nil, err
	}
	w := root.writer()
	w.Members = make([]*typed.Writer, len(root.children))
	for i, child := range root.children {
		if child.encoding == asStruct {
			w.Members[i] = child.writer()
		}
	}
	return w, nil
}

func (n *described) writer() *typed.Writer {
	return &typed.Writer{Root: n.field, NewReader: func(t *typed.Target, sink *typed.Sink) typed.Reader {
		return &describedReader{scanner: scanner{maxNesting: schema.MaxDepth}, root: n, target: t, sink: sink}
	}}
}

func (d *description) build(name string, depth int, bounds *typed.Bounds) (*described, error) {
	if d == nil || describedTypes[d.Type].encoding == 0 {
		return nil, fmt.Errorf("field %q has no known type", name)
	}
	t := describedTypes[d.Type]
	n := &described{encoding: t.encoding, field: &typed.Field{Name: name, Kind: t.column}, token: token(name)}
	var inner []*description
	var names []string
	switch {
	case d.Name == typed.ConnectDecimal && t.encoding == asBytes:
		var ok bool
		n.encoding = asDecimal
		n.scale, ok = n.field.SetDecimal(d.Parameters["connect.decimal.precision"], d.Parameters["scale"])
		if !ok {
			return nil, fmt.Errorf("field %q is a decimal without a scale", name)
		}
		return n, nil
	case d.Name == typed.VariableDecimal && t.encoding == asStruct:
		n.encoding, n.field.Kind = asVariableDecimal, schema.String
		return n, nil
	case t.encoding == asArray:
		inner, names = []*description{d.Items}, []string{"element"}
	case t.encoding == asMap:
		inner, names = []*description{d.Keys, d.Values}, []string{"key", "value"}
	case t.encoding == asStruct:
		for _, f := range d.Fields {
			if f == nil || f.Field == "" {
				return nil, fmt.Errorf("a field of %q has no name", name)
			}
			inner, names = append(inner, f), append(names, f.Field)
		}
	default:
		bounds.Mark(n.field, d.Name)
		return n, nil
	}
	if err := bounds.Nest(name, depth, len(inner)); err != nil {
		return nil, err
	}
	for i, d := range inner {
		child, err := d.build(names[i], depth+1, bounds)
		if err != nil {
			return nil, err
		}
		n.children, n.field.Fields = append(n.children, child), append(n.field.Fields, child.field)
	}
	return n, n.field.CheckNames()
}
