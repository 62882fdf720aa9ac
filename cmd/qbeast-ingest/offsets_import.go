package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/job/resume"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/view/sheet"
)

func importOffsetsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import TABLE",
		Short: "Take over from a consumer group, from kafka-delta-ingest, or from another app-id",
		Long:  "Make the table resume where another consumer stopped. Stop that consumer first.",
		Example: `  qbeast-ingest offsets import ./events --brokers localhost:9092 --topic events --from-group connect-s3-sink
  qbeast-ingest offsets import ./events --brokers localhost:9092 --topic events --from-kafka-delta-ingest my-app
  qbeast-ingest offsets import ./events --brokers localhost:9092 --from-app-id old --app-id new`,
		Args: cobra.ExactArgs(1),
	}
	var from resume.Predecessor
	s, flags := newSettings(cmd), cmd.Flags()
	s.kafkaFlags()
	flags.StringVar(&from.Group, "from-group", "", "Kafka consumer `GROUP` whose committed offsets to take")
	flags.StringVar(&from.KafkaDeltaIngest, "from-kafka-delta-ingest", "", "`APP-ID` that kafka-delta-ingest used for this table")
	flags.StringVar((*string)(&from.App), "from-app-id", "", "another `APP-ID` of this program, which can then no longer write the topics")
	dryRun := flags.Bool("dry-run", false, "only say what would happen")
	cmd.MarkFlagsOneRequired("from-group", "from-kafka-delta-ingest", "from-app-id")
	cmd.MarkFlagsMutuallyExclusive("from-group", "from-kafka-delta-ingest", "from-app-id")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		t, err := s.open(args[0], table.OpenDelta)
		if err != nil {
			return err
		}
		app := offsets.App(t.pipeline.AppID)
		if from.App == app {
			return fault.Usagef("--from-app-id is the app-id itself; give the new one with --app-id")
		}
		return t.withOffsets(cmd.Context(), cmp.Or(from.App, app), func(job *resume.Job) error {
			plan, err := job.PlanImport(cmd.Context(), from)
			if err != nil {
				return err
			}
			g := sheet.NewTable(cmd.OutOrStdout())
			g.Row("TOPIC", "PARTITION", "NEXT", "LAG")
			for _, at := range plan.Positions {
				g.Row(at.Topic, at.Partition, *at.Next, *at.Lag)
			}
			if err := g.Flush(); err != nil {
				return err
			}
			if *dryRun {
				fmt.Fprintln(cmd.OutOrStdout(), "The table would resume there. Nothing was changed.")
				return nil
			}
			return t.commitOffsets(cmd, plan.Commit)
		})
	}
	return cmd
}
