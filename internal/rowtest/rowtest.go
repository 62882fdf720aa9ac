// Package rowtest lets tests write schemas and rows as text, and read rows back as text.
package rowtest

import (
	"encoding/base64"
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/schema"
)

// Schema reads fields as [schema.Type] prints them, such as
// "id:long!,tags:array<string>,at:struct<x:double>". A "!" forbids null.
func Schema(tb testing.TB, fields string) *schema.Schema {
	tb.Helper()
	s, err := schema.New(parseFields(tb, fields))
	if err != nil {
		tb.Fatal(err)
	}
	return s
}

func parseFields(tb testing.TB, text string) (fields []schema.Field) {
	tb.Helper()
	depth, start := 0, 0
	for i, c := range text + "," {
		switch {
		case c == '<' || c == '(':
			depth++
		case c == '>' || c == ')':
			depth--
		case c == ',' && depth == 0:
			fields, start = append(fields, parseField(tb, text[start:i])), i+1
		}
	}
	return fields
}

func parseField(tb testing.TB, text string) (f schema.Field) {
	tb.Helper()
	text, required := strings.CutSuffix(strings.TrimSpace(text), "!")
	if name, rest, ok := strings.Cut(text, ":"); ok && !strings.Contains(name, "<") {
		f.Name, text = name, rest
	}
	f.Nullable = !required
	kind, inner, nested := strings.Cut(strings.TrimSuffix(text, ">"), "<")
	if !nested {
		var err error
		if f.Type, err = schema.ParsePrimitive(text); err != nil {
			tb.Fatal(err)
		}
		return f
	}
	switch parts := parseFields(tb, inner); kind {
	case "array":
		f.Type = schema.ArrayOf(parts[0].Type, parts[0].Nullable)
	case "map":
		f.Type = schema.MapOf(parts[0].Type, parts[1].Type, parts[1].Nullable)
	default:
		f.Type = schema.Type{Kind: schema.Struct, Fields: parts}
	}
	return f
}

// Batch decodes JSON records.
func Batch(tb testing.TB, s *schema.Schema, records ...string) *column.Batch {
	tb.Helper()
	batch, decoder := column.NewBatch(s), decode.JSON{}.NewDecoder(s)
	for _, record := range records {
		if err := decoder.Decode(batch, []byte(record)); err != nil {
			tb.Fatalf("%s: %v", record, err)
		}
	}
	return batch
}

// JSON prints each row as a compact object with every column, in a form that [Batch] reads.
func JSON(batch *column.Batch) []string {
	p := printer{batch, make([]int, len(batch.Columns))}
	rows := make([]string, batch.Rows())
	for i := range rows {
		rows[i] = p.value(batch.Schema.Root)
	}
	return rows
}

type printer struct {
	batch *column.Batch
	// next has each leaf's next entry.
	next []int
}

func (p printer) value(n *schema.Node) string {
	first, entry := p.batch.Columns[n.FirstLeaf], p.next[n.FirstLeaf]
	var parts []string
	switch def := first.Def[entry]; {
	case def < n.Def:
		p.skip(n)
		return "null"
	case !n.Type.IsNested():
		p.skip(n)
		return scalar(first, entry)
	case n.Type.Kind == schema.Struct:
		for _, child := range n.Children {
			parts = append(parts, quote(child.Name)+":"+p.value(child))
		}
	case def == n.Def:
		p.skip(n)
	default:
		for more := true; more; more = p.next[n.FirstLeaf] < first.Len() && first.Rep[p.next[n.FirstLeaf]] > n.Rep {
			part := p.value(n.Children[0])
			if n.Type.Kind == schema.Map {
				if part[0] != '"' {
					part = quote(part)
				}
				part += ":" + p.value(n.Children[1])
			}
			parts = append(parts, part)
		}
	}
	if n.Type.Kind == schema.Array {
		return "[" + strings.Join(parts, ",") + "]"
	}
	return "{" + strings.Join(parts, ",") + "}"
}

func (p printer) skip(n *schema.Node) {
	for leaf := n.FirstLeaf; leaf < n.EndLeaf; leaf++ {
		p.next[leaf]++
	}
}

func scalar(c *column.Column, i int) string {
	switch t := c.Leaf.Type; t.Kind {
	case schema.Boolean:
		return strconv.FormatBool(c.Words[i] == 1)
	case schema.Float, schema.Double:
		text := strconv.FormatFloat(c.Float(i), 'g', -1, 32<<(t.Kind-schema.Float))
		if math.IsNaN(c.Float(i)) || math.IsInf(c.Float(i), 0) {
			return quote(text)
		}
		return text
	case schema.String:
		return quote(string(c.Bytes(i)))
	case schema.Binary:
		return quote(base64.StdEncoding.EncodeToString(c.Bytes(i)))
	case schema.Date:
		return quote(time.Unix(c.Words[i]*86_400, 0).UTC().Format(time.DateOnly))
	case schema.Timestamp:
		return quote(time.UnixMicro(c.Words[i]).UTC().Format(time.RFC3339Nano))
	case schema.TimestampNTZ:
		return quote(time.UnixMicro(c.Words[i]).UTC().Format("2006-01-02T15:04:05.999999"))
	default:
		return column.DecimalText(c.Unscaled(i), t.Scale)
	}
}

func quote(s string) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(s) // A string always encodes.
	return strings.TrimSpace(out.String())
}
