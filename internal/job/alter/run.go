package alter

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/keyed"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// ErrNoChange means that the table is already as an alteration would leave it.
var ErrNoChange = errors.New("the table has that schema already")

// Job changes a table's columns.
type Job struct {
	change.Correction
	Changes []Change
	// Decode says how text and numbers are read as times.
	Decode decode.Options
}

// Run gives the table other columns in one commit, and rewrites it unless [Job.KeepsFiles].
// It first reads every
// value that changes type. A dry run reports only the files that would be removed.
func (j Job) Run(ctx context.Context, t *table.Table) (table.Commit, error) {
	if err := change.RetryConflicts(ctx, func() error { return j.check(ctx, t) }); err != nil {
		return table.Commit{}, err
	}
	if j.KeepsFiles(t.Snapshot()) {
		if _, err := j.design(t.Snapshot()); err != nil || j.DryRun {
			return table.Commit{}, err
		}
		return t.Commit(ctx, change.Rename{Operation: "CHANGE COLUMN", Design: j.renaming})
	}
	return change.Rebuild{Correction: j.Correction, Operation: "CHANGE COLUMN", Design: j.design}.Run(ctx, t)
}

// KeepsFiles reports whether the job changes only the log, as a rename or a drop does with column mapping.
func (j Job) KeepsFiles(s *table.Snapshot) bool {
	plan, err := New(s.Schema, j.Changes, j.Decode)
	return err == nil && s.Mapping.IsOn() && plan.Retyped() == nil
}

func (j Job) renaming(s *table.Snapshot) (change.Design, error) {
	design, err := j.design(s)
	if err == nil && !j.KeepsFiles(s) {
		err = fmt.Errorf("%w, so that its files must be rewritten now; run this again", txn.ErrConflict)
	}
	return design, err
}

// check finds a value that does not fit, at the cost of reading only its column, and before anybody is paused.
func (j Job) check(ctx context.Context, t *table.Table) error {
	now, err := t.Refresh(ctx)
	if err != nil {
		return err
	}
	plan, err := j.plan(now)
	if err != nil || plan.Retyped() == nil {
		return err
	}
	files := now.Files()
	progress := j.Track("checking", files, change.ReadOnly)
	for _, f := range files {
		for _, err := range change.RowEdit(plan.edit).Read(ctx, t, f, plan.Retyped()) {
			if err != nil {
				return err
			}
		}
		progress(f)
	}
	return nil
}

func (j Job) plan(s *table.Snapshot) (*Plan, error) {
	if err := s.CheckMutable(); err != nil {
		return nil, err
	}
	plan, err := New(s.Schema, j.Changes, j.Decode)
	switch {
	case err != nil:
		return nil, fault.Usage(err)
	case plan.IsIdle():
		return nil, ErrNoChange
	case hasWallClock(plan.To) && !hasWallClock(plan.From):
		return nil, fault.Usagef("timestamp_ntz needs a Delta feature that would shut out older readers; use timestamp")
	}
	for _, name := range s.PartitionColumns {
		if to := plan.Target(name); to == nil || to.Type.Kind == schema.Binary {
			return nil, fault.Usagef("column %q is a partition column, so it cannot be dropped or become binary", name)
		}
	}
	return plan, cmp.Or(checkKeepsKey(s.Key, plan), s.CheckKeepsConstraints(plan.To))
}

// checkKeepsKey lets a column of the key change only its type. Values that convert back stay distinct.
func checkKeepsKey(key keyed.Key, plan *Plan) error {
	for _, name := range append(slices.Clone(key.Columns), key.OrderBy) {
		if to := plan.Target(name); plan.From.Root.Child(name) != nil && (to == nil || schema.Fold(to.Name) != schema.Fold(name)) {
			return fault.Usagef("the table's key needs the column %q, so it cannot be dropped or renamed; change the pipeline's key first", name)
		}
	}
	_, err := key.Bind(plan.To)
	return fault.Usage(err)
}

func (j Job) design(s *table.Snapshot) (change.Design, error) {
	plan, err := j.plan(s)
	if err != nil {
		return change.Design{}, err
	}
	settings, err := alteredIndex(s.Index.Settings, plan)
	index := &qbeast.Index{Settings: settings}
	if err == nil {
		err = index.Check(plan.To, qbeast.Settings{})
	}
	return change.Design{Schema: plan.To, Edit: plan.edit, Index: index}, fault.Usage(err)
}

// edit is the [change.RowEdit] that gives rows their new columns.
func (p *Plan) edit(wanted *schema.Schema) (*schema.Schema, change.RowEditor) {
	converter := p.Converter(wanted)
	return converter.Reads, converter.Convert
}

func hasWallClock(s *schema.Schema) bool {
	return slices.ContainsFunc(s.Leaves, func(n *schema.Node) bool { return n.Type.Kind == schema.TimestampNTZ })
}

// alteredIndex makes index settings follow their columns. One that changes type loses its
// column stats, and keeps its transformation only if that was a choice and still suits it.
func alteredIndex(settings qbeast.Settings, plan *Plan) (qbeast.Settings, error) {
	stats, _ := qbeast.ParseColumnStats(settings.ColumnStats) // There may be none.
	kept := qbeast.ColumnStats{}
	settings.Columns = slices.Clone(settings.Columns)
	for i, c := range settings.Columns {
		from, to := plan.From.Root.Child(c.Name), plan.Target(c.Name)
		if to == nil {
			return settings, fmt.Errorf("column %q is indexed, so it cannot be dropped; choose other columns first, with 'qbeast-ingest reindex'", c.Name)
		}
		settings.Columns[i].Name = to.Name
		old, _ := qbeast.NewTransformer(from, c.Kind)
		if !from.Type.Equal(to.Type) {
			usual, _ := qbeast.NewTransformer(from, "")
			if _, err := qbeast.NewTransformer(to, c.Kind); err != nil || c.Kind == usual.Kind {
				settings.Columns[i].Kind = ""
			}
			continue
		}
		for key, value := range stats {
			if j := slices.IndexFunc(qbeast.StatsKeys(old), func(known string) bool { return schema.Fold(known) == schema.Fold(key) }); j >= 0 {
				kept[to.Name+strings.TrimPrefix(qbeast.StatsKeys(old)[j], from.Name)] = value
			}
		}
	}
	settings.ColumnStats = ""
	if len(kept) == 0 {
		return settings, nil
	}
	text, err := json.Marshal(kept)
	settings.ColumnStats = string(text)
	return settings, err
}
