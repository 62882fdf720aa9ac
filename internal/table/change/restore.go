package change

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// Restore gives a table the files, the schema and the index that it had at an earlier version.
type Restore struct {
	To *table.Snapshot
	// Properties are set too.
	Properties map[string]string
	Progress   Progress
}

// Files returns those that the table would get back, and those that it would lose.
func (r Restore) Files(now *table.Snapshot) (back, gone []*table.File) {
	current := map[string]*table.File{}
	for _, f := range now.Files() {
		current[f.Path] = f
		if !r.To.Has(f) {
			gone = append(gone, f)
		}
	}
	return slices.DeleteFunc(r.To.Files(), func(f *table.File) bool { return now.Has(f) && maps.Equal(f.Add().Tags, current[f.Path].Add().Tags) }), gone
}

// Write implements [table.Change].
func (r Restore) Write(_ context.Context, d *table.Draft) error {
	back, _ := r.Files(d.Base)
	for _, f := range back {
		d.Add(f)
	}
	return d.ToStaging(d.Base.Schema)
}

// Rebase implements [table.Change]. It fails with [txn.ErrConflict] if the files have changed since the draft began.
func (r Restore) Rebase(d *table.Draft, now *table.Snapshot) (table.Effect, error) {
	if !slices.Equal(now.Files(), d.Base.Files()) {
		return table.Effect{}, fmt.Errorf("%w: its files have changed", txn.ErrConflict)
	}
	properties := now.Properties()
	maps.DeleteFunc(properties, func(key, _ string) bool { return describesRows(key) })
	for key, value := range r.To.Properties() {
		if describesRows(key) {
			properties[key] = value
		}
	}
	maps.Copy(properties, r.Properties)
	_, gone := r.Files(now)
	advances, err := r.Progress.advances(now)
	effect := table.Effect{
		Kind: Rebuilt, Operation: "RESTORE", Parameters: map[string]string{"version": text(r.To.Version)}, Metrics: rewriteMetrics(d, gone),
		Removes: gone, Advances: advances, Properties: properties, Schema: r.To.Schema, PartitionColumns: append([]string{}, r.To.PartitionColumns...),
	}
	if now.Schema.Equal(effect.Schema) {
		effect.Schema = now.Schema
	}
	return effect, err
}

// describesRows reports whether a property goes back with the files. The others, such as retention, stay as they are.
func describesRows(key string) bool {
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(key, prefix) }
	return qbeast.Owns(key) || slices.ContainsFunc([]string{table.KeyProperty, "qbeast.ingest.replaced", "delta.constraints.", "delta.dataSkipping"}, hasPrefix)
}
