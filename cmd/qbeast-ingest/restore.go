package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/job/restore"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/kafka"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/wiring"
)

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore TABLE --version N | --at TIME",
		Short: "Put a table back as it was, with its offsets, so that the topic is read again from there",
		Long: "Put back the rows, the schema, the index, the offsets and the dead letters of an earlier version, in one commit.\n" +
			"Running replicas then read the topic again from there. Give the mended config, and they make the rows by that.",
		Example: "  qbeast-ingest restore s3://lake/events --at 2026-01-31T12:00:00Z --config ingest.yaml --dry-run",
		Args:    cobra.ExactArgs(1),
	}
	c, when := newCorrection(cmd), newMoment(cmd, "put back")
	c.list("brokers", "kafka.brokers", "seed brokers, as `HOST:PORT,...`, to check that the records are still there")
	unchecked := cmd.Flags().Bool("unchecked", false, "go on without asking the brokers, even if the records are gone")
	cmd.MarkFlagsOneRequired("version", "at")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		t, _, err := c.start(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		job := restore.Job{Table: t.Table, Rules: t.rulesAfter, DryRun: c.dryRun}
		if !*unchecked {
			job.Describe = t.describeTopics
		}
		var errs [2]error
		job.Version, errs[0] = when.versionOf(t.Table)
		job.Letters, errs[1] = t.deadLetters(cmd.Context())
		if err := errors.Join(errs[:]...); err != nil {
			return err
		}
		done, err := job.Run(cmd.Context())
		if err == nil {
			c.reportRestored(job, done)
		}
		return err
	}
	return cmd
}

func (t *target) describeTopics(ctx context.Context, names []string) (*offsets.Metadata, error) {
	if len(t.config.Kafka.Brokers) == 0 {
		return nil, fault.Usagef("the records since then must still be in Kafka; give --brokers or --config to check that, or else --unchecked")
	}
	brokers, topics, err := wiring.Describe(ctx, t.config, kafka.Subscription{Topics: names})
	if err == nil {
		brokers.Close()
	}
	return topics, err
}

// rulesAfter returns the stored rules with the settings that were given, or "" if neither says anything.
func (t *target) rulesAfter(stored string) (string, error) {
	p, err := t.pipeline.Inherit(stored)
	if err == nil {
		_, err = wiring.FileLayout(t.config, p)
	}
	if err != nil || stored == "" && !t.hasTopics() {
		return "", err
	}
	return p.Rules(stored), nil
}

func (c *correction) reportRestored(job restore.Job, done restore.Result) {
	out := c.cmd.OutOrStdout()
	fmt.Fprintf(out, "%s %s, and %s %s.\n", c.verb("Removed", "Would remove"), describe(done.Gone), c.verb("brought back", "bring back"), describe(done.Back))
	for _, operation := range slices.Sorted(maps.Keys(done.Undone)) {
		fmt.Fprintf(out, "%s %s of %s.\n", c.verb("Undid", "Would undo"), count(done.Undone[operation], "commit"), printable(operation))
	}
	if done.LettersGone+done.LettersBack > 0 {
		fmt.Fprintf(out, "%s %s, and %s %d.\n", c.verb("Took out", "Would take out"), count(done.LettersGone, "dead letter"), c.verb("put back", "put back"), done.LettersBack)
	}
	if done.Rewound > 0 {
		fmt.Fprintf(out, "%s %s be read again, and made into rows by these rules: %s\n", count(done.Rewound, "record"), c.verb("will", "would"), printable(cmp.Or(done.Rules, "those of the replicas")))
	}
	if !c.dryRun {
		fmt.Fprintf(out, "Restored version %d, as version %d.\n", job.Version, done.Version)
	}
}
