package typed

import (
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// jsonReader serves a writer that has a struct, array or map where the table has a column that
// takes JSON. It reads each record into a row with the writer's own types in those places, and prints
// them. So the text is the same as if the value had landed first and its column been altered after.
type jsonReader struct {
	Reader
	sink *Sink
	row  *column.Batch
	// printers has one for each node of row that becomes text.
	printers map[*schema.Node]*scalar.Printer
}

// newReader returns a reader of w's payloads into rows of s.
func newReader(w *Writer, s *schema.Schema, rules *decode.Rule, sink *Sink) Reader {
	root := bind(w.Root, s.Root, nil, rules)
	nested, err := schema.New(withOwnTypes(root).Fields)
	if err != nil || nested.Equal(s) {
		return w.NewReader(root, sink)
	}
	root = bind(w.Root, nested.Root, nil, rules)
	r := &jsonReader{Reader: w.NewReader(root, sink), sink: sink, row: column.NewBatch(nested), printers: map[*schema.Node]*scalar.Printer{}}
	r.addPrinters(root, s.Root)
	return r
}

// withOwnTypes returns the type of t's column, with the writer's own type for each nested value that becomes text.
func withOwnTypes(t *Target) schema.Type {
	if t.node.TakesJSON() || t.rule.IsJSON() && t.kind == schema.String {
		if own, ok := t.field.columnType(0, nil); ok && own.IsNested() {
			return own
		}
	}
	typ := t.node.Type
	if t.kind == t.field.Kind {
		typ.Fields = slices.Clone(typ.Fields)
		for _, child := range t.Children {
			if child.node != nil {
				typ.Fields[slices.Index(t.node.Children, child.node)].Type = withOwnTypes(child)
			}
		}
	}
	return typ
}

// addPrinters takes a target in the reader's own row, and the table's column in the same place.
func (r *jsonReader) addPrinters(t *Target, to *schema.Node) {
	if t.kind != to.Type.Kind {
		r.printers[t.node] = scalar.NewPrinter(r.row, t.node, scalar.Text)
		countNames(t)
		return
	}
	for _, child := range t.Children {
		if t.kind == t.field.Kind && child.node != nil {
			r.addPrinters(child, to.Children[slices.Index(t.node.Children, child.node)])
		}
	}
}

// countNames makes the elements under t count for the names that their text
// repeats, so that a row is refused before it is printed. It returns the bytes of those names.
func countNames(t *Target) (size int) {
	for _, child := range t.Children {
		size += countNames(child)
		if t.kind == schema.Struct {
			size += len(child.field.Name) + len(`"":null,`)
		}
	}
	t.entrySize += size
	return size
}

func (r *jsonReader) Read(payload []byte) error {
	batch := r.sink.batch
	defer r.row.Undo(0)
	r.sink.batch = r.row
	if err := r.Reader.Read(payload); err != nil {
		return err
	}
	size := batch.Size()
	r.copy(batch, batch.Schema.Root, r.row.Schema.Root)
	r.sink.room = r.sink.options.MaxRowBytes - int(batch.Size()-size)
	return nil
}

func (r *jsonReader) copy(batch *column.Batch, to, from *schema.Node) {
	dst, src := batch.Columns[to.FirstLeaf], r.row.Columns[from.FirstLeaf]
	switch printer := r.printers[from]; {
	case printer != nil:
		for entry, cell := range printer.All() {
			if cell.IsNull() {
				dst.AppendNull(src.Def[entry], src.RepAt(entry))
			} else {
				dst.AppendBytes([]byte(cell.Text), src.RepAt(entry))
			}
		}
	case !to.Type.IsNested():
		dst.AppendRow(src, 0)
	default:
		for i, child := range to.Children {
			r.copy(batch, child, from.Children[i])
		}
	}
}

// singleSchema has a column for binary data, and one for the text of any other single value.
var singleSchema, _ = schema.New([]schema.Field{
	{Name: "text", Type: schema.Type{Kind: schema.String}},
	{Name: "data", Type: schema.Type{Kind: schema.Binary}},
})

// JSON returns as JSON a single value inside t, which read adds to the target that it is given.
func (s *Sink) JSON(t *Target, kind schema.Kind, read func(*Target) error) (string, error) {
	if s.single == nil {
		s.single = column.NewBatch(singleSchema)
	}
	batch, room, node := s.batch, s.room, singleSchema.Leaves[0]
	if kind == schema.Binary {
		node = singleSchema.Leaves[1]
	}
	defer s.single.Undo(0)
	s.batch = s.single
	err := read(&Target{node: node, kind: node.Type.Kind, leaf: node.FirstLeaf, field: t.field, parent: t.parent})
	s.batch, s.room = batch, room
	if err != nil {
		return "", err
	}
	return scalar.Cell{Kind: kind, Text: scalar.Text(s.single.Columns[node.FirstLeaf], 0)}.JSON(), nil
}
