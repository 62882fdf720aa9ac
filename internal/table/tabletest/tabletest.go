// Package tabletest lets tests see what a table in a directory holds.
package tabletest

import (
	"slices"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/local"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
)

// Open returns the table as it is now. It need not exist.
func Open(tb testing.TB, dir string) *table.Table {
	tb.Helper()
	s, err := local.New(dir)
	if err != nil {
		tb.Fatal(err)
	}
	t, err := table.OpenDelta(tb.Context(), s, table.Options{})
	if err != nil {
		tb.Fatal(err)
	}
	return t
}

// Rows returns the rows as sorted JSON, with the named columns or else with all.
func Rows(tb testing.TB, dir string, columns ...string) []string {
	tb.Helper()
	t := Open(tb, dir)
	if !t.Snapshot().Exists() {
		return nil
	}
	rows := column.NewBatch(t.Schema().Select(func(n *schema.Node) bool { return columns == nil || slices.Contains(columns, n.Name) }))
	for part, err := range t.Scan(tb.Context(), rows.Schema) {
		if err == nil {
			err = rows.Append(part)
		}
		if err != nil {
			tb.Fatal(err)
		}
	}
	return slices.Sorted(slices.Values(rowtest.JSON(rows)))
}

// Expect checks that [Rows] are those wanted, in any order.
func Expect(tb testing.TB, dir string, want []string, columns ...string) {
	tb.Helper()
	if got, want := Rows(tb, dir, columns...), slices.Sorted(slices.Values(want)); !slices.Equal(got, want) {
		const shown = 30
		tb.Errorf("the table has %d rows, want %d:\n got %s\nwant %s", len(got), len(want), got[:min(len(got), shown)], want[:min(len(want), shown)])
	}
}
