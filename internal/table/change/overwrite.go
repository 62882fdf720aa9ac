package change

import (
	"context"

	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
)

// Overwrite is a load that takes the place of all files. Its schema and the user's index settings replace the table's.
type Overwrite struct{ Load }

// Write implements [table.Change].
func (o Overwrite) Write(ctx context.Context, d *table.Draft) error {
	given := d.Table.IndexSettings()
	d.StartsAfresh = true
	if err := d.ToNewIndex(o.Schema, d.Base.Index.Restart(given), given); err != nil {
		return err
	}
	return o.writeRows(ctx, d)
}

// Rebase implements [table.Change].
func (o Overwrite) Rebase(d *table.Draft, now *table.Snapshot) (table.Effect, error) {
	o.Replaces = now.Files()
	return o.rebase(d, now, "Overwrite", d.Supersede)
}
