// Package convert makes a Delta table a Qbeast table of today's format, without rewriting data.
package convert

import (
	"context"
	"fmt"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
)

// Result is what a conversion did.
type Result struct {
	// Declared means that the table was not a Qbeast table, or had no staging area.
	Declared bool
	// Upgraded counts the files whose tags were from before qbeast-spark 0.6.0.
	Upgraded int
}

// Run makes the files without an index the table's staging area.
func Run(ctx context.Context, t *table.Table) (Result, error) {
	index, given := t.Snapshot().Index, t.IndexSettings()
	if !index.IsQbeast() && given.Columns == nil && given.Auto == 0 {
		return Result{}, fault.Usagef("name the columns to index, or auto, with --columns-to-index")
	}
	if err := t.ApplySettings(); err != nil {
		return Result{}, err
	}
	for _, f := range t.Snapshot().StagedFiles() {
		if err := t.CheckEntry(f); err != nil {
			return Result{}, fmt.Errorf("data file %q: %w; have the engine that made the table rewrite it first", f.Path, err)
		}
	}
	files := slices.DeleteFunc(t.Snapshot().Files(), func(f *table.File) bool { return !f.IsIndexed() || !qbeast.HasOldTags(f.Tag) })
	done := Result{Upgraded: len(files), Declared: index.Revisions[qbeast.Staging] == nil && (index.Settings.Auto == 0 || given.Columns != nil)}
	if !done.Declared && t.HasNewSettings() {
		return Result{}, fault.Usagef("%s is a Qbeast table already, with other index settings; 'load' and 'run' apply new ones", t.Location())
	}
	if done == (Result{}) {
		return done, nil
	}
	if _, err := t.Commit(ctx, change.Retag{Operation: "CONVERT TO QBEAST", Files: files}); err != nil {
		return done, fmt.Errorf("table %s: %w", t.Location(), err)
	}
	return done, nil
}
