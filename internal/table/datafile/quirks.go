package datafile

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// codecs are the library's own, made to accept a page without values.
var codecs = parquet.FileCompressionCodecs(
	emptyPageCodec{&parquet.Snappy}, emptyPageCodec{&parquet.Gzip}, emptyPageCodec{&parquet.Brotli},
	emptyPageCodec{&parquet.Zstd}, emptyPageCodec{&parquet.Lz4Raw})

// emptyPageCodec reads no bytes as no values. That is how parquet-java writes a version 2 page of only nulls.
type emptyPageCodec struct{ compress.Codec }

func (c emptyPageCodec) Decode(dst, src []byte) ([]byte, error) {
	if len(src) == 0 {
		return dst[:0], nil
	}
	return c.Codec.Decode(dst, src)
}

// isDeltaInt32 reports whether all of a chunk's values are 32-bit integers in the delta encoding.
// DuckDB encodes those with 64-bit arithmetic, which the library's 32-bit decoder refuses.
// Decoded as 64-bit integers, they are right in their low 32 bits, whoever wrote them.
func isDeltaInt32(chunk *format.ColumnMetaData) bool {
	return chunk.Type == format.Int32 && slices.Contains(chunk.Encoding, format.DeltaBinaryPacked) &&
		!slices.ContainsFunc(chunk.Encoding, func(e format.Encoding) bool {
			return e != format.DeltaBinaryPacked && e != format.RLE && e != format.BitPacked
		})
}

// withInt64Columns returns a copy of a file's footer in which the INT32 columns are INT64.
func withInt64Columns(file *parquet.File, options []parquet.FileOption) (*parquet.File, error) {
	footer := *file.Metadata()
	footer.Schema = slices.Clone(footer.Schema)
	for i, e := range footer.Schema {
		if e.Type.Valid && e.Type.V == format.Int32 {
			footer.Schema[i] = format.SchemaElement{Name: e.Name, RepetitionType: e.RepetitionType, Type: thrift.New(format.Int64)}
		}
	}
	var out bytes.Buffer
	length, err := writeThrift(&out, &footer)
	if err != nil {
		return nil, err
	}
	data := append(binary.LittleEndian.AppendUint32(out.Bytes(), uint32(length)), magic...)
	return parquet.OpenFile(bytes.NewReader(data), int64(len(data)), options...)
}
