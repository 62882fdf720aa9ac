package wiring

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/kafkacolumn"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/deadletter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/route"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
)

// Replay replays a table's dead letters, each by the rules of its topic.
type Replay struct {
	Config config.Config
	// Pipeline has not inherited the table's rules yet.
	Pipeline        config.Pipeline
	Route           *route.Route
	TakesUnsearched bool
	AssumesNewest   bool
}

// Run returns what it has done, even with an error.
func (r Replay) Run(ctx context.Context, letters *deadletter.Table) (total deadletter.Counts, _ error) {
	pipelines, rulesOf, err := RulesByTopic(r.Pipeline, letters.Main.Snapshot())
	if err != nil {
		return total, err
	}
	for _, rules := range slices.Sorted(maps.Keys(pipelines)) {
		replay, err := r.by(ctx, pipelines[rules], letters.Main)
		if err != nil {
			return total, err
		}
		replay.Takes = func(topic string) bool { return cmp.Or(rulesOf[topic], rulesOf[""]) == rules }
		err = replay.Run(ctx, letters)
		total.Add(replay.Counts)
		if err != nil {
			return total, err
		}
	}
	return total, nil
}

func (r Replay) by(ctx context.Context, p config.Pipeline, t *table.Table) (*deadletter.Replay, error) {
	if p.Format != "json" && r.Config.SchemaRegistry.URL == "" {
		return nil, fault.Usagef("the table's records are %s, which needs a registry; set --schema-registry, or give the pipeline's file with --config", p.Format)
	}
	layout, err := Layout(r.Config, p, nil, nil)
	if err != nil {
		return nil, err
	}
	layout.Parts = kafkacolumn.Stored(t.Schema(), layout.Parts)
	replay := &deadletter.Replay{Layout: layout, Policy: Policy(r.Config, p), TakesUnsearched: r.TakesUnsearched, AssumesNewest: r.AssumesNewest}
	if r.Route != nil {
		app := offsets.App(p.AppID)
		replay.Route, replay.CheckRoute = r.Route, r.Route.Checker(ctx, p.Limits.Tables, app, offsets.Topics(t.Snapshot().Apps, app))
	}
	return replay, nil
}

// RulesByTopic returns what p inherits for each topic of a table: a pipeline for each set of rules, and each topic's rules.
// The topic "" stands for any that the table has no offsets of.
func RulesByTopic(p config.Pipeline, s *table.Snapshot) (pipelines map[string]config.Pipeline, rulesOf map[string]string, _ error) {
	pipelines, rulesOf = map[string]config.Pipeline{}, map[string]string{}
	for _, e := range append(offsets.Entries(s.Apps), offsets.Entry{}) {
		topic := e.Partition.Topic
		if rulesOf[topic] != "" {
			continue
		}
		inherited, err := p.InheritFor(s.Property(table.RulesProperty), topic)
		if err != nil {
			return nil, nil, err
		}
		rulesOf[topic] = inherited.Rules("")
		pipelines[rulesOf[topic]] = inherited
	}
	return pipelines, rulesOf, nil
}
