package table

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"strconv"
	"sync"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/qbeast-ingest/qbeast-ingest/internal/chance"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/datafile"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// packingTag is shared by the files that were indexed together. Each of them is sound alone.
const packingTag = "qbeast.ingest.packing"

// stagedPrefix starts the name of each staged file that we write.
const stagedPrefix = "staged-"

var encoders = sync.Pool{New: func() any { return new(datafile.Encoder) }}

// draft is a commit in the making: files that are written, but that no reader sees yet.
type draft struct {
	table *Table
	// base is the state that the files were made for.
	base   *State
	upload Upload
	schema *schema.Schema
	index  *qbeast.Writer
	// properties are base's, with those that the user has asked for.
	properties map[string]string
	// packing, if set, is the tag of every batch. Otherwise each has its own.
	packing string
	// overwrites means that the draft replaces all files and revisions, and the schema.
	overwrites bool
	// rebuild is set if it does so with the table's own rows.
	rebuild *rebuild
	// sources are the files that a rewrite takes its rows from. It ends if one is removed, or if yields holds.
	sources []*File
	yields  pause
	onWrite func(*File)

	// mu guards the rest while files are being written.
	mu      sync.Mutex
	adds    []*txn.Add
	written Totals
	// uploads are the objects that only this draft knows of.
	uploads []string
}

// newDraft starts a commit of rows of s. open makes its index writer, and has the turn.
func (t *Table) newDraft(ctx context.Context, s *schema.Schema, open func(*qbeast.Index) (*qbeast.Writer, error)) (*draft, error) {
	d := &draft{table: t, schema: s}
	return d, t.withTurn(ctx, func() (err error) {
		d.base = t.State()
		d.upload = d.base.NewUpload()
		d.properties = t.properties(d.base)
		d.index, err = open(d.base.Index)
		if errors.Is(err, txn.ErrConflict) || errors.Is(err, ErrSchemaChanged) {
			return err
		}
		return fault.Usage(err)
	})
}

// newAppend starts a commit to the newest revision, in place of the leaving
// files. Only one that will index needs a copy of its tree.
func (t *Table) newAppend(ctx context.Context, s *schema.Schema, willIndex bool, leaving ...*File) (*draft, error) {
	return t.newDraft(ctx, s, func(index *qbeast.Index) (*qbeast.Writer, error) {
		if err := cmp.Or(t.view.checkHas(leaving), t.State().CheckFits(s)); err != nil {
			return nil, err
		}
		var tree *qbeast.Tree
		if willIndex {
			tree = t.view.tree(index.Newest)
		}
		if _, err := index.Changes(t.changes); err != nil { // Another writer may have created the table.
			return nil, err
		}
		w, err := index.Append(t.Location(), s, tree, t.changes)
		if err == nil && willIndex {
			w.Coverage = t.view.coverage(leaving)
		}
		return w, err
	})
}

// stage writes batch as one unindexed file.
func (d *draft) stage(ctx context.Context, batch *column.Batch) error {
	if batch.Rows() == 0 {
		return nil
	}
	return d.write(ctx, batch, [][]uint32{column.Sequence(batch.Rows())}, nil)
}

// indexBatch writes batch as indexed files.
func (d *draft) indexBatch(ctx context.Context, batch *column.Batch) error {
	files, err := d.index.Index(batch)
	if err != nil {
		return fault.Usage(err)
	}
	return d.writeIndexed(ctx, batch, files, cmp.Or(d.packing, newPacking()))
}

func (d *draft) writeIndexed(ctx context.Context, batch *column.Batch, files []qbeast.File, packing string) error {
	if len(d.sources) > 0 && len(files) > 0 {
		if err := d.checkViable(ctx); err != nil {
			return err
		}
	}
	return inParallel(ctx, files, func(ctx context.Context, _ int, file qbeast.File) error {
		tags := file.AsTags()
		tags[packingTag] = packing
		return d.write(ctx, batch, file.Runs, tags)
	})
}

// checkViable ends a rewrite that has lost already, before it uploads rows that a purge may just have looked for.
func (d *draft) checkViable(ctx context.Context) error {
	t := d.table
	if state, err := t.Refresh(ctx); err != nil {
		return err
	} else if d.yields.holds(state) {
		return errPaused
	}
	return t.withTurn(ctx, func() error { return t.view.checkHas(d.sources) })
}

func inParallel[T any](ctx context.Context, items []T, do func(context.Context, int, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0) + 1) // One more, to use the time spent waiting for the store.
	for i, item := range items {
		group.Go(func() error { return do(ctx, i, item) })
	}
	return group.Wait()
}

func newPacking() string { return strconv.FormatInt(chance.ID(), 36) }

func (d *draft) write(ctx context.Context, batch *column.Batch, runs [][]uint32, tags map[string]string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	encoder, _ := encoders.Get().(*datafile.Encoder)
	defer encoders.Put(encoder)
	encoded, err := encoder.Encode(batch, runs)
	if err != nil {
		return err
	}
	add := &txn.Add{
		Path: uuid.NewString() + ".parquet", Size: int64(len(encoded.Data)), ModificationTime: time.Now().UnixMilli(),
		Stats: encoded.Stats(d.statsColumns()), Tags: tags,
	}
	if tags == nil {
		add.Path = stagedPrefix + add.Path
	}
	d.mu.Lock()
	d.add(add, int64(encoded.Rows))
	d.uploads = append(d.uploads, add.Path)
	d.mu.Unlock()
	return d.table.store.Put(ctx, add.Path, encoded.Data)
}

func (d *draft) add(add *txn.Add, rows int64) {
	f := &File{Add: add, Rows: rows}
	d.adds = append(d.adds, add)
	if d.written.count(f, 1); d.onWrite != nil {
		d.onWrite(f)
	}
}

// discard deletes the files of a draft that is certain never to be committed.
// What it cannot delete in a moment does no harm but take space.
func (d *draft) discard(ctx context.Context) {
	for _, name := range d.uploads {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		err := d.table.store.Delete(ctx, name)
		if cancel(); err != nil {
			return
		}
	}
}
