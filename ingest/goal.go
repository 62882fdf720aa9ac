package ingest

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
)

// goal is where the partitions ended when a run until caught up began. A daemon that runs on has a nil goal.
type goal map[offsets.Partition]offsets.Extent

// trim drops what is past the goal from records that account for the offsets up to last. It reports whether the rest reach the goal.
func (g goal) trim(p offsets.Partition, records []*kgo.Record, last int64) (_ []*kgo.Record, _ int64, reached bool) {
	if end := g[p].End; g != nil && last >= end-1 {
		return slices.DeleteFunc(records, func(r *kgo.Record) bool { return r.Offset >= end }), end - 1, true
	}
	return records, last, false
}

// isMet reports whether each partition is at its end, given the last offset consumed from it.
func (g goal) isMet(last func(offsets.Partition) int64) bool {
	for p, extent := range g {
		if extent.Readable(last(p)) > 0 {
			return false
		}
	}
	return g != nil
}
