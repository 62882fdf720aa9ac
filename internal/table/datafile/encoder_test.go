package datafile_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/datafile"
)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func encode(tb testing.TB, batch *column.Batch) *datafile.File {
	tb.Helper()
	file, err := new(datafile.Encoder).Encode(batch, [][]uint32{column.Sequence(batch.Rows())})
	must(tb, err)
	return file
}

// read returns a file's rows in the given schema, or in its own.
func read(data []byte, s *schema.Schema) (*column.Batch, error) {
	r, err := datafile.Open(bytes.NewReader(data), int64(len(data)), s)
	if err != nil {
		return nil, err
	}
	if s == nil {
		s = r.Schema()
	}
	all := column.NewBatch(s)
	for batch, err := range r.Batches() {
		if err == nil {
			err = all.Append(batch)
		}
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

func TestRandomBatchesReadBack(t *testing.T) {
	var encoder datafile.Encoder
	for seed := range uint64(40) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			g := newGenerator(seed)
			batch := g.batch(g.schema(t), g.IntN(600))
			roundTrip(t, &encoder, batch, g.runs(batch.Rows()))
		})
	}
}

func TestLargeFileHasRowGroupsAndOutgrowsItsDictionary(t *testing.T) {
	g := generator{newGenerator(1).Rand, 9, 7}
	s := rowtest.Schema(t, "n:long,s:array<string>")
	batch := g.batch(s, 110_000)
	g.variety = math.MaxUint64
	must(t, batch.Append(g.batch(s, 50_000)))
	rows := column.Sequence(batch.Rows())
	groups := roundTrip(t, new(datafile.Encoder), batch, [][]uint32{rows[:5], rows[5:]}).Metadata().RowGroups
	if len(groups) != 2 || !slices.Contains(groups[0].Columns[0].MetaData.Encoding, format.RLEDictionary) {
		t.Errorf("got %d row groups, the first with %v", len(groups), groups[0].Columns[0].MetaData.Encoding)
	}
}

func roundTrip(t *testing.T, encoder *datafile.Encoder, batch *column.Batch, runs [][]uint32) *parquet.File {
	t.Helper()
	file, err := encoder.Encode(batch, runs)
	must(t, err)
	return checkFile(t, file, batch, runs)
}

func TestShortcutsChangeNoValueAndAddFewBytes(t *testing.T) {
	batches := []*column.Batch{events(t, 48_000)}
	for seed := range uint64(4) {
		g := newGenerator(seed)
		batches = append(batches, g.batch(rowtest.Schema(t, "n:long,s:string,d:decimal(38,2),l:array<string>,b:binary,f:double"), 16_000))
	}
	for _, batch := range batches {
		files := [][][]uint32{slices.Concat(scattered(batch)...)}
		file := encodeAll(t, batch, files)[0]
		checkFile(t, file, batch, files[0])
		searched, err := new(datafile.Encoder).Encode(batch, files[0])
		must(t, err)
		if bytes.Equal(file.Data, searched.Data) || len(file.Data) > len(searched.Data)*11/10 {
			t.Errorf("%s takes %d bytes with shortcuts, and %d without", batch.Schema.Root.Type, len(file.Data), len(searched.Data))
		}
	}
}

func checkFile(t *testing.T, file *datafile.File, batch *column.Batch, runs [][]uint32) *parquet.File {
	t.Helper()
	order := slices.Concat(runs...)

	back, err := read(file.Data, nil)
	must(t, err)
	if !back.Schema.Equal(batch.Schema) || back.Rows() != len(order) || file.Rows != len(order) {
		t.Fatalf("read %d rows of %s, want %d of %s", back.Rows(), back.Schema.Root.Type, len(order), batch.Schema.Root.Type)
	}
	theirs, err := parquet.OpenFile(bytes.NewReader(file.Data), int64(len(file.Data)))
	must(t, err)
	r, rows := parquet.NewReader(theirs), make([]parquet.Row, 1)
	for i, source := range order {
		if n, err := r.ReadRows(rows); n == 0 {
			t.Fatal(err)
		}
		if want, ours := row(batch, int(source)), row(back, i); !sameRow(rows[0], want) || !sameRow(ours, want) {
			t.Fatalf("row %d is\n%+v\nparquet-go read\n%+v\nand we read\n%+v", i, want, rows[0], ours)
		}
	}
	for _, group := range theirs.RowGroups() {
		for _, chunk := range group.ColumnChunks() {
			checkBounds(t, chunk.(*parquet.FileColumnChunk))
		}
	}
	return theirs
}

func sameRow(a, b parquet.Row) bool {
	return slices.EqualFunc(a, b, func(v, w parquet.Value) bool {
		return v.Kind() == w.Kind() && bytes.Equal(v.Bytes(), w.Bytes()) && v.Column() == w.Column() &&
			v.DefinitionLevel() == w.DefinitionLevel() && v.RepetitionLevel() == w.RepetitionLevel()
	})
}

func row(batch *column.Batch, index int) (row parquet.Row) {
	for leaf, c := range batch.Columns {
		for i, end := c.Entries(index); i < end; i++ {
			var rep uint8
			if c.Leaf.Rep > 0 {
				rep = c.Rep[i]
			}
			row = append(row, value(c, i).Level(int(rep), int(c.Def[i]), leaf))
		}
	}
	return row
}

func value(c *column.Column, i int) parquet.Value {
	switch t := c.Leaf.Type; {
	case c.IsNull(i):
		return parquet.NullValue()
	case t.IsWide():
		return parquet.FixedLenByteArrayValue(c.Bytes(i))
	case t.IsBytes():
		return parquet.ByteArrayValue(c.Bytes(i))
	case t.Kind == schema.Boolean:
		return parquet.BooleanValue(c.Words[i] == 1)
	case t.Kind == schema.Float:
		return parquet.FloatValue(float32(c.Float(i)))
	case t.Kind == schema.Double:
		return parquet.DoubleValue(c.Float(i))
	case t.Kind <= schema.Integer || t.Kind == schema.Date || t.Precision == 9:
		return parquet.Int32Value(int32(c.Words[i]))
	default:
		return parquet.Int64Value(c.Words[i])
	}
}

func isNaN(v parquet.Value) bool {
	return v.Kind() == parquet.Float && math.IsNaN(float64(v.Float())) || v.Kind() == parquet.Double && math.IsNaN(v.Double())
}

// checkBounds finds each page through the offset index, and holds its values against the column index and the footer.
func checkBounds(t *testing.T, chunk *parquet.FileColumnChunk) {
	t.Helper()
	offsets, err := chunk.OffsetIndex()
	must(t, err)
	index, indexErr := chunk.ColumnIndex()
	pages := chunk.Pages()
	defer pages.Close()
	var all []parquet.Value
	for i := range offsets.NumPages() {
		must(t, pages.SeekToRow(offsets.FirstRowIndex(i)))
		page, err := pages.ReadPage()
		must(t, err)
		values := make([]parquet.Value, page.NumValues())
		if _, err := page.Values().ReadValues(values); !errors.Is(err, io.EOF) {
			must(t, err)
		}
		if indexErr == nil {
			checkRange(t, chunk.Type(), values, index.MinValue(i), index.MaxValue(i), index.NullCount(i))
		}
		all = append(all, values...)
	}
	unordered := slices.ContainsFunc(all, isNaN)
	low, high, bounded := chunk.Bounds()
	if bounded {
		checkRange(t, chunk.Type(), all, low, high, chunk.NullCount())
	}
	if unordered && (bounded || indexErr == nil) || !unordered && indexErr != nil && chunk.Type().LogicalType() != nil {
		t.Errorf("a chunk of %s with NaN=%t has bounds=%t, and its index gives %v", chunk.Type(), unordered, bounded, indexErr)
	}
}

func checkRange(t *testing.T, kind parquet.Type, values []parquet.Value, low, high parquet.Value, nulls int64) {
	t.Helper()
	present := slices.DeleteFunc(slices.Clone(values), parquet.Value.IsNull)
	if int(nulls) != len(values)-len(present) {
		t.Errorf("%s has %d nulls, not %d", kind, len(values)-len(present), nulls)
	}
	if len(present) == 0 {
		return
	}
	least, most := slices.MinFunc(present, kind.Compare), slices.MaxFunc(present, kind.Compare)
	below, above := kind.Compare(low, least), kind.Compare(high, most)
	if below > 0 || above < 0 || kind.Kind() != parquet.ByteArray && (below != 0 || above != 0) {
		t.Errorf("%s from %v to %v has the bounds %v and %v", kind, least, most, low, high)
	}
}
