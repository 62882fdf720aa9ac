package ingest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
)

// checkKey holds the key that a pipeline's rows will have against the table's, before any rule is stored that could not be met.
// It reports whether the table must give up its key, which only a setting that is given, and only at start, can bring about.
func (p *pipeline) checkKey(ctx context.Context, t *table.Table, now *table.Snapshot, layout record.Layout) (dropsKey bool, _ error) {
	key, isStarting := layout.Key(), p.destination.get() == nil
	dropsKey = now.Key.IsSet() && (!layout.IsKeyed() || key.IsSet() && !key.HasColumnsOf(now.Key))
	if dropsKey && (!isStarting || !p.settings.Gives("key") && !p.settings.Gives("envelope")) {
		return false, fault.Usagef("the table has the key %s, and this pipeline does not; set key.columns to [%[1]s], or to [] to take the key off the table", now.Key)
	}
	if !isStarting || !layout.IsKeyed() {
		return dropsKey, nil
	}
	if !layout.KeepsFirst() {
		if err := now.CheckMutable(); err != nil {
			return false, fault.Usage(err)
		}
		p.logger.Warn("a keyed table hides replaced rows with deletion vectors: qbeast-spark ignores those and shows the rows, and delta-rs 1.5 refuses the table or, through SQL, can hide the wrong rows; " +
			"'qbeast-ingest load COPY TABLE --columns-to-index COLUMNS' makes a table without them")
	}
	if key.IsSet() && !key.HasColumnsOf(now.Key) {
		return dropsKey, change.RetryConflicts(ctx, func() error { return t.CheckUnique(ctx, t.Snapshot(), key) })
	}
	return dropsKey, nil
}

// checkTruncate refuses a truncate unless all the table's rows come from its partition, since Kafka orders it against no other.
func (p *pipeline) checkTruncate(ctx context.Context, r *kgo.Record) error {
	topics, err := p.describe(ctx, false) // A partition may have been added a moment ago.
	if err != nil {
		return err
	}
	t, sources := p.destination.get().Table, topics.Partitions()
	for _, e := range offsets.Entries(t.Snapshot().Apps) {
		sources = append(sources, e.Partition)
	}
	own := offsets.Partition{Topic: r.Topic, Number: r.Partition}
	if !slices.ContainsFunc(sources, func(other offsets.Partition) bool { return other != own }) {
		return nil
	}
	emptying := fmt.Sprintf("run 'qbeast-ingest delete %s --where TRUE'", t.Location())
	if slices.ContainsFunc(sources, func(other offsets.Partition) bool { return other.Topic != r.Topic }) {
		emptying = "take that topic's rows out with 'qbeast-ingest delete'"
	}
	after := r.Timestamp.Add(time.Millisecond).UTC().Format("2006-01-02T15:04:05.000Z")
	return fmt.Errorf("the record at topic %s, partition %d, offset %d is a truncate, which has no order against the table's other partitions; "+
		"once the pipeline has stopped on every replica, %s, then run 'qbeast-ingest offsets reset %s --brokers %s --topic %[1]s --to %[7]s', "+
		"both with the daemon's --config if it has one. Replicas that are up then go on by themselves. "+
		"The reset also skips changes sent in the truncate's own millisecond, which an incremental snapshot brings back",
		r.Topic, r.Partition, r.Offset, emptying, t.Location(), strings.Join(p.config.Kafka.Brokers, ","), after)
}
