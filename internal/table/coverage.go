package table

import (
	"slices"
	"sync"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/stats"
)

// Coverage is judged from this many files and values, whatever the table's size.
const (
	coverageFiles  = 256
	coverageValues = 256
)

// Coverage returns a [qbeast.Writer]'s Coverage, from the statistics of the indexed files that stay.
// A batch of a stream covers all of most columns, but only a sliver of time.
func (s *Snapshot) Coverage(leaving []*File) func(*column.Column, int) float64 {
	rows, isLeaving := s.Indexed.Rows, map[string]bool{}
	for _, f := range leaving {
		isLeaving[f.Path] = true
		if f.IsIndexed() {
			rows -= f.Rows
		}
	}
	var files []*File
	for i := 0; i < len(s.indexed); i += 1 + len(s.indexed)/coverageFiles {
		if f := s.indexed[i]; !isLeaving[f.Path] {
			files = append(files, f)
		}
	}
	ranges := sync.OnceValue(func() (ranges []stats.Ranges) {
		for _, f := range files {
			ranges = append(ranges, stats.Summarize(s.Schema, f.Stats()))
		}
		return ranges
	})

	return func(c *column.Column, newRows int) float64 {
		low, high := bulk(c, 0, c.Len())
		var all, overlapping float64
		for i, f := range files {
			all += float64(f.Rows)
			if r := ranges()[i](c.Leaf); r.Min.Compare(high) <= 0 && r.Max.Compare(low) >= 0 {
				overlapping += float64(f.Rows)
			}
		}
		if all == 0 || rows <= 0 {
			return 1
		}
		return (float64(newRows) + float64(rows)*overlapping/all) / float64(int64(newRows)+rows)
	}
}

// InBacklog allows for the rows that are sure to follow a full buffer. A column that rises within it will go on rising.
func InBacklog(coverage func(*column.Column, int) float64) func(*column.Column, int) float64 {
	return func(c *column.Column, rows int) float64 {
		const quarters = 4
		_, early := bulk(c, 0, c.Len()/quarters)
		if late, _ := bulk(c, c.Len()-c.Len()/quarters, c.Len()); early.Compare(late) < 0 {
			return min(coverage(c, rows), 1.0/quarters)
		}
		return coverage(c, rows)
	}
}

// bulk returns the range of some of a column's values, but for stragglers such as late events.
func bulk(c *column.Column, first, end int) (low, high scalar.Key) {
	var keys []scalar.Key
	for i := first; i < end; i += 1 + (end-first)/coverageValues {
		if !c.IsNull(i) {
			keys = append(keys, scalar.At(c, i))
		}
	}
	if len(keys) == 0 {
		return scalar.Lowest, scalar.Highest
	}
	slices.SortFunc(keys, scalar.Key.Compare)
	stragglers := len(keys) / 32
	return keys[stragglers], keys[len(keys)-1-stragglers]
}
