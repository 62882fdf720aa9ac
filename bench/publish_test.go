package bench

import (
	"context"
	"flag"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/local"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/storetest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/iceberg"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
	"github.com/qbeast-ingest/qbeast-ingest/internal/wiring"
)

var commits = flag.Int("commits", 0, "`number` of commits to publish")

// TestPublishing publishes each commit of a stream, in which every fiftieth indexes the staged files, and reports on each tenth of them.
func TestPublishing(t *testing.T) {
	if *commits == 0 {
		t.Skip("this is a benchmark, which needs -commits")
	}
	const indexAfter, sweepAfter = 50, 50
	ctx := t.Context()
	disk, err := local.New(t.TempDir())
	check(t, err)
	var written int
	objects := storetest.Faulty{Store: disk, Hook: func(_ context.Context, call storetest.Call) storetest.Outcome {
		if strings.HasPrefix(call.Name, iceberg.Root) {
			written += len(call.Data)
		}
		return storetest.Outcome{}
	}}
	columns := rowtest.Schema(t, "id:long,price:double,brand:string,at:timestamp")
	delta, err := table.Open(ctx, objects, table.Options{Schema: columns, ForIceberg: true, Index: qbeast.Settings{Columns: qbeast.Columns{{Name: "price"}}}})
	check(t, err)
	publishers, err := wiring.NewIceberg(config.Config{}, config.Iceberg{MaxSnapshots: 100}, nil)
	check(t, err)
	p := publishers.Publisher(delta, nil)

	var took []time.Duration
	var total time.Duration
	for i := 1; i <= *commits; i++ {
		row := fmt.Sprintf(`{"id":%d,"price":%d,"brand":"acme","at":"2026-01-01T00:00:00Z"}`, i, i%97)
		var next table.Change = change.Append{Rows: rowtest.Batch(t, columns, row)}
		if i%indexAfter == 0 {
			next = change.Rewrite{Files: delta.Snapshot().StagedFiles()}
		}
		_, err := delta.Commit(ctx, next)
		check(t, err)
		start := time.Now()
		check(t, p.Publish(ctx))
		if took = append(took, time.Since(start)); i%sweepAfter == 0 {
			check(t, p.Sweep(ctx, p.Head()))
		}
		if total += time.Since(start); i%(*commits/10) == 0 {
			kept, err := disk.List(ctx, iceberg.Root, "")
			check(t, err)
			t.Logf("%6d commits, %4d files: a publication takes %v at the median, %v on average with sweeps, and writes %d bytes; the folder has %d files of %d KiB",
				i, len(delta.Snapshot().Files()), median(took), total/time.Duration(len(took)), written/len(took), len(kept), sizeOf(kept)>>10)
			took, total, written = nil, 0, 0
		}
	}
	if problems, err := p.Verify(ctx, 0); err != nil || len(problems) > 0 {
		t.Error(problems, err)
	}
}

func sizeOf(files []fs.FileInfo) (size int64) {
	for _, f := range files {
		size += f.Size()
	}
	return size
}
