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
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/health"
	"github.com/qbeast-ingest/qbeast-ingest/internal/job/inspect"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/deadletter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/route"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/sink"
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
			pipelines = append(pipelines, own.heading(s.settings))
		}
	}
	view, shown := statuspage.NewView(r.URL.Query(), len(pipelines)+len(running)), make([]statuspage.Pipeline, len(running))
	var group sync.WaitGroup
	for i, p := range running {
		group.Go(func() { shown[i] = p.show(ctx, view) })
	}
	group.Wait()
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	_ = statuspage.Status(w, append(pipelines, shown...), d.failedReload.get(), view) // It fails only if the reader has gone.
}

// heading is a pipeline without its figures.
func (r *report) heading(settings config.Pipeline) statuspage.Pipeline {
	shown := statuspage.Pipeline{
		Name: r.Pipeline, Topics: cmp.Or(settings.TopicPattern, strings.Join(settings.Topics, ", ")), Table: settings.Table, State: r.state(),
	}
	if r.Stopped {
		reason := withoutRecord(r.Problem)
		shown.Problems = []statuspage.Problem{{Cause: reason, Text: reason}}
	}
	for _, stuck := range []bool{true, false} {
		for _, p := range r.problems {
			if problem := (statuspage.Problem{Cause: p.Cause.Name, Text: withoutRecord(p)}); p.Stuck == stuck && !slices.Contains(shown.Problems, problem) {
				shown.Problems = append(shown.Problems, problem)
			}
		}
	}
	return shown
}

func (p *pipeline) show(ctx context.Context, view statuspage.View) statuspage.Pipeline {
	d := p.destination.get() // If this is set, the report has its figures.
	r := p.report()
	if r.Stopped { // It still watches the brokers and its table. Its other problems date from when it ran.
		r.problems = slices.DeleteFunc(p.health.Problems(), func(problem health.Problem) bool {
			return problem.Cause != health.Store && !p.lag.isPutInDoubt(problem)
		})
	}
	shown := r.heading(p.settings)
	if route.Column(p.settings.Table) == "" {
		shown.Table = p.store.Location()
	}
	if d == nil {
		return shown
	}
	f := p.figures(r, d)
	if shown.Figures = f; !view.Shows(shown.Name) {
		return shown
	}
	if d.Route != nil {
		f.MapError = errors.New("the route has no table yet")
	} else if f.Map, f.MapError = indexmap.Draw(d.Table.Snapshot(), view.Axes(shown.Name)); f.MapError != nil {
		f.Map, _ = indexmap.Draw(d.Table.Snapshot(), indexmap.Options{}) // If this fails too, it is for the same reason.
	}
	f.DeadLetters.Latest, f.DeadLetters.Unread = p.latestReasons(ctx, d.Letters)
	if errors.Is(f.DeadLetters.Unread, context.DeadlineExceeded) {
		f.DeadLetters.Unread = errSlowStore
	}
	return shown
}

// figures are those that take no call to the store.
func (p *pipeline) figures(r report, d *sink.Destination) *statuspage.Figures {
	isCutOff := slices.ContainsFunc(p.health.Problems(), func(p health.Problem) bool { return p.Cause == health.Store || p.Cause == health.Refresh })
	f := &statuspage.Figures{
		Lag: statuspage.Lag{
			Partitions: r.measured, Records: r.Lag, Age: age(r.OldestWaiting), HeldBack: r.heldBack, HeldBackAge: age(r.heldSince),
			Measured: p.lag.measured.get(), IsStale: p.isLagStale(),
		},
		RateWindow: p.history.window(), StagedAge: age(r.OldestStaged), Policy: p.policy.Get(), Key: inspect.KeyOf(d.Table.Snapshot()),
		// A stopped pipeline follows its own table, but not its dead letters or the tables of its route.
		IsStale:     isCutOff || r.Stopped && d.Route != nil,
		DeadLetters: statuspage.DeadLetters{Count: d.Letters.Snapshot().Totals().Rows, IsStale: isCutOff || r.Stopped},
	}
	f.Commits, f.RowsPerSecond, f.Counts = p.history.recent()
	if wiring.IsPublished(p.settings) {
		f.Iceberg = &statuspage.Iceberg{Name: p.settings.Iceberg.Name, IsOwn: r.published > 0, Lag: age(r.unpublishedSince)}
	}
	for _, t := range tablesOf(d) {
		s := t.Snapshot()
		f.Staged, f.Indexed = f.Staged.Plus(s.Staged), f.Indexed.Plus(s.Indexed)
		if d.Route != nil {
			f.Routed = append(f.Routed, statuspage.Routed{Location: t.Location(), Staged: s.Staged, Indexed: s.Indexed})
		}
	}
	return f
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
	if err == nil {
		p.reasons.set(reasons{state, groups})
	}
	return groups, err
}
