// Package rowtest lets tests write schemas and rows as text, and read rows back as text.
package rowtest

import (
	"strconv"
	"strings"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/json"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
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
		f.Type, err = schema.ParsePrimitive(text)
		if err != nil {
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
	batch, decoder := column.NewBatch(s), json.Format{}.NewDecoder(s)
	for _, record := range records {
		if err := decoder.Decode(batch, "", []byte(record)); err != nil {
			tb.Fatalf("%s: %v", record, err)
		}
	}
	return batch
}

// JSON prints each row as a compact object with every column, in a form that [Batch] reads.
func JSON(batch *column.Batch) []string {
	p := scalar.NewPrinter(batch, batch.Schema.Root, text)
	rows := make([]string, batch.Rows())
	for i := range rows {
		rows[i] = p.At(i).Text
	}
	return rows
}

// text prints floats as Go does.
func text(c *column.Column, i int) string {
	if t := c.Leaf.Type; t.IsFloating() {
		return strconv.FormatFloat(c.Float(i), 'g', -1, 32<<(t.Kind-schema.Float))
	}
	return scalar.Text(c, i)
}
