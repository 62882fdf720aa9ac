package table_test

import (
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/filter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

func TestAnotherWritersMaximumMayHideNaN(t *testing.T) {
	for _, c := range []struct {
		path, where string
		want        bool
	}{
		{"part-1.parquet", "x > 5", true},
		{"part-1.parquet", "x = 'NaN'", true},
		{"part-1.parquet", "x < 0 OR n > 5", false},
		{"staged-1.parquet", "x > 5", false},
	} {
		where, err := filter.Compile(c.where, rowtest.Schema(t, "x:double,n:long"))
		if err != nil {
			t.Fatal(err)
		}
		f := &table.File{File: txn.Pack(&txn.Add{Path: c.path, Stats: `{"minValues":{"x":1,"n":1},"maxValues":{"x":2,"n":2}}`})}
		if got := where.MayMatch(f.Ranges(where)); got != c.want {
			t.Errorf("%s in %s: got %t", c.where, c.path, got)
		}
	}
}
