package change

import (
	"context"

	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
)

// Deduplicate replaces files with ones that lack their duplicates. It writes no deletion vector.
// It fails with [txn.ErrConflict] if another writer gets to one of the files first.
type Deduplicate struct {
	// Files are all in Revision. Previews has each, by path, as it reads without its duplicates.
	Files    []*table.File
	Revision int64
	Previews map[string]*table.File
	// OnFile, if set, hears of each file that has been read or written.
	OnFile func(*table.File)
}

// Write implements [table.Change].
func (x Deduplicate) Write(ctx context.Context, d *table.Draft) error {
	if err := (replacement{files: x.Files}).begin(ctx, d, x.Revision); err != nil {
		return err
	}
	rows := rowCopy{stages: x.Revision == qbeast.Staging, onRead: x.OnFile}
	for _, f := range x.Files {
		rows.files = append(rows.files, x.Previews[f.Path])
	}
	d.OnWrite = x.OnFile
	return rows.into(ctx, d)
}

// Rebase implements [table.Change].
func (x Deduplicate) Rebase(d *table.Draft, now *table.Snapshot) (table.Effect, error) {
	if err := now.CheckHas(x.Files); err != nil { // The row that was to stay may be the one that has gone.
		return table.Effect{}, err
	}
	return Delete{Files: x.Files}.Rebase(d, now)
}
