package shape

import (
	"fmt"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/expr"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Gap is what follows for a record's rows from its not having the values of some top-level fields.
type Gap struct {
	// Columns are those of the rows that have no value either, since they are such a field or are made of nothing else.
	Columns []string
	steps   []int
}

// Gap returns that of the named fields. It fails if something would have to be computed from them and from other fields, or decided by them.
// decisive are more columns of the rows that decide something.
func (sh *Shaper) Gap(fields []string, decisive []*schema.Node) (*Gap, error) {
	isMissing := func(n *schema.Node) bool { return slices.Contains(fields, n.FieldPath()[0]) }
	firstMissing := func(nodes []*schema.Node) string { return nodes[slices.IndexFunc(nodes, isMissing)].FieldPath()[0] }
	if sh.explosion != nil && sh.explosion.end != nil && isMissing(sh.explosion.end) {
		return nil, fmt.Errorf("shape.explode needs %q", sh.explosion.end.FieldPath()[0])
	}
	if sh.where != nil {
		if sources := sh.Sources(sh.where.Columns()...); slices.ContainsFunc(sources, isMissing) {
			return nil, fmt.Errorf("shape.where needs %q", firstMissing(sources))
		}
	}
	if sources := sh.Sources(decisive...); slices.ContainsFunc(sources, isMissing) {
		return nil, fmt.Errorf("the settings under key need %q", firstMissing(sources))
	}
	gap := &Gap{}
	for i, step := range sh.steps {
		if step.expression == nil {
			continue
		}
		sources, _ := sh.trace(step.expression.Columns(), i)
		switch {
		case !slices.ContainsFunc(sources, isMissing):
		case slices.ContainsFunc(sources, func(n *schema.Node) bool { return !isMissing(n) }):
			return nil, fmt.Errorf("shape.columns.%s needs %q together with fields that may have changed", step.name, firstMissing(sources))
		default:
			gap.steps = append(gap.steps, i)
		}
	}
	for _, n := range sh.output.Root.Children {
		if slices.ContainsFunc(sh.Sources(n), isMissing) {
			gap.Columns = append(gap.Columns, n.Name)
		}
	}
	return gap, nil
}

// SetGaps gives those of the records, by their places, for the calls of [Shaper.Apply] from now on.
// A column that is derived within a gap is null, and cannot fail.
func (sh *Shaper) SetGaps(gaps map[uint32]*Gap) { sh.gaps = gaps }

// leaveOutGaps takes what a step has made of a piece's rows.
func (r *run) leaveOutGaps(step int, p *Piece, leaves []*column.Column, failures []expr.Failure) ([]*column.Column, []expr.Failure) {
	isInGap := func(record uint32) bool { return r.gaps[record] != nil && slices.Contains(r.gaps[record].steps, step) }
	if !slices.ContainsFunc(p.Records, isInGap) {
		return leaves, failures
	}
	kept := make([]*column.Column, len(leaves))
	for i, from := range leaves {
		kept[i] = column.New(from.Leaf)
		for row, record := range p.Records {
			if isInGap(record) {
				kept[i].AppendNull(0, 0)
			} else {
				kept[i].AppendRow(from, row)
			}
		}
	}
	return kept, slices.DeleteFunc(failures, func(f expr.Failure) bool { return isInGap(p.Records[f.Row]) })
}
