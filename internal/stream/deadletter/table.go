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
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/deletion"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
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
				rows.Truncate(0)
				if err == nil {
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
