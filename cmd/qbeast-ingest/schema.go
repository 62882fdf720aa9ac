package main

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/wiring"
)

func schemaCommand() *cobra.Command {
	return group("schema", "Print a schema in the form that --schema takes, or alter a table's", showSchemaCommand(), inferSchemaCommand(), alterSchemaCommand())
}

func showSchemaCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "show TABLE",
		Short:   "Print a table's schema",
		Example: "  qbeast-ingest schema show s3://lake/events > events.schema.json",
		Args:    cobra.ExactArgs(1),
	}
	s := newSettings(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		t, err := s.open(args[0], existingDelta)
		if err != nil {
			return err
		}
		return printJSON(cmd.OutOrStdout(), t.Schema())
	}
	return cmd
}

func inferSchemaCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "infer FILE… | --topic TOPIC",
		Short: "Print the schema that files, or the first records of a topic, would give a new table",
		Example: `  qbeast-ingest schema infer sales.csv
  qbeast-ingest schema infer --brokers localhost:9092 --topic events > events.schema.json`,
	}
	s := newSettings(cmd)
	s.kafkaFlags()
	s.flag("schema-registry", "schema_registry.url", "`URL` of the schema registry")
	limit := cmd.Flags().Int("records", 10_000, "`NUMBER` of a topic's records to read")
	reading := newFileFlags(cmd)
	cmd.Flag("format").Usage += "; of a topic's records: json, avro or protobuf"
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if len(paths) == 0 && reading.options.Format != "" {
			s.set("format", reading.options.Format, "--format")
		}
		t, err := s.load("")
		if err != nil {
			return err
		}
		var inferred *schema.Schema
		switch {
		case len(paths) > 0 && !cmd.Flags().Changed("topic"):
			inferred, err = t.inferFromFiles(cmd.Context(), reading, paths)
		case len(paths) == 0 && t.hasTopics() && *limit > 0:
			inferred, err = t.inferFromTopic(cmd.Context(), *limit)
		default:
			return fault.Usagef("give either files, or --brokers and --topic with --records above 0")
		}
		if err != nil {
			return err
		}
		return printJSON(cmd.OutOrStdout(), inferred)
	}
	return cmd
}

func (t *target) inferFromFiles(ctx context.Context, reading *fileFlags, sources []string) (*schema.Schema, error) {
	files, err := reading.open(ctx, sources, t)
	if err != nil {
		return nil, err
	}
	layout, err := wiring.FileLayout(t.config, t.pipeline)
	if err != nil {
		return nil, err
	}
	loader, err := layout.WithoutRecordKeys().NewLoader(nil, files.Schema)
	return loader.Schema, err
}

func (t *target) inferFromTopic(ctx context.Context, limit int) (*schema.Schema, error) {
	layout, layoutErr := wiring.Layout(t.config, t.pipeline, nil, nil)
	subscription, err := wiring.Subscription(t.pipeline)
	if err := errors.Join(layoutErr, err); err != nil {
		return nil, err
	}
	brokers, topics, err := wiring.Describe(ctx, t.config, subscription)
	if err != nil {
		return nil, err
	}
	defer brokers.Close()
	records, err := brokers.First(ctx, topics, limit)
	for _, r := range records {
		if err == nil {
			err = layout.Prepare(ctx, r)
		}
	}
	if err != nil {
		return nil, err
	}
	return layout.Infer(nil, slices.Values(records))
}
