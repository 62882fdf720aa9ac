package publish

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/retry"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/fieldid"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/history"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/iceberg"
)

const lookInterval = 250 * time.Millisecond

// Exists reports whether the Iceberg table is there, and was published from this Delta table at this location.
func (p *Publisher) Exists(ctx context.Context) (bool, error) {
	head, err := p.Catalog.Load(ctx)
	return head != nil && p.Table.Snapshot().Exists() && head.Properties[sourceProperty] == p.source(), err
}

// Check fails unless the catalog answers, and the table's name is free or is its own. It writes nothing.
func (p *Publisher) Check(ctx context.Context) error {
	head, err := p.Catalog.Load(ctx)
	switch {
	case err != nil || head == nil:
		return err
	case !p.Table.Snapshot().Exists():
		return fmt.Errorf("%s %w", p.Catalog, iceberg.ErrForeign)
	default:
		return p.check(head)
	}
}

// Verify returns the ways in which the Iceberg table differs from the Delta table. It writes nothing.
// A running daemon gets patience to publish the version that the table was last read at.
func (p *Publisher) Verify(ctx context.Context, patience time.Duration) (problems []string, err error) {
	start := p.Table.Snapshot()
	for end := time.Now().Add(patience); ; {
		var isBehind bool
		problems, isBehind, err = p.verify(ctx, start)
		if fault.IsPermanent(err) || errors.Is(err, iceberg.ErrDamaged) {
			return []string{err.Error()}, nil
		}
		if err != nil || !isBehind || !time.Now().Before(end) || !retry.Sleep(ctx, lookInterval) {
			return problems, errors.Join(err, ctx.Err())
		}
	}
}

func (p *Publisher) verify(ctx context.Context, start *table.Snapshot) (problems []string, isBehind bool, _ error) {
	const advice = "'qbeast-ingest publish' brings it up to date"
	head, err := p.loadHead(ctx)
	if err != nil {
		return nil, false, err
	} else if head == nil || head.Current() == nil {
		return []string{fmt.Sprintf("%s has not been published; %s", p.Catalog, advice)}, true, nil
	}
	tree, err := p.Files.ReadTree(ctx, head.Current())
	if err != nil {
		return nil, false, err
	}
	if head.Version() < start.Version { // The commits since may have changed nothing that Iceberg knows of.
		s, err := p.leap(tree, start)
		if _, shift := layoutOf(head, start); err != nil || shift != iceberg.Same || len(s.changes(tree)) > 0 {
			return []string{fmt.Sprintf("%s is at Delta version %d, and the table at %d; %s", p.Catalog, head.Version(), start.Version, advice)}, true, err
		}
	} else if start, err = p.deltaAt(ctx, head.Version()); errors.Is(err, history.ErrCleanedUp) {
		return nil, false, fault.Permanent(err)
	} else if err != nil {
		return nil, false, err
	}
	problems, err = p.compare(ctx, head, tree, start)
	return problems, false, err
}

// layoutOf returns what a Delta snapshot's columns are in an Iceberg table. It is nil if they cannot be laid out.
func layoutOf(head *iceberg.Table, s *table.Snapshot) (*iceberg.Layout, iceberg.Shift) {
	recorded, _ := s.FieldIDs() // Without the right IDs, the layout differs.
	published, _ := fieldid.Parse(head.Properties[idsProperty])
	ids, _ := recorded.Join(published)
	numbered, _ := ids.Number(s.Schema)
	layout, shift, err := head.Next().SetLayout(numbered, s.PartitionColumns)
	if err != nil {
		return nil, iceberg.Broken
	}
	return layout, shift
}

// compare holds each entry of the current snapshot against the Delta table, and against the file's footer.
func (p *Publisher) compare(ctx context.Context, head *iceberg.Table, tree *iceberg.Tree, delta *table.Snapshot) (problems []string, err error) {
	shape := deltaOf(delta).shape
	var shift iceberg.Shift
	if shape.layout, shift = layoutOf(head, delta); shift != iceberg.Same {
		return []string{fmt.Sprintf("%s does not have the columns, the field IDs or the partitions of Delta version %d", p.Catalog, delta.Version)}, nil
	}
	s, err := p.leap(tree, delta)
	if err != nil {
		return nil, err
	}
	files, err := tree.Entries(ctx, shape.layout)
	if err != nil {
		return nil, err
	}
	entries := map[string][]iceberg.DataFile{}
	for _, f := range files {
		entries[f.DataPath()] = append(entries[f.DataPath()], f)
	}
	uris := slices.Sorted(maps.Keys(s.files))
	found := make([]string, len(uris))
	err = table.InParallel(ctx, uris, func(ctx context.Context, i int, uri string) error {
		if s.files[uri] == nil {
			found[i] = "it is not in the Delta table"
			return nil
		}
		want, err := p.describe(ctx, shape, uri, s.files[uri].Add(), true)
		if err == nil {
			found[i], err = p.difference(ctx, want, entries[uri])
		}
		if err != nil && ctx.Err() == nil {
			found[i] = err.Error()
		}
		return ctx.Err()
	})
	for i, problem := range found {
		if problem != "" {
			problems = append(problems, fmt.Sprintf("%s: file %q: %s", p.Catalog, uris[i], problem))
		}
	}
	return problems, err
}

// difference says how a data file's entries, with those of its position deletes, are not as wanted.
func (p *Publisher) difference(ctx context.Context, want described, entries []iceberg.DataFile) (string, error) {
	slices.SortFunc(entries, func(a, b iceberg.DataFile) int { return int(a.Content - b.Content) })
	if len(entries) == 0 || entries[0].Content != iceberg.Rows {
		return "it is not in the Iceberg table", nil
	}
	got, deletes := entries[0], entries[1:]
	switch {
	case len(deletes) > 0 && deletes[0].Content == iceberg.Rows:
		return "it is in the Iceberg table twice", nil
	case got.Records != want.Records || got.Size != want.Size:
		return fmt.Sprintf("it has %d rows in %d bytes, and its entry says %d in %d", want.Records, want.Size, got.Records, got.Size), nil
	case fmt.Sprint(got.Partition) != fmt.Sprint(want.Partition): // As text, NaN equals itself.
		return "its entry has other partition values", nil
	case want.Contradict(got.Metrics):
		return "its entry has other statistics", nil
	case want.hidden == nil && len(deletes) == 0:
		return "", nil
	case want.hidden != nil && len(deletes) == 1:
		if hidden, err := p.Files.ReadDeletes(ctx, deletes[0]); err != nil || hidden.Equals(want.hidden) {
			return "", err
		}
	}
	return "its position deletes are not the rows of its deletion vector", nil
}
