package table_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
)

// mergeAll returns how many rows that rewrote.
func (f fixture) mergeAll() (rows int64) {
	f.t.Helper()
	merger := open(f.t, f.Store(), table.Options{OnCommit: func(c table.Commit) { rows += c.Added.Rows }})
	for merged := true; merged; {
		var err error
		merged, err = merger.mergeOnce(f.t.Context())
		must(f.t, err)
	}
	_, err := f.Refresh(f.t.Context())
	must(f.t, err)
	return rows
}

func TestMergingKeepsFilesFewAndRewritesLittle(t *testing.T) {
	const cubeSize, appends, each = 100, 130, 30
	options := indexedOn(t, "x,y", cubeSize)
	f, rows := create(t, xy, options), scatter(rand.New(rand.NewPCG(1, 1)), appends*each)
	var rewritten int64
	for i := range appends {
		f.index(rows[i*each : (i+1)*each]...)
		rewritten += f.mergeAll()
	}
	if files := len(f.files()); files > len(rows)/cubeSize*5/4 {
		t.Errorf("%d rows are in %d files", len(rows), files)
	}
	if rewritten == 0 || rewritten > 2*int64(len(rows)) {
		t.Errorf("%d rows were rewritten, of %d", rewritten, len(rows))
	}
	f.wantRows(rows...)
}

func TestMergingLeavesGoodFilesAlone(t *testing.T) {
	f, rows := create(t, xy, indexedOn(t, "x,y", 10)), scatter(rand.New(rand.NewPCG(1, 1)), 330)
	for range 9 {
		f.index(rows...)
	}
	if rewritten := f.mergeAll(); rewritten != 0 {
		t.Errorf("%d rows were rewritten", rewritten)
	}
}

func TestMergingFoldsSmallOldRevisions(t *testing.T) {
	f := create(t, "x:long", indexedOn(t, "x", 100))
	rows := generate(500, func(i int) string { return fmt.Sprintf(`{"x":%d}`, i) })
	f.index(rows[:10]...)
	f.index(rows[10:]...)
	if rewritten := f.mergeAll(); rewritten != 10 {
		t.Errorf("%d rows were rewritten, want those of the first revision", rewritten)
	}
	for _, file := range f.files() {
		if file.Revision != 2 {
			t.Errorf("a file is in revision %d", file.Revision)
		}
	}
	f.wantRows(rows...)
}
