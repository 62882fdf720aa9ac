package change

import (
	"context"
	"errors"

	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
)

// ErrRulesChanged means that the table's rows are now made by other settings than those of an append.
var ErrRulesChanged = errors.New("the settings by which the table's rows are made have changed")

// SetRules replaces a table's [table.RulesProperty]. It fails with [ErrRulesChanged] if someone else has done so first.
type SetRules struct {
	From, To string
	// DropsKey ends the table's promise of one row for each key. The next upsert may make another.
	DropsKey bool
}

// Write implements [table.Change].
func (s SetRules) Write(ctx context.Context, d *table.Draft) error { return s.amend().Write(ctx, d) }

// Rebase implements [table.Change].
func (s SetRules) Rebase(d *table.Draft, now *table.Snapshot) (table.Effect, error) {
	if now.Property(table.RulesProperty) != s.From {
		return table.Effect{}, ErrRulesChanged
	}
	effect, err := s.amend().Rebase(d, now)
	if s.DropsKey {
		delete(effect.Properties, table.KeyProperty)
	}
	return effect, err
}

func (s SetRules) amend() Amend {
	return Amend{Operation: "SET TBLPROPERTIES", Properties: map[string]string{table.RulesProperty: s.To}}
}
