package ingest

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/sink"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/internal/wiring"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// storeRules has the table keep how this pipeline's rows are made, and returns all that it keeps.
// The settings that the user gave are applied once. After that the pipeline follows the table.
// A table that has no rules yet takes them with the first flush.
func (p *pipeline) storeRules(ctx context.Context, t *table.Table) (string, error) {
	now := t.Snapshot()
	stored := now.Property(table.RulesProperty)
	inherited, err := p.inherited.Inherit(stored)
	if err != nil {
		return "", err
	}
	rules := inherited.Rules(stored)
	layout, err := wiring.Layout(p.config, inherited, nil, nil)
	if err != nil {
		return "", err
	}
	dropsKey, err := p.checkKey(ctx, t, now, layout)
	if err != nil {
		return "", err
	}
	if stored != "" && stored != rules || dropsKey {
		p.logger.Warn("changing how the table's rows are made", "from", stored, "to", rules)
		_, err = t.Commit(ctx, change.SetRules{From: stored, To: rules, DropsKey: dropsKey})
	}
	if fault.IsAny(err, txn.ErrUndecided, change.ErrRulesChanged) {
		if _, err := t.Refresh(ctx); err != nil {
			return "", err
		}
		return p.storeRules(ctx, t)
	} else if err != nil {
		return "", err
	}
	if own := inherited.Rules(""); own != p.inherited.Rules("") {
		p.logger.Warn("this replica makes rows as the table says, and not as its own settings would; a setting overrides the table only at start, and only if it is given", "rules", own)
	}
	p.inherited = inherited
	return rules, nil
}

// withRules returns the destination of a new session, which makes rows as the table now says.
func (p *pipeline) withRules(ctx context.Context) (d sink.Destination, err error) {
	d = *p.destination.get()
	d.Rules, err = p.storeRules(ctx, d.Table)
	if err != nil {
		return d, err
	}
	d.StopOnMisfit = p.inherited.OnError == "stop"
	if d.Route != nil {
		d.CheckRoute = d.Route.Checker(ctx, p.inherited.Limits.Tables, d.Ledger.App, p.topics.get().Topics())
	}
	d.Layout, err = wiring.Layout(p.config, p.inherited, p.metrics.countIgnored, p.metrics.countUntyped)
	d.Layout = d.Layout.WithTruncateCheck(func(r *kgo.Record) error { return p.checkTruncate(ctx, r) })
	return d, err
}
