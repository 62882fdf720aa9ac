// Package restore puts a table back as it was at an earlier version, together with its offsets and its dead letters.
package restore

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/retry"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/deadletter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/history"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// Job is one restore.
type Job struct {
	Table   *table.Table
	Letters *deadletter.Table
	Version int64
	// Rules is given those of that version, and returns how rows are made from then on. With "", they stay as they are now.
	Rules func(stored string) (string, error)
	// Describe asks the brokers about the topics whose offsets move. If it is nil, their records are not checked.
	Describe func(ctx context.Context, topics []string) (*offsets.Metadata, error)
	DryRun   bool
}

// Result is what a restore did.
type Result struct {
	// Version is that of its commit, or -1 if it made none.
	Version    int64
	Back, Gone table.Totals
	Rules      string
	// Undone counts, by operation, the commits since that changed rows.
	Undone map[string]int64
	// Rewound counts the offsets that will be read again.
	Rewound                  int64
	LettersBack, LettersGone int64
}

// Run makes one commit, or none if anything that it needs is gone. Running replicas then resume from the restored offsets.
func (j Job) Run(ctx context.Context) (result Result, err error) {
	if s := j.Table.Snapshot(); s.Property(table.RouteProperty)+s.Property(table.MemberProperty) != "" || deadletter.IsTable(j.Table) {
		return result, fault.Usagef("the tables of a route, and a table of dead letters, depend on other tables, so one cannot be restored alone")
	}
	old, err := history.Open(ctx, j.Table, j.Version)
	if err != nil {
		return result, fault.Permanent(err)
	}
	r := restorer{Job: j, to: old.Snapshot(), read: j.Version}
	if !r.to.Index.IsQbeast() || r.to.Mapping.Mode != j.Table.Snapshot().Mapping.Mode {
		return result, fault.Usagef("version %d is from before the table was converted, or its column mapping changed; choose a later one", j.Version)
	}
	r.rules, err = j.Rules(r.to.Property(table.RulesProperty))
	if err != nil {
		return result, err
	}
	// The first attempt is always dry, so that nobody is paused for a restore that cannot be made.
	result, err = r.attempt(ctx, true)
	if j.DryRun || err != nil && !isLostRace(err) {
		return result, err
	}
	others := change.Pauser{Table: j.Table}
	defer others.Resume(ctx)
	if err := cmp.Or(others.Hold(ctx, change.PauseRewrites), others.Hold(ctx, change.PauseAppends)); err != nil {
		return result, err
	}
	err = retry.Race.While(ctx, isLostRace, func() (err error) {
		result, err = r.attempt(ctx, false)
		return err
	})
	others.Resume(ctx)
	if err != nil {
		return result, err
	}
	return result, j.Letters.Settle(ctx)
}

func isLostRace(err error) bool { return fault.IsAny(err, txn.ErrConflict, txn.ErrFenced) }

type restorer struct {
	Job
	to    *table.Snapshot
	rules string
	// since has the commits after that version, up to the one that was read last.
	since []history.Commit
	read  int64
}

func (r *restorer) attempt(ctx context.Context, dryRun bool) (Result, error) {
	result := Result{Version: -1, Rules: r.rules, Undone: map[string]int64{}}
	now, removed, err := r.catchUp(ctx, dryRun)
	if err != nil {
		return result, err
	}
	restore := change.Restore{To: r.to}
	back, gone := restore.Files(now)
	result.Back, result.Gone = table.TotalsOf(back...), table.TotalsOf(gone...)
	for _, c := range r.since {
		if c.ChangesRows {
			result.Undone[c.Operation]++
		}
	}
	if err := cmp.Or(now.CheckMutable(), r.checkStart(), r.checkFiles(ctx, now, removed, back)); err != nil {
		return result, err
	}
	result.Rewound, err = r.checkRecords(ctx, now)
	if err != nil {
		return result, err
	}
	letters, err := r.Letters.Restore(ctx, now, r.to.Apps, r.since, dryRun)
	if err != nil {
		return result, err
	}
	result.LettersBack, result.LettersGone = letters.Back, letters.Gone
	if dryRun {
		return result, nil
	}
	restore.Progress = change.Progress{rewind{r.to.Apps, now}, change.AdvancerFunc(offsets.CountReset), letters}
	if r.rules != "" {
		restore.Properties = map[string]string{table.RulesProperty: r.rules}
	}
	commit, err := r.Table.Commit(ctx, restore)
	result.Version = commit.Version
	return result, err
}

// catchUp returns a snapshot whose dead letters are all settled, unless this is a dry run, and its tombstones.
func (r *restorer) catchUp(ctx context.Context, dryRun bool) (now *table.Snapshot, removed []*txn.Remove, err error) {
	now, removed, err = r.Table.Tombstones(ctx)
	if err == nil && !dryRun {
		err = r.Letters.Settle(ctx)
	}
	if err != nil {
		return nil, nil, err
	}
	for c, err := range history.Backward(ctx, r.Table.Store(), now.Version, r.read+1) {
		if err != nil {
			return nil, nil, err
		}
		r.since = append(r.since, c)
	}
	r.read = now.Version
	if int64(len(r.since)) != now.Version-r.Version {
		return nil, nil, fault.Permanent(fmt.Errorf("version %d has been cleaned up from the log; delta.logRetentionDuration says how long versions are kept", r.Version))
	}
	return now, removed, nil
}

// rewind is the [change.Advancer] that gives each source of rows the txn that it had. One that had none gets [txn.None].
type rewind struct {
	to txn.AppVersions
	// checked is the snapshot in which the restore was found to be possible.
	checked *table.Snapshot
}

func (r rewind) Advances(stored txn.AppVersions) (advances []txn.Advance, _ error) {
	for _, appID := range slices.Sorted(maps.Keys(stored)) {
		switch version := stored[appID]; {
		case change.IsPause(appID):
		case version != r.checked.Apps.Of(appID):
			return nil, fmt.Errorf("%w: %q has moved", txn.ErrConflict, appID)
		case version != r.to.Of(appID) && !deadletter.IsTxn(appID) && !slices.Contains([]string{table.VacuumApp, table.PurgeApp, offsets.ResetsApp, deadletter.UnsearchedApp}, appID):
			advances = append(advances, txn.Advance{AppID: appID, From: version, To: r.to.Of(appID)})
		}
	}
	return advances, nil
}
