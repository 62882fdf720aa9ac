package datafile

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math/bits"
	"runtime"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
)

// chunk describes one column of one row group.
type chunk struct {
	metadata    format.ColumnMetaData
	columnIndex format.ColumnIndex
	offsetIndex format.OffsetIndex
	bounds      bounds
}

// chunkEncoder writes column chunks. Its fields are scratch memory.
type chunkEncoder struct {
	page       page
	dictionary dictionary
	zstd       *zstd.Encoder
	// dataPages wait here, because the dictionary that they fill goes before them.
	dataPages                 bytes.Buffer
	body, encoded, compressed []byte
}

func (e *chunkEncoder) encode(out *bytes.Buffer, c *column.Column, pages [][]uint32) (written chunk, err error) {
	t, meta := &c.Leaf.Type, &written.metadata
	*meta = format.ColumnMetaData{
		Type: physicalType(t), PathInSchema: leafPath(c.Leaf), Codec: format.Zstd,
		Encoding: []format.Encoding{format.Plain, format.RLE},
	}
	e.dataPages.Reset()
	e.dictionary.reset(t)
	defer e.page.release()

	var firstRow int64
	for _, rows := range pages {
		// Many files are encoded at once, but records are decoded on one goroutine, which must not wait for a core.
		runtime.Gosched()
		e.page.gather(c, rows)
		start := e.dataPages.Len()
		pageBounds, err := e.writeDataPage(meta, c)
		if err != nil {
			return written, err
		}
		written.bounds.merge(t, pageBounds)
		pageBounds.addTo(&written.columnIndex, t)
		written.offsetIndex.PageLocations = append(written.offsetIndex.PageLocations, format.PageLocation{
			Offset: int64(start), CompressedPageSize: int32(e.dataPages.Len() - start), FirstRowIndex: firstRow,
		})
		firstRow += int64(len(rows))
	}

	if e.dictionary.used > 0 {
		meta.DictionaryPageOffset = int64(out.Len())
		meta.Encoding = append(meta.Encoding, format.RLEDictionary)
		e.body = e.dictionary.appendPlain(e.body[:0], t)
		err = e.writePage(out, meta, format.PageHeader{
			Type:                 format.DictionaryPage,
			DictionaryPageHeader: thrift.New(format.DictionaryPageHeader{NumValues: int32(e.dictionary.used)}),
		})
	}
	meta.DataPageOffset = int64(out.Len())
	meta.Statistics = written.bounds.statistics(t)
	for i := range written.offsetIndex.PageLocations {
		written.offsetIndex.PageLocations[i].Offset += meta.DataPageOffset
	}
	out.Write(e.dataPages.Bytes())
	return written, err
}

func (e *chunkEncoder) writeDataPage(meta *format.ColumnMetaData, c *column.Column) (b bounds, err error) {
	t, p := &c.Leaf.Type, &e.page
	e.body = e.body[:0]
	if err := e.appendLevels(p.rep, c.Leaf.Rep); err != nil {
		return b, err
	}
	if err := e.appendLevels(p.def, c.Leaf.Def); err != nil {
		return b, err
	}

	header := format.DataPageHeader{
		NumValues: int32(len(p.def)), DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE,
	}
	if indexes, distinct, ok := e.dictionary.index(&p.values); ok {
		header.Encoding, b = format.RLEDictionary, distinct.bounds(t)
		e.encoded, err = new(rle.DictionaryEncoding).EncodeInt32(e.encoded, indexes)
		if err != nil {
			return b, err
		}
		e.body = append(e.body, e.encoded...)
	} else {
		header.Encoding, b = format.Plain, p.values.bounds(t)
		e.body = p.values.appendPlain(e.body, t)
	}
	b.nulls = int64(len(p.def) - p.values.len())
	header.Statistics.NullCount = b.nulls
	meta.NumValues += int64(len(p.def))
	return b, e.writePage(&e.dataPages, meta, format.PageHeader{Type: format.DataPage, DataPageHeader: thrift.New(header)})
}

func (e *chunkEncoder) appendLevels(levels []uint8, highest uint8) (err error) {
	if highest == 0 {
		return nil
	}
	encoding := rle.Encoding{BitWidth: bits.Len8(highest)}
	e.encoded, err = encoding.EncodeLevels(e.encoded, levels)
	e.body = append(binary.LittleEndian.AppendUint32(e.body, uint32(len(e.encoded))), e.encoded...)
	return err
}

// writePage compresses e.body and writes it under header.
func (e *chunkEncoder) writePage(out *bytes.Buffer, meta *format.ColumnMetaData, header format.PageHeader) (err error) {
	if e.zstd == nil {
		// Numbers seldom repeat whole, so their pages shrink only if bytes without matches are entropy-coded too.
		e.zstd, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithAllLitEntropyCompression(true),
			zstd.WithWindowSize(pageBytes), zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false), zstd.WithZeroFrames(true))
		if err != nil {
			return err
		}
	}
	e.compressed = e.zstd.EncodeAll(e.body, e.compressed[:0])
	header.UncompressedPageSize, header.CompressedPageSize = int32(len(e.body)), int32(len(e.compressed))
	header.CRC = int32(crc32.ChecksumIEEE(e.compressed))
	headerSize, err := writeThrift(out, &header)
	out.Write(e.compressed)
	meta.TotalUncompressedSize += int64(headerSize + header.UncompressedPageSize)
	meta.TotalCompressedSize += int64(headerSize + header.CompressedPageSize)
	return err
}
