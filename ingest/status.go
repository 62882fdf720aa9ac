package ingest

import (
	"cmp"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/health"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/sink"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
)

// Status is how a pipeline and its table stand, as far as this replica knows. Under a route, it sums up the tables.
type Status struct {
	Pipeline string
	// Problem is why the pipeline is not committing, or why its upkeep is stuck, or nil.
	// Unless Stopped is set, it is being retried.
	Problem error
	Stopped bool
	// Paused means that the settings hold the pipeline. None of its figures is then known.
	Paused bool

	// Lag counts the offsets of this replica's partitions that the table does not have yet, with those behind an open transaction.
	Lag int64
	// OldestWaiting is when the oldest of those records was produced, or zero. If it
	// has not been fetched yet, it is when the brokers were first seen to hold it.
	OldestWaiting time.Time
	// Partitions counts those that the group has given this replica.
	Partitions int

	StagedRows, IndexedRows   int64
	StagedFiles, IndexedFiles int64
	StagedBytes               int64
	// OldestStaged is when the oldest staged file was written, or zero.
	OldestStaged time.Time
	// Revisions does not count the staging area.
	Revisions int
}

var errStarting = errors.New("starting")

// latest holds a value that one goroutine sets and others read.
type latest[T any] struct{ pointer atomic.Pointer[T] }

func (l *latest[T]) set(value T) { l.pointer.Store(&value) }

func (l *latest[T]) get() (value T) {
	if p := l.pointer.Load(); p != nil {
		return *p
	}
	return value
}

// take returns the value, and leaves none.
func (l *latest[T]) take() (value T) {
	if p := l.pointer.Swap(nil); p != nil {
		return *p
	}
	return value
}

// report is a status with what only the page and the metrics show.
type report struct {
	Status
	problems []health.Problem
	// measured counts the partitions that the lag is summed over.
	measured int
	// heldBack counts the offsets behind open transactions, the oldest of which has been seen since heldSince.
	heldBack  int64
	heldSince time.Time
	// fullest is the staged bytes of the table that has the most.
	tables  int
	fullest int64
	// deadRows are still in the files, behind deletion vectors.
	deadRows int64
	// published counts the tables that this replica publishes, which have all commits from before unpublishedSince.
	published        int
	unpublishedSince time.Time
}

func (p *pipeline) report() report {
	stopped := p.stopped.get()
	r := report{Status: Status{Pipeline: p.settings.Name, Stopped: stopped != nil, Problem: stopped}}
	if !r.Stopped {
		r.noteProblems(p.health)
	}
	d := p.destination.get()
	if d == nil {
		r.Problem = cmp.Or(r.Problem, errStarting)
		return r
	}
	for _, t := range tablesOf(d) {
		r.add(totalsOf(t.Snapshot()))
	}
	p.addLag(&r)
	p.addPublishing(&r)
	return r
}

func (r *report) state() health.State {
	switch {
	case r.Paused:
		return health.Paused
	case r.Stopped:
		return health.Stopped
	case slices.ContainsFunc(r.problems, func(p health.Problem) bool { return p.Stuck && p.Cause != health.Publishing }):
		return health.Stuck
	case errors.Is(r.Problem, errStarting):
		return health.Starting
	case r.Problem != nil:
		return health.Waiting
	case r.Partitions == 0:
		return health.StandingBy
	default:
		return health.Running
	}
}

func (r *report) noteProblems(account *health.Account) {
	r.problems = account.Problems()
	// A catalog's outage must not hold up a rollout.
	counts := func(p health.Problem) bool { return p.Stuck && p.Cause != health.Publishing || !p.Cause.Background }
	if i := slices.IndexFunc(r.problems, counts); i >= 0 {
		r.Problem = r.problems[i]
	}
}

// tablesOf lists the tables that get a destination's rows.
func tablesOf(d *sink.Destination) []*table.Table {
	if d.Route != nil {
		return d.Route.Tables()
	}
	return []*table.Table{d.Table}
}

func totalsOf(s *table.Snapshot) report {
	return report{tables: 1, Status: Status{
		StagedRows: s.Staged.Rows, StagedFiles: s.Staged.Files, StagedBytes: s.Staged.Bytes, OldestStaged: s.OldestStaged(),
		IndexedRows: s.Indexed.Rows, IndexedFiles: s.Indexed.Files, Revisions: max(len(s.Index.Revisions)-1, 0),
	}, fullest: s.Staged.Bytes, deadRows: s.DeadRows}
}

// add takes in the report of another table, or of another topic's pipeline.
func (r *report) add(o report) {
	r.Problem, r.Stopped, r.Paused, r.problems = cmp.Or(r.Problem, o.Problem), r.Stopped || o.Stopped, r.Paused || o.Paused, append(r.problems, o.problems...)
	r.Lag, r.Partitions, r.heldBack, r.tables = r.Lag+o.Lag, r.Partitions+o.Partitions, r.heldBack+o.heldBack, r.tables+o.tables
	r.StagedRows, r.StagedFiles, r.StagedBytes = r.StagedRows+o.StagedRows, r.StagedFiles+o.StagedFiles, r.StagedBytes+o.StagedBytes
	r.IndexedRows, r.IndexedFiles, r.Revisions, r.fullest = r.IndexedRows+o.IndexedRows, r.IndexedFiles+o.IndexedFiles, max(r.Revisions, o.Revisions), max(r.fullest, o.fullest)
	r.deadRows, r.measured = r.deadRows+o.deadRows, r.measured+o.measured
	r.OldestWaiting, r.OldestStaged, r.heldSince = earlier(r.OldestWaiting, o.OldestWaiting), earlier(r.OldestStaged, o.OldestStaged), earlier(r.heldSince, o.heldSince)
	r.published, r.unpublishedSince = r.published+o.published, earlier(r.unpublishedSince, o.unpublishedSince)
}

func (p *pipeline) addLag(r *report) {
	topics, partitions := p.topics.get(), p.assigned.get()
	r.Partitions = len(partitions)
	if r.Stopped { // Nobody else may be left to report the lag.
		partitions = topics.Partitions()
	}
	r.measured = len(partitions)
	for _, partition := range partitions {
		extent, last := topics.Extents[partition], p.settled(partition)
		lag := extent.Lag(last)
		for _, a := range []*arrivals{&p.lag.fetched, &p.lag.listed} {
			waiting, at := a.since(partition, extent.Next(last))
			lag, r.OldestWaiting = max(lag, waiting), earlier(r.OldestWaiting, at)
		}
		r.Lag += lag
		if open, ok := p.lag.open.get()[partition]; ok {
			r.heldBack, r.heldSince = r.heldBack+extent.Lag(max(last, extent.End-1)), earlier(r.heldSince, open.since)
		}
	}
}

// earlier takes the zero time for none.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
