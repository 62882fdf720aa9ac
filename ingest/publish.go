package ingest

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/qbeast-ingest/qbeast-ingest/internal/chance"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/health"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/retry"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/upkeep/publish"
	"github.com/qbeast-ingest/qbeast-ingest/internal/wiring"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

const (
	// pollInterval is about how soon a replica that publishes hears of the others' commits.
	pollInterval = 500 * time.Millisecond
	// tablesAtOnce is how many of a route's are being published at a time. That is mostly waiting.
	tablesAtOnce = 16
	// lastPublishTimeout is what a stop may spend on publishing the last commit.
	lastPublishTimeout = time.Second
)

// publishing keeps the Iceberg side of a pipeline's tables.
type publishing struct {
	iceberg wiring.Iceberg
	running sync.WaitGroup

	mu        sync.Mutex
	followers []*publish.Follower
	// dealt is nil while nobody waits for it.
	dealt chan struct{}
}

// reassigned is closed by the next call of noteAssignment.
func (g *publishing) reassigned() <-chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.dealt == nil {
		g.dealt = make(chan struct{})
	}
	return g.dealt
}

// noteAssignment follows any change to this replica's partitions, or to those of the topics.
func (g *publishing) noteAssignment() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.dealt != nil {
		close(g.dealt)
		g.dealt = nil
	}
}

func (g *publishing) all() []*publish.Follower {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.followers)
}

// startPublishing follows the table, or later each table of a route, until ctx ends.
func (p *pipeline) startPublishing(ctx context.Context) {
	if !wiring.IsPublished(p.settings) {
		return
	}
	g, d, slots := &p.publishing, p.destination.get(), semaphore.NewWeighted(tablesAtOnce)
	g.iceberg.Health = p.health.Check(health.Publishing)
	follow := func(t *table.Table) {
		f := &publish.Follower{Publisher: g.iceberg.Publisher(t, d.Route), Health: p.health, Slots: slots}
		f.Owns, f.Reassigned = func() bool { return p.publishes(t) }, g.reassigned
		if d.Route != nil {
			f.Herald = d.Table
		}
		g.mu.Lock()
		defer g.mu.Unlock()
		g.followers = append(g.followers, f)
		g.running.Go(func() { f.Run(ctx) })
	}
	if d.Route == nil {
		follow(d.Table)
	} else {
		startUpkeep := d.Route.OnOpen
		d.Route.OnOpen = func(t *table.Table) {
			startUpkeep(t)
			follow(t)
		}
	}
	g.running.Go(func() { p.pollLog(ctx) })
}

func (p *pipeline) publishes(t *table.Table) bool { return p.owns(t.Location() + "/iceberg") }

// pollLog looks for other replicas' commits, if there are other replicas. It takes the table's lock only when there is one.
func (p *pipeline) pollLog(ctx context.Context) {
	d := p.destination.get()
	for retry.Sleep(ctx, chance.Around(pollInterval)) {
		reassigned := p.publishing.reassigned()
		if isAlone := len(p.assigned.get()) == len(p.topics.get().Partitions()); isAlone || d.Route == nil && !p.publishes(d.Table) {
			select {
			case <-reassigned:
			case <-ctx.Done():
			}
			continue
		}
		// Upkeep reads the table too, and reports what fails.
		if _, err := txn.ReadCommit(ctx, d.Table.Store(), d.Table.Snapshot().Version+1); err == nil {
			if _, err := d.Table.Refresh(ctx); err == nil && d.Route != nil {
				_ = d.Route.OpenListed(ctx)
			}
		}
	}
}

// finishPublishing waits for the followers, whose context has ended, and publishes the last commits. Every replica
// does, since the one whose work that was may have stopped first.
// Only a run that has caught up fails for that: nothing else would publish them.
func (p *pipeline) finishPublishing(writing context.Context, hasCaughtUp bool) error {
	p.publishing.running.Wait()
	if !hasCaughtUp {
		ctx, cancel := context.WithTimeout(writing, lastPublishTimeout)
		defer cancel()
		_ = p.publishing.each(func(f *publish.Follower) error { return f.Publisher.Publish(ctx) }) // The next start does the rest.
		return nil
	}
	err := p.publishing.each(func(f *publish.Follower) error {
		return f.Publisher.Tidy(writing, f.Publisher.MaxSnapshots)
	})
	if err != nil {
		return fmt.Errorf("all records are committed, but the Iceberg table lacks some; 'qbeast-ingest publish' tries again: %w", err)
	}
	return nil
}

func (g *publishing) each(do func(*publish.Follower) error) error {
	var group errgroup.Group
	group.SetLimit(tablesAtOnce)
	for _, f := range g.all() {
		group.Go(func() error { return do(f) })
	}
	return group.Wait()
}

// addPublishing tells how far behind the tables are that this replica publishes.
func (p *pipeline) addPublishing(r *report) {
	for _, f := range p.publishing.all() {
		if s := f.Status(); s.IsOwn {
			r.published, r.unpublishedSince = r.published+1, earlier(r.unpublishedSince, s.BehindSince)
		}
	}
}
