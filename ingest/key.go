package ingest

import (
	"context"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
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
		p.logger.Warn("a keyed table hides replaced rows with deletion vectors: qbeast-spark ignores those and shows the rows, and delta-rs reads the table only through SQL; " +
			"'qbeast-ingest load COPY TABLE' makes a table without them")
	}
	if key.IsSet() && !key.HasColumnsOf(now.Key) {
		return dropsKey, t.CheckUnique(ctx, now, key)
	}
	return dropsKey, nil
}
