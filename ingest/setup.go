package ingest

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/sink"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/deletion"
	"github.com/qbeast-ingest/qbeast-ingest/internal/wiring"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// setupError kept a pipeline from ever working.
type setupError struct{ error }

func (e *setupError) Unwrap() error { return e.error }

// setUp checks the settings against the table, the store and the brokers.
func (p *pipeline) setUp(ctx context.Context) (err error) {
	d := &sink.Destination{
		Layout: p.layout, Policy: p.policy, StopOnMisfit: p.settings.OnError == "stop",
		Committed: p.reportBatch, Outlast: p.outlastHooks,
	}
	if d.Table, err = table.Open(ctx, p.store, p.tableOptions); err != nil {
		return err
	}
	if err := deletion.Retention(p.settings.Retention).Check(d.Table); err != nil {
		return err
	}
	var survey *offsets.Survey
	err = p.kafka.await(ctx, true, func() (err error) {
		survey, err = p.kafka.survey(ctx, p.subscription)
		return err
	})
	if err != nil {
		return err
	}
	if err := store.Probe(ctx, p.store); err != nil {
		return err
	}
	if d.Letters, err = wiring.DeadLetters(ctx, p.config, p.settings, d.Table, p.logger); err != nil {
		return err
	}
	if d.Ledger, err = p.openLedger(ctx, d.Table.Snapshot().Apps, survey); err != nil {
		return err
	}
	if err := d.Ledger.CheckApp(d.Table.Snapshot().Apps, survey); err != nil {
		return err
	}
	p.survey.set(survey)
	p.destination.set(d)
	p.logger.Info("consuming", "topics", survey.Topics(), "group", p.group, "table", d.Table.Location())
	return nil
}

// openLedger first pins the start of each topic that is new to the table, so that a restart skips nothing.
func (p *pipeline) openLedger(ctx context.Context, stored txn.AppVersions, survey *offsets.Survey) (offsets.Ledger, error) {
	app := offsets.App(p.settings.AppID)
	ledger, err := offsets.Open(ctx, p.store, app, stored, survey.Topics())
	unknown := slices.DeleteFunc(survey.Topics(), func(topic string) bool { return ledger.Knows(stored, topic) })
	// A topic that a pattern matches later is like a partition added later: all of it is new.
	isLater := p.subscription.Pattern != nil && len(unknown) < len(survey.IDs)
	if err != nil || p.start == (offsets.Point{}) || len(unknown) == 0 || isLater {
		return ledger, err
	}
	var next map[offsets.Partition]int64
	err = p.kafka.await(ctx, true, func() error {
		return p.kafka.ask(ctx, func(ctx context.Context, client *kgo.Client) (err error) {
			next, err = survey.Find(ctx, client, p.start)
			return err
		})
	})
	if err == nil {
		err = ledger.Pin(ctx, p.store.Create, unknown, next, survey)
	}
	if err != nil {
		return ledger, err
	}
	return offsets.Open(ctx, p.store, app, stored, survey.Topics())
}

// checkOffsets returns an error unless consuming can resume from the table without a jump.
func (p *pipeline) checkOffsets(ctx context.Context) (survey *offsets.Survey, err error) {
	d := p.destination.get()
	before := d.Table.Snapshot()
	err = p.kafka.await(ctx, false, func() (err error) {
		survey, err = p.kafka.survey(ctx, p.subscription)
		return err
	})
	if err != nil {
		return nil, err
	}
	p.noteSurvey(survey)
	if err := d.Letters.Publish(ctx); err != nil { // This also refreshes the table.
		return nil, err
	}
	return survey, d.Ledger.Check(before.Apps, survey, d.Table.Snapshot().Apps)
}
