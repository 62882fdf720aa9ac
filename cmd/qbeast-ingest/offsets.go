package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/job/resume"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/kafka"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/view/sheet"
	"github.com/qbeast-ingest/qbeast-ingest/internal/wiring"
)

func offsetsCommand() *cobra.Command {
	return group("offsets", "See and change where a table stands in Kafka", showOffsetsCommand(), resetOffsetsCommand(), importOffsetsCommand())
}

// withOffsets asks the brokers about the topics that were named, or else about those that the table has under app.
func (t *target) withOffsets(ctx context.Context, app offsets.App, body func(*resume.Job) error) error {
	subscription, err := wiring.Subscription(t.pipeline)
	if err != nil {
		return err
	}
	if len(subscription.Topics) == 0 && subscription.Pattern == nil {
		subscription.Topics = offsets.Topics(t.Snapshot().Apps, app)
		if len(subscription.Topics) == 0 {
			return fault.Usagef("the table has no offsets under app-id %q; name a topic with --topic, or another --app-id", app)
		}
	}
	brokers, topics, err := wiring.Describe(ctx, t.config, subscription)
	if err != nil {
		return err
	}
	defer brokers.Close()
	job, err := resume.New(ctx, t.Table, offsets.App(t.pipeline.AppID), brokers, topics)
	if err != nil {
		return err
	}
	return body(job)
}

func showOffsetsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "show TABLE",
		Short:   "Show the next offset of each partition, and with --brokers its lag",
		Example: "  qbeast-ingest offsets show s3://lake/events --brokers localhost:9092",
		Args:    cobra.ExactArgs(1),
	}
	s := newSettings(cmd)
	s.kafkaFlags()
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		t, err := s.open(args[0], existingDelta)
		if err != nil {
			return err
		}
		rows := resume.Stored(t.Snapshot())
		if len(t.config.Kafka.Brokers) > 0 {
			if len(rows) > 0 && len(offsets.Topics(t.Snapshot().Apps, offsets.App(t.pipeline.AppID))) == 0 {
				t.pipeline.AppID = string(rows[0].AppID)
			}
			err = t.withOffsets(cmd.Context(), offsets.App(t.pipeline.AppID), func(job *resume.Job) error {
				rows = job.Positions()
				if err := job.Check(); err != nil {
					fmt.Fprintln(cmd.ErrOrStderr(), "warning:", printable(err.Error()))
				}
				return nil
			})
		}
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(cmd.OutOrStdout(), rows)
		}
		g := sheet.NewTable(cmd.OutOrStdout())
		g.Row("APP-ID", "TOPIC", "PARTITION", "NEXT", "START", "END", "LAG")
		for _, r := range rows {
			g.Row(r.AppID, r.Topic, r.Partition, orDash(r.Next), orDash(r.Start), orDash(r.End), orDash(r.Lag))
		}
		return g.Flush()
	}
	return cmd
}

func orDash(n *int64) string {
	if n == nil {
		return "-"
	}
	return fmt.Sprint(*n)
}

func resetOffsetsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reset TABLE --to earliest|latest|TIME",
		Short: "Move the offsets, which skips or repeats records",
		Long: "Move the table's offsets, and say how many records that skips or repeats. No row is changed.\n" +
			"Running replicas follow within seconds; a stopped pipeline must be started again.",
		Example: "  qbeast-ingest offsets reset s3://lake/events --brokers localhost:9092 --to 2026-01-31T00:00:00Z --dry-run",
		Args:    cobra.ExactArgs(1),
	}
	s := newSettings(cmd)
	s.kafkaFlags()
	to := cmd.Flags().String("to", "", "`PLACE` to resume from: earliest, latest, or a time")
	dryRun := cmd.Flags().Bool("dry-run", false, "only say what would happen")
	cobra.CheckErr(cmd.MarkFlagRequired("to"))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		point, err := kafka.ParsePoint(*to)
		if err != nil {
			return fault.Usagef("--to: %w", err)
		}
		t, err := s.open(args[0], table.OpenDelta)
		if err != nil {
			return err
		}
		letters, err := t.deadLetters(cmd.Context())
		if err != nil {
			return err
		}
		return t.withOffsets(cmd.Context(), offsets.App(t.pipeline.AppID), func(job *resume.Job) error {
			reset, err := job.PlanReset(cmd.Context(), point, letters)
			if err != nil {
				return err
			}
			if err := printReset(cmd.OutOrStdout(), reset, *dryRun); err != nil || *dryRun {
				return err
			}
			return t.commitOffsets(cmd, reset.Commit)
		})
	}
	return cmd
}

func printReset(out io.Writer, reset *resume.Reset, dryRun bool) error {
	g := sheet.NewTable(out)
	g.Row("TOPIC", "PARTITION", "FROM", "TO", "SKIPPED", "REPEATED")
	var skipped, repeated int64
	for _, j := range reset.Jumps {
		g.Row(j.Partition.Topic, j.Partition.Number, j.From, j.To, j.Skipped, j.Repeated)
		skipped, repeated = skipped+j.Skipped, repeated+j.Repeated
	}
	effect, letters := "This skips %s and repeats %s.\n", "It takes out %s whose records will be read again.\n"
	if dryRun {
		effect, letters = "This would skip %s and repeat %s. Nothing was changed.\n", "It would take out %s whose records would be read again.\n"
	}
	err := g.Flush()
	fmt.Fprintf(out, effect, count(skipped, "record"), count(repeated, "record"))
	if reset.Withdrawn > 0 {
		fmt.Fprintf(out, letters, count(reset.Withdrawn, "dead letter"))
	}
	return err
}

func (t *target) commitOffsets(cmd *cobra.Command, commit func(context.Context) (int64, error)) error {
	switch version, err := commit(cmd.Context()); {
	case err != nil:
		return err
	case version < 0:
		fmt.Fprintf(cmd.OutOrStdout(), "There is no table at %s yet. Its first run will start there.\n", printable(t.Location()))
	default:
		fmt.Fprintf(cmd.OutOrStdout(), "Committed as version %d.\n", version)
	}
	return nil
}
