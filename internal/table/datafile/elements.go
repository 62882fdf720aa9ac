package datafile

import (
	"math"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// schemaElements returns s as a footer lists it.
func schemaElements(s *schema.Schema) []format.SchemaElement {
	elements := []format.SchemaElement{{Name: "schema", NumChildren: thrift.New(int32(len(s.Root.Children)))}}
	for n := range s.Root.All() {
		e := format.SchemaElement{Name: n.PhysicalName(), FieldID: n.ID(), RepetitionType: thrift.New(format.Required)}
		if n.Nullable {
			e.RepetitionType = thrift.New(format.Optional)
		}
		children := thrift.New(int32(len(n.Children)))
		switch t := &n.Type; {
		case t.Kind == schema.Struct:
			e.NumChildren = children
			elements = append(elements, e)
		case t.IsRepeated():
			e.NumChildren = thrift.New[int32](1)
			annotate(&e, t)
			elements = append(elements, e, format.SchemaElement{
				Name: entryGroup(t), RepetitionType: thrift.New(format.Repeated), NumChildren: children,
			})
		default:
			e.Type = thrift.New(physicalType(t))
			annotate(&e, t)
			elements = append(elements, e)
		}
	}
	return elements
}

func annotate(e *format.SchemaElement, t *schema.Type) {
	var as parquet.Node
	switch t.Kind {
	case schema.Byte:
		as = parquet.Int(8)
	case schema.Short:
		as = parquet.Int(16)
	case schema.String:
		as = parquet.String()
	case schema.Date:
		as = parquet.Date()
	case schema.Timestamp, schema.TimestampNTZ:
		as = parquet.TimestampAdjusted(parquet.Microsecond, t.Kind == schema.Timestamp)
	case schema.Decimal:
		e.Scale, e.Precision = thrift.New(int32(t.Scale)), thrift.New(int32(t.Precision))
		e.LogicalType.Value = &format.DecimalType{Scale: int32(t.Scale), Precision: int32(t.Precision)}
		e.ConvertedType = thrift.New(deprecated.Decimal)
		if t.IsWide() {
			e.TypeLength = thrift.New(int32(DecimalSize(t.Precision)))
		}
	case schema.Array:
		e.LogicalType.Value, e.ConvertedType = &format.ListType{}, thrift.New(deprecated.List)
	case schema.Map:
		e.LogicalType.Value, e.ConvertedType = &format.MapType{}, thrift.New(deprecated.Map)
	}
	if as != nil {
		e.LogicalType, e.ConvertedType = *as.Type().LogicalType(), thrift.New(*as.Type().ConvertedType())
	}
}

// DecimalSize is the fewest bytes that hold every decimal of a precision. Iceberg allows no more.
func DecimalSize(precision int) int {
	return int(math.Ceil((float64(precision)*math.Log2(10) + 1) / 8))
}

// narrow returns a wide decimal as it is stored.
func narrow(wide []byte, size int) []byte { return wide[len(wide)-size:] }

func physicalType(t *schema.Type) format.Type {
	switch t.Kind {
	case schema.Boolean:
		return format.Boolean
	case schema.Byte, schema.Short, schema.Integer, schema.Date:
		return format.Int32
	case schema.Float:
		return format.Float
	case schema.Double:
		return format.Double
	case schema.String, schema.Binary:
		return format.ByteArray
	case schema.Decimal:
		if t.IsWide() {
			return format.FixedLenByteArray
		}
		if t.Precision <= schema.MaxInt32Digits {
			return format.Int32
		}
	}
	return format.Int64
}

// entryGroup names the repeated group between an array or map and its entries.
func entryGroup(t *schema.Type) string {
	if t.Kind == schema.Map {
		return "key_value"
	}
	return "list"
}

func leafPath(n *schema.Node) []string {
	if n.Parent == nil {
		return nil
	}
	path := leafPath(n.Parent)
	if n.Parent.Type.IsRepeated() {
		path = append(path, entryGroup(&n.Parent.Type))
	}
	return append(path, n.PhysicalName())
}
