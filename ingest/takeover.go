package ingest

import (
	"maps"
	"slices"

	"github.com/google/uuid"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
)

// checkTakeover refuses to read a topic from its start into a table that another consumer has filled.
func checkTakeover(t *table.Table, topics *offsets.Metadata) error {
	s := t.Snapshot()
	if s.IsOurs() || s.Totals().Files == 0 || offsets.Entries(s.Apps) != nil || offsets.Resets(s.Apps) > 0 {
		return nil
	}
	const choose = "or say where to start, with start or 'qbeast-ingest offsets reset TABLE --to earliest|latest|TIME'"
	for _, appID := range slices.Sorted(maps.Keys(s.Apps)) {
		if app, ok := offsets.KafkaDeltaIngestApp(appID, topics); ok {
			return fault.Usagef("the table has rows, and offsets of kafka-delta-ingest but none of ours, so reading the topic from its start would double them; "+
				"take over with 'qbeast-ingest offsets import TABLE --from-kafka-delta-ingest APP-ID', where APP-ID is %q, "+choose, app)
		}
		if uuid.Validate(appID) == nil {
			return fault.Usagef("the table has rows, and the progress of a streaming writer (%s) but no offsets of ours, so reading the topic from its start may double them; "+
				"take over its consumer group with 'qbeast-ingest offsets import TABLE --from-group GROUP', "+choose, appID)
		}
	}
	t.Logger().Warn("the table has rows but no offsets, so the topic is read from its start; if another sink wrote those rows from it, stop and see 'qbeast-ingest offsets import'")
	return nil
}
