package ingest

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/internal/job/inspect"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/deadletter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/view/indexmap"
	"github.com/qbeast-ingest/qbeast-ingest/internal/view/statuspage"
	"github.com/qbeast-ingest/qbeast-ingest/internal/wiring"
)

const (
	// pageTimeout keeps the page answering while a commit waits for the store.
	pageTimeout = 2 * time.Second
	// The reasons come from the newest files of dead letters, up to so many files or letters.
	reasonFiles   = 10
	reasonLetters = 100_000
	shownReasons  = 8
)

var errSlowStore = errors.New("the store is slow to answer")

func (d *Daemon) statusPage(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), pageTimeout)
	defer cancel()
	var running []*pipeline
	var pipelines []statuspage.Pipeline
	for _, s := range d.supervisors.get() {
		running = append(running, s.pipelines()...)
		if own, isShown := s.ownReport(); isShown {
			pipelines = append(pipelines, statuspage.Pipeline{
				Name: own.Pipeline, Topics: topicsOf(s.settings), Table: s.settings.Table, State: own.state(), Problem: withoutRecord(own.Problem),
				NoMap: errors.New("each topic has a table of its own"),
			})
		}
	}
	query, shown := r.URL.Query(), make([]statuspage.Pipeline, len(running))
	var group sync.WaitGroup
	for i, p := range running {
		var axes indexmap.Options
		if query.Get("pipeline") == p.settings.Name {
			axes.X, axes.Y = query.Get("x"), query.Get("y")
		}
		group.Go(func() { shown[i] = p.show(ctx, axes) })
	}
	group.Wait()
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_ = statuspage.Status(w, append(pipelines, shown...)) // It fails only if the reader has gone.
}

func topicsOf(settings config.Pipeline) string {
	return cmp.Or(settings.TopicPattern, strings.Join(settings.Topics, ", "))
}

func (p *pipeline) show(ctx context.Context, axes indexmap.Options) statuspage.Pipeline {
	s := p.report()
	shown := statuspage.Pipeline{
		Name: s.Pipeline, Topics: topicsOf(p.settings), Table: p.store.Location(),
		Problem: withoutRecord(s.Problem), State: s.state(), Partitions: s.Partitions, Lag: s.Lag, LagAge: age(s.OldestWaiting),
		StagedAge: age(s.OldestStaged), Policy: p.policy.Get(), NoMap: errors.New("the pipeline has not started"),
	}
	shown.HeldBack, shown.HeldBackAge = s.heldBack, age(s.heldSince)
	if wiring.IsPublished(p.settings) {
		shown.Iceberg = &statuspage.Iceberg{Name: p.settings.Iceberg.Name, IsOwn: s.published > 0, Lag: age(s.unpublishedSince)}
	}
	for _, problem := range s.problems {
		if text := withoutRecord(problem); text != shown.Problem && !slices.Contains(shown.OtherProblems, text) {
			shown.OtherProblems = append(shown.OtherProblems, text)
		}
	}
	shown.Commits, shown.RowsPerSecond, shown.Counts = p.history.recent()
	d := p.destination.get()
	if d == nil {
		return shown
	}
	shown.Key = inspect.KeyOf(d.Table.Snapshot())
	shown.DeadLetters = d.Letters.Snapshot().Totals().Rows
	for _, t := range tablesOf(d) {
		s := t.Snapshot()
		shown.Staged, shown.Indexed = shown.Staged.Plus(s.Staged), shown.Indexed.Plus(s.Indexed)
		if d.Route != nil {
			shown.Routed = append(shown.Routed, statuspage.Routed{Location: t.Location(), Staged: s.Staged, Indexed: s.Indexed})
		}
	}
	if d.Route != nil {
		shown.Table, shown.NoMap = p.settings.Table, errors.New("the route has no table yet")
	} else {
		shown.Map, shown.NoMap = indexmap.Draw(d.Table.Snapshot(), axes)
	}
	shown.Reasons, shown.NoReasons = p.latestReasons(ctx, d.Letters)
	if errors.Is(shown.NoReasons, context.DeadlineExceeded) {
		shown.NoReasons = errSlowStore
	}
	return shown
}

// reasons are those of the latest dead letters in one state of their table.
type reasons struct {
	of     *table.Snapshot
	groups []*deadletter.Group
}

func (p *pipeline) latestReasons(ctx context.Context, letters *deadletter.Table) ([]*deadletter.Group, error) {
	state := letters.Snapshot()
	if known := p.reasons.get(); known.of == state {
		return known.groups, nil
	}
	files := state.Files()
	first := len(files)
	for rows := int64(0); first > max(len(files)-reasonFiles, 0) && rows < reasonLetters; first-- {
		rows += files[first-1].Rows
	}
	groups, err := letters.Groups(ctx, files[first:])
	groups = groups[:min(len(groups), shownReasons)]
	if err == nil {
		p.reasons.set(reasons{state, groups})
	}
	return groups, err
}
