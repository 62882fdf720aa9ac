package change

import (
	"context"

	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
)

// Rename renames and drops columns of a table that has column mapping, and touches no file.
type Rename struct {
	Operation string
	// Design is asked again if the table changes. Its index has the table's columns in order, under their new names.
	Design func(*table.Snapshot) (Design, error)
}

// Write implements [table.Change].
func (r Rename) Write(_ context.Context, d *table.Draft) error {
	design, err := r.Design(d.Base)
	if err != nil {
		return err
	}
	return d.ToNewIndex(design.Schema, design.Index, design.Changes)
}

// Rebase implements [table.Change].
func (r Rename) Rebase(d *table.Draft, now *table.Snapshot) (table.Effect, error) {
	if !now.HasMetadataOf(d.Base) {
		return table.Effect{}, table.ErrStale
	}
	design, err := r.Design(now)
	if err != nil {
		return table.Effect{}, err
	}
	effect := table.Effect{Kind: Amended, Operation: r.Operation, Schema: d.Schema, Properties: now.Properties(), PartitionColumns: d.PartitionColumns()}
	relistStats(d, effect.Properties)
	if now.Index.Settings.Columns == nil {
		return effect, nil
	}
	return effect, now.Index.Rename(effect.Properties, design.Index.Settings)
}
