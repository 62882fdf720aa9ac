package restore

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/deletionvector"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// checkFiles makes sure that the files to bring back exist, and that no vacuum can be deleting them.
func (r *restorer) checkFiles(ctx context.Context, now *table.Snapshot, removed []*txn.Remove, back []*table.File) error {
	if now.Apps.Of(table.PurgeApp) != r.to.Apps.Of(table.PurgeApp) {
		return fault.Permanent(fmt.Errorf("rows have been purged since version %d, and a restore could bring them back; choose a later version", r.Version))
	}
	// A vacuum records the time by which it judged before it deletes anything. A later one makes the commit fail.
	expired := int64(math.MinInt64)
	if cutoff := now.Apps.Of(table.VacuumApp); cutoff != txn.None {
		expired = time.UnixMilli(cutoff).Add(table.OrphanAge).Add(-now.FileRetention).UnixMilli()
	}
	neededUntil := map[string]int64{}
	for _, tombstone := range removed {
		for _, path := range deletionvector.PathsOf(tombstone.Path, tombstone.DeletionVector) {
			neededUntil[path] = max(neededUntil[path], tombstone.DeletionTimestamp)
		}
	}
	for _, f := range now.Files() {
		for _, path := range deletionvector.PathsOf(f.Path, f.DeletionVector) {
			neededUntil[path] = math.MaxInt64
		}
	}
	isExpired := func(path string) bool { return neededUntil[path] <= expired }
	return table.InParallel(ctx, back, func(ctx context.Context, _ int, f *table.File) error {
		name, err := r.Table.ObjectName(f.Path)
		if err == nil {
			err = r.Table.Store().ReadAt(ctx, name, make([]byte, 1), f.Size-1)
		}
		if err == nil && f.DeletionVector != nil {
			_, err = r.Table.DeletedRows(ctx, f)
		}
		if err == nil && slices.ContainsFunc(deletionvector.PathsOf(f.Path, f.DeletionVector), isExpired) {
			err = errors.New("it is past its retention, and a vacuum may be deleting it")
		}
		if err != nil {
			return fault.Permanent(fmt.Errorf("version %d needs the file %q: %w; choose a later version", r.Version, f.Path, err))
		}
		return nil
	})
}

// checkStart refuses to undo the commit that said where a table that was taken over starts. Its topic would be read into it again.
func (r *restorer) checkStart() error {
	for _, c := range r.since {
		if c.Operation == offsets.ImportOperation || c.Operation == offsets.ResetOperation && offsets.Entries(r.to.Apps) == nil {
			return fault.Usagef("the table got its offsets in version %d, and without them its rows would be doubled; choose that version or a later one", c.Version)
		}
	}
	return nil
}

// checkRecords makes sure that Kafka still has what comes after the restored offsets. It returns how many will be read again.
func (r *restorer) checkRecords(ctx context.Context, now *table.Snapshot) (rewound int64, _ error) {
	moved := slices.DeleteFunc(offsets.Entries(now.Apps), func(e offsets.Entry) bool { return e.Last == r.to.Apps.Of(e.App.Offset(e.Partition)) })
	var names []string
	for _, e := range moved {
		names = append(names, e.Partition.Topic)
	}
	topics := &offsets.Metadata{}
	if len(moved) > 0 && r.Describe != nil {
		var err error
		topics, err = r.Describe(ctx, slices.Compact(slices.Sorted(slices.Values(names))))
		if err != nil {
			return 0, err
		}
	}
	for _, e := range moved {
		p := e.Partition
		ledger, err := offsets.Open(ctx, r.Table.Store(), e.App, r.to.Apps, []string{p.Topic})
		if err != nil {
			return 0, err
		}
		extent := topics.Extents[p]
		next := extent.Next(ledger.Last(r.to.Apps, p))
		switch {
		case !ledger.Applies(r.to.Apps, topics, p.Topic) || !ledger.Applies(now.Apps, topics, p.Topic):
			return 0, fault.Permanent(fmt.Errorf("topic %q was deleted and made again, so its records since version %d cannot be read again%s", p.Topic, r.Version, anyway))
		case next < extent.Start:
			return 0, fault.Permanent(fmt.Errorf("retention has deleted offsets %d to %d of %s, so they cannot be read again%s", next, extent.Start-1, p, anyway))
		}
		rewound += max(e.Last+1-next, 0)
	}
	return rewound, nil
}

const anyway = "; choose a later version, or give --unchecked to lose their rows"
