// Package reindex builds a table's index anew.
package reindex

import (
	"context"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
)

// Run makes one commit, with the given settings and otherwise the table's. A dry run reports only the files that would be removed.
func Run(ctx context.Context, t *table.Table, given qbeast.Settings, c change.Correction) (table.Commit, error) {
	design := func(s *table.Snapshot) (change.Design, error) {
		index := s.Index.Restart(given)
		if given.Columns != nil { // A bare name then means the usual transformation, not the one that it had.
			index.Settings.Columns = nil
		}
		return change.Design{Schema: s.Schema, Index: index, Changes: given}, fault.Usage(index.Check(s.Schema, given))
	}
	return change.Rebuild{Correction: c, Operation: "REINDEX", Design: design}.Run(ctx, t)
}
