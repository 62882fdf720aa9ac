package buffer

import (
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
)

// mostRoutedRecords bounds the work that is done again when a row has no table.
const mostRoutedRecords = 1024

// RouteCheck returns the first row, from first on, that can go to no table, and why.
type RouteCheck func(rows *column.Batch, first int) (row int, cause error)

// Origin has the offsets of consecutive rows from one partition.
type Origin struct {
	Partition offsets.Partition
	Offsets   []int64
}

// write is [record.Writer.Write]. If the buffer routes, a record with a row that can go to no table is a misfit.
func (b *Buffer) write(run *run, room int64) (taken int, cause error) {
	if b.options.CheckRoute == nil {
		return b.writer.Write(run.records, run.observed, room, &b.batch.Counts, b.batch.Changes)
	}
	rows, counts := b.writer.Rows(), b.batch.Counts
	first := rows.Rows()
	b.routedRecords = min(2*b.routedRecords+1, mostRoutedRecords)
	taken, cause = b.writer.Write(run.records[:min(len(run.records), b.routedRecords)], run.observed, room, &b.batch.Counts, nil)
	if rows.Rows() == first {
		return taken, cause
	}
	origins := b.writer.Origins(run.records[:taken])
	if row, refusal := b.options.CheckRoute(rows, first); refusal != nil {
		// Taking back all the rows, and writing the good ones again, keeps the counts right.
		good := slices.Index(run.records, origins[row-first])
		rows.Truncate(first)
		b.batch.Counts, b.routedRecords = counts, good/2
		if good == 0 {
			return 0, refusal
		}
		taken, cause = b.writer.Write(run.records[:good], run.observed, room, &b.batch.Counts, nil)
		origins = b.writer.Origins(run.records[:taken])
	}
	if n := len(b.batch.Origins); n == 0 || b.batch.Origins[n-1].Partition != run.partition {
		b.batch.Origins = append(b.batch.Origins, Origin{Partition: run.partition})
	}
	last := &b.batch.Origins[len(b.batch.Origins)-1]
	for _, r := range origins {
		last.Offsets = append(last.Offsets, r.Offset)
	}
	return taken, cause
}
