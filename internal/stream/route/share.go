package route

import (
	"context"
	"maps"
	"slices"
	"sort"

	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// A reset of a route's offsets voids those of its tables. So each has the route's count of resets at which it took its own.
const resetsApp = "qbeast-ingest/route/resets"

func resetsOf(apps txn.AppVersions) int64 { return max(apps.Of(resetsApp), 0) }

// share is the [table.Change] that appends one table's rows of a flush, but for those that it has already.
type share struct {
	Flush
	rows []uint32

	// These are of the last Write. last has the table's offset of each partition that it has rows of.
	memberAppend
	last map[offsets.Partition]int64
}

// stored returns the last offset of p that the table has its rows of.
func (s *share) stored(apps txn.AppVersions, p offsets.Partition) int64 {
	if resetsOf(apps) < s.Consumed.Resets {
		return txn.None
	}
	return apps.Of(s.Consumed.Ledger.App.Offset(p))
}

// lacking returns the rows that the table does not have, and notes where it stands in their partitions.
func (s *share) lacking(apps txn.AppVersions) (lacking []uint32) {
	s.last = map[offsets.Partition]int64{}
	rows, first := s.rows, 0
	for _, origin := range s.Batch.Origins {
		n, _ := slices.BinarySearch(rows, uint32(first+len(origin.Offsets)))
		if n > 0 {
			last := s.stored(apps, origin.Partition)
			had := sort.Search(n, func(i int) bool { return origin.Offsets[int(rows[i])-first] > last })
			if had < n {
				lacking, s.last[origin.Partition] = append(lacking, rows[had:n]...), last
			}
		}
		rows, first = rows[n:], first+len(origin.Offsets)
	}
	return lacking
}

// Write implements [table.Change].
func (s *share) Write(ctx context.Context, d *table.Draft) error {
	rows := s.lacking(d.Base.Apps)
	s.Append = change.Append{
		Rows: pick(s.Batch.Rows, rows), Direct: s.Direct(float64(len(rows)) / float64(s.Batch.Rows.Rows())),
		Progress: change.Progress{change.AdvancerFunc(s.advances)},
	}
	return s.Append.Write(ctx, d)
}

// memberAppend appends to a table of a route. The table takes the route's rules and location, for the commands that are run on it.
type memberAppend struct {
	change.Append
	own *table.Table
}

// Rebase implements [table.Change].
func (a memberAppend) Rebase(d *table.Draft, now *table.Snapshot) (table.Effect, error) {
	effect, err := a.Append.Rebase(d, now)
	if err == nil {
		effect.Properties[table.RulesProperty], effect.Properties[table.MemberProperty] = a.own.Snapshot().Property(table.RulesProperty), a.own.Location()
	}
	return effect, err
}

func (s *share) advances(apps txn.AppVersions) ([]txn.Advance, error) {
	if resetsOf(apps) > s.Consumed.Resets {
		return nil, offsets.ErrReset
	}
	app, versions := s.Consumed.Ledger.App, txn.AppVersions{}
	if resetsOf(apps) < s.Consumed.Resets {
		versions[resetsApp] = s.Consumed.Resets
		for _, e := range offsets.Entries(apps) {
			if e.App == app {
				versions[app.Offset(e.Partition)] = -1
			}
		}
	}
	for p, last := range s.last {
		if s.stored(apps, p) != last { // Another replica has committed some of the same rows.
			return nil, table.ErrStale
		}
		versions[app.Offset(p)], versions[app.TopicID(p.Topic)] = s.Batch.Last[p], s.Consumed.TopicIDs[p.Topic]
	}
	var advances []txn.Advance
	for _, appID := range slices.Sorted(maps.Keys(versions)) {
		if apps.Of(appID) != versions[appID] {
			advances = append(advances, txn.Advance{AppID: appID, From: apps.Of(appID), To: versions[appID]})
		}
	}
	return advances, nil
}
