package datafile

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Fitness is what a file's footer says of its use as an Iceberg data file.
type Fitness struct {
	Rows int64
	// Misread is a reason why Iceberg's readers would not find the values that Delta's do, or "".
	Misread string
	// Irregular is a form that Iceberg's specification does not allow, but that its main readers take, or "".
	Irregular string
}

// FitForIceberg reads a file's footer. Every field of numbered has its ID.
func (m Mapping) FitForIceberg(r io.ReaderAt, size int64, numbered *schema.Schema) (_ Fitness, err error) {
	defer recoverDamage(&err)
	reader, err := openFooter(r, size, 1)
	if err != nil {
		return Fitness{}, err
	}
	j := judge{Fitness: Fitness{Rows: reader.Rows()}, mapping: m}
	j.hasIDs = slices.ContainsFunc(reader.file.Metadata().Schema[1:], func(e format.SchemaElement) bool { return e.FieldID != 0 })
	j.structure(reader.file.Root(), numbered.Root)
	return j.Fitness, nil
}

type judge struct {
	Fitness
	mapping Mapping
	// hasIDs is set if any column has one. Readers then pass over the names of all.
	hasIDs bool
}

func (j *judge) misread(n *schema.Node, format string, args ...any) {
	j.Misread = cmp.Or(j.Misread, fmt.Sprintf("column %q ", n.Path())+fmt.Sprintf(format, args...))
}

func (j *judge) irregular(n *schema.Node, form string) {
	j.Irregular = cmp.Or(j.Irregular, fmt.Sprintf("column %q is stored as %s", n.Path(), form))
}

func (j *judge) structure(c *parquet.Column, n *schema.Node) {
	for _, m := range j.mapping.match(c.Columns(), n) {
		switch {
		case m.target == nil:
			if i := slices.IndexFunc(n.Children, func(n *schema.Node) bool { return int(n.ID()) == m.stored.ID() }); i >= 0 {
				j.misread(n.Children[i], "has the field ID that the file gives to %q", m.stored.Name())
			}
		case !j.hasIDs && m.stored.Name() != m.target.PhysicalName():
			j.misread(m.target, "is spelled %q in the file", m.stored.Name())
		default:
			j.field(m.stored, m.target)
		}
	}
}

func (j *judge) field(c *parquet.Column, n *schema.Node) {
	if j.hasIDs && c.ID() == 0 {
		j.misread(n, "has no field ID, though other columns of the file have")
	} else if j.hasIDs && c.ID() != int(n.ID()) {
		j.misread(n, "has the field ID %d in the file, and %d in the table", c.ID(), n.ID())
	}
	switch inner := c.Columns(); {
	case n.Type.Kind == schema.Struct:
		j.structure(c, n)
	case !n.Type.IsRepeated():
		j.leaf(c, n)
	case len(inner) != 1 || len(inner[0].Columns()) != len(n.Children) || inner[0].Name() == "array":
		j.irregular(n, "a list of two levels")
	default:
		for i, child := range n.Children {
			j.field(inner[0].Columns()[i], child)
		}
	}
}

func (j *judge) leaf(c *parquet.Column, n *schema.Node) {
	if !c.Leaf() {
		j.misread(n, "is nested in the file")
		return
	}
	stamp, isStamp := logicalType(c).(*format.TimestampType)
	switch kind := c.Type().Kind(); {
	case kind == parquet.Int96:
		j.irregular(n, "INT96")
	case isStamp && !isMicros(stamp):
		j.irregular(n, "a timestamp that does not count microseconds")
	case kind == parquet.FixedLenByteArray && n.Type.Kind == schema.Decimal && c.Type().Length() != DecimalSize(n.Type.Precision):
		j.irregular(n, fmt.Sprintf("a decimal of %d bytes", c.Type().Length()))
	}
}

func isMicros(t *format.TimestampType) bool {
	_, is := t.Unit.Value.(*format.MicroSeconds)
	return is
}
