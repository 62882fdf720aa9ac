package table

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/datafile"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

var streamingUpdate = txn.Transaction{Operation: "STREAMING UPDATE", Parameters: map[string]string{"outputMode": "Append"}}

// Append commits rows together with the advances that account for them, and
// any columns that they add. The rows are staged unless direct is set. The first append creates the table.
func (t *Table) Append(ctx context.Context, rows *column.Batch, direct bool, advances Advances) (Commit, error) {
	direct = direct && !t.AwaitsRows(int64(rows.Rows()))
	return t.apply(ctx, change{
		transaction: streamingUpdate,
		advances:    advances,
		yields:      pauseAppends,
		write: func(ctx context.Context) (*draft, error) {
			d, err := t.newAppend(ctx, rows.Schema, direct)
			switch {
			case err != nil:
				return nil, err
			case direct:
				d.index.Coverage = inBacklog(d.index.Coverage)
				return d, d.indexBatch(ctx, rows)
			default:
				return d, d.stage(ctx, rows)
			}
		},
	})
}

// AwaitsRows reports whether auto-indexing would want more rows than these to choose from.
func (t *Table) AwaitsRows(rows int64) bool {
	return rows < qbeast.RowsToChoose && t.State().Index.IsUndecided(t.options.Index)
}

// AppendFile stages a data file that is already in the store. It is kept whatever the outcome.
func (t *Table) AppendFile(ctx context.Context, name string, size, rows int64, advances Advances) (Commit, error) {
	return t.apply(ctx, change{
		transaction: streamingUpdate,
		advances:    advances,
		write: func(ctx context.Context) (*draft, error) {
			d, err := t.newAppend(ctx, t.Schema(), false)
			d.add(&txn.Add{Path: name, Size: size, ModificationTime: time.Now().UnixMilli(), Stats: fmt.Sprintf(`{"numRecords":%d}`, rows)}, rows)
			return d, err
		},
	})
}

// Record commits advances alone, to a table that exists.
func (t *Table) Record(ctx context.Context, operation string, advances Advances) (Commit, error) {
	for {
		commit, err := t.apply(ctx, change{
			transaction: txn.Transaction{Operation: operation, Rearranges: true},
			advances:    advances,
			write:       func(ctx context.Context) (*draft, error) { return t.newAppend(ctx, t.Schema(), false) },
		})
		if !errors.Is(err, ErrSchemaChanged) {
			return commit, err
		}
	}
}

// Load is any number of rows, to be written in one commit.
type Load struct {
	Schema *schema.Schema
	// Rows may be read more than once.
	Rows iter.Seq2[*column.Batch, error]
	// StagingSize is the Parquet bytes below which the rows are staged.
	StagingSize int64
	Advances    Advances

	// Replaces are files that the rows take the place of.
	Replaces []*File
	// Overwrite makes them take the place of all files. Schema and the index settings then replace the table's too.
	Overwrite bool
}

// Load commits rows in bounded memory.
func (t *Table) Load(ctx context.Context, l Load) (Commit, error) {
	mode := "Append"
	if l.Overwrite || len(l.Replaces) > 0 {
		mode = "Overwrite"
	}
	return t.apply(ctx, change{
		transaction: txn.Transaction{Operation: "WRITE", Parameters: map[string]string{"mode": mode}},
		advances:    l.Advances,
		replaces:    l.Replaces,
		yields:      pauseAppends,
		write: func(ctx context.Context) (d *draft, err error) {
			if l.Overwrite {
				d, err = t.newOverwrite(ctx, l.Schema)
			} else {
				d, err = t.newAppend(ctx, l.Schema, true, l.Replaces...)
			}
			if err != nil {
				return nil, err
			}
			rest, err := d.collect(ctx, func(*schema.Schema) batches { return l.Rows })
			if err != nil {
				return d, err
			}
			if len(d.adds) == 0 && datafile.EstimateSize(rest) < l.StagingSize {
				return d, d.stage(ctx, rest)
			}
			return d, d.indexBatch(ctx, rest)
		},
	})
}

func (t *Table) newOverwrite(ctx context.Context, s *schema.Schema) (*draft, error) {
	d, err := t.newDraft(ctx, s, func(index *qbeast.Index) (*qbeast.Writer, error) {
		return index.Restart(t.options.Index).Append(t.Location(), s, nil, t.options.Index)
	})
	d.overwrites = true
	return d, err
}
