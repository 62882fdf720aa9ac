package record

import (
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Counts say what became of the records that were not misfits.
type Counts struct {
	// Written records gave one row or more. Rescued counts those of them with a value in _rescued_data.
	Written, Rescued int64
	// Filtered records gave no row, by the rules of shape.
	Filtered int64
	// Markers end transactions, and are skipped. So are Tombstones, which have a null value, unless they delete a key's row.
	Markers, Tombstones int64
	// Deletes are Debezium's events that delete a row or truncate a table. Notices are those that change nothing, such as heartbeats.
	Deletes, Notices int64
}

// Total counts each record once.
func (c *Counts) Total() int64 {
	return c.Written + c.Filtered + c.Markers + c.Tombstones + c.Deletes + c.Notices
}

func (c *Counts) add(more Counts) {
	c.Written, c.Rescued, c.Filtered = c.Written+more.Written, c.Rescued+more.Rescued, c.Filtered+more.Filtered
	c.Markers, c.Tombstones = c.Markers+more.Markers, c.Tombstones+more.Tombstones
	c.Deletes, c.Notices = c.Deletes+more.Deletes, c.Notices+more.Notices
}

// rescuedLeaf returns the leaf of s that has rescued values, or a negative number.
func (l Layout) rescuedLeaf(s *schema.Schema) int {
	if !l.Format.Options().Rescues() {
		return -1
	}
	return s.Root.Child(decode.RescuedColumn).FirstLeaf
}

// addWritten counts decoded records, from the first given on, that are each a row.
func (c *Counts) addWritten(decoded *column.Batch, rescuedLeaf, first int) {
	c.Written += int64(decoded.Rows() - first)
	for row := first; rescuedLeaf >= 0 && row < decoded.Rows(); row++ {
		if !decoded.Columns[rescuedLeaf].IsNull(row) {
			c.Rescued++
		}
	}
}

// addShaped counts so many decoded records, given the one that each row came from.
func (c *Counts) addShaped(decoded *column.Batch, rescuedLeaf int, origins []uint32, records int) {
	c.Filtered += int64(records)
	for row, origin := range origins {
		if row > 0 && origin == origins[row-1] {
			continue
		}
		c.Written++
		c.Filtered--
		if rescuedLeaf >= 0 && !decoded.Columns[rescuedLeaf].IsNull(int(origin)) {
			c.Rescued++
		}
	}
}
