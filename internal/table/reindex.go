package table

import (
	"context"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// Reindex builds the index anew in one commit, with the given settings and
// otherwise the table's. A dry run reports only the files that would be removed.
func (t *Table) Reindex(ctx context.Context, given qbeast.Settings, c Correction) (Commit, error) {
	r := rebuild{
		Correction: c, transaction: txn.Transaction{Operation: "REINDEX", Rearranges: true},
		design: func(s *State) (design, error) {
			index := s.Index.Restart(given)
			if given.Columns != nil { // A bare name then means the usual transformation, not the one that it had.
				index.Settings.Columns = nil
			}
			return design{schema: s.Schema, index: index, changes: given}, fault.Usage(index.Check(s.Schema, given))
		},
	}
	if _, err := r.design(t.State()); err != nil || c.DryRun {
		return t.State().dryRebuild(), err
	}
	return t.rebuild(ctx, r)
}
