package table

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/qbeast-ingest/qbeast-ingest/internal/chance"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/keyed"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/columnmapping"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/fieldid"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/partition"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// packingTag is shared by the files that were indexed together. Each of them is sound alone.
const packingTag = "qbeast.ingest.packing"

// Draft is a commit in the making: files that are written, but that no reader sees yet.
// A change first says where its rows go, with one of the methods whose names start with To.
type Draft struct {
	Table *Table
	// Base is the snapshot that the files are made for.
	Base    *Snapshot
	Started time.Time
	// Schema is changed only through [Draft.SetSchema].
	Schema *schema.Schema
	Index  *qbeast.Writer
	// Properties say which columns get statistics. They start as those of Base.
	Properties map[string]string
	// Packing, if set, is that of every batch. Otherwise each has its own.
	Packing string
	// StartsAfresh means that no row of Base stays, in any form.
	StartsAfresh bool
	// CopiesRows means that the rows are the table's own, so they need not be held to its constraints.
	CopiesRows bool
	// CheckViable, if set, can end the draft before each upload of indexed files. It is given a fresh snapshot.
	CheckViable func(*Snapshot) error
	// OnWrite, if set, hears of each file, one at a time.
	OnWrite func(*File)
	// Key, if set, is what a new table is indexed on when no columns are given.
	Key keyed.Key
	// Sources are the files whose rows the draft has taken over, with the deletion vectors that it has heeded.
	Sources []*File
	// CatchUps counts the calls of [Patient.CatchUp].
	CatchUps int

	hidden     hidden
	upload     Upload
	partitions *partition.Scheme
	// mapping is the one that Schema was fitted to. takesIDs is set if that gave it IDs which the table has not used.
	mapping  columnmapping.Mapping
	takesIDs bool
	// numbered is Schema with fieldIDs. Both are nil unless the files are written for Iceberg too.
	numbered *schema.Schema
	fieldIDs fieldid.Set
	// batchSize is 0 unless memory was borrowed.
	batchSize int64
	giveBack  func()
	// mu guards the rest while files are being written.
	mu    sync.Mutex
	files []*File
	// uploads are the objects that only this draft knows of.
	uploads []string
}

func (t *Table) newDraft() *Draft {
	base := t.Snapshot()
	return &Draft{Table: t, Base: base, Started: time.Now(), Properties: base.Properties(), upload: base.NewUpload()}
}

// ToStaging prepares for rows of s that will not be indexed.
func (d *Draft) ToStaging(s *schema.Schema) error { return d.toNewest(s, nil) }

// ToNewestRevision prepares for rows of s that take the place of the leaving files. They may outgrow the revision.
func (d *Draft) ToNewestRevision(s *schema.Schema, leaving []*File) error {
	err := cmp.Or(d.Base.CheckCurrent(leaving), d.toNewest(s, d.Table.trees.of(d.Base, d.Base.Index.Newest)))
	if err == nil {
		d.Index.Coverage = d.Base.Coverage(leaving)
	}
	return err
}

func (d *Draft) toNewest(s *schema.Schema, tree *qbeast.Tree) error {
	if err := d.Base.CheckFits(s); err != nil {
		return err
	}
	if _, err := d.Base.Index.Changes(d.Base.pending.index); err != nil { // Another writer may have created the table.
		return fault.Usage(err)
	}
	return d.to(s, d.Base.Index, tree, d.Base.pending.index)
}

// ToRevision prepares for the rows of the leaving files to go back into their own revision.
func (d *Draft) ToRevision(id int64, leaving []*File) (err error) {
	revision := d.Base.Index.Revisions[id]
	if revision == nil {
		return fmt.Errorf("%w: revision %d is gone", txn.ErrConflict, id)
	}
	if err := d.SetSchema(d.Base.Schema); err != nil {
		return err
	}
	d.Index, err = d.Base.Index.Rewrite(d.Schema, revision, d.Table.trees.of(d.Base, id))
	if err == nil {
		d.Index.Coverage = d.Base.Coverage(leaving)
		d.sizeFiles(qbeast.Settings{})
	}
	return fault.Usage(err)
}

// sizeFiles lets files grow with the table, unless a cube size says how large they are, or partitions already cut them up.
func (d *Draft) sizeFiles(changes qbeast.Settings) {
	if changes.CubeSize == 0 && d.Table.options.Index.CubeSize == 0 && !d.isPartitioned() {
		d.Index.GrowFilesWith(d.Base.Indexed.Rows + d.Base.Staged.Rows)
	}
}

// ToNewIndex prepares for rows of s that fill an index without revisions, after changes to its settings.
func (d *Draft) ToNewIndex(s *schema.Schema, index *qbeast.Index, changes qbeast.Settings) error {
	return d.to(s, index, nil, changes)
}

func (d *Draft) to(s *schema.Schema, index *qbeast.Index, tree *qbeast.Tree, changes qbeast.Settings) (err error) {
	if err := d.SetSchema(s); err != nil {
		return err
	}
	if d.Key.IsSet() && index.LacksColumns(changes) {
		changes = changes.OnKey(d.Key.Columns, d.partitions.Stored)
	}
	d.Index, err = index.Append(d.Table.Location(), d.Schema, tree, changes)
	if err != nil {
		return fault.Usage(err)
	}
	d.sizeFiles(changes)
	indexed, _ := d.Index.Choice()
	return checkNotIndexed(d.partitions.Names, indexed)
}

// Written counts the draft's files.
func (d *Draft) Written() Totals { return TotalsOf(d.files...) }

// Files returns those of the draft, oldest first.
func (d *Draft) Files() []*File { return slices.SortedFunc(slices.Values(d.files), ByAge) }

// IsIndexed reports whether the draft has an indexed file.
func (d *Draft) IsIndexed() bool { return slices.ContainsFunc(d.files, (*File).IsIndexed) }

// Stage writes batch to the staging area, as one file for each partition.
func (d *Draft) Stage(ctx context.Context, batch *column.Batch) error {
	var files []qbeast.File
	for _, rows := range d.partitions.Split(batch) {
		files = append(files, qbeast.File{Runs: [][]uint32{rows}})
	}
	return d.writeAll(ctx, batch, files, "")
}

// IndexBatch writes batch as indexed files.
func (d *Draft) IndexBatch(ctx context.Context, batch *column.Batch) error {
	return d.indexBatch(ctx, batch, cmp.Or(d.Packing, NewPacking()))
}

func (d *Draft) indexBatch(ctx context.Context, batch *column.Batch, packing string) error {
	var partitions [][]uint32
	if d.isPartitioned() {
		partitions = d.partitions.Split(batch)
	}
	files, err := d.Index.IndexApart(d.stored(batch), partitions)
	if err != nil {
		return fault.Usage(err)
	}
	return d.writeIndexed(ctx, batch, files, packing)
}

func (d *Draft) isPartitioned() bool { return len(d.partitions.Names) > 0 }

func (d *Draft) writeIndexed(ctx context.Context, batch *column.Batch, files []qbeast.File, packing string) error {
	if d.CheckViable != nil && len(files) > 0 {
		now, err := d.Table.Refresh(ctx)
		if err := cmp.Or(err, d.CheckViable(now)); err != nil {
			return err
		}
	}
	return d.writeAll(ctx, batch, files, packing)
}

// InParallel does work that takes both the processors and the store, for each item.
func InParallel[T any](ctx context.Context, items []T, do func(context.Context, int, T) error) error {
	return atOnce(ctx, runtime.GOMAXPROCS(0)+1, items, do) // One more, to use the time spent waiting for the store.
}

func atOnce[T any](ctx context.Context, limit int, items []T, do func(context.Context, int, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(limit)
	for i, item := range items {
		group.Go(func() error { return do(ctx, i, item) })
	}
	return group.Wait()
}

// NewPacking returns a name for files that are indexed together.
func NewPacking() string { return strconv.FormatInt(chance.ID(), 36) }

// Put stores an object that the commit will name. It is deleted again if the commit is not made.
func (d *Draft) Put(ctx context.Context, name string, data []byte) error {
	d.mu.Lock()
	d.uploads = append(d.uploads, name)
	d.mu.Unlock()
	return d.Table.store.Put(ctx, name, data)
}

// Add puts a file that is already in the store into the draft. It is kept whatever the outcome.
func (d *Draft) Add(f *File) {
	d.files = append(d.files, f)
	if d.OnWrite != nil {
		d.OnWrite(f)
	}
}

// discard deletes the files of a draft that is certain never to be committed.
// What it cannot delete in a moment does no harm but take space.
func (d *Draft) discard(ctx context.Context) {
	for _, name := range slices.Sorted(slices.Values(d.uploads)) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		err := d.Table.store.Delete(ctx, name)
		cancel()
		if err != nil {
			return
		}
	}
}
