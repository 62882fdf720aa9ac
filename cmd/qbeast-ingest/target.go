package main

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/deadletter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/route"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/wiring"
)

// commandPatience is how long a command waits out a store's outage. Somebody is waiting for it.
const commandPatience = 30 * time.Second

// target is the table that a command was given, with its settings.
type target struct {
	*table.Table
	config   config.Config
	pipeline config.Pipeline
	options  table.Options
	logger   *slog.Logger
	stores   wiring.Opener
}

type opener func(context.Context, store.Store, table.Options) (*table.Table, error)

// load reads the settings for a table, without opening it.
func (s *settings) load(location string) (t *target, err error) {
	t = &target{}
	t.config, err = config.LoadFor(location, s.sources)
	if err != nil {
		return nil, fault.Usage(err)
	}
	limitMemory(t.config)
	t.pipeline, t.logger = t.config.Pipelines[0], newLogger(t.config.Log, s.cmd.ErrOrStderr())
	t.stores = wiring.Stores(t.config, wiring.Health(t.config, t.logger), commandPatience)
	return t, nil
}

func (s *settings) open(location string, open opener) (*target, error) {
	t, err := s.load(location)
	if err != nil {
		return nil, err
	}
	if route.HasTopic(location) {
		return nil, fault.Usagef("each topic has a table of its own; put a topic's name in the place of {topic}")
	}
	objects, storeErr := t.stores(route.OwnTable(location))
	t.options, err = wiring.TableOptions(t.config, t.pipeline, t.logger)
	if err := errors.Join(storeErr, err); err != nil {
		return nil, err
	}
	s.publishAfterwards(t)
	t.Table, err = open(s.cmd.Context(), objects, t.options)
	return t, err
}

// existingDelta opens any Delta table.
func existingDelta(ctx context.Context, s store.Store, options table.Options) (*table.Table, error) {
	t, err := table.OpenDelta(ctx, s, options)
	if err != nil {
		return nil, err
	}
	return t, t.RequireExists()
}

// existingQbeast opens a Qbeast table for reading.
func existingQbeast(ctx context.Context, s store.Store, options table.Options) (*table.Table, error) {
	t, err := existingDelta(ctx, s, options)
	if err != nil {
		return nil, err
	}
	return t, t.RequireQbeast()
}

// writableQbeast opens a Qbeast table for writing.
func writableQbeast(ctx context.Context, s store.Store, options table.Options) (*table.Table, error) {
	t, err := existingQbeast(ctx, s, options)
	if err != nil {
		return nil, err
	}
	return t, t.ApplySettings()
}

// A daemon of an earlier release may have been told to leave out a column, and a command must not add it unasked.
const (
	noRules     = "the table does not say how its rows are made"
	rulesAdvice = "give the pipeline's file with --config, or say what a new field does with --set unknown_fields=add, ignore or reject"
)

// inheritRules makes rows as the table says, but for the settings that were given. It reports whether the table says.
func (t *target) inheritRules() (stored bool, err error) {
	rules := t.Snapshot().Property(table.RulesProperty)
	t.pipeline, err = t.pipeline.Inherit(rules)
	return rules != "", err
}

// hasTopics reports whether topics are named, as they are if the config file has the table's pipeline.
func (t *target) hasTopics() bool {
	return len(t.pipeline.Topics) > 0 || t.pipeline.TopicPattern != ""
}

// probe is for commands to call before they first write.
func (t *target) probe(ctx context.Context) error { return store.Probe(ctx, t.Store()) }

func (t *target) deadLetters(ctx context.Context) (*deadletter.Table, error) {
	return wiring.DeadLetters(ctx, t.config, t.pipeline, t.Table, t.stores)
}
