package alter

import (
	"errors"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/literal"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Converter turns rows of some of a plan's old columns into rows of the new ones. It is not safe for concurrent use.
type Converter struct {
	// Reads is the schema of the rows that it takes.
	Reads *schema.Schema

	rows   *column.Batch
	parser *literal.Parser
}

// Converter returns one that makes the wanted top-level columns of To. It leaves out those that have no values.
func (p *Plan) Converter(wanted *schema.Schema) *Converter {
	part := func(s *schema.Schema) *schema.Schema {
		return s.Select(func(n *schema.Node) bool {
			return wanted.Root.Child(p.converted.Root.Children[slices.Index(s.Root.Children, n)].Name) != nil
		})
	}
	return &Converter{Reads: part(p.kept), rows: column.NewBatch(part(p.converted)), parser: p.options.NewParser()}
}

// Convert returns rows that share memory with those given, or a [*decode.Error] for a value that does not fit exactly.
func (c *Converter) Convert(rows *column.Batch) (*column.Batch, error) {
	return c.rows, c.node(rows, c.Reads.Root, c.rows.Schema.Root)
}

func (c *Converter) node(rows *column.Batch, from, to *schema.Node) error {
	for i, child := range to.Children {
		if err := c.node(rows, from.Children[i], child); err != nil {
			return err
		}
	}
	switch src, dst := rows.Columns[from.FirstLeaf], c.rows.Columns[to.FirstLeaf]; {
	case to.Type.IsNested():
	case from.Type.Equal(to.Type):
		*dst = *src
		dst.Leaf = to
	case from.Type.IsNested():
		printJSON(dst, rows, from)
	default:
		return c.values(dst, src)
	}
	return nil
}

func printJSON(dst *column.Column, rows *column.Batch, from *schema.Node) {
	dst.Truncate(0)
	levels, printer := rows.Columns[from.FirstLeaf], scalar.NewPrinter(rows, from, scalar.Text)
	for row := range rows.Rows() {
		if first, _ := levels.Entries(row); levels.Def[first] < from.Def {
			dst.AppendNull(levels.Def[first], 0)
		} else {
			dst.AppendBytes([]byte(printer.At(row).Text), 0)
		}
	}
}

func (c *Converter) values(dst, src *column.Column) error {
	dst.Truncate(0)
	for i, def := range src.Def {
		var rep uint8
		if src.Leaf.Rep > 0 {
			rep = src.Rep[i]
		}
		if src.IsNull(i) {
			dst.AppendNull(def, rep)
		} else if err := c.value(dst, src, i, rep); err != nil {
			return err
		}
	}
	return nil
}

// value goes by way of text, so that a value becomes what a record with it would. But the text of a float is not exact.
func (c *Converter) value(dst, src *column.Column, i int, rep uint8) error {
	from, to := &src.Leaf.Type, &dst.Leaf.Type
	if isBinaryNumber := scalar.IsNumber(*from) && from.Kind != schema.Decimal; isBinaryNumber && to.IsFloating() {
		f, exact := asDouble(src, i)
		if !exact || to.Kind == schema.Float && float64(float32(f)) != f && !math.IsNaN(f) {
			return decode.Misfit(dst.Leaf, []byte(scalar.Text(src, i)), literal.ErrRounded)
		}
		dst.AppendWord(column.FloatWord(f), rep)
		return nil
	}
	text := scalar.Text(src, i)
	if from.IsFloating() && scalar.IsNumber(*to) && src.Float(i) == math.Trunc(src.Float(i)) {
		text = strconv.FormatFloat(src.Float(i), 'f', 0, 64)
	}
	if err := c.parser.AppendExact(dst, []byte(text), rep); err != nil {
		return decode.Misfit(dst.Leaf, []byte(text), err)
	}
	if from.Kind == schema.Decimal && to.IsFloating() && !isSameNumber(text, scalar.Text(dst, i)) {
		return decode.Misfit(dst.Leaf, []byte(text), literal.ErrRounded)
	}
	if from.Kind == schema.String && !convertsBack(text, dst, i) {
		return decode.Misfit(dst.Leaf, []byte(text), errors.New("it would not convert back to the same text"))
	}
	return nil
}

// convertsBack reports whether entry i of c keeps every character of text, as 7 does not of "007".
// A decimal may add zeros after its point, and a time is the same in any spelling.
func convertsBack(text string, c *column.Column, i int) bool {
	back := scalar.Text(c, i)
	switch t := c.Leaf.Type; {
	case scalar.IsTime(t):
		return true
	case t.Kind == schema.Decimal:
		return strings.HasPrefix(back, text) && !strings.HasSuffix(text, ".")
	default:
		return back == text
	}
}

func asDouble(c *column.Column, i int) (f float64, exact bool) {
	if c.Leaf.Type.IsFloating() {
		return c.Float(i), true
	}
	f = float64(c.Words[i])
	return f, f < 1<<63 && int64(f) == c.Words[i]
}

func isSameNumber(a, b string) bool {
	x, _ := new(big.Rat).SetString(a)
	y, ok := new(big.Rat).SetString(b)
	return ok && x.Cmp(y) == 0
}
