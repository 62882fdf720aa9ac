package table

import (
	"context"
	"maps"
	"net/url"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/datafile"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/partition"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

const (
	// stagedPrefix starts the name of each staged file that we write.
	stagedPrefix = "staged-"
	// bundleChunks bounds a bundle's files times their columns, each of which has a description in memory.
	bundleChunks = 2048
	// uploadsAtOnce is for a bundle's files, which are already encoded, and so wait only for the store.
	uploadsAtOnce = 16
)

var encoders = sync.Pool{New: func() any { return new(datafile.Encoder) }}

// bundle is files of one partition that are encoded together.
type bundle struct {
	values partition.Values
	files  []qbeast.File
	// ids are drawn in order, so that a seeded run gives each file the same name every time.
	ids []uuid.UUID
}

func (d *Draft) bundles(batch *column.Batch, files []qbeast.File) (all []*bundle, _ error) {
	var last *bundle
	for _, f := range files {
		values, err := d.partitions.Values(batch, int(f.Runs[0][0]))
		if err != nil {
			return nil, fault.Permanent(err)
		}
		if last == nil || !maps.Equal(values, last.values) || len(last.files)*len(batch.Columns) >= bundleChunks {
			last = &bundle{values: values}
			all = append(all, last)
		}
		last.files, last.ids = append(last.files, f), append(last.ids, uuid.New())
	}
	return all, nil
}

func (d *Draft) writeAll(ctx context.Context, batch *column.Batch, files []qbeast.File, packing string) error {
	if err := d.checkRows(batch); err != nil || len(files) == 0 {
		return err
	}
	bundles, err := d.bundles(batch, files)
	if err != nil {
		return err
	}
	shortcuts, err := datafile.FindShortcuts(d.stored(batch), files[0].Runs[0])
	if err != nil {
		return err
	}
	return InParallel(ctx, bundles, func(ctx context.Context, _ int, b *bundle) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		runs := make([][][]uint32, len(b.files))
		for i, f := range b.files {
			runs[i] = f.Runs
		}
		bodies, err := datafile.EncodeBodies(d.inFile(batch, b.values), runs, shortcuts)
		if err != nil {
			return err
		}
		return atOnce(ctx, uploadsAtOnce, bodies, func(ctx context.Context, i int, body datafile.Body) error {
			return d.write(ctx, body, b.files[i].Placement, b.values, b.ids[i], packing)
		})
	})
}

func (d *Draft) write(ctx context.Context, body datafile.Body, at qbeast.Placement, values partition.Values, id uuid.UUID, packing string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	encoder, _ := encoders.Get().(*datafile.Encoder)
	defer encoders.Put(encoder)
	encoded, err := encoder.Assemble(body)
	if err != nil {
		return err
	}
	add := &txn.Add{
		PartitionValues: txn.StringMap(values), Size: int64(len(encoded.Data)), ModificationTime: time.Now().UnixMilli(),
		Stats: encoded.Stats(d.statsColumns()), Tags: at.AsTags(),
	}
	name := id.String() + ".parquet"
	if at.Revision != qbeast.Staging {
		add.Tags[packingTag] = packing
	} else {
		name = stagedPrefix + name
	}
	name = d.partitions.Folder(values) + name
	add.Path = (&url.URL{Path: name}).EscapedPath()
	f := &File{File: txn.Pack(add), Revision: at.Revision, Rows: int64(encoded.Rows)}
	d.mu.Lock()
	d.Add(f)
	d.mu.Unlock()
	return d.Put(ctx, name, encoded.Data)
}
