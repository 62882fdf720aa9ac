package resume

import (
	"context"
	"errors"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/retry"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/deadletter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/kafka"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// Jump is what a reset does to one partition. It counts offsets, of which markers and aborted records take some too.
type Jump struct {
	Partition                   offsets.Partition
	From, To, Skipped, Repeated int64
}

// Reset moves a table's offsets.
type Reset struct {
	Jumps []Jump
	// Withdrawn counts the dead letters that make way, because their records will be read again.
	Withdrawn int64

	job     *Job
	letters *deadletter.Table
	next    map[offsets.Partition]int64
	rewinds map[offsets.Partition]deadletter.Rewind
}

// PlanReset changes nothing.
func (j *Job) PlanReset(ctx context.Context, to kafka.Point, letters *deadletter.Table) (r *Reset, err error) {
	r = &Reset{job: j, letters: letters, rewinds: map[offsets.Partition]deadletter.Rewind{}}
	r.next, err = j.brokers.Find(ctx, j.topics, to)
	if err != nil {
		return nil, err
	}
	stored, keepsRecords := j.table.Snapshot().Apps, map[string]bool{}
	for _, topic := range j.topics.Topics() {
		keepsRecords[topic] = letters.Snapshot().Exists() && j.brokers.KeepsRecords(ctx, topic)
	}
	for _, p := range j.topics.Partitions() {
		extent, last := j.topics.Extents[p], j.ledger.Last(stored, p)
		if !j.ledger.Applies(stored, j.topics, p.Topic) {
			last = txn.None // Nothing of a topic that was made again has been consumed.
		}
		from, to := min(extent.Next(last), extent.HighWatermark), r.next[p]
		r.Jumps = append(r.Jumps, Jump{p, extent.Next(last), to, max(to-from, 0), max(from-to, 0)})
		// Past the end of a truncated log, a letter is all that is left of its record.
		if to < from && keepsRecords[p.Topic] && extent.Next(last) <= extent.HighWatermark {
			r.rewinds[p] = deadletter.Rewind{From: to, TopicID: j.topics.IDs[p.Topic]}
		}
	}
	withdrawal, err := letters.Withdraw(ctx, r.rewinds, true)
	r.Withdrawn = withdrawal.Letters
	if err != nil && ctx.Err() == nil {
		j.table.Logger().Warn("the dead letters cannot be read, so they stay; a replay drops any that then come twice", "error", err)
		r.rewinds = nil
	}
	return r, ctx.Err()
}

// Commit returns the version that it made, or -1 if there is no table yet.
func (r *Reset) Commit(ctx context.Context) (version int64, err error) {
	isFenced := func(err error) bool { return errors.Is(err, txn.ErrFenced) } // By a replay.
	err = retry.Race.While(ctx, isFenced, func() error {
		withdrawal, err := r.letters.Withdraw(ctx, r.rewinds, false)
		if err != nil {
			return err
		}
		version, err = r.job.set(ctx, offsets.ResetOperation, func(txn.AppVersions) (map[offsets.Partition]int64, error) { return r.next, nil }, "", withdrawal)
		return err
	})
	if err != nil {
		return 0, err
	}
	return version, r.letters.Settle(ctx)
}
