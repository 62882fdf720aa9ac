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
	"maps"
	"slices"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/datafile"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/deletion"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// Table is the dead letters of a main table. It is created with its first letter.
type Table struct {
	*table.Table
	Main *table.Table
}

// Open returns main's dead-letter table, which is kept in s.
func Open(ctx context.Context, s store.Store, main *table.Table, batchSize int64) (*Table, error) {
	t, err := table.Open(ctx, s, table.Options{
		Schema: letterSchema, Index: qbeast.Settings{Columns: qbeast.Columns{{Name: "rejected_at"}, {Name: "offset"}}},
		BatchSize: batchSize, Logger: main.Logger(),
	})
	if err == nil && !t.Schema().Equal(letterSchema) {
		err = fmt.Errorf("%s does not have the columns of a dead-letter table", s.Location())
	}
	if err != nil {
		return nil, fmt.Errorf("dead letters: %w", err)
	}
	return &Table{t, main}, nil
}

// IsTable reports whether t holds dead letters. A command may be given such a table, which has none of its own.
func IsTable(t *table.Table) bool { return t.Schema() != nil && t.Schema().Equal(letterSchema) }

func fileName(number int64) string { return fmt.Sprintf("dead-%d.parquet", number) }

// Upload is a file of letters that neither table names yet. As a [change.Advancer], it has the main commit name it.
type Upload struct {
	to      *Table
	app     offsets.App
	letters *Batch
	size    fileSize
	upload  table.Upload
}

// Upload is the first step of a hand-over. Without letters, it and the other steps do nothing.
func (t *Table) Upload(ctx context.Context, app offsets.App, letters *Batch) (*Upload, error) {
	u := &Upload{to: t, app: app, letters: letters, upload: t.Main.Snapshot().NewUpload()}
	if letters.rows.Rows() == 0 {
		return u, nil
	}
	file, err := new(datafile.Encoder).Encode(letters.rows, [][]uint32{column.Sequence(letters.rows.Rows())})
	if err != nil {
		return nil, err
	}
	u.size = fileSize{int64(len(file.Data)), int64(file.Rows)}
	return u, t.Store().Put(ctx, fileName(letters.number), file.Data)
}

// Advances implements [change.Advancer].
func (u *Upload) Advances(stored txn.AppVersions) (advances []txn.Advance, _ error) {
	if u.size.rows > 0 && u.upload.MayBeVacuumed(stored) {
		return nil, fmt.Errorf("%w: a vacuum may have taken this batch's dead letters", txn.ErrFenced)
	}
	for _, p := range slices.SortedFunc(maps.Keys(u.letters.partitions), offsets.Compare) {
		// Starting from the published number fences this commit if that is not the stored one.
		advance := txn.Advance{AppID: u.app.Dead(p), From: u.to.Snapshot().Apps.Of(u.app.Dead(p)), To: u.letters.number}
		if stored.Of(advance.AppID) == txn.None {
			advance.From = txn.None
		}
		advances = append(advances, advance)
	}
	return advances, nil
}

// Finish publishes the file if the main commit was made, and otherwise returns how that ended.
func (u *Upload) Finish(ctx context.Context, mainCommit error) error {
	switch {
	case u.size.rows == 0:
	case mainCommit == nil:
		return u.to.publish(ctx, map[int64]fileSize{u.letters.number: u.size})
	case !errors.Is(mainCommit, txn.ErrUndecided) && ctx.Err() == nil:
		_ = u.to.Store().Delete(ctx, fileName(u.letters.number)) // If it stays, nobody reads it.
	}
	return mainCommit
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
	if IsTable(t.Main) {
		return nil, nil
	}
	// Read the other way round, an old number of the main table's would look new.
	published, err := t.Refresh(ctx)
	if err != nil {
		return nil, err
	}
	recorded, err := t.Main.Refresh(ctx)
	pending := map[int64][]txn.Advance{}
	for _, appID := range slices.Sorted(maps.Keys(recorded.Apps)) {
		if number, from := recorded.Apps[appID], published.Apps.Of(appID); number != from && offsets.IsDead(appID) {
			pending[number] = append(pending[number], txn.Advance{AppID: appID, From: from, To: number})
		}
	}
	return pending, err
}

func (t *Table) publishFile(ctx context.Context, number int64, size fileSize, advances []txn.Advance) (err error) {
	name, progress := fileName(number), change.Progress{change.Fixed(advances)}
	if size.rows == 0 {
		size, err = t.measure(ctx, name)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		// If another replica has published it and a vacuum taken it since, this is fenced.
		_, err = t.Commit(ctx, change.Amend{Operation: "STREAMING UPDATE", Progress: progress})
		if err == nil {
			t.Logger().Error("a file of dead letters has been deleted, so they are lost; going on without them", "table", t.Location(), "file", name)
		}
	case err == nil:
		_, err = t.Commit(ctx, change.AddFile{Name: name, Size: size.bytes, Rows: size.rows, Progress: progress})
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

// UnpublishedFiles lists the files that only the main table names, as far as is known.
func (t *Table) UnpublishedFiles(ctx context.Context) (names []string, _ error) {
	main, err := t.Main.Refresh(ctx)
	for appID, number := range main.Apps {
		if offsets.IsDead(appID) && t.Snapshot().Apps.Of(appID) != number {
			names = append(names, fileName(number))
		}
	}
	return names, err
}

// Retention returns the rule that expires letters of that age, or none for 0.
func Retention(maxAge time.Duration) deletion.Retention {
	return deletion.Retention{Column: "rejected_at", MaxAge: maxAge}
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
