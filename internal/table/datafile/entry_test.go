package datafile_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/datafile"
)

func readEntry(e datafile.Entry, data []byte, s *schema.Schema) (rows []string, _ error) {
	r, err := e.Open(bytes.NewReader(data), int64(len(data)), s)
	if err != nil {
		return nil, err
	}
	all := column.NewBatch(s)
	for batch, err := range r.Batches() {
		if err != nil {
			return nil, err
		}
		if err := all.Append(batch); err != nil {
			return nil, err
		}
	}
	var live int64
	for _, g := range r.Groups() {
		live += g.Rows
	}
	if live != int64(all.Rows()) {
		return nil, fmt.Errorf("the row groups count %d rows, and hold %d", live, all.Rows())
	}
	return rowtest.JSON(all), nil
}

func TestDeletedRowsAreSkipped(t *testing.T) {
	check := func(g generator, batch *column.Batch) {
		deleted, share := roaring64.New(), g.IntN(11)
		var want []string
		for i, row := range rowtest.JSON(batch) {
			if g.IntN(10) < share {
				deleted.AddInt(i)
			} else {
				want = append(want, row)
			}
		}
		got, err := readEntry(datafile.Entry{Deleted: deleted}, encode(t, batch).Data, batch.Schema)
		if err != nil || !slices.Equal(got, want) {
			t.Fatalf("%s: got %d rows and %v, want %d", batch.Schema.Root.Type, len(got), err, len(want))
		}
	}
	for seed := range uint64(60) {
		g := newGenerator(seed)
		check(g, g.batch(g.schema(t), 1+g.IntN(300)))
	}
	twoGroups := column.NewBatch(rowtest.Schema(t, "n:long"))
	for n := range int64(150_000) {
		twoGroups.Columns[0].AppendWord(n, 0)
	}
	check(newGenerator(1), twoGroups)

	_, err := readEntry(datafile.Entry{Deleted: roaring64.BitmapOf(150_000)}, encode(t, twoGroups).Data, twoGroups.Schema)
	if err == nil || !strings.Contains(err.Error(), "names row 150000") {
		t.Errorf("got %v", err)
	}
}

// mapped gives the fields of structs, in order, the physical names and IDs of pairs such as "a 1".
func mapped(t *testing.T, fields string, pairs ...string) *schema.Schema {
	t.Helper()
	s := rowtest.Schema(t, fields)
	for n := range s.Root.All() {
		if n.Parent.Type.Kind == schema.Struct {
			var name string
			var id int32
			_, err := fmt.Sscan(pairs[0], &name, &id)
			must(t, err)
			n.Parent.Type.Fields[slices.Index(n.Parent.Children, n)].SetMapping(name, id)
			pairs = pairs[1:]
		}
	}
	s, err := schema.New(s.Root.Type.Fields)
	must(t, err)
	return s
}

func TestColumnsAreFoundByPhysicalNameOrByID(t *testing.T) {
	written := mapped(t, "a:long,b:long,list:array<struct<x:long,y:long>>", "a 1", "p2 2", "p3 3", "x 4", "p5 5")
	file := encode(t, rowtest.Batch(t, written, `{"a":1,"b":2,"list":[{"x":4,"y":5}]}`))
	if got := file.Stats(written.Root.Children[1:2]); !strings.Contains(got, `"minValues":{"p2":2}`) {
		t.Errorf("got statistics %s", got)
	}
	// Since then a and x were dropped and added again, and the others renamed.
	const now, want = "a:long,c:long,items:array<struct<x:long,z:long>>", `{"a":null,"c":2,"items":[{"x":null,"z":5}]}`
	for mapping, s := range map[datafile.Mapping]*schema.Schema{
		datafile.ByPhysicalName: mapped(t, now, "p6 1", "p2 9", "p3 8", "p7 4", "p5 7"),
		datafile.ByID:           mapped(t, now, "a 6", "q2 2", "q3 3", "x 7", "q5 5"),
	} {
		if got, err := readEntry(datafile.Entry{Mapping: mapping}, file.Data, s); err != nil || got[0] != want {
			t.Errorf("mapping %d: got %s, %v", mapping, got, err)
		}
	}
	if got, err := readEntry(datafile.Entry{Mapping: datafile.ByPhysicalName}, file.Data, mapped(t, "a:long", "p6 6")); err != nil || got[0] != `{"a":null}` {
		t.Errorf("got %s, %v", got, err)
	}

	plain := encode(t, rowtest.Batch(t, rowtest.Schema(t, "a:long"), `{"a":1}`))
	if _, err := readEntry(datafile.Entry{Mapping: datafile.ByID}, plain.Data, written); err == nil || !strings.Contains(err.Error(), "no field IDs") {
		t.Errorf("got %v", err)
	}
}

func TestPartitionValuesComeFromTheEntry(t *testing.T) {
	file := encode(t, rowtest.Batch(t, rowtest.Schema(t, "n:long,day:string"), `{"n":1,"day":"stale"}`, `{"n":2}`, `{"n":3}`))
	e := datafile.Entry{Partition: rowtest.Batch(t, rowtest.Schema(t, "day:date,shop:string"), `{"day":"2026-01-02"}`), Deleted: roaring64.BitmapOf(1)}
	for fields, want := range map[string]string{
		"shop:string,n:long,day:date": `{"shop":null,"n":1,"day":"2026-01-02"}{"shop":null,"n":3,"day":"2026-01-02"}`,
		"day:date":                    `{"day":"2026-01-02"}{"day":"2026-01-02"}`,
		"n:long":                      `{"n":1}{"n":3}`,
	} {
		if got, err := readEntry(e, file.Data, rowtest.Schema(t, fields)); err != nil || strings.Join(got, "") != want {
			t.Errorf("%s: got %s, %v", fields, got, err)
		}
	}
}
