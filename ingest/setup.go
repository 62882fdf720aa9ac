package ingest

import (
	"context"
	"errors"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/health"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/retry"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/kafka"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/route"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/sink"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/deletion"
	"github.com/qbeast-ingest/qbeast-ingest/internal/wiring"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// setupError kept a pipeline from ever working.
type setupError struct{ error }

func (e *setupError) Unwrap() error { return e.error }

func isSetupError(err error) bool { return errors.As(err, new(*setupError)) }

// setUp checks the settings against the table, the store and the brokers.
func (p *pipeline) setUp(ctx context.Context) (err error) {
	d := &sink.Destination{Policy: p.policy, Memory: wiring.BufferMemory(p.memory, p.settings)}
	if !p.config.UntilCaughtUp { // A run that is meant to end does not wait for a hook to be mended.
		d.Hooks = p.health.Check(health.Hook)
	}
	d.Table, err = table.Open(ctx, p.store, p.tableOptions)
	if err != nil {
		return err
	}
	d.Route = wiring.Route(d.Table, p.tableOptions, p.openStore)
	if d.Route != nil && route.Column(p.settings.Table) == "" {
		return fault.Usagef("%s is the own table of a route; give the location with {%s} in it", d.Table.Location(), d.Route.Column)
	}
	if err := deletion.Retention(p.settings.Retention).Check(d.Table); err != nil {
		return err
	}
	topics, err := p.describe(ctx, true)
	if err != nil {
		return err
	}
	if err := store.Probe(ctx, p.store); err != nil {
		return err
	}
	d.Letters, err = wiring.DeadLetters(ctx, p.config, p.settings, d.Table, p.openStore)
	if err != nil {
		return err
	}
	if letters, ok := d.Letters.Store().(*store.Retrying); ok {
		letters.WaitOutRefusals() // Its first write may come much later, when a refusal is no longer a mistake in the settings.
	}
	if !p.settings.Gives("start") && p.start == (kafka.Point{}) {
		if err := checkTakeover(d.Table, topics); err != nil {
			return err
		}
	}
	d.Ledger, err = p.openLedger(ctx, d.Table.Snapshot().Apps, topics)
	if err != nil {
		return err
	}
	if err := d.Ledger.CheckApp(d.Table.Snapshot().Apps, topics); err != nil {
		return err
	}
	if _, err := p.storeRules(ctx, d.Table); err != nil {
		return err
	}
	p.topics.set(topics)
	p.destination.set(d)
	if len(topics.IDs) == 0 {
		p.logger.Warn(noMatch, "pattern", p.settings.TopicPattern)
	}
	p.logger.Info("consuming", "topics", topics.Topics(), "group", p.group, "table", d.Table.Location())
	return nil
}

// await repeats a question to the brokers for as long as it fails. At start, an answer that only other settings could change ends it too.
func (p *pipeline) await(ctx context.Context, atStart bool, question func() error) error {
	return p.health.Check(health.Kafka).Retry(ctx, retry.Outage, func(err error) bool { return !atStart || !fault.IsPermanent(err) }, question)
}

func (p *pipeline) describe(ctx context.Context, atStart bool) (topics *offsets.Metadata, err error) {
	err = p.await(ctx, atStart, func() (err error) {
		topics, err = p.kafka.Describe(ctx, p.subscription)
		return err
	})
	return topics, err
}

// openLedger first pins the start of each topic that is new to the table, so that a restart skips nothing.
func (p *pipeline) openLedger(ctx context.Context, stored txn.AppVersions, topics *offsets.Metadata) (offsets.Ledger, error) {
	app := offsets.App(p.settings.AppID)
	ledger, err := offsets.Open(ctx, p.store, app, stored, topics.Topics())
	unknown := slices.DeleteFunc(topics.Topics(), func(topic string) bool { return ledger.Knows(stored, topic) })
	if pinned := len(topics.Topics()) - len(unknown); pinned > 0 && offsets.Entries(stored) == nil {
		p.logger.Info("an earlier run has fixed where reading starts, whatever start says now; 'qbeast-ingest offsets reset' changes that")
	}
	// A topic that a pattern matches later is like a partition added later: all of it is new.
	isLater := p.subscription.Pattern != nil && len(unknown) < len(topics.IDs)
	if err != nil || p.start == (kafka.Point{}) || len(unknown) == 0 || isLater {
		return ledger, err
	}
	var next map[offsets.Partition]int64
	err = p.await(ctx, true, func() (err error) {
		next, err = p.kafka.Find(ctx, topics, p.start)
		return err
	})
	if err == nil {
		err = ledger.Pin(ctx, p.store.Create, unknown, next, topics)
	}
	if err != nil {
		return ledger, err
	}
	return offsets.Open(ctx, p.store, app, stored, topics.Topics())
}

// checkOffsets returns an error unless consuming can resume from the table without a jump.
func (p *pipeline) checkOffsets(ctx context.Context) (*offsets.Metadata, error) {
	d := p.destination.get()
	before := d.Table.Snapshot()
	topics, err := p.describe(ctx, false)
	if err != nil {
		return nil, err
	}
	p.noteTopics(topics)
	if err := d.Letters.Publish(ctx); err != nil { // This also refreshes the table.
		return nil, err
	}
	return topics, d.Ledger.Check(before.Apps, topics, d.Table.Snapshot().Apps)
}
