package table

import (
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
)

// pending are the user's settings that the table does not have yet.
type pending struct {
	index      qbeast.Settings
	properties map[string]string
}

// ApplySettings notes the index settings that the table does not have yet, if they suit it.
// It leaves out those that a reindexing has replaced, so that a replica with an old config cannot undo that.
// It must be called before the table is shared.
func (t *Table) ApplySettings() error {
	s := *t.Snapshot()
	given, ignored := qbeast.WithoutReplaced(t.options.Index, s.Properties())
	t.options.Index = given
	if ignored != nil {
		t.Logger().Warn("some index settings are those from before the table was reindexed or altered, and are ignored; update or remove them",
			"ignored", strings.Join(ignored, ", "), "table", s.Index.Settings.Columns.String())
	}
	changes, err := s.Index.Changes(given)
	if err == nil && (!t.options.IndexesKey || !s.Index.LacksColumns(changes)) {
		err = s.Index.Check(t.Schema(), changes)
	}
	if err != nil {
		return fault.Usage(err)
	}
	if err := t.checkPartitions(given.Columns); err != nil {
		return err
	}
	t.pending.index = changes
	t.publish(&s)
	return nil
}

// IndexSettings are those that the user gave.
func (t *Table) IndexSettings() qbeast.Settings { return t.options.Index }

// HasNewSettings reports whether the table exists and lacks index settings that the user gave. Only an indexing records them.
func (t *Table) HasNewSettings() bool {
	s := t.Snapshot()
	changes := s.pending.index
	return s.Exists() && (changes.Columns != nil || changes.CubeSize != 0 || changes.ColumnStats != "")
}

// AwaitsRows reports whether auto-indexing would want more rows than these to choose from.
func (t *Table) AwaitsRows(rows int64) bool {
	return rows < qbeast.RowsToChoose && t.Snapshot().Index.IsUndecided(t.options.Index)
}
