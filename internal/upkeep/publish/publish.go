// Package publish keeps an Iceberg table in step with a Delta log, which is the truth.
//
//  1. Each Delta commit that changes the files or the columns becomes one snapshot, which records its version.
//  2. A commit to the catalog names the state that it replaces. So of any number of publishers, one adds each version.
//  3. Where the commits in between cannot be followed, one snapshot leaps to the table as it is now.
//  4. A vacuum spares the files that any manifest names, and reads the manifests after it has moved its fence.
//     A publisher looks at the fences after it has written its manifests. So one of the two sees the other.
//
// A publisher keeps nothing that it cannot read again, and its cure for any doubt is to do so.
package publish

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/retry"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/history"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/iceberg"
)

// The Iceberg table's properties.
const (
	// sourceProperty says which Delta table it describes, and where its own files are.
	sourceProperty = "qbeast.ingest.source"
	// idsProperty has the field IDs, since not every Delta table can be written.
	idsProperty = "qbeast.ingest.field-ids"
)

// Publisher publishes one Delta table to one catalog. It is not safe for concurrent use.
type Publisher struct {
	Table   *table.Table
	Catalog iceberg.Catalog
	Files   iceberg.Files
	// MaxSnapshots is how many are kept.
	MaxSnapshots int
	// RecordsIDs allows a commit to the Delta log, by which its writers learn the field IDs.
	RecordsIDs bool

	// at is nil if it must be read again. If unsent is set, at.tree is already that of unsent.
	at     *position
	unsent *publication
	// Added counts the snapshots that it has heard the catalog accept.
	Added int
}

// position is what has been published.
type position struct {
	// head is nil if the Iceberg table does not exist, and tree if there is no snapshot to build on.
	head *iceberg.Table
	tree *iceberg.Tree
	// delta is the table as of the last version that was looked at. Its shape is nil if the log cannot be followed from there.
	delta
}

// publication is a commit to the catalog whose files are all written.
type publication struct {
	next  *iceberg.Metadata
	to    delta
	added int
}

// Head returns the Iceberg table as it was last seen, or nil.
func (p *Publisher) Head() *iceberg.Table {
	if p.at == nil {
		return nil
	}
	return p.at.head
}

// Forget has the next call read the Iceberg table again.
func (p *Publisher) Forget() { p.at, p.unsent = nil, nil }

// Publish brings the Iceberg table up to the Delta table as it was last read, at least. It waits out no failure of the catalog.
func (p *Publisher) Publish(ctx context.Context) error {
	for goal, leaps := p.Table.Snapshot(), false; goal.Exists(); {
		var err error
		switch {
		case p.unsent != nil:
			err = p.send(ctx)
		case p.at == nil:
			p.at, err = p.load(ctx)
		case p.at.version >= goal.Version:
			return nil
		default:
			if leaps {
				p.at.shape = nil
			}
			err = p.prepare(ctx)
			if leaps = errors.Is(err, errGap); leaps {
				p.Table.Logger().Info("the next Iceberg snapshot will cover several Delta versions", "table", p.Table.Location(), "reason", err)
				_, err = p.Table.Refresh(ctx)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// send commits the unsent publication. If the catalog is still as it was, the same commit is kept for the next
// attempt: it may yet land, and it cannot land twice. If not, the position is read again, whoever has moved it.
func (p *Publisher) send(ctx context.Context) error {
	base := p.at.head
	made, err := p.Catalog.Commit(ctx, base, p.unsent.next)
	if err == nil {
		p.at.head, p.at.delta, p.Added, p.unsent = made, p.unsent.to, p.Added+p.unsent.added, nil
		return p.check(made)
	}
	found, loadErr := p.Catalog.Load(ctx)
	if loadErr != nil || found == nil && base == nil || found != nil && base != nil && found.File == base.File {
		return fmt.Errorf("%s: %w", p.Catalog, err)
	}
	p.Forget()
	return nil
}

func (p *Publisher) load(ctx context.Context) (*position, error) {
	head, err := p.loadHead(ctx)
	if err != nil {
		return nil, err
	}
	at := &position{head: head, delta: delta{version: -1}}
	if head == nil || head.Current() == nil {
		return at, nil
	}
	at.tree, err = p.Files.ReadTree(ctx, head.Current())
	if errors.Is(err, iceberg.ErrDamaged) { // If that is because head is out of date, the commit will fail.
		p.Table.Logger().Warn("the Iceberg table will be described afresh", "table", p.Table.Location(), "cause", err)
		at.tree = nil
		return at, nil
	} else if err != nil {
		return nil, err
	}
	at.version = head.Version()
	switch then, err := p.deltaAt(ctx, at.version); {
	case err == nil:
		at.delta = deltaOf(then)
	case !errors.Is(err, history.ErrCleanedUp):
		return nil, err
	}
	return at, nil
}

// loadHead returns nil if there is no Iceberg table. The Delta table is then at least as new.
func (p *Publisher) loadHead(ctx context.Context) (*iceberg.Table, error) {
	head, err := p.Catalog.Load(ctx)
	if errors.Is(err, iceberg.ErrDamaged) {
		return nil, fmt.Errorf("%s: %w; %s", p.Catalog, err, p.howToRestart())
	} else if err != nil {
		return nil, err
	}
	now, err := p.Table.Refresh(ctx)
	if err != nil || head == nil {
		return nil, err
	}
	if err := p.Table.RequireExists(); err != nil {
		return nil, err
	}
	if err := p.check(head); err != nil {
		return nil, err
	}
	if head.Version() > now.Version {
		return nil, fault.Permanent(fmt.Errorf("%s has Delta version %d, and the log ends at %d; %s", p.Catalog, head.Version(), now.Version, p.howToRestart()))
	}
	return head, nil
}

func (p *Publisher) deltaAt(ctx context.Context, version int64) (*table.Snapshot, error) {
	if now := p.Table.Snapshot(); now.Version == version {
		return now, nil
	}
	then, err := history.Open(ctx, p.Table, version)
	if err != nil {
		return nil, err
	}
	return then.Snapshot(), nil
}

func (p *Publisher) source() string {
	return p.Table.Snapshot().ID() + " " + p.Files.URI(p.Files.Folder)
}

// check refuses an Iceberg table that is somebody else's, or that somebody else has changed.
func (p *Publisher) check(head *iceberg.Table) (err error) {
	_, byPath := p.Catalog.(iceberg.ByPath)
	current, isForeign := head.Current(), func(s iceberg.Snapshot) bool { return s.Version() < 0 }
	var change string
	switch {
	case byPath && strings.HasPrefix(head.Properties[sourceProperty], p.source()+"/"): // Some catalogs name their files as we do.
		err = fmt.Errorf("%s has the metadata files of this table's catalog, so it cannot be published by path too; set iceberg.name and the catalog", p.Catalog)
	case head.Properties[sourceProperty] != p.source() && byPath:
		err = fmt.Errorf("%s describes another table, or one at another location; if nobody reads that, delete the folder", p.Catalog)
	case head.Properties[sourceProperty] != p.source():
		err = fmt.Errorf("%s %w", p.Catalog, iceberg.ErrForeign)
	case head.FormatVersion != 2:
		change = fmt.Sprint("set the format version to ", head.FormatVersion)
	case slices.ContainsFunc(head.Snapshots, isForeign):
		change = "committed a snapshot"
	case current == nil && head.LastSequenceNumber > 0, current != nil && current.SequenceNumber != head.LastSequenceNumber:
		change = "gone back to an earlier snapshot"
	case len(head.Refs) > 1:
		change = "made a branch or a tag"
	case current != nil && current.SchemaID != head.CurrentSchemaID:
		change = "altered the columns"
	}
	if change != "" {
		err = fmt.Errorf("another writer has %s in %s, so publishing has stopped; the Delta table lacks that change; %s", change, p.Catalog, p.howToRestart())
	}
	if err != nil {
		p.Forget()
	}
	return fault.Permanent(err)
}

func (p *Publisher) howToRestart() string {
	if _, byPath := p.Catalog.(iceberg.ByPath); byPath {
		return "to publish afresh, delete that folder"
	}
	return "to publish afresh, take the table out of the catalog, without purging its files"
}

// expired counts the oldest snapshots that need not be kept: all but the newest few, and
// those that were replaced longer ago than the Delta table keeps a removed file.
func (p *Publisher) expired(m *iceberg.Metadata, keep int) int {
	count, cutoff := max(len(m.Snapshots)-keep, 0), time.Now().Add(-p.Table.Snapshot().FileRetention).UnixMilli()
	for count+1 < len(m.Snapshots) && m.Snapshots[count+1].TimestampMillis <= cutoff {
		count++
	}
	return count
}

// Expire publishes, and then leaves only the snapshots that are due to be kept, and at most so many. It deletes no file.
func (p *Publisher) Expire(ctx context.Context, keep int) error {
	for {
		if err := p.Publish(ctx); err != nil || p.Head() == nil {
			return err
		}
		next := p.at.head.Next()
		count := p.expired(next, keep)
		if count == 0 {
			return nil
		}
		next.Expire(count)
		p.unsent = &publication{next: next, to: p.at.delta}
		if err := p.send(ctx); err != nil || p.at != nil {
			return err
		}
	}
}

// Sweep deletes Iceberg's own files that head does not need. It may run beside the other methods.
func (p *Publisher) Sweep(ctx context.Context, head *iceberg.Table) error {
	if head == nil {
		return nil
	}
	if byPath, ok := p.Catalog.(iceberg.ByPath); ok { // A writer may have died before it wrote the hint.
		if _, err := byPath.Point(ctx); err != nil {
			return err
		}
	}
	return p.Files.Sweep(ctx, head)
}

// patience is how long somebody who is waiting lets the catalog fail.
const patience = 10 * time.Second

// Tidy is [Publisher.Expire] and [Publisher.Sweep], for the table as it is now. It waits out a short outage.
func (p *Publisher) Tidy(ctx context.Context, keep int) error {
	policy := retry.Outage
	policy.Patience = patience
	return policy.While(ctx, func(err error) bool { return !fault.IsPermanent(err) }, func() error { return p.tidy(ctx, keep) })
}

func (p *Publisher) tidy(ctx context.Context, keep int) error {
	if _, err := p.Table.Refresh(ctx); err != nil {
		return err
	}
	for isLast := false; ; isLast = true {
		err := p.Expire(ctx, keep)
		if err == nil {
			err = p.Sweep(ctx, p.Head())
		}
		if isLast || !errors.Is(err, iceberg.ErrDamaged) {
			return err
		}
		p.Forget()
	}
}
