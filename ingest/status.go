package ingest

import (
	"cmp"
	"errors"
	"sync/atomic"
	"time"
)

// Status is how a pipeline and its table stand, as far as this replica knows.
type Status struct {
	Pipeline string
	// Problem is why the pipeline is not committing, or nil. Unless Stopped is set, it is being retried.
	Problem error
	Stopped bool

	// Lag counts the offsets of this replica's partitions that the table does not have yet.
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

func (p *pipeline) status() Status {
	stopped := p.stopped.get()
	s := Status{Pipeline: p.settings.Name, Stopped: stopped != nil, Problem: stopped}
	for _, o := range []*outage{p.kafka.outage, p.denial, p.registry, p.hooks, p.waiting} {
		s.Problem = cmp.Or(s.Problem, o.current.get())
	}
	d := p.destination.get()
	if d == nil {
		s.Problem = cmp.Or(s.Problem, errStarting)
		return s
	}
	state, survey := d.Table.Snapshot(), p.survey.get()
	s.StagedRows, s.StagedFiles, s.StagedBytes, s.OldestStaged = state.Staged.Rows, state.Staged.Files, state.Staged.Bytes, state.OldestStaged()
	s.IndexedRows, s.IndexedFiles, s.Revisions = state.Indexed.Rows, state.Indexed.Files, max(len(state.Index.Revisions)-1, 0)
	partitions := p.assigned.get()
	if s.Partitions = len(partitions); s.Stopped { // Nobody else may be left to report the lag.
		partitions = survey.Partitions()
	}
	for _, partition := range partitions {
		extent, last := survey.Extents[partition], d.Ledger.Last(state.Apps, partition)
		lag := extent.Lag(last)
		for _, a := range []*arrivals{&p.fetched, &p.surveyed} {
			waiting, at := a.since(partition, extent.Next(last))
			if lag = max(lag, waiting); waiting > 0 && (s.OldestWaiting.IsZero() || at.Before(s.OldestWaiting)) {
				s.OldestWaiting = at
			}
		}
		s.Lag += lag
	}
	return s
}
