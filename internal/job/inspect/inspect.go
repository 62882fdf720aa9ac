// Package inspect measures a table and its index from the log alone.
package inspect

import (
	"maps"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/keyed"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
)

// Report describes a table and its index.
type Report struct {
	Location string `json:"table"`
	Version  int64  `json:"version"`
	// Columns is "auto" until they have been chosen.
	Columns   string           `json:"indexedColumns"`
	CubeSize  int              `json:"cubeSize"`
	Newest    int64            `json:"lastRevisionID"`
	Staged    table.Totals     `json:"staged"`
	Indexed   table.Totals     `json:"indexed"`
	Revisions []RevisionReport `json:"revisions"`
	Key       *KeyReport       `json:"key,omitempty"`
}

// KeyReport describes a keyed table.
type KeyReport struct {
	keyed.Key
	// DeadRows were replaced or deleted, and are still stored. DeadPercent is their share of the stored rows.
	DeadRows    int64   `json:"deadRows"`
	DeadPercent float64 `json:"deadPercent"`
	// Updates and Deletes count all that the table has had.
	Updates int64 `json:"updates"`
	Deletes int64 `json:"deletes"`
}

// KeyOf returns nil for a table without a key.
func KeyOf(s *table.Snapshot) *KeyReport {
	if !s.Key.IsSet() {
		return nil
	}
	return &KeyReport{
		Key: s.Key, DeadRows: s.DeadRows, DeadPercent: 100 * float64(s.DeadRows) / float64(max(s.DeadRows+s.Totals().Rows, 1)),
		Updates: max(s.Apps.Of(change.UpdatesApp), 0), Deletes: max(s.Apps.Of(change.DeletesApp), 0),
	}
}

// RevisionReport describes one revision.
type RevisionReport struct {
	*qbeast.Revision
	table.Totals
	// Metrics is nil if the revision has no files.
	Metrics *qbeast.Metrics `json:"indexMetrics,omitempty"`
}

// Table describes what was last read of t.
func Table(t *table.Table) Report {
	snapshot := t.Snapshot()
	settings := snapshot.Index.Settings
	report := Report{
		Location: t.Location(), Version: snapshot.Version, Columns: settings.Columns.String(), CubeSize: settings.CubeSize,
		Newest: snapshot.Index.Newest, Staged: snapshot.Staged, Indexed: snapshot.Indexed, Revisions: []RevisionReport{}, Key: KeyOf(snapshot),
	}
	if settings.Columns == nil {
		report.Columns = "auto"
	}
	files := snapshot.Files()
	for _, id := range slices.Sorted(maps.Keys(snapshot.Index.Revisions)) {
		r := RevisionReport{Revision: snapshot.Index.Revisions[id]}
		var layouts []qbeast.FileLayout
		for _, f := range files {
			if f.Revision == id {
				r.Totals = r.Plus(table.TotalsOf(f))
				layouts = append(layouts, qbeast.FileLayout{Bytes: f.Size, Blocks: f.Blocks()})
			}
		}
		if r.Files > 0 {
			r.Metrics = new(qbeast.Measure(r.Revision, layouts))
		}
		report.Revisions = append(report.Revisions, r)
	}
	return report
}
