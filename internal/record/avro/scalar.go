package avro

import (
	"fmt"

	"github.com/twmb/avro"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/typed"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

type mapping struct {
	op     op
	kind   schema.Kind
	places int
}

// An int gets a long column because a later version may promote it, and a column's type is for good.
var primitives = map[string]mapping{
	"null":    {op: opNull},
	"boolean": {op: opBoolean, kind: schema.Boolean},
	"int":     {op: opInt, kind: schema.Long},
	"long":    {op: opLong, kind: schema.Long},
	"float":   {op: opFloat, kind: schema.Float},
	"double":  {op: opDouble, kind: schema.Double},
	"string":  {op: opString, kind: schema.String},
	"bytes":   {op: opBytes, kind: schema.Binary},
	"fixed":   {op: opBytes, kind: schema.Binary},
	"enum":    {op: opEnum, kind: schema.String},
}

// times are keyed by type and logical type.
var times = map[[2]string]mapping{
	{"int", "date"}:                    {opDate, schema.Date, 0},
	{"int", "time-millis"}:             {opTimeOfDay, schema.String, 3},
	{"long", "time-micros"}:            {opTimeOfDay, schema.String, 6},
	{"long", "timestamp-millis"}:       {opTimestamp, schema.Timestamp, 3},
	{"long", "timestamp-micros"}:       {opTimestamp, schema.Timestamp, 6},
	{"long", "timestamp-nanos"}:        {opTimestamp, schema.Timestamp, 9},
	{"long", "local-timestamp-millis"}: {opTimestamp, schema.TimestampNTZ, 3},
	{"long", "local-timestamp-micros"}: {opTimestamp, schema.TimestampNTZ, 6},
	{"long", "local-timestamp-nanos"}:  {opTimestamp, schema.TimestampNTZ, 9},
}

const (
	uuidSize     = 16
	durationSize = 12
)

// primitive maps a type that holds no other. As the specification requires, a
// logical type that is unknown or misplaced is read as the type under it.
func primitive(s *avro.SchemaNode, name string) (*node, error) {
	m, ok := times[[2]string{s.Type, s.LogicalType}]
	if !ok {
		m, ok = primitives[s.Type]
	}
	if !ok {
		return nil, fmt.Errorf("field %q has the unknown type %q", name, s.Type)
	}
	n := leaf(m.op, m.kind, name)
	n.places = m.places
	if s.Type == "fixed" {
		n.size = s.Size
	}
	for _, symbol := range s.Symbols {
		n.symbols = append(n.symbols, []byte(symbol))
	}
	switch {
	case s.LogicalType == "decimal" && n.op == opBytes:
		n.op, n.places, n.field.Kind = opDecimal, s.Scale, schema.String
		if s.Precision <= schema.MaxDecimalDigits {
			n.field.Kind, n.field.Precision, n.field.Scale = schema.Decimal, s.Precision, s.Scale
		}
	case s.LogicalType == "uuid" && n.size == uuidSize:
		n.op, n.field.Kind = opUUID, schema.String
	case s.LogicalType == "duration" && n.size == durationSize:
		n = nest(opRecord, schema.Struct, name,
			leaf(opUint32, schema.Long, "months"), leaf(opUint32, schema.Long, "days"), leaf(opUint32, schema.Long, "milliseconds"))
	}
	return n, nil
}

// markConnect applies the logical type that Confluent's converter names in attributes of its own.
func (b *builder) markConnect(n *node, s *avro.SchemaNode) {
	name, _ := s.Props["connect.name"].(string)
	if n.op == opInt || n.op == opLong || n.op == opString {
		b.bounds.Mark(n.field, name)
	} else if name == typed.ConnectDecimal && s.Type == "bytes" && b.bounds.LogicalTypes() {
		parameters, _ := s.Props["connect.parameters"].(map[string]any)
		precision, _ := parameters["connect.decimal.precision"].(string)
		scale, _ := parameters["scale"].(string)
		if places, ok := n.field.SetDecimal(precision, scale); ok {
			n.op, n.places = opDecimal, places
		}
	}
}

func isVariableDecimal(s *avro.SchemaNode) bool {
	return fullName(s.Name, s.Namespace) == typed.VariableDecimal && len(s.Fields) == 2 && s.Fields[0].Type.Type == "int" && s.Fields[1].Type.Type == "bytes"
}
