// Package load appends the rows of files to a table, or overwrites it with them, in one commit.
package load

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/job/inputfile"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/staging"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// ErrLoadedBefore means that the table already has the job's version, or a higher one.
var ErrLoadedBefore = errors.New("loaded before")

// ErrNothingNew means that the table already has all the files of the job's folders and patterns.
var ErrNothingNew = errors.New("no file is new")

// errOvertaken means that another load has committed one of the job's files meanwhile.
var errOvertaken = errors.New("another load has added some of the files")

// Job is one load.
type Job struct {
	// Sources are as [inputfile.Open] takes them. Of a folder or a pattern, only the new files are appended.
	Sources []string
	Reading inputfile.Options
	// Schema is the one that the user declared, or nil.
	Schema *schema.Schema
	// Layout says how the files' records become rows.
	Layout record.Layout
	// Rules are the settings behind it, for a new table to store.
	Rules string
	// ColumnDoubt, if set, is the error for files that would add a column.
	ColumnDoubt error
	Staging     staging.Policy

	// Overwrite replaces all rows. OverwriteSchema replaces the schema too, and AllowEmpty lets it leave no rows.
	Overwrite, OverwriteSchema, AllowEmpty bool
	// The table remembers Version under AppID, unless that is empty.
	AppID   string
	Version int64

	// Progress is told how many of the files' bytes have been read, starting with 0.
	Progress func(done, total int64)
}

// Open opens the table to load into. An overwrite may bring other columns to index.
func (j *Job) Open(ctx context.Context, s store.Store, options table.Options) (*table.Table, error) {
	if !j.Overwrite {
		return table.Open(ctx, s, options)
	}
	t, err := table.OpenDelta(ctx, s, options)
	if err != nil {
		return nil, err
	}
	return t, t.RequireQbeast()
}

// Run commits all the rows or none, unless they have a key and exceed memory.
func (j *Job) Run(ctx context.Context, t *table.Table) (table.Commit, error) {
	if _, err := j.advances(t.Snapshot().Apps); err != nil {
		return table.Commit{}, err
	}
	reading := j.Reading
	reading.Decode.NoTimestampNTZ, reading.Table = !t.AllowsTimestampNTZ(), t.Location()
	files, err := inputfile.Open(ctx, j.Sources, reading)
	if err != nil {
		return table.Commit{}, err
	}
	defer files.Close()
	for {
		commit, err := j.load(ctx, t, files)
		if !errors.Is(err, errOvertaken) {
			return commit, err
		}
	}
}

func (j *Job) load(ctx context.Context, t *table.Table, files *inputfile.Files) (table.Commit, error) {
	before, err := j.skipLoaded(ctx, t, files)
	if err != nil {
		return table.Commit{}, err
	}
	loader, err := j.loaderFor(t, files)
	if err != nil {
		return table.Commit{}, err
	}
	if j.Reading.Note != nil {
		for _, warning := range loader.Warnings(files.Records(loader.Source)) {
			j.Reading.Note(warning)
		}
	}
	if err := store.Probe(ctx, t.Store()); err != nil {
		return table.Commit{}, err
	}
	size := files.Size()
	j.Progress(0, size)
	rows := loader.Shape(files.Batches(loader.Source, func(done int64) { j.Progress(done, size) }))
	if j.Overwrite && !j.AllowEmpty && t.Snapshot().Exists() {
		rows = requireRows(rows)
	}
	entry := newLedgerEntry(t.Store(), files.Origins(), before)
	load := change.Load{Schema: loader.Schema, Rows: rows, Rules: j.Rules, StagingSize: j.Staging.Size, Progress: change.Progress{change.AdvancerFunc(j.advances), entry}}
	if t.HasNewSettings() {
		load.StagingSize = 0 // Staging the rows would drop the settings.
	}
	switch {
	case loader.Changes != nil:
		return j.upsert(ctx, t, loader, load, entry)
	case j.Overwrite:
		return t.Commit(ctx, remembered{change.Overwrite{Load: load}, entry})
	default:
		return t.Commit(ctx, remembered{load, entry})
	}
}

// remembered is a load that writes its page of the ledger last, and again whenever another load has moved that.
type remembered struct {
	table.Patient
	entry *ledgerEntry
}

// CatchUp implements [table.Patient].
func (r remembered) CatchUp(ctx context.Context, d *table.Draft) error {
	if err := r.Patient.CatchUp(ctx, d); err != nil {
		return err
	}
	return r.entry.write(ctx, d.Table.Snapshot().Apps)
}

// Due returns the staged files that the daemon would now index because the staging area is full.
func (j *Job) Due(t *table.Table) []*table.File {
	bySize := j.Staging
	bySize.MaxAge = 0
	return slices.Concat(staging.Rounds(bySize, t.Snapshot().StagedFiles(), time.Now())...)
}

func (j *Job) advances(stored txn.AppVersions) ([]txn.Advance, error) {
	switch {
	case j.AppID == "":
		return nil, nil
	case stored.Of(j.AppID) >= j.Version:
		return nil, ErrLoadedBefore
	default:
		return []txn.Advance{{AppID: j.AppID, From: stored.Of(j.AppID), To: j.Version}}, nil
	}
}

func (j *Job) loaderFor(t *table.Table, files *inputfile.Files) (*record.Loader, error) {
	base := t.Schema()
	if j.OverwriteSchema {
		base = j.Schema
	}
	loader, err := j.Layout.For(t).NewLoader(base, files.Schema)
	if err == nil && j.Overwrite && !j.OverwriteSchema && t.Snapshot().Exists() && !loader.Schema.Equal(base) {
		return nil, errors.New("the files have columns that the table lacks, and an overwrite keeps the schema; add --overwrite-schema to replace it")
	}
	if err == nil && j.ColumnDoubt != nil && !j.OverwriteSchema && !loader.Schema.Equal(base) {
		return nil, j.ColumnDoubt
	}
	return loader, err
}

// requireRows ends batches with an error if there were none.
func requireRows(batches iter.Seq2[*column.Batch, error]) iter.Seq2[*column.Batch, error] {
	return func(yield func(*column.Batch, error) bool) {
		empty := true
		for batch, err := range batches {
			empty = false
			if !yield(batch, err) {
				return
			}
		}
		if empty {
			yield(nil, fault.Usagef("the files have no rows, so the overwrite would empty the table; add --allow-empty if that is meant"))
		}
	}
}
