package change

import (
	"context"
	"fmt"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
)

// Append adds a batch of rows, and any columns that they bring. The first append creates the table.
type Append struct {
	yieldsToCorrections
	Rows *column.Batch
	// Direct indexes the rows at once. Otherwise they are staged.
	Direct   bool
	Progress Progress
	// Rules, unless empty, are those by which the rows were made. A table that has none takes them.
	Rules string
}

// Write implements [table.Change].
func (a Append) Write(ctx context.Context, d *table.Draft) error {
	if !a.Direct || d.Table.AwaitsRows(int64(a.Rows.Rows())) {
		if err := d.ToStaging(a.Rows.Schema); err != nil {
			return err
		}
		return d.Stage(ctx, a.Rows)
	}
	if err := d.ToNewestRevision(a.Rows.Schema, nil); err != nil {
		return err
	}
	d.Index.Coverage = table.InBacklog(d.Index.Coverage)
	return d.IndexBatch(ctx, a.Rows)
}

// Rebase implements [table.Change].
func (a Append) Rebase(d *table.Draft, now *table.Snapshot) (table.Effect, error) {
	if now.Key.IsSet() {
		return table.Effect{}, fmt.Errorf("%w: it now has the key %s", ErrRulesChanged, now.Key)
	}
	return a.rebase(d, now)
}

func (a Append) rebase(d *table.Draft, now *table.Snapshot) (table.Effect, error) {
	if err := a.check(now); err != nil {
		return table.Effect{}, err
	}
	if stored := now.Property(table.RulesProperty); a.Rules != "" && stored != "" && stored != a.Rules {
		return table.Effect{}, ErrRulesChanged
	}
	effect, err := streamingUpdate(d, now, a.Progress)
	if err == nil && a.Rules != "" {
		effect.Properties[table.RulesProperty] = a.Rules
	}
	return effect, err
}

func streamingUpdate(d *table.Draft, now *table.Snapshot, progress Progress) (table.Effect, error) {
	advances, err := progress.advances(now)
	if err != nil {
		return table.Effect{}, err
	}
	effect, err := d.Extend(now)
	effect.Kind, effect.Advances, effect.Metrics = kindOfAppend(d), advances, writeMetrics(d, nil)
	effect.Operation, effect.Parameters = "STREAMING UPDATE", map[string]string{"outputMode": "Append"}
	return effect, err
}

func kindOfAppend(d *table.Draft) table.Kind {
	if d.IsIndexed() {
		return Direct
	}
	return Staged
}
