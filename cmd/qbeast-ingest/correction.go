package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
)

// correction is what delete, reindex and schema alter share.
type correction struct {
	*settings
	dryRun bool
	bars   activities
}

func newCorrection(cmd *cobra.Command) *correction {
	c := &correction{settings: newSettings(cmd)}
	cmd.Flags().BoolVar(&c.dryRun, "dry-run", false, "say what would be done, and change nothing")
	c.memoryFlag()
	return c
}

// start opens a table without applying the index settings that a config file may have.
func (c *correction) start(ctx context.Context, location string) (*target, change.Correction, error) {
	t, err := c.open(location, existingQbeast)
	if err == nil && !c.dryRun {
		err = t.probe(ctx)
	}
	c.bars.out = c.cmd.ErrOrStderr()
	return t, change.Correction{DryRun: c.dryRun, Progress: c.bars.set}, err
}

// verb chooses between the words for what was done and what would be.
func (c *correction) verb(did, would string) string {
	if c.dryRun {
		return would
	}
	return did
}
