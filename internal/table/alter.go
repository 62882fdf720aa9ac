package table

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/job/alter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// ErrNoChange means that the table is already as an alteration would leave it.
var ErrNoChange = errors.New("the table has that schema already")

// Alteration says how to change a table's columns.
type Alteration struct {
	Correction
	Changes []alter.Change
	// Decode says how text and numbers are read as times.
	Decode decode.Options
}

// Alter rewrites the table with other columns, in one commit. It first reads every
// value that changes type. A dry run reports only the files that would be removed.
func (t *Table) Alter(ctx context.Context, a Alteration) (Commit, error) {
	if err := untilUnopposed(func() error { return a.check(ctx, t) }); err != nil || a.DryRun {
		return t.State().dryRebuild(), err
	}
	return t.rebuild(ctx, rebuild{Correction: a.Correction, transaction: txn.Transaction{Operation: "CHANGE COLUMN"}, design: a.design})
}

// check finds a value that does not fit, at the cost of reading only its column, and before anybody is paused.
func (a Alteration) check(ctx context.Context, t *Table) error {
	state, files, err := t.latest(ctx)
	if err != nil {
		return err
	}
	design, err := a.design(state)
	if err != nil || design.retyped == nil {
		return err
	}
	progress := a.track("checking", files, readOnly)
	for _, f := range files {
		for _, err := range t.readEdited(ctx, f, design.retyped, design.edit) {
			if err != nil {
				return err
			}
		}
		progress(f)
	}
	return nil
}

func (a Alteration) design(s *State) (design, error) {
	if err := s.requireMutable(); err != nil {
		return design{}, err
	}
	plan, err := alter.New(s.Schema, a.Changes, a.Decode)
	switch {
	case err != nil:
		return design{}, fault.Usage(err)
	case plan.IsIdle():
		return design{}, ErrNoChange
	case hasWallClock(plan.To) && !hasWallClock(plan.From):
		return design{}, fault.Usagef("timestamp_ntz needs a Delta feature that would shut out older readers; use timestamp")
	}
	settings, err := alteredIndex(s.Index.Settings, plan)
	index := &qbeast.Index{Settings: settings}
	if err == nil {
		err = index.Check(plan.To, qbeast.Settings{})
	}
	return design{schema: plan.To, edit: converted(plan), retyped: plan.Retyped(), index: index}, fault.Usage(err)
}

func hasWallClock(s *schema.Schema) bool {
	return slices.ContainsFunc(s.Leaves, func(n *schema.Node) bool { return n.Type.Kind == schema.TimestampNTZ })
}

// alteredIndex makes index settings follow their columns. One that changes type loses its
// column stats, and keeps its transformation only if that was a choice and still suits it.
func alteredIndex(settings qbeast.Settings, plan *alter.Plan) (qbeast.Settings, error) {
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
	if settings.ColumnStats = ""; len(kept) == 0 {
		return settings, nil
	}
	text, err := json.Marshal(kept)
	settings.ColumnStats = string(text)
	return settings, err
}
