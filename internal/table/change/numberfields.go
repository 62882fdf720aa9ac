package change

import (
	"context"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/fieldid"
)

// NumberFields records an ID for each field of a schema that the table has or had. From then on, new files carry the IDs.
type NumberFields struct {
	Schema *schema.Schema
	// Known are those that an Iceberg table has already.
	Known fieldid.Set
}

// Write implements [table.Change].
func (NumberFields) Write(_ context.Context, d *table.Draft) error { return d.ToStaging(d.Base.Schema) }

// Rebase implements [table.Change].
func (n NumberFields) Rebase(_ *table.Draft, now *table.Snapshot) (table.Effect, error) {
	ids, err := now.FieldIDs()
	ids, _ = ids.Join(n.Known)
	_, ids = ids.Number(n.Schema)
	effect := table.Effect{Kind: Amended, Operation: "SET TBLPROPERTIES", Rearranges: true, Schema: now.Schema, Properties: now.Properties()}
	effect.Properties[fieldid.Property] = ids.String()
	return effect, err
}
