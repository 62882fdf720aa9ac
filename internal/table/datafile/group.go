package datafile

import (
	"github.com/parquet-go/parquet-go"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/stats"
)

// Group is a row group of a [Reader]'s file.
type Group struct {
	Rows, Bytes int64

	reader *Reader
	chunks []parquet.ColumnChunk
}

// Groups returns the file's row groups, in order.
func (r *Reader) Groups() (groups []Group) {
	for i, group := range r.file.RowGroups() {
		g := Group{Rows: group.NumRows(), reader: r, chunks: group.ColumnChunks()}
		for _, chunk := range r.file.Metadata().RowGroups[i].Columns {
			g.Bytes += chunk.MetaData.TotalCompressedSize
		}
		groups = append(groups, g)
	}
	return groups
}

// Range returns what the footer says of a column that the reader was opened for. It is a [stats.Ranges].
func (g Group) Range(like *schema.Node) stats.Range {
	r, n := stats.Unknown, g.reader.schema.Find(like)
	if r.NoValues = n == nil; r.NoValues || n.Type.IsNested() {
		return r
	}
	source := g.reader.leaves[n.FirstLeaf]
	chunk, ok := g.chunks[source.Index()].(*parquet.FileColumnChunk)
	if !ok {
		return r
	}
	// Another writer may leave the null count out, which reads as 0, and leaves NaN out of the bounds.
	isOurs := g.reader.file.Metadata().CreatedBy == createdBy
	r.NoNulls, r.NoValues = n.Def == 0 || isOurs && chunk.NullCount() == 0, chunk.NullCount() == g.Rows
	if ends, err := chunkBounds(chunk, source, &n.Type); err == nil && ends.len() == 2 {
		r.Min, r.Max = ends.key(0, n.Type), ends.key(1, n.Type)
	}
	if n.Type.IsFloating() && !isOurs {
		if r.Max = scalar.Highest; r.Min.Compare(scalar.NaN) == 0 {
			r.Min = scalar.Lowest
		}
	}
	return r
}

// chunkBounds returns the minimum and the maximum, or no values.
func chunkBounds(chunk *parquet.FileColumnChunk, source *parquet.Column, t *schema.Type) (ends values, err error) {
	defer recoverDamage(&err)
	low, high, ok := chunk.Bounds()
	if !ok || source.Type().Kind() == parquet.Int96 { // Parquet defines no order for that type.
		return ends, nil
	}
	buffer := source.Type().NewColumnBuffer(0, 2)
	if _, err = buffer.WriteValues([]parquet.Value{low, high}); err == nil {
		err = ends.convert(buffer.Page(), source, t)
	}
	return ends, err
}

func (v *values) key(i int, t schema.Type) scalar.Key {
	switch {
	case t.IsWide():
		return scalar.Wide(v.strings[i])
	case t.IsBytes():
		return scalar.Key{Bytes: v.strings[i]}
	case t.IsFloating():
		return scalar.Float(wordFloat(v.words[i]))
	default:
		return scalar.Key{Word: v.words[i]}
	}
}
