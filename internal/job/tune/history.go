// Package tune measures a stream from its table's log, predicts what other
// staging settings would cost, and recommends some.
package tune

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

const (
	day = 24 * time.Hour
	// The history is the day up to the last flush, as far as mostCommits reach.
	mostCommits = 10_000
	readsAtOnce = 32

	leastFlushes = 10
	leastSpan    = time.Minute
)

// History is what the log says about a stream.
type History struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// Flushes counts the commits after From, Flushed what they wrote, and DirectRows those of their rows that were never staged.
	Flushes    int64        `json:"flushes"`
	Flushed    table.Totals `json:"flushed"`
	DirectRows int64        `json:"directRows"`
	// Writers is how many replicas flushed side by side.
	Writers       int     `json:"writers"`
	RowsPerSecond float64 `json:"rowsPerSecond"`
	// Indexed is the whole table's indexed files.
	Indexed table.Totals `json:"indexed"`
}

// flush is a commit of a stream's rows.
type flush struct {
	at      time.Time
	written table.Totals
	direct  bool
	// apps are the txn entries that it advanced.
	apps []string
}

// Read measures the stream that has been writing t.
func Read(ctx context.Context, t *table.Table) (History, error) {
	state := t.Snapshot()
	flushes, err := recentFlushes(ctx, t.Store(), state.Version)
	if err != nil {
		return History{}, err
	}
	h := History{Indexed: state.Indexed}
	if len(flushes) > 0 {
		h.From, h.To = flushes[len(flushes)-1].at, flushes[0].at
	}
	span := h.To.Sub(h.From)
	if len(flushes) < leastFlushes || span < leastSpan {
		return h, fmt.Errorf("the history is too short: it takes %d flushes over at least a minute, and the log has %d over %v; "+
			"let 'qbeast-ingest run' follow the live topic for longer, at best for a day", leastFlushes, len(flushes), span.Round(time.Second))
	}
	if h.Indexed.Rows == 0 {
		return h, errors.New("the history is too short: no row has been indexed yet; wait for that, or run 'qbeast-ingest optimize TABLE --revision 0'")
	}

	flushes = flushes[:len(flushes)-1] // The oldest one's rows arrived before From.
	for _, f := range flushes {
		h.Flushed.Files += f.written.Files
		h.Flushed.Rows += f.written.Rows
		h.Flushed.Bytes += f.written.Bytes
		if f.direct {
			h.DirectRows += f.written.Rows
		}
	}
	h.Flushes, h.Writers = int64(len(flushes)), writers(flushes, offsets.Entries(state.Apps))
	h.RowsPerSecond = float64(h.Flushed.Rows) / span.Seconds()
	return h, nil
}

// writers estimates the replicas, since no commit names its own. It takes the lower of two counts that err upward.
func writers(flushes []flush, entries []offsets.Entry) int {
	isPartition := map[string]bool{}
	for _, e := range entries {
		isPartition[e.App.Offset(e.Partition)] = true
	}
	var busiest int
	advances, partitions := map[string]int{}, make([][]string, len(flushes))
	for i, f := range flushes {
		for _, app := range f.apps {
			if isPartition[app] {
				advances[app]++
				busiest, partitions[i] = max(busiest, advances[app]), append(partitions[i], app)
			}
		}
	}
	if busiest == 0 {
		return 1
	}
	// This is right if the busiest partition is in every flush of its replica.
	most := int(math.Round(float64(len(flushes)) / float64(busiest)))
	// Rebalances link all partitions in the end, so only the latest flushes count.
	return max(min(most, linkedGroups(partitions[:min(len(flushes), leastFlushes*most)])), 1)
}

// linkedGroups counts the groups of partitions, where those that were flushed together are in one.
func linkedGroups(flushes [][]string) int {
	var groups [][]string
	for _, partitions := range flushes {
		joined := slices.Clone(partitions)
		groups = slices.DeleteFunc(groups, func(group []string) bool {
			linked := slices.ContainsFunc(partitions, func(p string) bool { return slices.Contains(group, p) })
			if linked {
				joined = append(joined, group...)
			}
			return linked
		})
		if slices.Sort(joined); len(joined) > 0 {
			groups = append(groups, slices.Compact(joined))
		}
	}
	return len(groups)
}

// recentFlushes returns the latest first.
func recentFlushes(ctx context.Context, store txn.Store, newest int64) (flushes []flush, _ error) {
	for from := newest; from >= 0 && newest-from < mostCommits; from -= readsAtOnce {
		commits := make([][]txn.Action, min(readsAtOnce, from+1))
		group, ctx := errgroup.WithContext(ctx)
		for i := range commits {
			group.Go(func() (err error) {
				commits[i], err = txn.ReadCommit(ctx, store, from-int64(i))
				if errors.Is(err, fs.ErrNotExist) {
					return nil
				}
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return nil, err
		}
		for _, actions := range commits {
			f, ok := asFlush(actions)
			if actions == nil || ok && len(flushes) > 0 && flushes[0].at.Sub(f.at) > day {
				return flushes, nil
			} else if ok {
				flushes = append(flushes, f)
			}
		}
	}
	return flushes, nil
}

func asFlush(actions []txn.Action) (f flush, ok bool) {
	for _, a := range actions {
		switch {
		case a.CommitInfo != nil && a.CommitInfo.Operation == "STREAMING UPDATE":
			f.at = time.UnixMilli(a.CommitInfo.Timestamp).UTC()
			f.written.Rows, _ = strconv.ParseInt(a.CommitInfo.OperationMetrics["numOutputRows"], 10, 64) // Without a count, it is passed over.
		case a.Txn != nil:
			f.apps = append(f.apps, a.Txn.AppID)
		case a.Add != nil:
			f.written.Files++
			f.written.Bytes += a.Add.Size
			f.direct = a.Add.Tags["blocks"] != ""
		}
	}
	return f, f.written.Rows > 0 && f.written.Bytes > 0
}
