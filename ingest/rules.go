package ingest

import (
	"cmp"
	"context"
	"errors"

	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/sink"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/internal/wiring"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// storeRules applies, once, those of the user's settings that say how rows are made. The table's stand in for the others.
// A table that has none yet takes them with the first flush.
func (p *pipeline) storeRules(ctx context.Context, t *table.Table) (err error) {
	stored := t.Snapshot().Property(change.RulesProperty)
	p.inherited, err = p.settings.Inherit(stored)
	if err != nil {
		return err
	}
	rules := p.inherited.Rules()
	if rules != p.settings.Rules() {
		p.logger.Info("the table says how its rows are made, and only a setting that is given overrides that", "rules", rules)
	}
	if stored == "" || stored == rules {
		return nil
	}
	if _, err := wiring.Layout(p.config, p.inherited, nil, nil); err != nil {
		return err
	}
	p.logger.Info("changing how the table's rows are made", "from", stored, "to", rules)
	_, err = t.Commit(ctx, change.Amend{Operation: "SET TBLPROPERTIES", Properties: map[string]string{change.RulesProperty: rules}})
	if errors.Is(err, txn.ErrUndecided) {
		_, err = t.Refresh(ctx)
		return cmp.Or(err, p.storeRules(ctx, t))
	}
	return err
}

// withRules returns the destination of a new session, which makes rows as the table now says.
func (p *pipeline) withRules(ctx context.Context) (d sink.Destination, err error) {
	d = *p.destination.get()
	stored, before := d.Table.Snapshot().Property(change.RulesProperty), p.inherited.Rules()
	p.inherited, err = p.inherited.Inherit(stored)
	if err != nil {
		return d, err
	}
	if rules := p.inherited.Rules(); rules != before {
		p.logger.Warn("another replica has changed how the table's rows are made, and this one follows", "rules", rules)
	}
	d.Rules, d.StopOnMisfit = cmp.Or(stored, before), p.inherited.OnError == "stop"
	if d.Route != nil {
		d.CheckRoute = d.Route.Checker(ctx, p.inherited.Limits.Tables, d.Ledger.App, p.topics.get().Topics())
	}
	d.Layout, err = wiring.Layout(p.config, p.inherited, p.metrics.countIgnored, p.metrics.countUntyped)
	return d, err
}
