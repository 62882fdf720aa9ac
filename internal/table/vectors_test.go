package table

import (
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/qbeast-ingest/qbeast-ingest/internal/store/storetest"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

func TestTheVectorOfARemovedFileLeavesTheCache(t *testing.T) {
	s := storetest.NewMemory()
	tab, err := OpenDelta(t.Context(), s, Options{})
	if err != nil {
		t.Fatal(err)
	}
	commit := func(change *txn.Transaction) {
		t.Helper()
		if _, err := tab.log.Commit(t.Context(), func(*txn.Snapshot) (*txn.Transaction, error) { return change, nil }); err != nil {
			t.Fatal(err)
		} else if err := tab.sync(); err != nil {
			t.Fatal(err)
		}
	}
	adds := []*txn.Add{{Path: "stays"}, {Path: "goes"}}
	commit(&txn.Transaction{Adds: adds, Metadata: &txn.Metadata{SchemaString: `{"type":"struct","fields":[{"name":"id","type":"long","nullable":true}]}`}})
	for _, f := range tab.Snapshot().Files() {
		tab.vectors.put(f, roaring64.BitmapOf(1))
	}
	both := tab.vectors.size
	commit(&txn.Transaction{Replaces: adds[1:]})
	if _, stays := tab.vectors.byPath["stays"]; !stays || len(tab.vectors.byPath) != 1 || tab.vectors.size != both/2 {
		t.Errorf("the cache has %v, and %d of its %d bytes", tab.vectors.byPath, tab.vectors.size, both)
	}
}
