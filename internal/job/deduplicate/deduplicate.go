// Package deduplicate leaves a table one row for each value of a key, so that it can take that key.
package deduplicate

import (
	"cmp"
	"context"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/keyed"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
)

// Job says which rows stay.
type Job struct {
	change.Correction
	Key keyed.Key
	// KeepsFirst keeps the row with the lowest order, not the highest.
	KeepsFirst bool
	// RoundSize is about the bytes that one commit replaces.
	RoundSize int64
}

// Result is what a job did, or would do.
type Result struct {
	// Keys had several rows when the job began.
	Keys, Rows int64
	Rewritten  table.Totals
}

// Run rewrites the files that hold duplicates, in one or more commits. Each key keeps a row in all of them.
func (j Job) Run(ctx context.Context, t *table.Table) (done Result, _ error) {
	if err := t.Snapshot().CheckMutable(); err != nil {
		return done, err
	}
	if j.Key.OrderBy != "" {
		if _, err := t.Schema().Column(j.Key.OrderBy); err != nil {
			return done, fault.Usagef("key.order_by: %w", err)
		}
	}
	others := change.Pauser{Table: t}
	defer others.Resume(ctx)
	err := change.RetryConflicts(ctx, func() error {
		now, err := t.Refresh(ctx)
		if err != nil {
			return err
		}
		found, err := t.Duplicates(ctx, now, j.Key, j.KeepsFirst)
		if err != nil || found.Keys == 0 {
			return err
		}
		done.Keys = cmp.Or(done.Keys, found.Keys)
		files, previews := []*table.File(nil), map[string]*table.File{}
		for _, h := range found.Hidings {
			files, previews[h.File.Path] = append(files, h.File), h.Preview()
		}
		if j.DryRun {
			done.Rows, done.Rewritten = found.Rows, table.TotalsOf(files...)
			return nil
		}
		if err := others.Hold(ctx, change.PauseRewrites); err != nil {
			return err
		}
		progress := j.Track("rewriting", files, change.ReadAndWrite)
		for revision, round := range change.Rounds(now.Index, files, j.RoundSize) {
			commit, err := t.Commit(ctx, change.Deduplicate{Files: round, Revision: revision, Previews: previews, OnFile: progress})
			if err != nil {
				return err
			}
			done.Rows, done.Rewritten = done.Rows+commit.Removed.Rows-commit.Added.Rows, done.Rewritten.Plus(commit.Removed)
		}
		return nil
	})
	return done, err
}
