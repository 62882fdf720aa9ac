package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/internal/view/sheet"
	"github.com/qbeast-ingest/qbeast-ingest/internal/wiring"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

func offsetsCommand() *cobra.Command {
	return group("offsets", "See and change where a table stands in Kafka", showOffsetsCommand(), resetOffsetsCommand(), importOffsetsCommand())
}

// positions is a table's offsets beside the brokers'.
type positions struct {
	*target
	client *kgo.Client
	survey *offsets.Survey
	ledger offsets.Ledger
}

// withPositions surveys the topics that were named, or else those that the table has under app.
func (t *target) withPositions(ctx context.Context, app offsets.App, body func(context.Context, *positions) error) error {
	subscription, err := wiring.Subscription(t.pipeline)
	if err != nil {
		return err
	}
	if len(subscription.Topics) == 0 && subscription.Pattern == nil {
		if subscription.Topics = offsets.Topics(t.Snapshot().Apps, app); len(subscription.Topics) == 0 {
			return fault.Usagef("the table has no offsets under app-id %q; name a topic with --topic, or another --app-id", app)
		}
	}
	return withKafka(ctx, t.config, subscription, func(ctx context.Context, client *kgo.Client, survey *offsets.Survey) (err error) {
		p := &positions{target: t, client: client, survey: survey}
		if p.ledger, err = offsets.Open(ctx, t.Store(), offsets.App(t.pipeline.AppID), t.Snapshot().Apps, survey.Topics()); err != nil {
			return err
		}
		return body(ctx, p)
	})
}

// position is a row of offsets show.
type position struct {
	AppID     offsets.App `json:"appId"`
	Topic     string      `json:"topic"`
	Partition int32       `json:"partition"`
	// Next is nil where nothing has been consumed, and the rest without brokers.
	Next  *int64 `json:"next"`
	Start *int64 `json:"start,omitempty"`
	End   *int64 `json:"end,omitempty"`
	Lag   *int64 `json:"lag,omitempty"`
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
		rows := []position{}
		for _, e := range offsets.Entries(t.Snapshot().Apps) {
			rows = append(rows, position{AppID: e.App, Topic: e.Partition.Topic, Partition: e.Partition.Number, Next: new(e.Last + 1)})
		}
		if len(t.config.Kafka.Brokers) > 0 {
			if len(rows) > 0 && len(offsets.Topics(t.Snapshot().Apps, offsets.App(t.pipeline.AppID))) == 0 {
				t.pipeline.AppID = string(rows[0].AppID)
			}
			err = t.withPositions(cmd.Context(), offsets.App(t.pipeline.AppID), func(_ context.Context, p *positions) error {
				rows = p.addLag(rows)
				if err := p.ledger.Check(t.Snapshot().Apps, p.survey, t.Snapshot().Apps); err != nil {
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

func (p *positions) addLag(rows []position) []position {
	rows = slices.DeleteFunc(rows, func(r position) bool {
		_, surveyed := p.survey.Extents[offsets.Partition{Topic: r.Topic, Number: r.Partition}]
		return r.AppID == p.ledger.App && surveyed
	})
	for _, partition := range p.survey.Partitions() {
		extent, last := p.survey.Extents[partition], p.ledger.Last(p.Snapshot().Apps, partition)
		row := position{p.ledger.App, partition.Topic, partition.Number, nil, &extent.Start, &extent.End, new(extent.Lag(last))}
		if last != txn.None {
			row.Next = new(last + 1)
		}
		rows = append(rows, row)
	}
	return rows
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
			"Running replicas follow at their next commit; a stopped pipeline must be started again.",
		Example: "  qbeast-ingest offsets reset s3://lake/events --brokers localhost:9092 --to 2026-01-31T00:00:00Z --dry-run",
		Args:    cobra.ExactArgs(1),
	}
	s := newSettings(cmd)
	s.kafkaFlags()
	to := cmd.Flags().String("to", "", "`PLACE` to resume from: earliest, latest, or a time")
	dryRun := cmd.Flags().Bool("dry-run", false, "only say what would happen")
	cobra.CheckErr(cmd.MarkFlagRequired("to"))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		point, err := offsets.ParsePoint(*to)
		if err != nil {
			return fault.Usagef("--to: %w", err)
		}
		t, err := s.open(args[0], table.OpenDelta)
		if err != nil {
			return err
		}
		return t.withPositions(cmd.Context(), offsets.App(t.pipeline.AppID), func(ctx context.Context, p *positions) error {
			next, err := p.survey.Find(ctx, p.client, point)
			if err != nil {
				return err
			}
			if err := p.printReset(cmd, next, *dryRun); err != nil || *dryRun {
				return err
			}
			return p.set(cmd, "RESET OFFSETS", func(txn.AppVersions) (map[offsets.Partition]int64, error) { return next, nil }, "")
		})
	}
	return cmd
}

// printReset counts offsets, of which markers and aborted records take some too.
func (p *positions) printReset(cmd *cobra.Command, next map[offsets.Partition]int64, dryRun bool) error {
	g, stored := sheet.NewTable(cmd.OutOrStdout()), p.Snapshot().Apps
	g.Row("TOPIC", "PARTITION", "FROM", "TO", "SKIPPED", "REPEATED")
	var skipped, repeated int64
	for _, partition := range p.survey.Partitions() {
		last := p.ledger.Last(stored, partition)
		if !p.ledger.Applies(stored, p.survey, partition.Topic) {
			last = txn.None // Nothing of a topic that was made again has been consumed.
		}
		extent := p.survey.Extents[partition]
		from, to := min(extent.Next(last), extent.HighWatermark), next[partition]
		skips, repeats := max(to-from, 0), max(from-to, 0)
		g.Row(partition.Topic, partition.Number, extent.Next(last), to, skips, repeats)
		skipped, repeated = skipped+skips, repeated+repeats
	}
	verb := "This skips %s and repeats %s.\n"
	if dryRun {
		verb = "This would skip %s and repeat %s. Nothing was changed.\n"
	}
	err := g.Flush()
	fmt.Fprintf(cmd.OutOrStdout(), verb, count(skipped, "record"), count(repeated, "record"))
	return err
}

// set records where partitions resume. Without a table, that is pinned for its first commit.
func (p *positions) set(cmd *cobra.Command, operation string, next func(txn.AppVersions) (map[offsets.Partition]int64, error), from offsets.App) error {
	ctx := cmd.Context()
	if err := cmp.Or(p.RequireQbeast(), p.probe(ctx)); err != nil {
		return err
	}
	if !p.Snapshot().Exists() {
		starts, err := next(nil)
		if err == nil {
			err = p.ledger.Pin(ctx, p.Store().Put, p.survey.Topics(), starts, p.survey)
		}
		if err == nil {
			fmt.Fprintf(cmd.OutOrStdout(), "There is no table at %s yet. Its first run will start there.\n", printable(p.Location()))
		}
		return err
	}
	moves := change.AdvancerFunc(func(stored txn.AppVersions) ([]txn.Advance, error) {
		starts, err := next(stored)
		if err != nil {
			return nil, err
		}
		return p.ledger.Set(stored, starts, p.survey, from)
	})
	commit, err := p.Commit(ctx, change.Amend{Operation: operation, Progress: change.Progress{moves}})
	if err == nil {
		fmt.Fprintf(cmd.OutOrStdout(), "Committed as version %d.\n", commit.Version)
	}
	return err
}
