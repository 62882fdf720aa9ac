package change

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// replacement is what the changes that replace some of a table's files have in common.
//
// Its commit is valid only while those files are in the table. So of two writers
// that replace one file, the second fails, and no row is doubled or brought back.
type replacement struct {
	files []*table.File
	// yields, unless empty, is the pause that the change must respect.
	yields Pause
}

// begin prepares a draft for the files' rows to go to a revision.
func (r replacement) begin(ctx context.Context, d *table.Draft, revision int64) (err error) {
	if r.yields.Holds(d.Base) {
		return cmp.Or(r.yields.await(ctx, d.Table), table.ErrStale)
	}
	if err := d.Base.CheckCurrent(r.files); err != nil {
		return err
	}
	if dependents := r.dependents(d.Base); len(dependents) > 0 {
		_, err := d.Table.Commit(ctx, Retag{Operation: "OPTIMIZE", Files: dependents})
		return cmp.Or(err, table.ErrStale)
	}
	if revision == qbeast.Staging {
		err = d.ToNewestRevision(d.Base.Schema, r.files)
	} else {
		err = d.ToRevision(revision, r.files)
	}
	if err != nil {
		return err
	}
	for _, f := range r.files {
		d.Index.Forget(f.Placement())
	}
	d.Sources, d.CheckViable = r.files, r.checkViable
	return nil
}

// checkViable also ends a change that has lost already, before it uploads rows that a purge may just have looked for.
func (r replacement) checkViable(now *table.Snapshot) error {
	if r.yields.Holds(now) {
		return fmt.Errorf("%w: a correction of it is under way", txn.ErrConflict)
	}
	return now.CheckCurrent(r.files)
}

func (r replacement) rebase(d *table.Draft, now *table.Snapshot) (table.Effect, error) {
	if err := r.checkViable(now); err != nil {
		return table.Effect{}, err
	}
	if len(r.dependents(now)) > 0 {
		return table.Effect{}, table.ErrStale
	}
	effect, err := d.Extend(now)
	if errors.Is(err, table.ErrSchemaChanged) {
		err = fmt.Errorf("%w: %w", txn.ErrConflict, err)
	} else if err == nil && now.CheckHas(d.Sources) != nil {
		err = table.ErrNotYet
	}
	effect.Removes, effect.Metrics = d.Sources, rewriteMetrics(d, d.Sources)
	return effect, err
}

// dependents returns the files that would stay, and may rely on a cut that only the leaving ones record.
func (r replacement) dependents(s *table.Snapshot) []*table.File {
	revisions, isLeaving := map[int64]bool{}, map[string]bool{}
	for _, f := range r.files {
		if f.IsIndexed() {
			revisions[f.Revision], isLeaving[f.Path] = true, true
		}
	}
	if len(revisions) == 0 {
		return nil
	}
	return slices.DeleteFunc(s.Files(), func(f *table.File) bool {
		return !revisions[f.Revision] || isLeaving[f.Path] || f.ClaimsSoundAlone() || len(s.Index.MissingCuts(f.Blocks())) == 0
	})
}
