package typed

import (
	"context"
	"fmt"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/registry"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Schema is what one ID in the registry compiles to. It is safe for concurrent use.
type Schema interface {
	// Select returns the writer of the bytes after a record's frame, and those of them that it wrote.
	Select(body []byte) (w *Writer, payload []byte, err error)
}

// Writer is a type that records are written in.
type Writer struct {
	// Root is a struct.
	Root *Field
	// NewReader returns a parser that hands each value to sink, with its target under root.
	NewReader func(root *Target, sink *Sink) Reader

	// Members has the writer of each of Root's fields that is a struct. A member itself has none.
	Members []*Writer
	// Cut, which may be nil, sets each of parts to the payload of such a field, or to the text of a string,
	// or to nil for a null. It decodes nothing, and reports whether the payload was whole.
	Cut func(payload []byte, parts [][]byte) bool
}

// Schema has a column for each of w's fields.
func (w *Writer) Schema() (*schema.Schema, error) {
	row, _ := w.Root.columnType(0, nil)
	return schema.New(row.Fields)
}

// Select makes w the [Schema] that has no other type.
func (w *Writer) Select(body []byte) (*Writer, []byte, error) { return w, body, nil }

// Reader parses the payloads of one writer.
type Reader interface {
	Read(payload []byte) error
}

// Bounds stop the expansion of a schema's named types, which can double at each level.
type Bounds struct {
	options decode.Options
	fields  int
}

// NewBounds returns those of one schema.
func NewBounds(options decode.Options) Bounds { return Bounds{options: options.WithDefaults()} }

// fieldsPerColumn leaves room for a schema much wider than the table that keeps a part of it.
const fieldsPerColumn = 64

// Nest admits a type of so many fields at depth, where the record itself is at 1.
func (b *Bounds) Nest(name string, depth, fields int) error {
	if depth > b.options.MaxNesting {
		return fmt.Errorf("field %q: %w", name, tooDeep(b.options.MaxNesting))
	}
	b.fields += fields
	if b.fields/fieldsPerColumn > max(b.options.MaxColumns, decode.DefaultMaxColumns) {
		return tooWide(b.options.MaxColumns)
	}
	return nil
}

// Format is the [decode.Format] of records that each have a [Writer].
type Format struct {
	options       decode.Options
	schemas, keys *registry.Cache[Schema]
	// writer stands in for the registry, if it is set.
	writer func() *Writer
}

// NewFormat returns the format of records whose schemas compile understands.
func NewFormat(client *registry.Client, options decode.Options, compile func(registry.Source, Bounds) (Schema, error)) decode.Format {
	options = options.WithDefaults()
	bounded := func(source registry.Source) (Schema, error) { return compile(source, NewBounds(options)) }
	return &Format{options: options, schemas: registry.NewCache(client, registry.Values, bounded), keys: registry.NewCache(client, registry.Keys, bounded)}
}

// FormatOf returns the format of payloads without a frame, whose writer the caller knows. It needs no preparing.
func FormatOf(options decode.Options, writer func() *Writer) decode.Format {
	return &Format{options: options.WithDefaults(), writer: writer}
}

// PrepareKey is [Format.Prepare] for a record's key.
func (f *Format) PrepareKey(ctx context.Context, topic string, key []byte) error {
	return f.keys.Prepare(ctx, topic, key)
}

// Prepare implements [decode.Format].
func (f *Format) Prepare(ctx context.Context, topic string, record []byte) error {
	return f.schemas.Prepare(ctx, topic, record)
}

// With implements [decode.Format].
func (f *Format) With(change func(*decode.Options)) decode.Format {
	changed := *f
	change(&changed.options)
	return &changed
}

// NewDecoder implements [decode.Format].
func (f *Format) NewDecoder(s *schema.Schema) decode.Decoder {
	return f.options.NewDecoder(s, func(s *schema.Schema) decode.Rescuer { return f.newDecoder(s, f.options) })
}

// Options implements [decode.Format].
func (f *Format) Options() decode.Options { return f.options }

func (f *Format) newDecoder(s *schema.Schema, options decode.Options) *decoder {
	return &decoder{
		format: f, schema: s, rowRoom: options.MaxRowBytes - column.RowSize(s), readers: map[*Writer]Reader{},
		sink: Sink{options: options, parser: options.NewParser()},
	}
}

// Open returns the writer of a prepared value, and the bytes that it wrote.
func (f *Format) Open(topic string, value []byte) (*Writer, []byte, error) {
	if f.writer != nil {
		return f.writer(), value, nil
	}
	return f.open(f.schemas, topic, value)
}

// OpenKey is [Format.Open] for a record's key.
func (f *Format) OpenKey(topic string, key []byte) (*Writer, []byte, error) {
	return f.open(f.keys, topic, key)
}

func (f *Format) open(schemas *registry.Cache[Schema], topic string, record []byte) (*Writer, []byte, error) {
	if len(record) > f.options.MaxRecordBytes {
		return nil, nil, f.options.TooLarge()
	}
	s, body, err := schemas.Open(topic, record)
	if err != nil {
		return nil, nil, err
	}
	w, payload, err := s.Select(body)
	if err != nil {
		return nil, nil, &decode.Error{Reason: err}
	}
	return w, payload, nil
}

type decoder struct {
	format *Format
	schema *schema.Schema
	sink   Sink
	// rowRoom is the bytes that a row of nulls leaves.
	rowRoom int

	readers map[*Writer]Reader
	// reader is that of the last record's writer, which is nearly always the next one's too.
	writer *Writer
	reader Reader

	// splits has the first split of each writer that has had a record rescued.
	splits     map[*Writer]*split
	splitCount int
}

func (d *decoder) Decode(batch *column.Batch, topic string, record []byte) error {
	w, payload, err := d.format.Open(topic, record)
	if err != nil {
		return err
	}
	if w != d.writer {
		if d.readers[w] == nil {
			d.readers[w] = newReader(w, d.schema, d.sink.options.Rules, &d.sink)
		}
		d.writer, d.reader = w, d.readers[w]
	}
	return d.read(batch, d.reader, payload)
}

func (d *decoder) read(batch *column.Batch, reader Reader, payload []byte) error {
	s, rows := &d.sink, batch.Rows()
	s.batch, s.room, s.valuesLeft, s.ignored, s.untyped = batch, d.rowRoom, maxValues(s.options), 0, 0
	err := reader.Read(payload)
	if err == nil {
		err = s.CheckRoom(0)
	}
	if err != nil {
		batch.Undo(rows)
		return err
	}
	s.options.Count(s.ignored, s.untyped)
	return nil
}

func (d *decoder) RowSize() int { return d.sink.options.MaxRowBytes - d.sink.room }
