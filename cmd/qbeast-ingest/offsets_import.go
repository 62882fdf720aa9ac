package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/view/sheet"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// predecessor is whatever consumed the topics before. One field is set.
type predecessor struct{ group, kafkaDeltaIngest, app string }

// lastOffsets gives the last offset that a predecessor consumed from a partition, or [txn.None].
type lastOffsets func(stored txn.AppVersions, p offsets.Partition) int64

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
	var from predecessor
	s, flags := newSettings(cmd), cmd.Flags()
	s.kafkaFlags()
	flags.StringVar(&from.group, "from-group", "", "Kafka consumer `GROUP` whose committed offsets to take")
	flags.StringVar(&from.kafkaDeltaIngest, "from-kafka-delta-ingest", "", "`APP-ID` that kafka-delta-ingest used for this table")
	flags.StringVar(&from.app, "from-app-id", "", "another `APP-ID` of this program, which can then no longer write the topics")
	dryRun := flags.Bool("dry-run", false, "only say what would happen")
	cmd.MarkFlagsOneRequired("from-group", "from-kafka-delta-ingest", "from-app-id")
	cmd.MarkFlagsMutuallyExclusive("from-group", "from-kafka-delta-ingest", "from-app-id")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		t, err := s.open(args[0], table.OpenDelta)
		if err != nil {
			return err
		}
		if from.app == t.pipeline.AppID {
			return fault.Usagef("--from-app-id is the app-id itself; give the new one with --app-id")
		}
		return t.withPositions(cmd.Context(), offsets.App(cmp.Or(from.app, t.pipeline.AppID)), func(ctx context.Context, p *positions) error {
			last, err := from.offsets(ctx, p)
			if err != nil {
				return err
			}
			next := func(stored txn.AppVersions) (map[offsets.Partition]int64, error) { return p.takeOver(stored, last) }
			starts, err := next(t.Snapshot().Apps)
			if err != nil {
				return err
			}
			g := sheet.NewTable(cmd.OutOrStdout())
			g.Row("TOPIC", "PARTITION", "NEXT", "LAG")
			for _, partition := range slices.SortedFunc(maps.Keys(starts), offsets.Compare) {
				g.Row(partition.Topic, partition.Number, starts[partition], p.survey.Extents[partition].Lag(starts[partition]-1))
			}
			if err := g.Flush(); err != nil {
				return err
			}
			if *dryRun {
				fmt.Fprintln(cmd.OutOrStdout(), "The table would resume there. Nothing was changed.")
				return nil
			}
			return p.set(cmd, "IMPORT OFFSETS", next, offsets.App(from.app))
		})
	}
	return cmd
}

func (from predecessor) offsets(ctx context.Context, p *positions) (lastOffsets, error) {
	switch {
	case from.app != "":
		return offsets.Ledger{App: offsets.App(from.app)}.Last, nil
	case from.kafkaDeltaIngest != "" && len(p.survey.IDs) > 1:
		return nil, fault.Usagef("kafka-delta-ingest consumes one topic; name it with --topic")
	case from.kafkaDeltaIngest != "":
		return func(stored txn.AppVersions, p offsets.Partition) int64 {
			return stored.Of(fmt.Sprintf("%s-%d", from.kafkaDeltaIngest, p.Number))
		}, nil
	}
	admin := kadm.NewClient(p.client)
	described, err := admin.DescribeGroups(ctx, from.group)
	if err := cmp.Or(err, described.Error()); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, fmt.Errorf("cannot tell whether group %q still has members: %w", from.group, err)
	}
	if len(described[from.group].Members) > 0 {
		return nil, fmt.Errorf("group %q still has members, so its offsets may move on; stop them first", from.group)
	}
	committed, err := admin.FetchOffsets(ctx, from.group)
	if err := cmp.Or(err, committed.Error()); err != nil {
		return nil, fmt.Errorf("group %q: %w", from.group, err)
	}
	return func(_ txn.AppVersions, p offsets.Partition) int64 {
		if next, ok := committed.Lookup(p.Topic, p.Number); ok && next.At >= 0 {
			return next.At - 1
		}
		return txn.None
	}, nil
}

// takeOver returns where each partition resumes. One that the predecessor never read starts at its earliest offset.
func (p *positions) takeOver(stored txn.AppVersions, last lastOffsets) (map[offsets.Partition]int64, error) {
	next, found := map[offsets.Partition]int64{}, map[string]bool{}
	for partition, extent := range p.survey.Extents {
		next[partition] = extent.Next(last(stored, partition))
		found[partition.Topic] = found[partition.Topic] || last(stored, partition) != txn.None
	}
	for _, topic := range p.survey.Topics() {
		switch {
		case slices.Contains(offsets.Topics(stored, p.ledger.App), topic):
			return nil, fmt.Errorf("the table already has offsets of topic %q under app-id %q; to move them, use 'offsets reset'", topic, p.ledger.App)
		case !found[topic]:
			return nil, fmt.Errorf("there are no offsets of topic %q to import; check the name after --from", topic)
		}
	}
	return next, nil
}
