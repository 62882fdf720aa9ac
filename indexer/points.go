package indexer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/cores"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/sortkey"
	"github.com/qbeast-ingest/qbeast-ingest/transform"
)

// Points are the indexed columns of some rows. This package neither changes nor keeps them.
type Points struct {
	// Columns has the values of each dimension, in the order of the transformers.
	Columns []transform.Values
	// Weights has one for each row. If it is nil, they are those of [Weigh], which qbeast-spark's samples rely on.
	Weights []Weight
}

func (p Points) check(transformers []transform.Transformer) error {
	if len(p.Columns) != len(transformers) {
		return fmt.Errorf("the index has %d columns, and the points have %d", len(transformers), len(p.Columns))
	}
	for d, t := range transformers {
		v, rows := &p.Columns[d], p.Columns[0].Len()
		switch err := v.Validate(); {
		case err != nil:
			return fmt.Errorf("column %q: %w", t.Column, err)
		case v.Type != t.Type:
			return fmt.Errorf("column %q is of type %q, and its values are of type %q", t.Column, t.Type, v.Type)
		case v.Len() != rows:
			return fmt.Errorf("column %q has %d values, and the first column has %d", t.Column, v.Len(), rows)
		case p.Weights != nil && len(p.Weights) != rows:
			return fmt.Errorf("there are %d weights for %d points", len(p.Weights), rows)
		}
	}
	return nil
}

// blockRows are worked on at a time, by one core.
const blockRows = 1 << 14

// slice returns the columns of the rows from first up to end.
func (p Points) slice(first, end int) []transform.Values {
	columns := slices.Clone(p.Columns)
	for d := range columns {
		v := &columns[d]
		v.Ints, v.Floats, v.Strings = within(v.Ints, first, end), within(v.Floats, first, end), within(v.Strings, first, end)
		v.WideInts, v.Nulls = within(v.WideInts, first, end), within(v.Nulls, first, end)
	}
	return columns
}

// within leaves a slice that is not in use as it is.
func within[T any](s []T, first, end int) []T { return s[min(first, len(s)):min(end, len(s))] }

// space is some points as one revision sees them.
type space struct {
	weights []Weight
	// cells[d][row] is the row's position in dimension d, and keys[d][row] its order in that column.
	cells [][]uint32
	keys  [][]uint64
	// prefixes has what the keys of each column leave out.
	prefixes []string
	// inside are the rows that the revision has a place for.
	inside, outside []uint32
}

// locate finds the points in the revision. If prefixes is nil, it takes them from the points.
func (ix *Indexer) locate(points Points, prefixes []string) (*space, error) {
	r := ix.Revision
	if r == nil {
		return nil, errors.New("the indexer has no revision; make one with Settings.Revise")
	}
	if err := cmp.Or(r.Validate(), points.check(r.Transformers)); err != nil {
		return nil, err
	}
	rows := points.Columns[0].Len()
	p, isOutside := &space{weights: points.Weights, prefixes: prefixes}, make([]bool, rows)
	if points.Weights == nil {
		p.weights = make([]Weight, rows)
	}
	for d := range points.Columns {
		if prefixes == nil {
			p.prefixes = append(p.prefixes, sortkey.SharedPrefix(&points.Columns[d]))
		}
		p.cells, p.keys = append(p.cells, make([]uint32, rows)), append(p.keys, make([]uint64, rows))
	}
	cores.Each((rows+blockRows-1)/blockRows, cores.For(rows), func(i int) {
		first := i * blockRows
		block := points.slice(first, min(first+blockRows, rows))
		if points.Weights == nil {
			weigh(p.weights[first:][:block[0].Len()], block)
		}
		p.locateBlock(r, block, first, isOutside[first:])
	})
	p.inside = make([]uint32, 0, len(isOutside))
	for row, outside := range isOutside {
		if outside {
			p.outside = append(p.outside, uint32(row))
		} else {
			p.inside = append(p.inside, uint32(row))
		}
	}
	return p, nil
}

// locateBlock finds the points from first on.
func (p *space) locateBlock(r *Revision, block []transform.Values, first int, isOutside []bool) {
	coordinates := make([]float64, block[0].Len())
	for d := range block {
		r.Transformations[d].Coordinates(coordinates, &block[d])
		cells := p.cells[d][first:]
		for row, x := range coordinates {
			if x >= 0 && x <= 1 {
				cells[row] = cell(x)
			} else {
				isOutside[row] = true
			}
		}
		sortkey.Fill(p.keys[d][first:], &block[d], p.prefixes[d], coordinates)
	}
}
