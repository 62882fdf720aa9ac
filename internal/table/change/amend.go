package change

import (
	"cmp"
	"context"
	"errors"
	"maps"

	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
)

// Amend records progress or sets properties, and touches no file.
type Amend struct {
	Operation  string
	Progress   Progress
	Properties map[string]string
}

// Write implements [table.Change].
func (Amend) Write(_ context.Context, d *table.Draft) error {
	return d.ToStaging(cmp.Or(d.Base.Schema, d.Table.Schema()))
}

// Rebase implements [table.Change].
func (a Amend) Rebase(d *table.Draft, now *table.Snapshot) (table.Effect, error) {
	advances, err := a.Progress.advances(now)
	if err != nil {
		return table.Effect{}, err
	}
	effect, err := d.Extend(now)
	if errors.Is(err, table.ErrSchemaChanged) { // It suits any schema.
		err = table.ErrStale
	}
	if err != nil {
		return table.Effect{}, err
	}
	maps.Copy(effect.Properties, a.Properties)
	effect.Kind, effect.Operation, effect.Rearranges, effect.Advances = Amended, a.Operation, true, advances
	return effect, nil
}
