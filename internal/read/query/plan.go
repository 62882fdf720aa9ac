// Package query reads the rows of a table that pass a filter and belong to a sample.
//
// It leaves out what cannot hold such a row: first files, by their statistics, their
// weights and their cubes, then row groups, then the columns that nobody asked for.
package query

import (
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/filter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
)

// Whole is the sample that holds every row.
const Whole qbeast.Sample = 1

// Plan is the files of one version of a table that may hold a query's rows.
type Plan struct {
	// State is that version.
	State  *table.Snapshot
	Sample qbeast.Sample

	table  *table.Table
	filter *filter.Filter
	pruner *qbeast.Pruner
	// indexed are the columns that decide whether a row is in the sample. The whole needs none.
	indexed []*schema.Node
	files   []*table.File
	report  Report
}

// New chooses the files to read.
func New(t *table.Table, where *filter.Filter, sample qbeast.Sample) (*Plan, error) {
	p := &Plan{State: t.Snapshot(), Sample: sample, table: t, filter: where, pruner: qbeast.NewPruner(where)}
	if err := p.findIndexed(); err != nil {
		return nil, err
	}
	for _, f := range p.State.Files() {
		p.report.Table.addFile(f)
		if reason := p.reasonToSkip(f); reason != nil {
			reason.addFile(f)
		} else {
			p.files = append(p.files, f)
		}
	}
	return p, nil
}

func (p *Plan) findIndexed() error {
	if p.Sample == Whole {
		return nil
	}
	for _, c := range p.State.Index.Settings.Columns {
		n, err := p.State.Schema.Column(c.Name)
		if err != nil {
			return err
		}
		p.indexed = append(p.indexed, n)
	}
	if p.indexed == nil {
		return fault.Usagef("a sample is drawn by the indexed columns, and the table has none; leave --sample out, or index the table first")
	}
	return nil
}

// reasonToSkip returns the line of the report that a file belongs in, or nil if it has to be read.
func (p *Plan) reasonToSkip(f *table.File) *Amount {
	blocks := f.Blocks()
	if p.Sample != Whole && len(blocks) > 0 {
		blocks = slices.DeleteFunc(slices.Clone(blocks), func(b qbeast.Block) bool { return !p.Sample.Reaches(b) })
		if len(blocks) == 0 {
			return &p.report.BySample
		}
	}
	switch ranges := f.Ranges(p.filter); {
	case !p.filter.MayMatch(ranges):
		return &p.report.ByStatistics
	case !p.pruner.MayMatch(ranges, p.State.Index.Revisions[f.Revision], blocks):
		return &p.report.ByCubes
	default:
		return nil
	}
}
