// Package deadletter keeps the records that do not fit a table, exactly once,
// in a Delta table of their own.
//
// Two tables cannot share a commit, so a flush hands its letters over:
//
//  1. It uploads them as a file named by a random number.
//  2. The main commit records that number beside the offsets that the letters account for.
//  3. The file is published to the dead-letter table, under the same txn.
//
// A crash before step 2 leaves a file that nobody reads. After it, whoever sees
// the two tables differ does step 3, and the txn lets only one of them succeed.
// No main commit replaces a number before the dead-letter table has it.
package deadletter

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/filter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/datafile"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// Table is the dead letters of a main table. It is created with its first letter.
type Table struct {
	*table.Table
	main   *table.Table
	logger *slog.Logger
}

// Open returns main's dead-letter table, which is kept in s.
func Open(ctx context.Context, s store.Store, main *table.Table, batchSize int64, logger *slog.Logger) (*Table, error) {
	t, err := table.Open(ctx, s, table.Options{
		Schema: letterSchema, Index: qbeast.Settings{Columns: qbeast.Columns{{Name: "rejected_at"}, {Name: "offset"}}},
		BatchSize: batchSize, Logger: logger,
	})
	if err == nil && !t.Schema().Equal(letterSchema) {
		err = fmt.Errorf("%s does not have the columns of a dead-letter table", s.Location())
	}
	if err != nil {
		return nil, fmt.Errorf("dead letters: %w", err)
	}
	return &Table{t, main, logger}, nil
}

// IsTable reports whether t holds dead letters. A command may be given such a table, which has none of its own.
func IsTable(t *table.Table) bool { return t.Schema() != nil && t.Schema().Equal(letterSchema) }

func fileName(number int64) string { return fmt.Sprintf("dead-%d.parquet", number) }

// Commit hands over letters around commit, which must add the advances that it is given to the main table's.
func (t *Table) Commit(ctx context.Context, app offsets.App, letters *Batch, commit func(table.Advances) error) error {
	if letters.rows.Rows() == 0 {
		return commit(table.Fixed())
	}
	file, err := new(datafile.Encoder).Encode(letters.rows, [][]uint32{column.Sequence(letters.rows.Rows())})
	if err != nil {
		return err
	}
	name, upload := fileName(letters.number), t.main.State().NewUpload()
	if err := t.Store().Put(ctx, name, file.Data); err != nil {
		return err
	}
	err = commit(func(stored txn.AppVersions) (advances []txn.Advance, _ error) {
		if upload.MayBeVacuumed(stored) {
			return nil, fmt.Errorf("%w: a vacuum may have taken this batch's dead letters", txn.ErrFenced)
		}
		for _, p := range slices.SortedFunc(maps.Keys(letters.partitions), offsets.Compare) {
			// Starting from the published number fences this commit if that is not the stored one.
			advance := txn.Advance{AppID: app.Dead(p), From: t.State().Apps.Of(app.Dead(p)), To: letters.number}
			if stored.Of(advance.AppID) == txn.None {
				advance.From = txn.None
			}
			advances = append(advances, advance)
		}
		return advances, nil
	})
	if err != nil {
		if !errors.Is(err, txn.ErrUndecided) && ctx.Err() == nil {
			_ = t.Store().Delete(ctx, name) // If it stays, nobody reads it.
		}
		return err
	}
	return t.publish(ctx, map[int64]fileSize{letters.number: {int64(len(file.Data)), int64(file.Rows)}})
}

type fileSize struct{ bytes, rows int64 }

// Publish finishes every hand-over that the main table records.
func (t *Table) Publish(ctx context.Context) error { return t.publish(ctx, nil) }

// publish does only the files that known describes, unless that is nil.
func (t *Table) publish(ctx context.Context, known map[int64]fileSize) error {
	for {
		pending, err := t.Unpublished(ctx)
		if err != nil {
			return err
		}
		var raced bool
		for _, number := range slices.Sorted(maps.Keys(pending)) {
			size, ok := known[number]
			if !ok && known != nil {
				continue
			}
			if err := t.publishFile(ctx, number, size, pending[number]); errors.Is(err, txn.ErrFenced) {
				raced = true
			} else if err != nil {
				return fmt.Errorf("dead letters: %w", err)
			}
		}
		if !raced {
			return nil
		}
	}
}

// Unpublished returns the advances that the dead-letter table lacks, by the number of their file.
func (t *Table) Unpublished(ctx context.Context) (map[int64][]txn.Advance, error) {
	if IsTable(t.main) {
		return nil, nil
	}
	// Read the other way round, an old number of the main table's would look new.
	published, err := t.Refresh(ctx)
	if err != nil {
		return nil, err
	}
	recorded, err := t.main.Refresh(ctx)
	pending := map[int64][]txn.Advance{}
	for _, appID := range slices.Sorted(maps.Keys(recorded.Apps)) {
		if number, from := recorded.Apps[appID], published.Apps.Of(appID); number != from && offsets.IsDead(appID) {
			pending[number] = append(pending[number], txn.Advance{AppID: appID, From: from, To: number})
		}
	}
	return pending, err
}

func (t *Table) publishFile(ctx context.Context, number int64, size fileSize, advances []txn.Advance) (err error) {
	name := fileName(number)
	if size.rows == 0 {
		size, err = t.measure(ctx, name)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		// If another replica has published it and a vacuum taken it since, this is fenced.
		if _, err = t.Record(ctx, "STREAMING UPDATE", table.Fixed(advances...)); err == nil {
			t.logger.Error("a file of dead letters has been deleted, so they are lost; going on without them", "table", t.Location(), "file", name)
		}
	case err == nil:
		_, err = t.AppendFile(ctx, name, size.bytes, size.rows, table.Fixed(advances...))
	}
	return err
}

func (t *Table) measure(ctx context.Context, name string) (fileSize, error) {
	data, err := t.Store().Get(ctx, name)
	if err != nil {
		return fileSize{}, err
	}
	reader, err := datafile.Open(bytes.NewReader(data), int64(len(data)), letterSchema)
	if err != nil {
		return fileSize{}, fmt.Errorf("%s: %w", name, err)
	}
	return fileSize{int64(len(data)), reader.Rows()}, nil
}

// Vacuum is [table.Table.Vacuum], sparing the files that only the main table names yet.
func (t *Table) Vacuum(ctx context.Context, v table.Vacuum) (table.Totals, error) {
	return t.Table.Vacuum(ctx, t.sponsored(v))
}

// Purge erases every old copy of letters that have been replayed or have expired. It finds no row in a letter's value.
func (t *Table) Purge(ctx context.Context, v table.Vacuum) (table.Purged, error) {
	if !v.DryRun { // A replay that was killed leaves its letters behind.
		if err := t.Settle(ctx); err != nil {
			return table.Purged{}, err
		}
	}
	return t.Table.Purge(ctx, filter.All, t.sponsored(v))
}

func (t *Table) sponsored(v table.Vacuum) table.Vacuum {
	v.Sponsor = t.main
	v.Sponsored = func(stored txn.AppVersions) (names []string) {
		for appID, number := range stored {
			if offsets.IsDead(appID) && t.State().Apps.Of(appID) != number {
				names = append(names, fileName(number))
			}
		}
		return names
	}
	return v
}

// Retention returns the rule that expires letters of that age, or none for 0.
func Retention(maxAge time.Duration) table.Retention {
	return table.Retention{Column: "rejected_at", MaxAge: maxAge}
}

// Letters yields the letters in some of the table's files.
func (t *Table) Letters(ctx context.Context, files ...*table.File) iter.Seq2[Letter, error] {
	return t.read(ctx, letterSchema, files)
}

// withoutPayload is the columns that identify a letter and say why it is one.
var withoutPayload = letterSchema.Select(func(n *schema.Node) bool { return !slices.Contains([]string{"key", "headers", "value"}, n.Name) })

func (t *Table) read(ctx context.Context, columns *schema.Schema, files []*table.File) iter.Seq2[Letter, error] {
	return func(yield func(Letter, error) bool) {
		rows := column.NewBatch(letterSchema)
		for _, f := range files {
			for part, err := range t.Read(ctx, f, columns) {
				if rows.Truncate(0); err == nil {
					err = rows.Append(part)
				}
				if err != nil {
					yield(Letter{}, fmt.Errorf("dead letters: %w", err))
					return
				}
				for row := range rows.Rows() {
					if !yield(letterAt(rows, row), nil) {
						return
					}
				}
			}
		}
	}
}
