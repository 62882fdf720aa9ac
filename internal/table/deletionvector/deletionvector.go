// Package deletionvector reads and writes Delta's deletion vectors: the numbers,
// from 0, of the rows of a data file that are no longer in the table.
//
// A vector is a magic number and a 64-bit roaring bitmap. It lies in the log
// itself, or in a file that has a version byte and then, for each of any number
// of vectors, its size, its bytes and their CRC-32.
package deletionvector

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"net/url"
	"path"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/google/uuid"

	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// The storage types.
const (
	byUUID = "u"
	byPath = "p"
	inline = "i"
)

const (
	fileVersion = 1
	magic       = 1681511377
	// uuidDigits is the length of a UUID in Z85.
	uuidDigits = 20
	// maxSize keeps a damaged log from costing much memory. It holds every other row of two billion.
	maxSize = 256 << 20
)

// Path returns the file that holds v, written as the path of an action is. It is "" if v is nil or inline.
func Path(v *txn.DeletionVector) (string, error) {
	switch {
	case v == nil || v.StorageType == inline:
		return "", nil
	case v.StorageType == byPath && v.PathOrInlineDV != "":
		return v.PathOrInlineDV, nil
	case v.StorageType != byUUID:
		return "", fmt.Errorf("its storage type %q is unknown, or it has no path", v.StorageType)
	case len(v.PathOrInlineDV) < uuidDigits:
		return "", errors.New("its UUID is too short")
	}
	folder := v.PathOrInlineDV[:len(v.PathOrInlineDV)-uuidDigits]
	id, err := decodeZ85(v.PathOrInlineDV[len(folder):])
	if err != nil {
		return "", err
	}
	return (&url.URL{Path: path.Join(folder, fileName(uuid.UUID(id)))}).EscapedPath(), nil
}

// PathsOf returns that of a data file, and that of its deletion vector if it is kept in a file.
func PathsOf(file string, v *txn.DeletionVector) []string {
	if vectorFile, err := Path(v); err == nil && vectorFile != "" {
		return []string{file, vectorFile}
	}
	return []string{file}
}

func fileName(id uuid.UUID) string { return "deletion_vector_" + id.String() + ".bin" }

// ReadAt fills p from an offset of the file at a [Path].
type ReadAt func(path string, p []byte, offset int64) error

// Read returns the rows that v deletes, or nil if v is nil.
func Read(v *txn.DeletionVector, readAt ReadAt) (*roaring64.Bitmap, error) {
	if v == nil {
		return nil, nil
	}
	data, err := fetch(v, readAt)
	if err != nil {
		return nil, fmt.Errorf("its deletion vector: %w", err)
	}
	rows, err := decode(data)
	if err != nil {
		return nil, fmt.Errorf("its deletion vector is damaged: %w", err)
	}
	if count := rows.GetCardinality(); count != uint64(v.Cardinality) {
		return nil, fmt.Errorf("its deletion vector has %d rows, and the log says %d", count, v.Cardinality)
	}
	return rows, nil
}

// Span returns the bytes of its file that v takes.
func Span(v *txn.DeletionVector) (first, end int64) {
	first = 1 // The first vector follows the version.
	if v.Offset != nil {
		first = int64(*v.Offset)
	}
	return first, first + 4 + int64(v.SizeInBytes) + 4
}

func fetch(v *txn.DeletionVector, readAt ReadAt) ([]byte, error) {
	file, err := Path(v)
	switch {
	case err != nil:
		return nil, err
	case v.StorageType == inline:
		return decodeZ85(v.PathOrInlineDV)
	case v.SizeInBytes < 0 || v.SizeInBytes > maxSize:
		return nil, fmt.Errorf("its size of %d bytes is not between 0 and %d", v.SizeInBytes, maxSize)
	}
	offset, end := Span(v)
	framed := make([]byte, end-offset)
	if err := readAt(file, framed, offset); err != nil {
		return nil, err
	}
	data, checksum := framed[4:][:v.SizeInBytes], binary.BigEndian.Uint32(framed[4+v.SizeInBytes:])
	if binary.BigEndian.Uint32(framed) != uint32(len(data)) || checksum != crc32.ChecksumIEEE(data) {
		return nil, fmt.Errorf("%q is damaged: the size or the checksum at offset %d is wrong", file, offset)
	}
	return data, nil
}

func decode(data []byte) (*roaring64.Bitmap, error) {
	if len(data) < 4 || binary.LittleEndian.Uint32(data) != magic {
		return nil, errors.New("it does not start as a portable roaring bitmap does")
	}
	rows := roaring64.New()
	if _, err := rows.ReadPortableFrom(bytes.NewReader(data[4:])); err != nil {
		return nil, err
	}
	return rows, rows.Validate()
}

func encode(rows *roaring64.Bitmap) []byte {
	compact := rows.Clone()
	compact.RunOptimize()
	data := bytes.NewBuffer(binary.LittleEndian.AppendUint32(nil, magic))
	_, _ = compact.WritePortableTo(data) // A buffer takes everything.
	return data.Bytes()
}

// Inline returns a vector that needs no file. Not every reader takes one.
func Inline(rows *roaring64.Bitmap) *txn.DeletionVector {
	data := encode(rows)
	return &txn.DeletionVector{StorageType: inline, PathOrInlineDV: encodeZ85(data), SizeInBytes: int32(len(data)), Cardinality: int64(rows.GetCardinality())}
}

// File gathers the vectors of one commit, so that they take one upload.
type File struct {
	id   uuid.UUID
	data []byte
}

// NewFile returns a file with a new name and no vectors.
func NewFile() *File { return &File{uuid.New(), []byte{fileVersion}} }

// Add appends a vector, which is valid once the file is stored.
func (f *File) Add(rows *roaring64.Bitmap) *txn.DeletionVector {
	data, offset := encode(rows), int32(len(f.data))
	f.data = append(binary.BigEndian.AppendUint32(f.data, uint32(len(data))), data...)
	f.data = binary.BigEndian.AppendUint32(f.data, crc32.ChecksumIEEE(data))
	return &txn.DeletionVector{
		StorageType: byUUID, PathOrInlineDV: encodeZ85(f.id[:]), Offset: &offset,
		SizeInBytes: int32(len(data)), Cardinality: int64(rows.GetCardinality()),
	}
}

// Name is the one to store the file under, in the table's folder.
func (f *File) Name() string { return fileName(f.id) }

// Bytes is the file's content.
func (f *File) Bytes() []byte { return f.data }
