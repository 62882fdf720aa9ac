// Package datafile converts between batches and Parquet files.
//
// Files are written from parquet-go's parts (its Thrift structures and
// level encoders) and not through its Writer, which needs a Value built for
// every cell. They use only what every Delta reader has: version 1 data pages,
// PLAIN or dictionary values, and zstd.
package datafile

import (
	"bytes"
	"encoding/binary"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
)

const (
	magic = "PAR1"
	// Readers parse this as "name version number (build id)".
	createdBy = "qbeast-ingest version 1.0.0 (build datafile)"
)

// Encoder writes Parquet files, reusing its memory from one to the next. The
// zero value is ready; it is not safe for concurrent use.
type Encoder struct{ out bytes.Buffer }

// File is an encoded file and what is known of its rows. It is valid until the
// encoder's next call, and while the batch is unchanged.
type File struct {
	Data []byte
	Rows int

	batch   *column.Batch
	runs    [][]uint32
	columns []bounds
}

// Encode writes the rows of batch that runs name, in that order, as [EncodeBodies] does.
func (e *Encoder) Encode(batch *column.Batch, runs [][]uint32) (*File, error) {
	bodies, err := EncodeBodies(batch, [][][]uint32{runs}, Shortcuts{})
	if err != nil {
		return nil, err
	}
	return e.Assemble(bodies[0])
}

// Assemble makes a file of a body, and uses that up. A field is written under its physical name, with its ID if it has one.
func (e *Encoder) Assemble(body Body) (*File, error) {
	batch := body.batch
	file := &File{batch: batch, runs: body.runs, columns: make([]bounds, len(batch.Columns))}
	footer := format.FileMetaData{Version: 1, Schema: schemaElements(batch.Schema), CreatedBy: createdBy, KeyValueMetadata: prolepticGregorian}
	e.out.Reset()
	e.out.Grow(body.size() * 17 / 16)
	e.out.WriteString(magic)

	var chunks []chunk
	for ordinal, g := range body.groups {
		group := format.RowGroup{Ordinal: int16(ordinal), FileOffset: int64(e.out.Len()), NumRows: int64(g.rows)}
		for i, c := range g.chunks {
			c.writeTo(&e.out)
			file.columns[i].merge(&batch.Columns[i].Leaf.Type, c.bounds)
			group.Columns = append(group.Columns, format.ColumnChunk{MetaData: c.metadata})
			group.TotalByteSize += c.metadata.TotalUncompressedSize
			chunks = append(chunks, c)
		}
		g.chunks, group.TotalCompressedSize = nil, int64(e.out.Len())-group.FileOffset
		footer.NumRows += group.NumRows
		footer.RowGroups = append(footer.RowGroups, group)
	}
	for range batch.Columns {
		footer.ColumnOrders = append(footer.ColumnOrders, format.ColumnOrder{Value: &format.TypeDefinedOrder{}})
	}
	if err := e.finish(&footer, chunks); err != nil {
		return nil, err
	}
	file.Data, file.Rows = e.out.Bytes(), int(footer.NumRows)
	return file, nil
}

// finish writes the page indexes and the footer.
func (e *Encoder) finish(footer *format.FileMetaData, chunks []chunk) (err error) {
	entry := func(i int) *format.ColumnChunk {
		width := len(footer.ColumnOrders)
		return &footer.RowGroups[i/width].Columns[i%width]
	}
	for i, c := range chunks {
		if c.bounds.unordered {
			continue
		}
		entry(i).ColumnIndexOffset = int64(e.out.Len())
		entry(i).ColumnIndexLength, err = writeThrift(&e.out, &c.columnIndex)
		if err != nil {
			return err
		}
	}
	for i, c := range chunks {
		entry(i).OffsetIndexOffset = int64(e.out.Len())
		entry(i).OffsetIndexLength, err = writeThrift(&e.out, &c.offsetIndex)
		if err != nil {
			return err
		}
	}
	length, err := writeThrift(&e.out, footer)
	e.out.Write(binary.LittleEndian.AppendUint32(nil, uint32(length)))
	e.out.WriteString(magic)
	return err
}

type thriftMessage interface {
	*format.FileMetaData | *format.PageHeader | *format.ColumnIndex | *format.OffsetIndex
}

func writeThrift[M thriftMessage](out *bytes.Buffer, message M) (length int32, err error) {
	start := out.Len()
	err = thrift.NewEncoder(new(thrift.CompactProtocol).NewWriter(out)).Encode(message)
	return int32(out.Len() - start), err
}
