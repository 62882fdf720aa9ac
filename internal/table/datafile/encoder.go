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
	"slices"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
)

const (
	magic = "PAR1"
	// Readers parse this as "name version number (build id)".
	createdBy = "qbeast-ingest version 1.0.0 (build datafile)"

	// A page holds at most pageRows rows, and about pageBytes of the widest column.
	pageRows  = 20_000
	pageBytes = 1 << 20
	// A row group ends with the first page that reaches either of these.
	groupRows  = 128_000
	groupBytes = 128 << 20
)

// Encoder writes Parquet files, reusing its memory from one to the next. The
// zero value is ready; it is not safe for concurrent use.
type Encoder struct {
	chunk chunkEncoder
	out   bytes.Buffer
}

// File is an encoded file and what is known of its rows. It is valid until the
// encoder's next call, and while the batch is unchanged.
type File struct {
	Data []byte
	Rows int

	batch   *column.Batch
	runs    [][]uint32
	columns []bounds
}

// Encode writes the rows of batch that runs name, in that order. No page holds
// rows of two runs, so runs of similar rows give pages tight bounds.
// A field is written under its physical name, with its ID if it has one.
func (e *Encoder) Encode(batch *column.Batch, runs [][]uint32) (*File, error) {
	file := &File{batch: batch, runs: runs, columns: make([]bounds, len(batch.Columns))}
	footer := format.FileMetaData{Version: 1, Schema: schemaElements(batch.Schema), CreatedBy: createdBy, KeyValueMetadata: prolepticGregorian}
	e.out.Reset()
	e.out.WriteString(magic)

	var chunks []chunk
	for ordinal, pages := range paginate(batch, runs) {
		group := format.RowGroup{Ordinal: int16(ordinal), FileOffset: int64(e.out.Len())}
		for i, c := range batch.Columns {
			written, err := e.chunk.encode(&e.out, c, pages)
			if err != nil {
				return nil, err
			}
			file.columns[i].merge(&c.Leaf.Type, written.bounds)
			group.Columns = append(group.Columns, format.ColumnChunk{MetaData: written.metadata})
			group.TotalByteSize += written.metadata.TotalUncompressedSize
			chunks = append(chunks, written)
		}
		for _, rows := range pages {
			group.NumRows += int64(len(rows))
		}
		group.TotalCompressedSize = int64(e.out.Len()) - group.FileOffset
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

// paginate returns the rows of each page of each row group.
func paginate(batch *column.Batch, runs [][]uint32) (groups [][][]uint32) {
	count, widest := max(batch.Rows(), 1), 1
	for _, c := range batch.Columns {
		widest = max(widest, (len(c.Data)+8*len(c.Words))/count)
	}
	perPage := min(max(pageBytes/widest, 1), pageRows)
	perGroup := min(groupBytes/max(int(batch.Size())/count, 1), groupRows)

	var room int
	for _, run := range runs {
		for page := range slices.Chunk(run, perPage) {
			if room <= 0 {
				groups, room = append(groups, nil), perGroup
			}
			groups[len(groups)-1] = append(groups[len(groups)-1], page)
			room -= len(page)
		}
	}
	return groups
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
