package table

import (
	"context"
	"runtime"
	"sync"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/qbeast-ingest/qbeast-ingest/indexer"
	"github.com/qbeast-ingest/qbeast-ingest/internal/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/datafile"
	"github.com/qbeast-ingest/qbeast-ingest/internal/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/usage"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

var encoders = sync.Pool{New: func() any { return new(datafile.Encoder) }}

// draft is a commit in the making: files that are written, but that no reader sees yet.
type draft struct {
	table *Table
	// base is the state that the files were made for.
	base   *State
	schema *schema.Schema
	index  *indexer.Writer
	// statsColumns are those that get min/max statistics.
	statsColumns []*schema.Node

	// mu guards the next two while files are being written.
	mu      sync.Mutex
	adds    []*txn.Add
	written Totals
	// indexed is set once the index has been given rows, and so has applied the user's settings.
	indexed bool
}

// newDraft starts a commit of rows of s to the newest revision. Only a draft that will index needs the tree.
func (t *Table) newDraft(ctx context.Context, s *schema.Schema, willIndex bool) (d *draft, err error) {
	err = t.withTurn(ctx, func() error {
		d = t.emptyDraft(s)
		var tree *indexer.Tree
		if willIndex {
			tree = t.view.tree(d.base.Index.Newest)
		}
		d.index, err = d.base.Index.Append(t.Location(), s, tree, t.changes)
		return usage.Wrap(err)
	})
	return d, err
}

func (t *Table) emptyDraft(s *schema.Schema) *draft {
	d := &draft{table: t, base: t.State(), schema: s}
	d.statsColumns = statsColumns(s, t.log.Snapshot().Property)
	return d
}

// stage writes batch as one unindexed file.
func (d *draft) stage(ctx context.Context, batch *column.Batch) error {
	if batch.Rows() == 0 {
		return nil
	}
	return d.write(ctx, batch, indexer.File{Runs: [][]uint32{column.Sequence(batch.Rows())}})
}

// indexBatch writes batch as indexed files.
func (d *draft) indexBatch(ctx context.Context, batch *column.Batch) error {
	d.indexed = d.indexed || batch.Rows() > 0
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0) + 1) // One more, to use the time spent waiting for the store.
	for _, file := range d.index.Index(batch) {
		group.Go(func() error { return d.write(ctx, batch, file) })
	}
	return group.Wait()
}

func (d *draft) write(ctx context.Context, batch *column.Batch, file indexer.File) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	encoder, _ := encoders.Get().(*datafile.Encoder)
	defer encoders.Put(encoder)
	encoded, err := encoder.Encode(batch, file.Runs)
	if err != nil {
		return err
	}
	add := &txn.Add{
		Path: uuid.NewString() + ".parquet", Size: int64(len(encoded.Data)), ModificationTime: time.Now().UnixMilli(),
		Stats: encoded.Stats(d.statsColumns), Tags: file.Tags(),
	}
	if file.Revision == indexer.Staging {
		add.Path = "staged-" + add.Path
	}
	d.mu.Lock()
	d.adds = append(d.adds, add)
	d.written.count(&File{Add: add, Rows: int64(encoded.Rows)}, 1)
	d.mu.Unlock()
	return d.table.store.Put(ctx, add.Path, encoded.Data)
}

// discard deletes the files of a draft that is certain never to be committed.
// What it cannot delete in a moment does no harm but take space.
func (d *draft) discard(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	for _, add := range d.adds {
		if d.table.store.Delete(ctx, add.Path) != nil {
			return
		}
	}
}
