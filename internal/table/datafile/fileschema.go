package datafile

import (
	"fmt"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// fileSchema reads a Parquet schema as Delta types with the same levels.
type fileSchema struct {
	// leaves are the file's columns, in the order of the resulting schema's leaves.
	leaves []*parquet.Column
}

func (s *fileSchema) field(c *parquet.Column) (schema.Field, error) {
	t, err := s.typeOf(c)
	if c.Repeated() { // Outside a LIST or MAP, this is an array that is never null.
		t = schema.ArrayOf(t, false)
	}
	return schema.Field{Name: schema.ColumnName(c.Name()), Type: t, Nullable: c.Optional()}, err
}

func (s *fileSchema) typeOf(c *parquet.Column) (schema.Type, error) {
	if c.Leaf() {
		s.leaves = append(s.leaves, c)
		return primitiveOf(c)
	}
	children := c.Columns()
	if len(children) == 1 && children[0].Repeated() {
		switch entry := children[0]; logicalType(c).(type) {
		case *format.ListType:
			return s.arrayOf(c, entry)
		case *format.MapType:
			t, err := s.structOf(entry.Columns())
			if err != nil || len(t.Fields) != 2 || t.Fields[0].Nullable {
				return t, unsupported(c, err)
			}
			return schema.MapOf(t.Fields[0].Type, t.Fields[1].Type, t.Fields[1].Nullable), nil
		}
	}
	return s.structOf(children)
}

func (s *fileSchema) arrayOf(list, entry *parquet.Column) (schema.Type, error) {
	// Parquet's rules for old files: in these forms the repeated field is itself the element.
	if inner := entry.Columns(); len(inner) != 1 || inner[0].Repeated() || entry.Name() == "array" || entry.Name() == list.Name()+"_tuple" {
		element, err := s.typeOf(entry)
		return schema.ArrayOf(element, false), err
	}
	element, err := s.field(entry.Columns()[0])
	return schema.ArrayOf(element.Type, element.Nullable), err
}

func (s *fileSchema) structOf(columns []*parquet.Column) (schema.Type, error) {
	t := schema.Type{Kind: schema.Struct}
	for _, c := range columns {
		f, err := s.field(c)
		if err != nil {
			return t, err
		}
		t.Fields = append(t.Fields, f)
	}
	return t, nil
}

func logicalType(c *parquet.Column) format.LogicalTypeValue {
	if t := c.Type().LogicalType(); t != nil {
		return t.Value
	}
	return nil
}

var unannotated = map[parquet.Kind]schema.Kind{
	parquet.Boolean: schema.Boolean, parquet.Int32: schema.Integer, parquet.Int64: schema.Long,
	parquet.Int96: schema.Timestamp, parquet.Float: schema.Float, parquet.Double: schema.Double,
	parquet.ByteArray: schema.Binary, parquet.FixedLenByteArray: schema.Binary,
}

var integersByWidth = map[int8]schema.Kind{8: schema.Byte, 16: schema.Short, 32: schema.Integer, 64: schema.Long}

func primitiveOf(c *parquet.Column) (schema.Type, error) {
	var kind schema.Kind
	switch logical := logicalType(c).(type) {
	case nil, *format.UUIDType, *format.BsonType:
		kind = unannotated[c.Type().Kind()]
	case *format.StringType, *format.EnumType, *format.JsonType:
		kind = schema.String
	case *format.NullType:
		kind = schema.Integer // It has no values, so any column can take it.
	case *format.DateType:
		kind = schema.Date
	case *format.TimestampType:
		if kind = schema.TimestampNTZ; logical.IsAdjustedToUTC {
			kind = schema.Timestamp
		}
	case *format.DecimalType:
		return schema.ParsePrimitive(fmt.Sprintf("decimal(%d,%d)", logical.Precision, logical.Scale))
	case *format.IntType:
		if kind = integersByWidth[logical.BitWidth]; !logical.IsSigned {
			kind = min(kind+1, schema.Long) // The next wider type. Reading checks that 64 bits fit.
		}
	}
	if kind == 0 {
		return schema.Type{}, unsupported(c, nil)
	}
	return schema.Type{Kind: kind}, nil
}

// timeUnit returns the unit of a timestamp column, or 0.
func timeUnit(c *parquet.Column) time.Duration {
	if t, ok := logicalType(c).(*format.TimestampType); ok {
		return t.Unit.Value.Duration()
	}
	return 0
}

func isUnsigned(c *parquet.Column) bool {
	t, ok := logicalType(c).(*format.IntType)
	return ok && !t.IsSigned
}

func unsupported(c *parquet.Column, cause error) error {
	if cause != nil {
		return cause
	}
	return fmt.Errorf("column %q has the Parquet type %s, which Delta has no type for", c.Name(), c.Type())
}
