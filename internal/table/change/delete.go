package change

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/filter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// Delete replaces files with ones that lack some of their rows.
// It fails with [txn.ErrConflict] if another writer gets to one of them first.
type Delete struct {
	carriesDeletions
	// Files are all in Revision.
	Files    []*table.File
	Revision int64
	// Where passes the rows that go, and is a filter on the columns of Schema. If it is nil, the files are dropped whole.
	Where  *filter.Filter
	Schema *schema.Schema
	// Predicate, unless empty, describes the rows in the table's history.
	Predicate string
	// Yields, unless empty, is the pause that the change must respect.
	Yields Pause
	// OnFile, if set, hears of each file that has been read or written.
	OnFile func(*table.File)
}

// Write implements [table.Change].
func (x Delete) Write(ctx context.Context, d *table.Draft) error {
	if err := (replacement{x.Files, x.Yields}).begin(ctx, d, x.Revision); err != nil || x.Where == nil {
		return err
	}
	d.OnWrite = x.OnFile
	return rowCopy{files: x.Files, edit: x.without, stages: x.Revision == qbeast.Staging, onRead: x.OnFile}.into(ctx, d)
}

// without is the [RowEdit] that leaves out the rows that go.
func (x Delete) without(wanted *schema.Schema) (*schema.Schema, RowEditor) {
	reads, err := schema.Merge(wanted, cmp.Or(x.Schema.Project(x.Where.Columns()), wanted))
	if err != nil {
		return wanted, func(*column.Batch) (*column.Batch, error) {
			return nil, fmt.Errorf("%w: %w", txn.ErrConflict, table.ErrSchemaChanged)
		}
	}
	kept, matched := column.NewBatch(reads), []bool(nil)
	return reads, func(rows *column.Batch) (*column.Batch, error) {
		matched, err = x.Where.Match(rows, matched)
		if err != nil || !slices.Contains(matched, true) {
			return rows, err
		}
		kept.Truncate(0)
		for row, goes := range matched {
			if !goes {
				kept.AppendRow(rows, row)
			}
		}
		return kept, nil
	}
}

// Rebase implements [table.Change].
func (x Delete) Rebase(d *table.Draft, now *table.Snapshot) (table.Effect, error) {
	effect, err := replacement{x.Files, x.Yields}.rebase(d, now)
	if err != nil {
		return effect, err
	}
	effect.Kind, effect.Operation = Deleted, "DELETE"
	if x.Predicate != "" {
		effect.Parameters = map[string]string{"predicate": x.Predicate}
	}
	if before, after := table.TotalsOf(x.Files...).Rows, d.Written().Rows; before > after {
		effect.Metrics["numDeletedRows"], effect.Metrics["numCopiedRows"] = text(before-after), text(after)
	}
	return effect, nil
}
