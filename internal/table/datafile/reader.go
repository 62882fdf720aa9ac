package datafile

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"math/bits"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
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
	file *parquet.File
	// asInt64 is the footer through which the chunks that [isDeltaInt32] are read, if there are any.
	asInt64 *parquet.File
	schema  *schema.Schema
	leaves  []leaf
	deleted *roaring64.Bitmap
}

// Open reads a file's footer. If only is not nil, the columns and fields
// that it lacks will not be read.
func Open(r io.ReaderAt, size int64, only *schema.Schema) (*Reader, error) {
	return Entry{}.open(r, size, only, only == nil)
}

// OpenAll is [Open] for all of a file's columns, whose rows will go to a table of the given schema, which may be nil.
func OpenAll(r io.ReaderAt, size int64, table *schema.Schema) (*Reader, error) {
	return Entry{}.open(r, size, table, true)
}

func (e Entry) open(r io.ReaderAt, size int64, table *schema.Schema, all bool) (_ *Reader, err error) {
	defer recoverDamage(&err)
	var target *schema.Node
	width := 64
	if table != nil {
		target, width = table.Root, len(table.Leaves)
	}
	reader, err := openFooter(r, size, width)
	if err != nil {
		return nil, err
	}
	if err := e.check(reader.file); err != nil {
		return nil, err
	}
	reader.deleted = e.Deleted
	var constants []*column.Column
	if e.Partition != nil {
		constants = slices.DeleteFunc(slices.Clone(e.Partition.Columns), func(c *column.Column) bool { return target.Child(c.Leaf.Name) == nil })
	}
	columns := e.Mapping.match(reader.file.Root().Columns(), target)
	// Some writers keep a partition column in the file too. The log's value is the one that counts.
	wanted := slices.DeleteFunc(slices.Clone(columns), func(c match) bool { return !all && (c.target == nil || e.partitionValue(c.target) != nil) })
	if len(wanted) == 0 && len(constants) == 0 {
		wanted = columns[:min(len(columns), 1)] // Some column has to give the number of rows.
	}
	converted := newFileSchema(reader.file, e.Mapping)
	root, err := converted.structOf(wanted)
	if err != nil {
		return nil, err
	}
	for _, c := range constants {
		root.Fields, converted.leaves = append(root.Fields, c.Leaf.Field), append(converted.leaves, leaf{constant: c})
	}
	s, err := schema.New(root.Fields)
	if err != nil {
		return nil, err
	}
	if all {
		reader.schema, reader.leaves = s, converted.leaves
		return reader, nil
	}
	nodes := neededFields(s.Root, target)
	reader.schema = s.Project(nodes)
	for _, n := range nodes {
		reader.leaves = append(reader.leaves, converted.leaves[n.FirstLeaf:n.EndLeaf]...)
	}
	return reader, nil
}

// openFooter returns a reader without a schema, with buffers for about width columns.
func openFooter(r io.ReaderAt, size int64, width int) (*Reader, error) {
	// parquet-go keeps a pool for each size that it is ever asked for, so ask for few.
	readAhead := 1 << bits.Len64(uint64(min(max(bufferBytes/int64(width), 16<<10), 1<<20, max(size, 16))-1))
	options := []parquet.FileOption{
		parquet.SkipMagicBytes(true), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true), parquet.ReadBufferSize(readAhead), codecs,
	}
	file, err := parquet.OpenFile(r, size, options...)
	if err != nil {
		return nil, err
	}
	reader := &Reader{file: file}
	left, leaves := file.NumRows(), len(file.Schema().Columns())
	for _, group := range file.Metadata().RowGroups {
		left -= group.NumRows
		if group.NumRows < 0 || len(group.Columns) != leaves {
			return nil, fmt.Errorf("%w: a row group does not fit the schema", errDamaged)
		}
		for i := range group.Columns {
			switch chunk := &group.Columns[i].MetaData; {
			case chunk.Codec == format.LZO:
				return nil, errors.New("the Parquet file is compressed with LZO, which is not supported; rewrite it with zstd or snappy")
			case reader.asInt64 == nil && isDeltaInt32(chunk):
				reader.asInt64, err = withInt64Columns(file, options)
				if err != nil {
					return nil, err
				}
			}
		}
	}
	if left != 0 {
		return nil, fmt.Errorf("%w: its row counts disagree", errDamaged)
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

// recoverDamage turns the panics that a damaged file can cause in parquet-go into an error.
func recoverDamage(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%w: %v", errDamaged, cause)
	}
}

// Schema is the file's own schema, in which batches are read.
func (r *Reader) Schema() *schema.Schema { return r.schema }

// IsUntyped reports whether all the leaves under a node of [Reader.Schema] have Parquet's type for a column of only nulls.
func (r *Reader) IsUntyped(n *schema.Node) bool {
	return !slices.ContainsFunc(r.leaves[n.FirstLeaf:n.EndLeaf], func(l leaf) bool {
		if l.constant != nil {
			return true
		}
		_, untyped := logicalType(l.source).(*format.NullType)
		return !untyped
	})
}

// Rows is the number of rows in the file, deleted ones too.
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
		var deleted []uint32
		for _, group := range groups {
			if group.Rows == 0 {
				continue
			}
			for i := range r.leaves {
				cursors[i].open(&r.leaves[i], group.pages(&r.leaves[i]))
			}
			ok := true
			for next := group.first; next < group.end && ok; {
				rows := min(int64(step), group.end-next)
				if err := fill(batch, cursors, int(rows)); err != nil {
					yield(nil, err)
					ok = false
					break
				}
				step = min(readBytes*batch.Rows()/int(batch.Size())+1, readRows)
				deleted = r.skipDeleted(batch, next, deleted)
				next += rows
				ok = batch.Rows() == 0 || yield(batch, nil)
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
