package datafile

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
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

// Open reads a file's footer. If only is not nil, the columns and fields
// that it lacks will not be read.
func Open(r io.ReaderAt, size int64, only *schema.Schema) (_ *Reader, err error) {
	defer recoverDamage(&err)
	width := 64
	if only != nil {
		width = len(only.Leaves)
	}
	// parquet-go keeps a pool for each size that it is ever asked for, so ask for few.
	readAhead := 1 << bits.Len64(uint64(min(max(bufferBytes/int64(width), 16<<10), 1<<20, max(size, 16))-1))
	file, err := parquet.OpenFile(r, size, parquet.SkipMagicBytes(true), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true),
		parquet.ReadBufferSize(readAhead))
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
	if err != nil || only == nil {
		return &Reader{file, s, converted.leaves}, err
	}
	nodes := neededFields(s.Root, only.Root)
	reader := &Reader{file: file, schema: s.Project(nodes)}
	for _, n := range nodes {
		reader.leaves = append(reader.leaves, converted.leaves[n.FirstLeaf:n.EndLeaf]...)
	}
	return reader, nil
}

// neededFields returns what to read of a file's struct for the fields of wanted.
func neededFields(stored, wanted *schema.Node) (nodes []*schema.Node) {
	for _, child := range stored.Children {
		switch match := wanted.Child(child.Name); {
		case match == nil:
		case match.Type.Kind == schema.Struct && child.Type.Kind == schema.Struct:
			nodes = append(nodes, neededFields(child, match)...)
		default:
			nodes = append(nodes, child)
		}
	}
	if nodes == nil {
		return stored.Children[:1] // Some field has to say where the struct is null.
	}
	return nodes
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
	return r.BatchesOf(r.Groups(), column.NewBatch(r.schema))
}

// BatchesOf yields the rows of some row groups, each time in batch, which has the reader's schema.
func (r *Reader) BatchesOf(groups []Group, batch *column.Batch) iter.Seq2[*column.Batch, error] {
	return func(yield func(*column.Batch, error) bool) {
		step := 64 // Until the size of a row is known.
		cursors := make([]cursor, len(r.leaves))
		for _, group := range groups {
			for i, leaf := range r.leaves {
				cursors[i].open(leaf, group.chunks[leaf.Index()])
			}
			ok := true
			for left := int(group.Rows); left > 0 && ok; left -= batch.Rows() {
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
