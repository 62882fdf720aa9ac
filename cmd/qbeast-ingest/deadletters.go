package main

import (
	"cmp"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/deadletter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/view/sheet"
	"github.com/qbeast-ingest/qbeast-ingest/internal/wiring"
)

func deadLettersCommand() *cobra.Command {
	return group("dead-letters", "See and replay the records that did not fit a table", listLettersCommand(), replayLettersCommand())
}

func listLettersCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list TABLE",
		Short:   "Count a table's dead letters by reason",
		Example: "  qbeast-ingest dead-letters list s3://lake/events",
		Args:    cobra.ExactArgs(1),
	}
	s := newSettings(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		t, err := s.open(args[0], existingQbeast)
		if err != nil {
			return err
		}
		letters, err := t.deadLetters(cmd.Context())
		if err != nil {
			return err
		}
		groups, err := letters.Groups(cmd.Context(), letters.Snapshot().Files())
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(cmd.OutOrStdout(), append([]*deadletter.Group{}, groups...))
		case len(groups) == 0:
			fmt.Fprintln(cmd.OutOrStdout(), "No dead letters.")
			return nil
		}
		g := sheet.NewTable(cmd.OutOrStdout())
		g.Row("COUNT", "LATEST", "AT", "REASON")
		for _, group := range groups {
			g.Row(humanize.Comma(group.Count), group.Last.Format(time.RFC3339), fmt.Sprintf("%s/%d@%d", group.Topic, group.Partition, group.Offset), group.Reason)
		}
		return g.Flush()
	}
	return cmd
}

func replayLettersCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay TABLE",
		Short: "Move the dead letters that fit now into the table, each once",
		Long: "Move the dead letters that fit now into the table, each once, however often this is run.\n" +
			"Rows are made by the settings that the table stores, and any that you give. It is safe beside the daemon.",
		Example: "  qbeast-ingest dead-letters replay s3://lake/events --config ingest.yaml\n" +
			"  qbeast-ingest dead-letters replay ./events --set decode.epoch_unit=ms",
		Args: cobra.ExactArgs(1),
	}
	s := newSettings(cmd)
	s.formatFlags()
	s.memoryFlag()
	unsearched := cmd.Flags().Bool("include-unsearched", false, "also replay the letters that a purge passed over, which may bring erased rows back")
	assumesNewest := cmd.Flags().Bool("assume-newest", false, "in a keyed table, apply a letter even where it is unknown whether a newer change to its key has landed")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		t, err := s.open(args[0], writableQbeast)
		if err != nil {
			return err
		}
		if err := s.checkReplayRules(t); err != nil {
			return err
		}
		letters, err := t.deadLetters(cmd.Context())
		if err := cmp.Or(err, t.probe(cmd.Context())); err != nil {
			return err
		}
		job := wiring.Replay{Config: t.config, Pipeline: t.pipeline, Route: wiring.Route(t.Table, t.options, t.stores), TakesUnsearched: *unsearched, AssumesNewest: *assumesNewest}
		replay, err := job.Run(cmd.Context(), letters)
		if err == nil {
			fmt.Fprintf(cmd.OutOrStdout(), "Replayed %s. Left %s, for not fitting.\n", count(replay.Moved, "dead letter"), humanize.Comma(replay.Left))
		}
		if replay.Unsearched > 0 {
			fmt.Fprintf(cmd.OutOrStdout(), "Held back %s from before a purge that did not search them, since they may be of someone who was erased.\n"+
				"Erase such letters with 'delete --purge --letters-containing', and then give --include-unsearched.\n", count(replay.Unsearched, "dead letter"))
		}
		if replay.Undecided > 0 {
			fmt.Fprintf(cmd.OutOrStdout(), "Held back %s, since a newer change to the same key may have landed. 'dead-letters list' says more.\n", count(replay.Undecided, "dead letter"))
		}
		if replay.Repeats > 0 {
			fmt.Fprintf(cmd.OutOrStdout(), "Dropped %s, for being of the same record as another.\n", count(replay.Repeats, "dead letter"))
		}
		return err
	}
	return cmd
}

// checkReplayRules makes sure that no default adds a column which the daemon was told to leave out.
func (s *settings) checkReplayRules(t *target) error {
	if t.hasTopics() || t.Snapshot().Property(table.RulesProperty) != "" {
		return nil
	}
	if !t.pipeline.Gives("format") {
		t.pipeline.Format = cmp.Or(t.Snapshot().Property(wiring.FormatProperty), t.pipeline.Format)
	}
	switch {
	case t.pipeline.Gives("unknown_fields") || t.pipeline.UnknownFields != "add":
	case len(s.sources.Overrides) == 0:
		return fault.Usagef(noRules + ", since an earlier release wrote it; " + rulesAdvice)
	default:
		t.pipeline.UnknownFields = "reject"
		fmt.Fprintln(s.cmd.ErrOrStderr(), "note: "+noRules+", so a letter with a new field stays; "+rulesAdvice)
	}
	return nil
}
