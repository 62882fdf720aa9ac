package datafile

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/qbeast-ingest/qbeast-ingest/internal/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/schema"
)

const (
	// A batch that a Reader yields has at most readRows rows, and about readBytes.
	readRows  = 8192
	readBytes = 4 << 20
	// bufferBytes is the read-ahead of all columns together.
	bufferBytes = 8 << 20
)

var errDamaged = errors.New("the Parquet file is damaged")

// Reader reads a Parquet file from any writer.
type Reader struct {
	file   *parquet.File
	schema *schema.Schema
	leaves []*parquet.Column
}

// Open reads a file's footer. If only is not nil, the top-level columns that
// it lacks will not be read.
func Open(r io.ReaderAt, size int64, only *schema.Schema) (_ *Reader, err error) {
	defer recoverDamage(&err)
	width := 64
	if only != nil {
		width = len(only.Leaves)
	}
	file, err := parquet.OpenFile(r, size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true),
		parquet.ReadBufferSize(int(min(max(bufferBytes/int64(width), 16<<10), 1<<20, max(size, 16)))))
	if err != nil {
		return nil, err
	}
	if err := checkGroups(file); err != nil {
		return nil, err
	}
	all := file.Root().Columns()
	wanted := slices.DeleteFunc(slices.Clone(all), func(c *parquet.Column) bool {
		return only != nil && only.Root.Child(c.Name()) == nil
	})
	if len(wanted) == 0 {
		wanted = all[:min(len(all), 1)] // Some column has to give the number of rows.
	}
	var converted fileSchema
	root, err := converted.structOf(wanted)
	if err != nil {
		return nil, err
	}
	s, err := schema.New(root.Fields)
	return &Reader{file: file, schema: s, leaves: converted.leaves}, err
}

func checkGroups(file *parquet.File) error {
	left, width := file.NumRows(), len(file.Schema().Columns())
	for _, group := range file.Metadata().RowGroups {
		if left -= group.NumRows; group.NumRows < 0 || len(group.Columns) != width {
			return fmt.Errorf("%w: a row group does not fit the schema", errDamaged)
		}
		// Given one bad byte, parquet-go's LZ4 decoder doubles its buffer until the process dies.
		if slices.ContainsFunc(group.Columns, func(c format.ColumnChunk) bool { return c.MetaData.Codec == format.Lz4Raw }) {
			return errors.New("the Parquet file is compressed with LZ4, which is not supported; rewrite it with zstd or snappy")
		}
	}
	if left != 0 {
		return fmt.Errorf("%w: its row counts disagree", errDamaged)
	}
	return nil
}

// recoverDamage turns the panics that a damaged file can cause in parquet-go into an error.
func recoverDamage(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%w: %v", errDamaged, cause)
	}
}

// Schema is the file's own schema, in which batches are read.
func (r *Reader) Schema() *schema.Schema { return r.schema }

// Rows is the number of rows in the file.
func (r *Reader) Rows() int64 { return r.file.NumRows() }

// Batches yields the file's rows in order. A batch is valid until the next.
func (r *Reader) Batches() iter.Seq2[*column.Batch, error] {
	return func(yield func(*column.Batch, error) bool) {
		batch := column.NewBatch(r.schema)
		step := 64 // Until the size of a row is known.
		for _, group := range r.file.RowGroups() {
			cursors := make([]cursor, len(r.leaves))
			for i, leaf := range r.leaves {
				cursors[i] = cursor{source: leaf, pages: group.ColumnChunks()[leaf.Index()].Pages()}
			}
			ok := true
			for left := int(group.NumRows()); left > 0 && ok; left -= batch.Rows() {
				if err := fill(batch, cursors, min(step, left)); err != nil {
					yield(nil, err)
					ok = false
					break
				}
				step = min(readBytes*batch.Rows()/int(batch.Size())+1, readRows)
				ok = yield(batch, nil)
			}
			for i := range cursors {
				cursors[i].close()
			}
			if !ok {
				return
			}
		}
	}
}

func fill(batch *column.Batch, cursors []cursor, rows int) (err error) {
	defer recoverDamage(&err)
	batch.Truncate(0)
	for i, c := range batch.Columns {
		if err := cursors[i].read(c, rows); err != nil {
			return fmt.Errorf("column %q: %w", c.Leaf.Path(), err)
		}
	}
	return nil
}

// cursor is a position in a column chunk.
type cursor struct {
	source *parquet.Column
	pages  parquet.Pages
	page   parquet.Page

	// What is left of the page. Value i is values[indexes[i]] if the page has a
	// dictionary, and values[i] if not.
	def, rep []uint8
	indexes  []int32
	next     int
	values   *values

	plain, dictionary values
	required          []uint8
}

// read appends the next rows to dst, which is empty.
func (c *cursor) read(dst *column.Column, rows int) error {
	for {
		// A row may go on in the next page, so it ends only where another begins.
		for i, def := range c.def {
			var rep uint8
			if dst.Leaf.Rep > 0 {
				rep = c.rep[i]
			}
			if rep == 0 {
				if rows--; rows < 0 {
					c.def, c.rep = c.def[i:], c.rep[min(i, len(c.rep)):]
					return nil
				}
			}
			if def != dst.Leaf.Def {
				dst.AppendNull(def, rep)
				continue
			}
			at := c.next
			if c.next++; c.indexes != nil {
				at = int(c.indexes[at])
			}
			if dst.Offsets != nil {
				dst.AppendBytes(c.values.strings[at], rep)
			} else {
				dst.AppendWord(c.values.words[at], rep)
			}
		}
		switch err := c.advance(dst.Leaf); {
		case errors.Is(err, io.EOF) && rows > 0:
			return errors.New("it has fewer rows than its row group")
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
	}
}

func (c *cursor) advance(leaf *schema.Node) (err error) {
	parquet.Release(c.page)
	c.def, c.rep, c.indexes, c.next = nil, nil, nil, 0
	if c.page, err = c.pages.ReadPage(); err != nil {
		return err
	}
	c.def, c.rep = c.page.DefinitionLevels(), c.page.RepetitionLevels()
	if len(c.def) > 0 && slices.Max(c.def) > leaf.Def || len(c.rep) > 0 && slices.Max(c.rep) > leaf.Rep {
		return fmt.Errorf("%w: a level is deeper than the schema", errDamaged)
	}
	if leaf.Def == 0 {
		c.required = resize(c.required, int(c.page.NumValues()))
		c.def = c.required
	}
	dictionary := c.page.Dictionary()
	if dictionary == nil {
		c.values = &c.plain
		return c.plain.convert(c.page, c.source, &leaf.Type)
	}
	data := c.page.Data()
	c.values, c.indexes = &c.dictionary, data.Int32()
	if c.dictionary.len() > 0 {
		return nil
	}
	return c.dictionary.convert(dictionary.Page(), c.source, &leaf.Type)
}

func (c *cursor) close() {
	parquet.Release(c.page)
	_ = c.pages.Close() // It only returns buffers to a pool.
}
