package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/qbeast-ingest/qbeast-ingest/internal/column"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// IndexFiles replaces files with indexed ones in the newest revision. It
// fails with [txn.ErrConflict] if another writer gets to one of them first.
func (t *Table) IndexFiles(ctx context.Context, files []*File) (Commit, error) {
	commit, err := t.apply(ctx, change{
		kind:        Index,
		transaction: txn.Transaction{Operation: "OPTIMIZE", Rearranges: true},
		replaces:    files,
		write: func(ctx context.Context) (*draft, error) {
			d, err := t.newDraft(ctx, t.Schema(), true)
			if err != nil {
				return nil, err
			}
			return d, d.rewrite(ctx, files)
		},
	})
	if errors.Is(err, ErrSchemaChanged) {
		err = fmt.Errorf("%w: %w", txn.ErrConflict, err)
	}
	return commit, err
}

// rewrite indexes the rows of files, as many at a time as memory allows.
func (d *draft) rewrite(ctx context.Context, files []*File) error {
	limit := min(cmp.Or(d.table.options.BatchSize, column.MaxSize), column.MaxSize)
	batch := column.NewBatch(d.schema)
	var rows int64
	for _, f := range files {
		d.index.Forget(f.Placement)
		for part, err := range d.table.Read(ctx, f, d.schema) {
			if err != nil {
				return err
			}
			if err := batch.Append(part); err != nil {
				return fmt.Errorf("data file %q: %w", f.Path, err)
			}
			if rows += int64(part.Rows()); batch.Size() < limit {
				continue
			}
			if err := d.indexBatch(ctx, batch); err != nil {
				return err
			}
			batch.Truncate(0)
		}
	}
	if err := d.indexBatch(ctx, batch); err != nil {
		return err
	}
	if rows != d.written.Rows {
		return fmt.Errorf("a rewrite read %d rows and wrote %d, so it was not committed; please report this", rows, d.written.Rows)
	}
	return nil
}
