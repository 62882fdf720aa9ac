package ingest

import (
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/literal"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/kafka"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
)

// goal is where a run that is meant to end stops in each partition. A daemon that runs on has a nil goal.
type goal map[offsets.Partition]offsets.Extent

func (p *pipeline) findGoal(ctx context.Context) (goal, error) {
	if !p.config.UntilCaughtUp {
		return nil, nil
	}
	topics := p.topics.get()
	g := goal(maps.Clone(topics.Extents))
	if p.config.Until == "" {
		return g, nil
	}
	until, _ := literal.Time(p.config.Until) // The config has been checked.
	return g, p.await(ctx, true, func() error {
		ends, err := p.kafka.Find(ctx, topics, kafka.Point{Time: until})
		for partition, end := range ends {
			g[partition] = offsets.Extent{Start: g[partition].Start, End: end}
		}
		return err
	})
}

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
