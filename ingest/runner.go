package ingest

import (
	"context"
	"slices"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/chance"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/retry"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/wiring"
)

// A pipeline that could not start tries again after setupIntervals of kafka.metadata_interval.
// Starting can mean reading a whole table, so it also rests for setupRest times as long as that took.
const (
	setupIntervals = 3
	setupRest      = 10
)

// runner keeps one table fed under one edition of its settings. A [pipeline] runs
// only once, so after a fault has been mended the runner puts a new one in its place.
type runner struct {
	current latest[*pipeline]
	build   func() (*pipeline, error)
}

func newRunner(build func() (*pipeline, error)) (*runner, error) {
	r := &runner{build: build}
	p, err := build()
	r.current.set(p)
	return r, err
}

// run stays through a fault that stops the pipeline, unless the daemon is meant to end. onStop hears of each new reason.
// It returns an error only if the pipeline could not start, catch up when asked to, or make its last commit.
func (r *runner) run(consuming, writing context.Context, onStop func(*pipeline, error)) (err error) {
	for goesOn := true; goesOn; {
		goesOn, err = r.attempt(consuming, writing, onStop)
	}
	return err
}

func (r *runner) attempt(consuming, writing context.Context, onStop func(*pipeline, error)) (goesOn bool, err error) {
	p, started := r.current.get(), time.Now()
	brokers, err := wiring.Kafka(p.config, p.health)
	if err != nil {
		err = &setupError{err}
	} else {
		defer brokers.Close()
		p.kafka = brokers
		err = p.run(consuming, writing)
	}
	if err == nil {
		return false, nil
	}
	before, reloaded := p.stopped.get(), p.policy.Replaced()
	p.stopped.set(err)
	if before == nil || before.Error() != err.Error() {
		onStop(p, err)
	}
	if p.config.UntilCaughtUp || consuming.Err() != nil {
		return false, err
	}
	if p.destination.get() != nil {
		p.awaitRepair(consuming, reloaded)
	} else {
		retry.Sleep(consuming, max(chance.Around(setupIntervals*p.config.Kafka.MetadataInterval), min(setupRest*time.Since(started), time.Hour)))
	}
	if r.renew(consuming, onStop) {
		return true, nil
	} else if isSetupError(err) {
		return false, err
	}
	return false, nil
}

// renew replaces the stopped pipeline, and reports whether it did before ctx ended.
func (r *runner) renew(ctx context.Context, onStop func(*pipeline, error)) bool {
	old := r.current.get()
	for ctx.Err() == nil {
		next, err := r.build()
		if err == nil {
			// The settings have had their say. Applied again, they would undo what another replica or a command has stored since.
			next.inherited, next.policy, next.history = old.inherited, old.policy, old.history
			next.stopped.set(old.stopped.get())
			r.current.set(next)
			return true
		}
		if err.Error() != old.stopped.get().Error() { // A file that the settings name has gone bad.
			old.stopped.set(err)
			onStop(old, err)
		}
		retry.Sleep(ctx, setupIntervals*old.config.Kafka.MetadataInterval)
	}
	return false
}

// awaitRepair keeps the lag of a stopped pipeline current, until ctx ends or something has changed that may have mended it.
//
// Other replicas' commits are no such change. If they were, replicas that a flood of misfits stops would wake each other for ever.
func (p *pipeline) awaitRepair(ctx context.Context, reloaded <-chan struct{}) {
	t := p.destination.get().Table
	before, wasReadable := t.Snapshot(), true
	for what := ""; what == ""; {
		select {
		case <-ctx.Done():
			return
		case <-reloaded:
			return
		case <-time.After(p.config.Kafka.MetadataInterval):
		}
		now, err := t.Refresh(ctx)
		if topics, err := p.kafka.Describe(ctx, p.subscription); err == nil {
			p.noteTopics(topics)
		}
		switch {
		case err != nil:
			wasReadable = false
		case !wasReadable:
			what = "protocol or log"
		default:
			what = p.changeSince(ctx, before, now)
		}
		if what != "" {
			p.logger.Info("trying again, since the table has changed", "in", what)
		}
	}
}

// changeSince names the part of the table that has changed, or is "".
func (p *pipeline) changeSince(ctx context.Context, before, now *table.Snapshot) string {
	switch {
	case offsets.Resets(now.Apps) != offsets.Resets(before.Apps) || !now.Exists() && p.isRepinned(ctx):
		return "offsets"
	case now.Property(table.RulesProperty) != before.Property(table.RulesProperty):
		return "rules"
	case !now.TakesRowsAs(before):
		return "schema"
	default:
		return ""
	}
}

// isRepinned reports whether the offsets of a table that does not exist yet have been reset.
func (p *pipeline) isRepinned(ctx context.Context) bool {
	before, topics := p.destination.get().Ledger, p.topics.get()
	now, err := offsets.Open(ctx, p.store, before.App, nil, topics.Topics())
	return err == nil && slices.ContainsFunc(topics.Partitions(), func(at offsets.Partition) bool { return now.Last(nil, at) != before.Last(nil, at) })
}
