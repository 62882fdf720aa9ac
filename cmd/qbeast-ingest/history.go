package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/literal"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/history"
	"github.com/qbeast-ingest/qbeast-ingest/internal/view/sheet"
)

func historyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "history TABLE",
		Short:   "List a table's commits, the newest first",
		Example: "  qbeast-ingest history s3://lake/events --limit 50",
		Args:    cobra.ExactArgs(1),
	}
	s := newSettings(cmd)
	limit := cmd.Flags().Int64("limit", 20, "`NUMBER` of commits to list, or 0 for all that the log still has")
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *limit < 0 {
			return fault.Usagef("--limit must not be negative")
		}
		t, err := s.open(args[0], existingDelta)
		if err != nil {
			return err
		}
		newest, commits := t.Snapshot().Version, []history.Commit{}
		for c, err := range history.Backward(cmd.Context(), t.Store(), newest, newest+1-cmp.Or(*limit, newest+1)) {
			if err != nil {
				return err
			}
			commits = append(commits, c)
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), commits)
		}
		g := sheet.NewTable(cmd.OutOrStdout())
		g.Row("VERSION", "TIME", "OPERATION", "FILES ADDED", "FILES REMOVED", "ROWS WRITTEN", "WRITER")
		for _, c := range commits {
			at := "-"
			if !c.Time.IsZero() {
				at = c.Time.Format("2006-01-02T15:04:05.000Z")
			}
			g.Row(c.Version, at, c.Operation, c.Added, c.Removed, cmp.Or(c.Metrics["numOutputRows"], "-"), c.Engine)
		}
		return g.Flush()
	}
	return cmd
}

// moment is the flags that choose a version of a table.
type moment struct {
	cmd     *cobra.Command
	version int64
	at      string
}

func newMoment(cmd *cobra.Command, verb string) *moment {
	m := &moment{cmd: cmd}
	cmd.Flags().Int64Var(&m.version, "version", 0, verb+" the table as it was at this version `NUMBER`")
	cmd.Flags().StringVar(&m.at, "at", "", verb+" the table as it was at this `TIME`, which is UTC unless it says otherwise")
	cmd.MarkFlagsMutuallyExclusive("version", "at")
	return m
}

func (m *moment) isGiven() bool {
	return m.cmd.Flags().Changed("version") || m.cmd.Flags().Changed("at")
}

func (m *moment) versionOf(t *table.Table) (int64, error) {
	if !m.cmd.Flags().Changed("at") {
		return m.version, nil
	}
	at, err := literal.Time(m.at)
	if err != nil {
		return 0, fault.Usagef("--at: %q is not a time such as 2026-01-31T12:00:00Z", m.at)
	}
	return history.VersionAt(m.cmd.Context(), t.Store(), t.Snapshot().Version, at)
}

// open returns t as it was then, or t itself if no flag is given.
func (m *moment) open(t *table.Table) (*table.Table, error) {
	if !m.isGiven() {
		return t, nil
	}
	version, err := m.versionOf(t)
	if err != nil {
		return nil, err
	}
	return history.Open(m.cmd.Context(), t, version)
}
