package scalar

import (
	"bytes"
	"encoding/json"
	"iter"
	"strings"
	"unicode"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Cell is a value ready to print. The zero Cell is null.
type Cell struct {
	Kind schema.Kind
	// Text is JSON for a struct, an array or a map.
	Text string
}

// String returns the cell of a string.
func String(text string) Cell { return Cell{schema.String, text} }

// IsNull reports whether the cell has no value.
func (c Cell) IsNull() bool { return c.Kind == 0 }

// IsNumber reports whether the cell is an integer, a float or a decimal.
func (c Cell) IsNumber() bool { return IsNumber(schema.Type{Kind: c.Kind}) }

// JSON quotes what JSON has no literal for, NaN and the infinities included.
func (c Cell) JSON() string {
	switch {
	case c.IsNull():
		return "null"
	case c.Kind == schema.Boolean, c.Kind >= schema.Struct, c.IsNumber() && unicode.IsDigit(rune(c.Text[len(c.Text)-1])):
		return c.Text
	case !strings.ContainsFunc(c.Text, func(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' }):
		return `"` + c.Text + `"`
	}
	var quoted bytes.Buffer
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(c.Text) // A string always encodes.
	return strings.TrimSuffix(quoted.String(), "\n")
}

// Cell returns the value at k in a column of type t.
func (k Key) Cell(t schema.Type) Cell { return Cell{t.Kind, Text(k.Column(t), 0)} }

// Printer reads the values of a node that has only structs above it.
type Printer struct {
	batch *column.Batch
	node  *schema.Node
	text  func(*column.Column, int) string
	// next has each leaf's next entry.
	next []int
}

// NewPrinter takes the way to print primitives, which is usually [Text].
func NewPrinter(batch *column.Batch, node *schema.Node, text func(*column.Column, int) string) *Printer {
	return &Printer{batch, node, text, make([]int, node.EndLeaf)}
}

// At returns the value in a row.
func (p *Printer) At(row int) Cell {
	for leaf := p.node.FirstLeaf; leaf < p.node.EndLeaf; leaf++ {
		p.next[leaf], _ = p.batch.Columns[leaf].Entries(row)
	}
	return p.cell(p.node)
}

// All yields each value of the node, even one under an array, with its entry in the node's first leaf.
func (p *Printer) All() iter.Seq2[int, Cell] {
	return func(yield func(int, Cell) bool) {
		clear(p.next)
		for entry := 0; entry < p.batch.Columns[p.node.FirstLeaf].Len() && yield(entry, p.cell(p.node)); {
			entry = p.next[p.node.FirstLeaf]
		}
	}
}

func (p *Printer) cell(n *schema.Node) Cell {
	first, entry := p.batch.Columns[n.FirstLeaf], p.next[n.FirstLeaf]
	var parts []string
	switch def := first.Def[entry]; {
	case def < n.Def:
		p.skip(n)
		return Cell{}
	case !n.Type.IsNested():
		p.skip(n)
		return Cell{n.Type.Kind, p.text(first, entry)}
	case n.Type.Kind == schema.Struct:
		for _, child := range n.Children {
			parts = append(parts, String(child.Name).JSON()+":"+p.cell(child).JSON())
		}
	case def == n.Def:
		p.skip(n)
	default:
		for more := true; more; more = p.next[n.FirstLeaf] < first.Len() && first.Rep[p.next[n.FirstLeaf]] > n.Rep {
			parts = append(parts, p.entry(n))
		}
	}
	if n.Type.Kind == schema.Array {
		return Cell{n.Type.Kind, "[" + strings.Join(parts, ",") + "]"}
	}
	return Cell{n.Type.Kind, "{" + strings.Join(parts, ",") + "}"}
}

// entry returns the next element of an array, or key and value of a map.
func (p *Printer) entry(n *schema.Node) string {
	first := p.cell(n.Children[0])
	if n.Type.Kind == schema.Array {
		return first.JSON()
	}
	return String(first.Text).JSON() + ":" + p.cell(n.Children[1]).JSON()
}

func (p *Printer) skip(n *schema.Node) {
	for leaf := n.FirstLeaf; leaf < n.EndLeaf; leaf++ {
		p.next[leaf]++
	}
}
