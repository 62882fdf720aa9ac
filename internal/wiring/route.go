package wiring

import (
	"context"
	"fmt"
	"maps"

	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/health"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/route"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
)

// leastMemory is what a pipeline needs.
const leastMemory = 16 << 20

// MostTopics is how many topics of a pipeline can each have a table of their own.
func MostTopics(c config.Config, p config.Pipeline) int {
	return min(p.Limits.Tables, int(c.MemoryLimit)/len(c.Pipelines)/leastMemory)
}

// CheckRoom fails if so many topics are more than [MostTopics].
func CheckRoom(c config.Config, p config.Pipeline, topics int) error {
	if most := MostTopics(c, p); topics > most {
		return fmt.Errorf("%d topics need a table each, and there is room for %d; %s", topics, most, health.Tables.Advice)
	}
	return nil
}

// ForTopic returns the settings of one topic of a pipeline whose table has {topic}. It gets one of so many shares of the memory.
func ForTopic(c config.Config, p config.Pipeline, topic string, shares int) (config.Config, config.Pipeline) {
	c.MemoryLimit /= config.Size(shares)
	p.Name, p.Topics, p.TopicPattern = p.Name+"/"+topic, []string{topic}, ""
	p.Table, p.DeadLetters.Table = route.WithTopic(p.Table, topic), route.WithTopic(p.DeadLetters.Table, topic)
	p.Iceberg.Name = route.WithName(p.Iceberg.Name, "{topic}", topic)
	return c, p
}

// Route returns the route that has own as its own table, or nil if that is an ordinary one. Its tables have the same options.
func Route(own *table.Table, options table.Options, open Opener) *route.Route {
	column := own.Snapshot().Properties()[table.RouteProperty]
	if column == "" {
		return nil
	}
	options.Properties = maps.Clone(options.Properties)
	for _, property := range []string{table.RouteProperty, deadLettersProperty, FormatProperty} {
		delete(options.Properties, property)
	}
	if settings := own.Snapshot().Index.Settings; options.Index.Columns == nil && options.Index.Auto == 0 {
		options.Index = settings // A new table needs them, and a command may have been given none.
	}
	return &route.Route{Own: own, Column: column, Open: func(ctx context.Context, location string) (*table.Table, error) {
		s, err := open(location)
		if err != nil {
			return nil, err
		}
		t, err := table.Open(ctx, s, options)
		s.WaitOutRefusals()
		return t, err
	}}
}
