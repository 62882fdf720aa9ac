package table_test

import (
	"math/rand/v2"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
)

func TestAWriterWithOldSettingsCannotUndoAReindexing(t *testing.T) {
	old := indexedOn(t, "x:linear,y", 40)
	old.Index.ColumnStats = `{"y_min":0,"y_max":9}`
	f, rows := create(t, xy, old), scatter(rand.New(rand.NewPCG(1, 1)), 300)
	f.index(rows[:100]...)
	columns, err := qbeast.ParseColumns("x:hashing,y")
	must(t, err)
	wanted := qbeast.Settings{Columns: columns, CubeSize: 70, ColumnStats: `{"y_min":0,"y_max":99}`}
	_, err = f.reindex(t.Context(), wanted)
	must(t, err)

	restarted := open(t, f.Store(), old)
	restarted.index(rows[100:200]...)
	if got := restarted.Snapshot().Index.Settings; got.Columns.String() != "x:hashing,y:linear" || got.CubeSize != 70 || got.ColumnStats != wanted.ColumnStats {
		t.Errorf("the old settings made the index %+v", got)
	}

	newer := open(t, f.Store(), indexedOn(t, "x,y", 90))
	newer.index(rows[200:]...)
	if got := newer.Snapshot().Index.Settings.CubeSize; got != 90 {
		t.Errorf("a cube size that the table never had was ignored, for %d", got)
	}
	f.wantRows(rows...)
}
