package change

import (
	"cmp"
	"context"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/datafile"
)

// Load adds any number of rows in one commit, in bounded memory.
type Load struct {
	yieldsToCorrections
	Schema *schema.Schema
	// Rows may be read more than once.
	Rows table.Batches
	// StagingSize is the Parquet bytes below which the rows are staged.
	StagingSize int64
	Progress    Progress
	// Replaces are files that the rows take the place of.
	Replaces []*table.File
	// Rules, unless empty, are those by which the rows were made. A new table takes them.
	Rules string
}

// Write implements [table.Change].
func (l Load) Write(ctx context.Context, d *table.Draft) error {
	if err := d.ToNewestRevision(l.Schema, l.Replaces); err != nil {
		return err
	}
	return l.writeRows(ctx, d)
}

func (l Load) writeRows(ctx context.Context, d *table.Draft) error {
	rest, err := d.Collect(ctx, func(*schema.Schema) table.Batches { return l.Rows })
	if err != nil {
		return err
	}
	if d.Written().Files == 0 && datafile.EstimateSize(rest) < l.StagingSize {
		return d.Stage(ctx, rest)
	}
	return d.IndexBatch(ctx, rest)
}

// Rebase implements [table.Change].
func (l Load) Rebase(d *table.Draft, now *table.Snapshot) (table.Effect, error) {
	mode := "Append"
	if len(l.Replaces) > 0 {
		mode = "Overwrite"
	}
	return l.rebase(d, now, mode, d.Extend)
}

func (l Load) rebase(d *table.Draft, now *table.Snapshot, mode string, declare func(*table.Snapshot) (table.Effect, error)) (table.Effect, error) {
	advances, err := l.Progress.advances(now)
	if err := cmp.Or(l.check(now), err); err != nil {
		return table.Effect{}, err
	}
	if now.Key.IsSet() {
		return table.Effect{}, fault.Usagef("the table has the key %s, and these rows were made without it; add --key %[1]s", now.Key)
	}
	effect, err := declare(now)
	if err == nil && l.Rules != "" && !now.Exists() {
		effect.Properties[table.RulesProperty] = l.Rules
	}
	effect.Kind, effect.Advances, effect.Removes, effect.Metrics = kindOfAppend(d), advances, l.Replaces, writeMetrics(d, l.Replaces)
	effect.Operation, effect.Parameters = "WRITE", map[string]string{"mode": mode}
	return effect, err
}
