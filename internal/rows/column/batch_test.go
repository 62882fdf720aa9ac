package column_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
)

func TestAppendAcrossSchemas(t *testing.T) {
	for _, c := range []struct{ from, to, rows, want string }{
		{"a:integer!,gone:long", "new:string,A:long", `{"a":1,"gone":2}`, `{"new":null,"A":1}`},
		{"a:string", "a:string!", `{"a":"x"} {"a":""}`, `{"a":"x"} {"a":""}`},
		{
			"s:struct<l:array<long>>", "s:struct<m:map<string,long>,l:array<long>>",
			`{} {"s":{}} {"s":{"l":[1,2]}}`, `{"s":null} {"s":{"m":null,"l":null}} {"s":{"m":null,"l":[1,2]}}`,
		},
		{
			"l:array<struct<a:array<long>>>", "l:array<struct<b:struct<c:long!>>>",
			`{} {"l":[]} {"l":[null,{"a":[1,2]},{}]}`, `{"l":null} {"l":[]} {"l":[null,{"b":null},{"b":null}]}`,
		},
		{"m:map<string,array<float!>!>!", "m:map<string,array<double>>", `{"m":{}} {"m":{"a":[],"b":[0.5,2]}}`, `{"m":{}} {"m":{"a":[],"b":[0.5,2]}}`},
		{"a:integer,l:array<integer>", "a:struct<b:string>,l:array<string>", `{"l":[null,null]} {"l":[]}`, `{"a":null,"l":[null,null]} {"a":null,"l":[]}`},
	} {
		src, dst := rowtest.Batch(t, rowtest.Schema(t, c.from), strings.Fields(c.rows)...), column.NewBatch(rowtest.Schema(t, c.to))
		for range 2 {
			if err := dst.Append(src); err != nil {
				t.Fatal(err)
			}
		}
		if got := rowtest.JSON(dst); !slices.Equal(got, slices.Repeat(strings.Fields(c.want), 2)) {
			t.Errorf("%s to %s: got %s, want %s twice", c.from, c.to, got, c.want)
		}
	}
}

func TestRefusedAppendChangesNothing(t *testing.T) {
	for _, c := range []struct{ from, to, value, reason string }{
		{"long", "integer", "1", "cannot hold"},
		{"decimal(9,2)", "decimal(9,3)", "1", "cannot hold"},
		{"array<long>", "long", "[1]", "cannot hold"},
		{"long", "long!", "null", "forbids"},
		{"long", "string!", "null", "forbids"},
		{"array<long>", "array<long!>", "[1,null]", "forbids"},
		{"struct<a:long>", "struct<a:long,b:long!>", "{}", "forbids"},
		{"struct<a:long>", "struct<b:long>!", "null", "forbids"},
	} {
		dst := column.NewBatch(rowtest.Schema(t, "first:array<string>,v:"+c.to))
		empty := dst.Size()
		err := dst.Append(rowtest.Batch(t, rowtest.Schema(t, "first:array<string>,v:"+c.from), `{"first":["x","y"],"v":`+c.value+`}`))
		if err == nil || !strings.Contains(err.Error(), c.reason) || dst.Size() != empty {
			t.Errorf("%s to %s: got %v, and a size of %d", c.from, c.to, err, dst.Size())
		}
	}
}

func TestTruncateRemovesAPartialRow(t *testing.T) {
	const row = `{"l":["a","b"],"n":1}`
	batch := rowtest.Batch(t, rowtest.Schema(t, "l:array<string>,n:long"), row)
	size := batch.Size()
	batch.Columns[0].AppendBytes([]byte("c"), 0)
	batch.Columns[0].AppendBytes([]byte("d"), 1)
	batch.Truncate(1)
	if got := rowtest.JSON(batch); !slices.Equal(got, []string{row}) || batch.Size() != size {
		t.Errorf("got %s in %d bytes, want %d", got, batch.Size(), size)
	}
}
