package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/job/alter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/deadletter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/wiring"
)

func alterSchemaCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "alter TABLE",
		Short: "Change the type of columns, rename them or drop them",
		Long: "Rewrite the whole table with other columns, which become visible in one commit. Ingestion goes on, and running\n" +
			"replicas take up the new schema. If a value does not fit exactly, or it is interrupted, the table stays as it was.\n" +
			"Name each column as it is called now, with dots for the fields of a struct.",
		Example: `  qbeast-ingest schema alter s3://lake/events --type price=double
  qbeast-ingest schema alter ./events --rename ts=event_time --type ts=timestamp --drop user.email`,
		Args: cobra.ExactArgs(1),
	}
	c := newCorrection(cmd)
	var changes columnChanges
	cmd.Flags().Func("type", "give a column another type, as `COLUMN=TYPE`, such as price=decimal(12,2)", changes.retype)
	cmd.Flags().Func("rename", "rename a column, as `OLD=NEW`; it still receives its old field", changes.rename)
	cmd.Flags().Func("drop", "drop a `COLUMN`, and ignore its field from now on", changes.drop)
	cmd.MarkFlagsOneRequired("type", "rename", "drop")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		t, options, err := c.start(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		if deadletter.IsTable(t.Table) {
			return fault.Usagef("the columns of a dead-letter table are fixed; alter the table that its records were meant for")
		}
		if _, err := t.inheritRules(); err != nil {
			return err
		}
		alteration := alter.Job{Correction: options, Changes: changes}
		alteration.Decode, err = wiring.DecodeOptions(t.pipeline)
		if err != nil {
			return err
		}
		keepsFiles := alteration.KeepsFiles(t.Snapshot())
		commit, err := alteration.Run(cmd.Context(), t.Table)
		_, misfit := errors.AsType[*decode.Error](err)
		switch c.bars.close(); {
		case errors.Is(err, alter.ErrNoChange):
			fmt.Fprintln(cmd.OutOrStdout(), "Nothing to do: the table has that schema already.")
		case misfit:
			return fmt.Errorf("%w; nothing was changed, so choose another type, or first delete such rows", err)
		case err != nil:
			return err
		case keepsFiles && c.dryRun:
			fmt.Fprintln(cmd.OutOrStdout(), "The table has column mapping, so this would rewrite no file.")
		case keepsFiles:
			fmt.Fprintf(cmd.OutOrStdout(), "Altered the schema and rewrote no file, as version %d.\n", commit.Version)
			if slices.ContainsFunc(changes, alter.Change.Drops) {
				fmt.Fprintf(cmd.OutOrStdout(), "The files still hold the dropped values; '%s reindex %s' rewrites them without.\n", program, shellWord(args[0]))
			}
		case c.dryRun:
			fmt.Fprintf(cmd.OutOrStdout(), "Every value fits. Would rewrite %s.\n", describe(commit.Removed))
		default:
			fmt.Fprintf(cmd.OutOrStdout(), "Altered the schema and rewrote %s, as version %d.\n", describe(commit.Added), commit.Version)
			if letters, err := t.deadLetters(cmd.Context()); err == nil && letters.Snapshot().Exists() {
				fmt.Fprintf(cmd.OutOrStdout(), "'%s dead-letters replay %s' moves in the dead letters that fit now.\n", program, shellWord(args[0]))
			}
		}
		return nil
	}
	return cmd
}

// columnChanges collects the flags of schema alter, as one change to each column.
type columnChanges []alter.Change

var errDroppedAndChanged = errors.New("a column cannot be both dropped and changed")

// of returns the change to a column that is to be kept.
func (all *columnChanges) of(column string) (*alter.Change, error) {
	i := slices.IndexFunc(*all, func(c alter.Change) bool { return schema.Fold(c.Column) == schema.Fold(column) })
	if i < 0 {
		*all = append(*all, alter.Change{Column: column})
		return &(*all)[len(*all)-1], nil
	} else if (*all)[i].Drops() {
		return &(*all)[i], errDroppedAndChanged
	}
	return &(*all)[i], nil
}

func (all *columnChanges) retype(text string) error {
	column, name, found := strings.Cut(text, "=")
	if !found {
		return fault.Usagef("write COLUMN=TYPE")
	}
	t, err := schema.ParsePrimitive(strings.ToLower(strings.ReplaceAll(name, " ", "")))
	if err != nil {
		return err
	}
	change, err := all.of(column)
	if change.Type != nil {
		return errors.New("a column cannot have two types")
	}
	change.Type = &t
	return err
}

func (all *columnChanges) rename(text string) error {
	column, name, _ := strings.Cut(text, "=")
	if name == "" {
		return fault.Usagef("write OLD=NEW")
	}
	change, err := all.of(column)
	if change.Name != "" {
		return errors.New("a column cannot have two names")
	}
	change.Name = name
	return err
}

func (all *columnChanges) drop(column string) error {
	if change, _ := all.of(column); !change.Drops() {
		return errDroppedAndChanged
	}
	return nil
}
