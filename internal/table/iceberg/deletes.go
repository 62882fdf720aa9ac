package iceberg

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/parquet-go/parquet-go"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

const pathFieldID, positionFieldID = 2147483546, 2147483545

type positionDelete struct {
	Path     string `parquet:"file_path,dict,id(2147483546)"`
	Position int64  `parquet:"pos,plain,id(2147483545)"`
}

// vectorSuffix ends the name of a file of position deletes. By it a tree knows the deletion vector that it was made from.
func vectorSuffix(vectorID string) string {
	return fmt.Sprintf("%.8x.%s", sha256.Sum256([]byte(vectorID)), deletesSuffix)
}

func isOfVector(path, vectorID string) bool { return strings.HasSuffix(path, vectorSuffix(vectorID)) }

// AddDeletes hides rows of a data file: all that its deletion vector does, which must be some.
func (w *Writer) AddDeletes(ctx context.Context, of DataFile, vectorID string, rows *roaring64.Bitmap) error {
	var out bytes.Buffer
	file := parquet.NewGenericWriter[positionDelete](&out, parquet.Compression(&parquet.Zstd), parquet.DataPageVersion(1), parquet.WriteBufferSize(0))
	var positions [1024]uint64
	some := make([]positionDelete, min(rows.GetCardinality(), uint64(len(positions))))
	for all := rows.ManyIterator(); ; {
		count := all.NextMany(positions[:])
		if count == 0 {
			break
		}
		for i, position := range positions[:count] {
			some[i] = positionDelete{of.Path, int64(position)}
		}
		if _, err := file.Write(some[:count]); err != nil {
			return err
		}
	}
	name := w.tree.files.newName(w.version, vectorSuffix(vectorID))
	if err := file.Close(); err != nil {
		return err
	}
	if err := w.put(ctx, name, out.Bytes()); err != nil {
		return err
	}
	// Equal bounds on the path tell a reader that no other data file needs this one.
	bounds := func(position uint64) []keyed[[]byte] {
		return []keyed[[]byte]{{pathFieldID, []byte(of.Path)}, {positionFieldID, serialize(schema.Long, int64(position))}}
	}
	return w.Add(ctx, DataFile{
		Content: Deletes, Path: w.tree.files.URI(name), Format: of.Format, Partition: of.Partition, Referenced: &of.Path,
		Records: int64(rows.GetCardinality()), Size: int64(out.Len()), Metrics: Metrics{Lower: bounds(rows.Minimum()), Upper: bounds(rows.Maximum())},
	})
}

// ReadDeletes returns the rows that a file of position deletes hides.
func (f Files) ReadDeletes(ctx context.Context, deletes DataFile) (*roaring64.Bitmap, error) {
	data, err := f.get(ctx, deletes.Path)
	if err != nil {
		return nil, err
	}
	stored, err := parquet.Read[positionDelete](bytes.NewReader(data), int64(len(data)))
	rows := roaring64.New()
	for _, row := range stored {
		if deletes.Referenced == nil || row.Path != *deletes.Referenced {
			err = errors.New("it names another data file")
		}
		rows.Add(uint64(row.Position))
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %s: %w", ErrDamaged, deletes.Path, err)
	}
	return rows, nil
}
