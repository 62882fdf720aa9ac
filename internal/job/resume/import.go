package resume

import (
	"context"
	"fmt"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// Predecessor is whatever consumed the topics before. One field is set.
type Predecessor struct {
	Group, KafkaDeltaIngest string
	App                     offsets.App
}

// Import makes a table resume where its predecessor stopped.
type Import struct {
	// Positions are where the table will stand.
	Positions []Position

	job  *Job
	from Predecessor
	// last gives the last offset that the predecessor consumed from a partition, or [txn.None].
	last func(txn.AppVersions, offsets.Partition) int64
}

// PlanImport changes nothing.
func (j *Job) PlanImport(ctx context.Context, from Predecessor) (*Import, error) {
	i := &Import{job: j, from: from}
	switch {
	case from.App != "":
		i.last = offsets.Ledger{App: from.App}.Last
	case from.KafkaDeltaIngest != "" && len(j.topics.IDs) > 1:
		return nil, fault.Usagef("kafka-delta-ingest consumes one topic; name it with --topic")
	case from.KafkaDeltaIngest != "":
		i.last = func(stored txn.AppVersions, p offsets.Partition) int64 {
			return stored.Of(offsets.KafkaDeltaIngest(from.KafkaDeltaIngest, p))
		}
	default:
		committed, err := j.brokers.GroupOffsets(ctx, from.Group)
		if err != nil {
			return nil, err
		}
		i.last = func(_ txn.AppVersions, p offsets.Partition) int64 {
			if next, ok := committed[p]; ok {
				return next - 1
			}
			return txn.None
		}
	}
	next, err := i.starts(j.table.Snapshot().Apps)
	for _, p := range j.topics.Partitions() {
		i.Positions = append(i.Positions, Position{Topic: p.Topic, Partition: p.Number, Next: new(next[p]), Lag: new(j.topics.Extents[p].Lag(next[p] - 1))})
	}
	return i, err
}

// starts has a partition that the predecessor never read start at its earliest offset.
func (i *Import) starts(stored txn.AppVersions) (map[offsets.Partition]int64, error) {
	j := i.job
	next, found := map[offsets.Partition]int64{}, map[string]bool{}
	for p, extent := range j.topics.Extents {
		next[p] = extent.Next(i.last(stored, p))
		found[p.Topic] = found[p.Topic] || i.last(stored, p) != txn.None
	}
	for _, topic := range j.topics.Topics() {
		switch {
		case slices.Contains(offsets.Topics(stored, j.ledger.App), topic):
			return nil, fmt.Errorf("the table already has offsets of topic %q under app-id %q; to move them, use 'offsets reset'", topic, j.ledger.App)
		case !found[topic]:
			return nil, fmt.Errorf("there are no offsets of topic %q to import; check the name after --from", topic)
		}
	}
	return next, nil
}

// Commit returns the version that it made, or -1 if there is no table yet.
func (i *Import) Commit(ctx context.Context) (int64, error) {
	return i.job.set(ctx, offsets.ImportOperation, i.starts, i.from.App)
}
