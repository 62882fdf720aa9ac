// Package preview makes rows of a few records as the daemon would, and writes nothing.
package preview

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/job/inputfile"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/keyed"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/buffer"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
)

// Job is one preview.
type Job struct {
	Layout record.Layout
	// Schema is the table's, or nil.
	Schema *schema.Schema
	Memory int64
}

// Records returns what the daemon would commit of them: all, or with More set as many as fit in memory.
func (j Job) Records(ctx context.Context, records []*kgo.Record) (*buffer.Batch, error) {
	if len(records) == 0 {
		return nil, errors.New("there is no record with a value to preview")
	}
	b, err := buffer.New(buffer.Options{Layout: j.Layout, Memory: j.Memory}, j.Schema)
	if err != nil {
		return nil, err
	}
	for _, r := range records {
		if err := j.Layout.Prepare(ctx, r); err != nil {
			return nil, err
		}
	}
	if err := b.Add(offsets.Partition{}, records, 0); err != nil {
		return nil, err
	}
	batch, err := b.Seal(j.Schema)
	if batch == nil && err == nil {
		return nil, errors.New("the records are all heartbeats or other notices, which give no rows and make no table")
	}
	return batch, err
}

// File is [Job.Records] for a file's first records. Those of JSON are numbered from 1 by their
// offsets. CSV and Parquet are read as load reads them, so their first misfit is an error.
func (j Job) File(ctx context.Context, file *inputfile.Files, limit int) (*buffer.Batch, error) {
	j.Layout = j.Layout.WithoutRecordKeys()
	values, isJSON, err := file.FirstJSON(limit)
	if err != nil {
		return nil, err
	}
	if isJSON {
		records := make([]*kgo.Record, len(values))
		for i, value := range values {
			records[i] = &kgo.Record{Offset: int64(i + 1), Value: value}
		}
		return j.Records(ctx, records)
	}
	loader, err := j.Layout.NewLoader(j.Schema, file.Schema)
	if err != nil {
		return nil, err
	}
	first := column.NewBatch(loader.Source)
	for part, err := range file.Batches(loader.Source, nil) {
		if err == nil {
			part.Truncate(min(part.Rows(), limit-first.Rows()))
			err = first.Append(part)
		}
		if err != nil {
			return nil, err
		}
		if first.Rows() == limit {
			break
		}
	}
	batch := &buffer.Batch{Rows: column.NewBatch(loader.Schema), Warnings: loader.Warnings(file.Records(loader.Source))}
	if loader.Changes != nil {
		batch.Changes = &keyed.Changes{Key: loader.Changes.Key}
	}
	for part, err := range loader.Shape(func(yield func(*column.Batch, error) bool) { yield(first, nil) }) {
		if err == nil && batch.Changes != nil {
			batch.Changes.List = append(batch.Changes.List, loader.Changes.List...)
		}
		if err == nil {
			err = batch.Rows.Append(part)
		}
		if err != nil {
			return nil, err
		}
	}
	batch.Counts = loader.Counts
	return batch, nil
}
