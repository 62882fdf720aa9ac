package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/iceberg"
	"github.com/qbeast-ingest/qbeast-ingest/internal/upkeep/publish"
	"github.com/qbeast-ingest/qbeast-ingest/internal/wiring"
)

func publishCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "publish TABLE",
		Short: "Bring a table's Iceberg metadata, and its entry in the catalog, up to date",
		Long: "Describe a Delta table's files as an Iceberg table, in its folder metadata. No data is rewritten. With a name, the table\n" +
			"is put in the catalog; without one, readers open it by its path. It is safe beside the daemon, which can do the same after each commit.",
		Example: `  qbeast-ingest publish s3://lake/events
  qbeast-ingest publish s3://lake/events --name analytics.events --set catalog.type=glue`,
		Args: cobra.ExactArgs(1),
	}
	s := newSettings(cmd)
	s.flag("name", "iceberg.name", "`NAMESPACE.TABLE` in the catalog")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, isWritable := cmd.Context(), true
		t, err := s.open(args[0], func(ctx context.Context, objects store.Store, options table.Options) (*table.Table, error) {
			options.Properties = nil // The settings of a pipeline are not this command's to apply.
			t, err := existingDelta(ctx, objects, options)
			if fault.IsPermanent(err) {
				options.ReadOnly, isWritable = true, false
				return existingDelta(ctx, objects, options)
			}
			return t, err
		})
		cmd.PostRunE = nil
		if err != nil {
			return err
		}
		if hasCatalog := t.config.Catalog.URI != "" || t.config.Catalog.Type == "glue"; hasCatalog && !wiring.IsPublished(t.pipeline) {
			return fault.Usagef("a catalog is set, but the table has no name in it; give --name, or --set iceberg.enabled=true to publish by path")
		}
		publishers, err := t.publishersOfRoute(ctx, t.pipeline.Iceberg)
		if err == nil && t.pipeline.Iceberg.Name == "" {
			err = t.probe(ctx)
		}
		if err != nil {
			return err
		}
		var errs []error
		for _, p := range publishers {
			p.RecordsIDs = p.RecordsIDs && isWritable
			if err := p.Tidy(ctx, p.MaxSnapshots); err != nil {
				errs = append(errs, err)
			} else if head := p.Head(); head != nil {
				fmt.Fprintf(cmd.OutOrStdout(), "%s is up to date, with %s. Its metadata file is %s\n",
					printable(p.Catalog.String()), count(int64(p.Added), "new snapshot"), printable(head.File))
			}
		}
		return errors.Join(errs...)
	}
	return cmd
}

// publishersOfRoute returns that of the table or, if it is a route's own, those of the route's tables.
func (t *target) publishersOfRoute(ctx context.Context, settings config.Iceberg) (all []*publish.Publisher, _ error) {
	publishers, err := wiring.NewIceberg(t.config, settings, nil)
	if err != nil {
		return nil, err
	}
	r := wiring.Route(t.Table, t.options, t.stores)
	if r == nil {
		p := publishers.Publisher(t.Table, nil)
		p.RecordsIDs = t.Snapshot().Index.IsQbeast() // Another program's table is left as it is.
		return []*publish.Publisher{p}, nil
	}
	err = r.OpenListed(ctx)
	for _, member := range r.Tables() {
		all = append(all, publishers.Publisher(member, r))
	}
	return all, err
}

// publishers returns those that the settings ask for, and that of the table's Iceberg metadata by path, if it has such.
func (t *target) publishers(ctx context.Context) (all []*publish.Publisher, err error) {
	if t.Snapshot().Property(table.RouteProperty) != "" {
		return nil, nil
	}
	if wiring.IsPublished(t.pipeline) {
		if all, err = t.publishersOfRoute(ctx, t.pipeline.Iceberg); err != nil || t.pipeline.Iceberg.Name == "" {
			return all, err
		}
	}
	byPath, err := t.publishersOfRoute(ctx, config.Iceberg{MaxSnapshots: t.pipeline.Iceberg.MaxSnapshots})
	if err != nil {
		return nil, err
	}
	exists, err := byPath[0].Exists(ctx)
	if exists {
		all = append(all, byPath...)
	}
	return all, err
}

// tidyIceberg brings the table's Iceberg sides up to date, and leaves each at most so many snapshots.
func (t *target) tidyIceberg(ctx context.Context, keep int) error {
	publishers, err := t.publishers(ctx)
	errs := []error{err}
	for _, p := range publishers {
		errs = append(errs, p.Tidy(ctx, keep))
	}
	return errors.Join(errs...)
}

// publishAfterwards has a command that commits to a table publish it too. The commit stands whether or not that works.
func (s *settings) publishAfterwards(t *target) {
	if s.cmd.PostRunE != nil { // The first table that a command opens is the one that it was given.
		return
	}
	var hasCommitted atomic.Bool
	t.options.OnCommit = func(c table.Commit) { hasCommitted.CompareAndSwap(false, c.Err == nil) }
	s.cmd.PostRunE = func(cmd *cobra.Command, _ []string) error {
		if !hasCommitted.Load() {
			return nil
		}
		if ids, _ := t.Snapshot().FieldIDs(); ids == nil && !wiring.IsPublished(t.pipeline) {
			return nil
		}
		if err := t.tidyIceberg(cmd.Context(), t.pipeline.Iceberg.MaxSnapshots); err != nil {
			t.logger.Warn("the Delta table has the change, and the Iceberg table does not yet; 'qbeast-ingest publish' tries again", "error", err)
		}
		return nil
	}
}

// verifyIceberg returns the faults of the table's Iceberg sides, and a sentence on each side for when there are none.
func (t *target) verifyIceberg(ctx context.Context) (faults, verdicts []string, _ error) {
	publishers, err := t.publishers(ctx)
	if err != nil {
		return nil, nil, err
	}
	isCompared := map[string]bool{}
	for _, p := range publishers {
		found, err := p.Verify(ctx, handOverPatience)
		if faults = append(faults, found...); err != nil {
			return faults, nil, err
		}
		verdicts, isCompared[p.Files.Folder] = append(verdicts, fmt.Sprintf("The Iceberg table %s has the same rows.", p.Catalog)), true
	}
	objects, err := t.Store().List(ctx, iceberg.Root, "")
	for _, o := range objects {
		if folder := iceberg.Root + "/" + o.Name(); o.IsDir() && !isCompared[folder] {
			verdicts = append(verdicts, fmt.Sprintf("The Iceberg table in %s was not compared; give the settings of its catalog with --config.", folder))
		}
	}
	return faults, verdicts, err
}
