package table_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

const stream = "at:long,x:long,y:long,name:string,tags:array<string>"

func events(first, n int) []string {
	random := rand.New(rand.NewPCG(uint64(first), 1))
	return generate(n, func(i int) string {
		return fmt.Sprintf(`{"at":%d,"x":%d,"y":%d,"name":"user-%d","tags":["a",null,"%[1]d"]}`, first+i, random.IntN(1000), random.IntN(1000), random.IntN(1e6))
	})
}

// opened returns the share of rows in the files that a filter for one x opens, on average, and that a 1% sample does.
func opened(t *testing.T, files []*table.File) (byX, bySample float64) {
	t.Helper()
	var rows float64
	for _, f := range files {
		var stats struct{ MinValues, MaxValues struct{ X float64 } }
		must(t, json.Unmarshal([]byte(f.Stats()), &stats))
		rows += float64(f.Rows)
		byX += float64(f.Rows) * (stats.MaxValues.X - stats.MinValues.X) / 1000
		for _, b := range f.Blocks() {
			if float64(b.MinWeight) < math.MinInt32+0.01*math.MaxUint32 {
				bySample += float64(f.Rows)
				break
			}
		}
	}
	return byX / rows, bySample / rows
}

func TestABatchThatIsNarrowInTimeIsCutByOtherColumns(t *testing.T) {
	f := create(t, stream, indexedOn(t, "at,x", 200))
	for i := range 10 {
		f.stage(events(1800*i, 1800)...)
		staged := f.Snapshot().StagedFiles()
		f.optimize(staged)
	}
	var last []*table.File
	for _, action := range f.lastCommit() {
		if action.Add != nil {
			last = append(last, &table.File{File: txn.Pack(action.Add), Rows: 1})
		}
	}
	// Eight files are slices of x, and the two light ones span it.
	if byX, _ := opened(t, last); byX > 0.32 {
		t.Errorf("a file spans %.2f of x on average", byX)
	}
}

func TestRowsBeyondMemoryGetTheSameLayout(t *testing.T) {
	rows := append(events(0, 20_000), `{"at":1,"x":1,"y":900000000000000,"name":"absurd"}`, `{}`)
	type layout struct{ files, byX, bySample, rootRows float64 }
	var layouts []layout
	for _, memory := range []int64{0, 500_000} {
		options := indexedOn(t, "x,y,name", 500)
		options.BatchSize = memory
		f := create(t, stream, options)
		f.stage(rows...)
		f.optimize(f.files())
		f.wantRows(rows...)

		l := layout{files: float64(len(f.files()))}
		l.byX, l.bySample = opened(t, f.files())
		for _, file := range f.files() {
			if file.Revision == 1 {
				l.rootRows += float64(file.Blocks()[0].Rows)
			}
		}
		layouts = append(layouts, l)
	}
	near := func(a, b float64) bool { return math.Abs(a-b) <= 0.25*a }
	if a, b := layouts[0], layouts[1]; !near(a.files, b.files) || !near(a.byX, b.byX) || !near(a.bySample, b.bySample) || !near(a.rootRows, b.rootRows) {
		t.Errorf("in memory %+v, in passes %+v", a, b)
	}
}

func TestPassesSayWhenThereIsNoTemporaryDirectory(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir()+"/missing")
	options := indexedOn(t, "x,y", 500)
	options.BatchSize = 10_000
	f, rows := create(t, stream, options), events(0, 1000)
	f.stage(rows...)
	_, err := f.Commit(t.Context(), change.Rewrite{Files: f.files()})
	wantError(t, err, "point TMPDIR at a disk")
	f.wantRows(rows...)
}
