package chart

import (
	"context"
	"math"
	"slices"
	"sync"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/read/query"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Beside the ids of a split's values, a column may be one of these.
const (
	nullID id = -1 - iota
	otherID
	droppedID
)

// split says which row or column of a chart a row of the table belongs in.
type split struct {
	node *schema.Node
	// buckets is nil if each value stands alone, or until a span has been chosen for bins.
	buckets buckets
	bins    int
}

// number fills ids with the id in values of each selected row's value or bucket.
func (s split) number(ids []id, values *dictionary, rows query.Rows) error {
	if s.node == nil {
		clear(ids)
		values.ofWord(0)
		return nil
	}
	c := rows.Column(s.node)
	if codes := rows.Codes(s.node); codes != nil {
		values.ofCodes(ids, c, codes, rows.Selected)
		return nil
	} else if s.buckets == nil {
		values.ofColumn(ids, c, rows.Selected)
		return nil
	}
	for i, row := range rows.Selected {
		if c.IsNull(int(row)) {
			ids[i] = nullID
		} else if index, ok := s.buckets.index(c, int(row)); ok {
			ids[i] = values.ofWord(index)
		} else {
			return fault.Usagef("the span is too narrow for the value %s of column %q; widen it, or leave such values out with --where",
				scalar.Text(c, int(row)), s.node.Path())
		}
	}
	return nil
}

func (s split) key(values *dictionary, i id) scalar.Key {
	if s.node != nil && s.buckets == nil && s.node.Type.IsWide() {
		return scalar.Wide(values.bytes(i))
	}
	return values.key(i)
}

func (s split) sort(values *dictionary, ids []id) {
	slices.SortFunc(ids, func(a, b id) int { return s.key(values, a).Compare(s.key(values, b)) })
}

func (s split) label(values *dictionary, i id) scalar.Cell {
	switch {
	case s.node == nil:
		return scalar.Cell{}
	case s.buckets != nil:
		return s.buckets.lowerBound(values.words[i])
	default:
		return s.key(values, i).Cell(s.node.Type)
	}
}

// chooseSpan turns bins into the narrowest round span that puts the query's finite values in at most so many.
func (s *split) chooseSpan(ctx context.Context, plan *query.Plan) error {
	if s.bins == 0 {
		return nil
	}
	var mutex sync.Mutex
	low, high := scalar.Highest, scalar.Lowest
	_, err := plan.Each(ctx, []*schema.Node{s.node}, func(rows query.Rows) error {
		first, last := finiteEnds(rows.Column(s.node), rows.Selected)
		mutex.Lock()
		defer mutex.Unlock()
		if first.Compare(low) < 0 {
			low = first.Clone()
		}
		if last.Compare(high) > 0 {
			high = last.Clone()
		}
		return nil
	})
	t := s.node.Type
	lowest, highest := low.Column(t), high.Column(t)
	if err != nil || lowest == nil {
		return err
	}
	for span := range roundSpans(t) {
		s.buckets = newBuckets(span, t)
		first, okFirst := s.buckets.index(lowest, 0)
		last, okLast := s.buckets.index(highest, 0)
		if okFirst && okLast && uint64(last-first) < uint64(s.bins) {
			return nil
		}
	}
	return fault.Usagef("the values of column %q lie too far apart for %d bins; leave the outliers out with --where", s.node.Path(), s.bins)
}

func finiteEnds(c *column.Column, rows []uint32) (low, high scalar.Key) {
	low, high = scalar.Highest, scalar.Lowest
	floating := c.Leaf.Type.IsFloating()
	for _, row := range rows {
		if c.IsNull(int(row)) || floating && !(math.Abs(c.Float(int(row))) <= math.MaxFloat64) {
			continue
		}
		key := scalar.At(c, int(row))
		if key.Compare(low) < 0 {
			low = key
		}
		if key.Compare(high) > 0 {
			high = key
		}
	}
	return low, high
}
