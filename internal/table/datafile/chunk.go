package datafile

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math/bits"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/datafile/stride"
)

// chunk is one column of one row group. Until it is written, its offsets count from its first data page.
type chunk struct {
	data        []byte
	metadata    format.ColumnMetaData
	columnIndex format.ColumnIndex
	offsetIndex format.OffsetIndex
	bounds      bounds
}

func (c *chunk) hasDictionary() bool { return c.metadata.DictionaryPageOffset != 0 }

func (c *chunk) writeTo(out *bytes.Buffer) {
	meta := &c.metadata
	meta.DataPageOffset = int64(out.Len()) - meta.DictionaryPageOffset
	if c.hasDictionary() {
		meta.DictionaryPageOffset += meta.DataPageOffset
	}
	for i := range c.offsetIndex.PageLocations {
		c.offsetIndex.PageLocations[i].Offset += meta.DataPageOffset
	}
	out.Write(c.data)
	c.data = nil
}

// chunkEncoder writes column chunks. Its fields but the first are scratch memory.
type chunkEncoder struct {
	shortcut
	page       page
	dictionary dictionary
	zstd       *zstd.Encoder
	stride     stride.Compressor
	// The dictionary is known last, and goes first.
	dataPages, dictionaryPage bytes.Buffer
	body, encoded, compressed []byte
}

var chunkEncoders = sync.Pool{New: func() any { return new(chunkEncoder) }}

func encodeChunk(c *column.Column, g *rowGroup, s shortcut) (chunk, error) {
	e, _ := chunkEncoders.Get().(*chunkEncoder)
	defer chunkEncoders.Put(e)
	e.shortcut = s
	defer e.release()
	return e.encode(c, g)
}

// release drops the references that would keep a column's memory alive.
func (e *chunkEncoder) release() {
	e.shortcut = shortcut{}
	e.page.values.release()
	e.dictionary.distinct.release()
}

func (e *chunkEncoder) encode(c *column.Column, g *rowGroup) (written chunk, err error) {
	t, meta := &c.Leaf.Type, &written.metadata
	*meta = format.ColumnMetaData{
		Type: physicalType(t), PathInSchema: leafPath(c.Leaf), Codec: format.Zstd,
		Encoding: []format.Encoding{format.Plain, format.RLE},
	}
	e.dataPages.Reset()
	e.dictionaryPage.Reset()
	e.dictionary.reset(t, g.rows*c.Len()/c.Rows())

	var firstRow int64
	for _, rows := range g.pages {
		e.page.gather(c, rows, e.shortcut)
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
		meta.Encoding = append(meta.Encoding, format.RLEDictionary)
		entries := e.codes.spell(e.dictionary.entries())
		e.body = entries.appendPlain(e.body[:0], t)
		err = e.writePage(&e.dictionaryPage, meta, entries.stride(t, 0), format.PageHeader{
			Type:                 format.DictionaryPage,
			DictionaryPageHeader: thrift.New(format.DictionaryPageHeader{NumValues: int32(e.dictionary.used)}),
		})
	}
	meta.DictionaryPageOffset, meta.Statistics = -int64(e.dictionaryPage.Len()), written.bounds.statistics(t)
	written.data = bytes.Join([][]byte{e.dictionaryPage.Bytes(), e.dataPages.Bytes()}, nil)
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
	var plain stride.Values
	if indexes, distinct, ok := e.dictionary.index(&p.values); ok {
		header.Encoding, b = format.RLEDictionary, e.codes.spell(distinct).bounds(t)
		e.encoded, err = new(rle.DictionaryEncoding).EncodeInt32(e.encoded, indexes)
		if err != nil {
			return b, err
		}
		e.body = append(e.body, e.encoded...)
	} else {
		e.codes.spell(&p.values)
		header.Encoding, b, plain = format.Plain, p.values.bounds(t), p.values.stride(t, len(e.body))
		e.body = p.values.appendPlain(e.body, t)
	}
	b.nulls = int64(len(p.def) - p.values.len())
	header.Statistics.NullCount = b.nulls
	meta.NumValues += int64(len(p.def))
	return b, e.writePage(&e.dataPages, meta, plain, format.PageHeader{Type: format.DataPage, DataPageHeader: thrift.New(header)})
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
func (e *chunkEncoder) writePage(out *bytes.Buffer, meta *format.ColumnMetaData, plain stride.Values, header format.PageHeader) error {
	if err := e.compress(plain); err != nil {
		return err
	}
	header.UncompressedPageSize, header.CompressedPageSize = int32(len(e.body)), int32(len(e.compressed))
	header.CRC = int32(crc32.ChecksumIEEE(e.compressed))
	headerSize, err := writeThrift(out, &header)
	out.Write(e.compressed)
	meta.TotalUncompressedSize += int64(headerSize + header.UncompressedPageSize)
	meta.TotalCompressedSize += int64(headerSize + header.CompressedPageSize)
	return err
}

func (e *chunkEncoder) compress(plain stride.Values) (err error) {
	if e.skipsSearch {
		e.compressed = e.stride.Append(e.compressed[:0], e.body, plain)
		return nil
	}
	if e.zstd == nil {
		// Numbers seldom repeat whole, so their pages shrink only if bytes without matches are entropy-coded too.
		e.zstd, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithAllLitEntropyCompression(true),
			zstd.WithWindowSize(pageBytes), zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false), zstd.WithZeroFrames(true))
		if err != nil {
			return err
		}
	}
	e.compressed = e.zstd.EncodeAll(e.body, e.compressed[:0])
	return nil
}
