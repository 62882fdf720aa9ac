package datafile

import (
	"github.com/parquet-go/parquet-go"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/stats"
)

// Group is a row group of a [Reader]'s file.
type Group struct {
	// Rows leaves out those that are deleted.
	Rows, Bytes int64

	reader  *Reader
	ordinal int
	// The group has the file's rows from first up to end.
	first, end int64
}

// Groups returns the file's row groups, in order.
func (r *Reader) Groups() (groups []Group) {
	var first int64
	for i, group := range r.file.RowGroups() {
		g := Group{reader: r, ordinal: i, first: first, end: first + group.NumRows()}
		g.Rows, first = group.NumRows()-r.deletedBefore(g.end)+r.deletedBefore(g.first), g.end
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
	r.NoValues = n == nil
	if r.NoValues || n.Type.IsNested() {
		return r
	}
	l := &g.reader.leaves[n.FirstLeaf]
	if l.constant != nil {
		return stats.Only(l.constant)
	}
	chunk := g.chunk(g.reader.file, l)
	// Another writer may leave the null count out, which reads as 0, and leaves NaN out of the bounds.
	isOurs := g.reader.file.Metadata().CreatedBy == createdBy
	r.NoNulls, r.NoValues = n.Def == 0 || isOurs && chunk.NullCount() == 0, chunk.NullCount() == g.end-g.first
	if ends, err := chunkBounds(chunk, l); err == nil && ends.len() == 2 {
		r.Min, r.Max = ends.key(0, n.Type), ends.key(1, n.Type)
	}
	if n.Type.IsFloating() && !isOurs {
		r.Max = scalar.Highest
		if r.Min.Compare(scalar.NaN) == 0 {
			r.Min = scalar.Lowest
		}
	}
	return r
}

func (g Group) chunk(file *parquet.File, l *leaf) *parquet.FileColumnChunk {
	return file.RowGroups()[g.ordinal].ColumnChunks()[l.source.Index()].(*parquet.FileColumnChunk)
}

func (g Group) pages(l *leaf) parquet.Pages {
	if l.constant != nil {
		return nil
	}
	file := g.reader.file
	if isDeltaInt32(&file.Metadata().RowGroups[g.ordinal].Columns[l.source.Index()].MetaData) {
		return g.chunk(g.reader.asInt64, l).PagesFrom(file)
	}
	return g.chunk(file, l).Pages()
}

// chunkBounds returns the minimum and the maximum, or no values.
func chunkBounds(chunk *parquet.FileColumnChunk, l *leaf) (ends values, err error) {
	defer recoverDamage(&err)
	low, high, ok := chunk.Bounds()
	if !ok || l.reordered {
		return ends, nil
	}
	buffer := l.source.Type().NewColumnBuffer(0, 2)
	if _, err := buffer.WriteValues([]parquet.Value{low, high}); err != nil {
		return ends, err
	}
	err = ends.convert(buffer.Page(), l)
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
