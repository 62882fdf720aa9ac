package datafile_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

var primitives = strings.Fields(`boolean byte short integer long float double decimal(9,2) decimal(18,0) decimal(38,9)
	date timestamp timestamp_ntz string binary`)

// generator makes up schemas and rows.
type generator struct {
	*rand.Rand
	// variety is about how many different values a column has.
	variety uint64
	// One value in nullOdds is null.
	nullOdds int
}

func newGenerator(seed uint64) generator {
	r := rand.New(rand.NewPCG(seed, 0))
	return generator{r, []uint64{1, 9, 300, math.MaxUint64}[seed%4], []int{1, 2, 5, 5, 1000}[r.IntN(5)]}
}

func (g generator) schema(t *testing.T) *schema.Schema {
	t.Helper()
	var fields []string
	for i, kind := range primitives {
		fields = append(fields, fmt.Sprintf("p%d:%s%s", i, kind, g.required()))
	}
	return rowtest.Schema(t, strings.Join(fields, ",")+",x:"+g.kind(3)+",y:"+g.kind(2))
}

func (g generator) required() string { return strings.Repeat("!", g.IntN(3)/2) }

func (g generator) kind(depth int) string {
	switch choice := g.IntN(3); {
	case depth == 0:
		return primitives[g.IntN(len(primitives))] + g.required()
	case choice == 0:
		return "array<" + g.kind(depth-1) + ">" + g.required()
	case choice == 1:
		return "map<string," + g.kind(depth-1) + ">" + g.required()
	default:
		return "struct<a:" + g.kind(depth-1) + ",b:" + g.kind(g.IntN(depth)) + ">" + g.required()
	}
}

func (g generator) batch(s *schema.Schema, rows int) *column.Batch {
	b := column.NewBatch(s)
	for range rows {
		g.append(b, s.Root, 0)
	}
	return b
}

func (g generator) append(b *column.Batch, n *schema.Node, rep uint8) {
	switch {
	case n.Nullable && g.IntN(g.nullOdds) == 0:
		b.AppendNull(n, n.Def-1, rep)
	case n.Name == "key": // The keys of one map must differ.
		keys := b.Columns[n.FirstLeaf]
		keys.AppendBytes(fmt.Append(nil, keys.Len()%50), rep)
	case !n.Type.IsNested():
		appendValue(b.Columns[n.FirstLeaf], g.Uint64N(g.variety), rep)
	case n.Type.IsRepeated() && g.IntN(4) == 0:
		b.AppendNull(n, n.Def, rep)
	default:
		for more := true; more; more, rep = n.Type.IsRepeated() && g.IntN(2) == 0, n.Rep+1 {
			for _, child := range n.Children {
				g.append(b, child, rep)
			}
		}
	}
}

var oddFloats = []float64{0, math.Copysign(0, -1), math.Inf(1), math.Inf(-1), math.NaN()}

func appendValue(c *column.Column, choice uint64, rep uint8) {
	word := int64(choice * 0x9e3779b97f4a7c15)
	switch t := c.Leaf.Type; {
	case t.IsWide():
		c.AppendBytes(fmt.Appendf([]byte{byte(word >> 60)}, "%015x", uint64(word)>>4), rep)
	case t.IsBytes():
		c.AppendBytes([]byte(strings.Repeat(fmt.Sprintf("%xé", word>>40), int(choice%9*(choice%3)))), rep)
	case t.IsFloating() && choice < uint64(len(oddFloats)):
		c.AppendWord(column.FloatWord(oddFloats[choice]), rep)
	case t.IsFloating():
		c.AppendWord(column.FloatWord(float64(float32(word)/3)), rep)
	case t.Kind == schema.Boolean:
		c.AppendWord(word>>9&1, rep)
	default:
		bits := map[schema.Kind]int{schema.Byte: 8, schema.Short: 16, schema.Integer: 32, schema.Long: 64, schema.Date: 20, schema.Decimal: 3 * t.Precision}[t.Kind]
		if bits == 0 {
			bits = 53
		}
		c.AppendWord(word>>(64-bits), rep)
	}
}

// runs picks some of the rows, in any order.
func (g generator) runs(rows int) (runs [][]uint32) {
	order := column.Sequence(rows)
	g.Shuffle(rows, func(i, j int) { order[i], order[j] = order[j], order[i] })
	for range 1 + g.IntN(6) {
		size := g.IntN(len(order) + 1)
		runs, order = append(runs, order[:size]), order[size:]
	}
	return runs
}
