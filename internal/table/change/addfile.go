package change

import (
	"context"
	"fmt"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// AddFile stages a data file that is already in the store, and has the table's schema.
type AddFile struct {
	Name       string
	Size, Rows int64
	Progress   Progress
}

// Write implements [table.Change].
func (a AddFile) Write(_ context.Context, d *table.Draft) error {
	add := &txn.Add{Path: a.Name, Size: a.Size, ModificationTime: time.Now().UnixMilli(), Stats: fmt.Sprintf(`{"numRecords":%d}`, a.Rows)}
	d.Add(&table.File{File: txn.Pack(add), Rows: a.Rows})
	return d.ToStaging(d.Table.Schema())
}

// Rebase implements [table.Change].
func (a AddFile) Rebase(d *table.Draft, now *table.Snapshot) (table.Effect, error) {
	return streamingUpdate(d, now, a.Progress)
}
