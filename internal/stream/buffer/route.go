package buffer

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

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
func (b *Buffer) write(records []*kgo.Record, observed bool) (taken int, cause error) {
	room := b.room()
	if b.options.CheckRoute == nil {
		return b.writer.Write(records, observed, room, &b.batch.Counts, b.batch.Changes)
	}
	rows, counts := b.writer.Rows(), b.batch.Counts
	first := rows.Rows()
	b.routedRecords = min(2*b.routedRecords+1, mostRoutedRecords)
	taken, cause = b.writer.Write(records[:min(len(records), b.routedRecords)], observed, room, &b.batch.Counts, nil)
	if rows.Rows() == first {
		return taken, cause
	}
	origins := b.writer.Origins(records[:taken])
	if row, refusal := b.options.CheckRoute(rows, first); refusal != nil {
		// Taking back all the rows, and writing the good ones again, keeps the counts right.
		good := slices.Index(records, origins[row-first])
		rows.Truncate(first)
		b.batch.Counts, b.routedRecords = counts, good/2
		if good == 0 {
			return 0, refusal
		}
		taken, cause = b.writer.Write(records[:good], observed, room, &b.batch.Counts, nil)
		origins = b.writer.Origins(records[:taken])
	}
	b.noteOrigins(origins)
	return taken, cause
}

// noteOrigins takes the record of each new row, which are of the first run.
func (b *Buffer) noteOrigins(origins []*kgo.Record) {
	if len(origins) == 0 {
		return
	}
	if n, p := len(b.batch.Origins), b.queue.runs[0].partition; n == 0 || b.batch.Origins[n-1].Partition != p {
		b.batch.Origins = append(b.batch.Origins, Origin{Partition: p})
	}
	last := &b.batch.Origins[len(b.batch.Origins)-1]
	for _, r := range origins {
		last.Offsets = append(last.Offsets, r.Offset)
	}
}
