package deadletter

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/kafkacolumn"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/keyed"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/buffer"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
)

// setAside returns the rule by which letters change a keyed table. It takes the changes
// that this cannot decide out of the batch, and says why, by the letter's place among those that fit.
func (r *Replay) setAside(ctx context.Context, batch *buffer.Batch, fitting []pendingLetter) (rule keyed.Rule, undecided map[uint32]error, err error) {
	if batch.Changes == nil || len(fitting) == 0 {
		return rule, nil, nil
	}
	now := r.from.Main.Snapshot()
	entries, late := offsets.Entries(now.Apps), &keyed.Late{AssumesNewest: r.AssumesNewest}
	for _, l := range fitting {
		origin, tag := keyed.Origin{Partition: l.id.Partition, Offset: l.id.Offset}, Letter{Batch: l.id.Batch}.topicTag()
		isOfTopic := func(e offsets.Entry) bool { // Offsets of a topic that was made again since say nothing.
			return e.Partition.Topic == l.id.Topic && (tag == 0 || tag == now.Apps.Of(e.App.TopicID(l.id.Topic))&topicMask)
		}
		if slices.ContainsFunc(entries, isOfTopic) {
			origin.Topic = l.id.Topic
		}
		late.Origins = append(late.Origins, origin)
	}

	var onlyTopic string
	if len(entries) > 0 && !slices.ContainsFunc(entries, func(e offsets.Entry) bool { return e.Partition.Topic != entries[0].Partition.Topic }) {
		onlyTopic = entries[0].Partition.Topic
	}
	parts := slices.DeleteFunc(kafkacolumn.Stored(now.Schema, nil), func(p kafkacolumn.Part) bool {
		return p != kafkacolumn.Topic && p != kafkacolumn.Partition && p != kafkacolumn.Offset
	})
	for _, p := range parts {
		late.Columns = append(late.Columns, p.ColumnName())
	}
	late.OriginOf = func(rows *column.Batch, row int) keyed.Origin {
		stored := kgo.Record{Topic: onlyTopic, Partition: -1, Offset: -1}
		for _, p := range parts {
			p.Read(rows, rows.Schema.Root.Child(p.ColumnName()), row, &stored)
		}
		if stored.Offset < 0 {
			return keyed.Origin{}
		}
		return keyed.Origin{Topic: stored.Topic, Partition: stored.Partition, Offset: stored.Offset}
	}

	rule = keyed.Rule{KeepsFirst: r.Layout.KeepsFirst(), Late: late}
	undecided, err = change.SetAside(ctx, r.from.Main, batch.Changes, rule)
	return rule, undecided, err
}
