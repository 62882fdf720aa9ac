package table

import (
	"context"
	"maps"
	"slices"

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
	Staged    Totals           `json:"staged"`
	Indexed   Totals           `json:"indexed"`
	Revisions []RevisionReport `json:"revisions"`
}

// RevisionReport describes one revision.
type RevisionReport struct {
	*qbeast.Revision
	Totals
	// Metrics is nil if the revision has no files.
	Metrics *qbeast.Metrics `json:"indexMetrics,omitempty"`
}

// Inspect measures the table from its log.
func (t *Table) Inspect(ctx context.Context) (Report, error) {
	state := t.State()
	settings := state.Index.Settings
	report := Report{
		Location: t.Location(), Version: state.Version, Columns: settings.Columns.String(), CubeSize: settings.CubeSize,
		Newest: state.Index.Newest, Staged: state.Staged, Indexed: state.Indexed, Revisions: []RevisionReport{},
	}
	if settings.Columns == nil {
		report.Columns = "auto"
	}
	files, err := t.Files(ctx)
	for _, id := range slices.Sorted(maps.Keys(state.Index.Revisions)) {
		r := RevisionReport{Revision: state.Index.Revisions[id]}
		var layouts []qbeast.FileLayout
		for _, f := range files {
			if f.Revision == id {
				r.count(f, 1)
				layouts = append(layouts, qbeast.FileLayout{Bytes: f.Size, Blocks: f.Blocks})
			}
		}
		if r.Files > 0 {
			r.Metrics = new(qbeast.Measure(r.Revision, layouts))
		}
		report.Revisions = append(report.Revisions, r)
	}
	return report, err
}
