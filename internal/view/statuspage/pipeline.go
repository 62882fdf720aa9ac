package statuspage

import (
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/health"
	"github.com/qbeast-ingest/qbeast-ingest/internal/job/inspect"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/keyed"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/deadletter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/view/indexmap"
	"github.com/qbeast-ingest/qbeast-ingest/staging"
)

// shownReasons keeps the list of dead letters' reasons short. The rest are counted.
const shownReasons = 8

// Pipeline is what the status page says of one. It must hold nothing of a record, beyond the bounds of indexed columns.
type Pipeline struct {
	Name, Topics, Table string
	State               health.State
	// Problems are the gravest first.
	Problems []Problem
	// Figures is nil while none is known, so that no zero can pass for one.
	Figures *Figures
}

// Problem is something that is failing.
type Problem struct {
	// Cause is the same for all pipelines that have this kind of problem.
	Cause string
	Text  string
}

// Figures are those of a pipeline that has read its table.
type Figures struct {
	// RowsPerSecond is the mean over the last RateWindow.
	RowsPerSecond float64
	RateWindow    time.Duration
	Lag           Lag

	Staged, Indexed table.Totals
	// IsStale means that those two may lack what other writers have done.
	IsStale   bool
	StagedAge time.Duration
	Policy    staging.Policy

	// Key is nil unless the table has one.
	Key *inspect.KeyReport
	// Routed are the tables of a route, which Staged and Indexed sum up.
	Routed []Routed
	// Iceberg is nil unless the tables are published.
	Iceberg *Iceberg
	Counts  Counts
	// Commits are the latest first.
	Commits     []Commit
	DeadLetters DeadLetters

	Map *indexmap.Map
	// MapError says why there is no map, or why it has other axes than those asked for.
	MapError error
}

// Total counts all the files.
func (f *Figures) Total() table.Totals { return f.Staged.Plus(f.Indexed) }

// Lag is what the table does not have yet of some partitions.
type Lag struct {
	Partitions int
	Records    int64
	Age        time.Duration
	// HeldBack is the part that waits behind open transactions.
	HeldBack    int64
	HeldBackAge time.Duration
	// Measured is when the brokers were last heard, or zero. If that IsStale, any number of records may have come since.
	Measured time.Time
	IsStale  bool
}

// IsKnown reports whether Records and Age can be taken as they are.
func (l Lag) IsKnown() bool { return !l.IsStale && l.Partitions > 0 }

// DeadLetters are the records that did not fit.
type DeadLetters struct {
	Count   int64
	IsStale bool
	// Latest are the newest of them by reason, the commonest first. Unread says why they are missing, if they are.
	Latest []*deadletter.Group
	Unread error
}

// Listed are the reasons that the page spells out.
func (d DeadLetters) Listed() []*deadletter.Group { return d.Latest[:min(len(d.Latest), shownReasons)] }

// Unlisted are the rest.
func (d DeadLetters) Unlisted() []*deadletter.Group { return d.Latest[len(d.Listed()):] }

func countLetters(groups []*deadletter.Group) (letters int64) {
	for _, g := range groups {
		letters += g.Count
	}
	return letters
}

// Iceberg is how far the tables are published.
type Iceberg struct {
	// Name is "" without a catalog.
	Name string
	// IsOwn is set if this replica publishes any of them. Only then is Lag known.
	IsOwn bool
	Lag   time.Duration
}

// Routed is one table of a route.
type Routed struct {
	Location        string
	Staged, Indexed table.Totals
}

// Counts say what became of the records that this replica has committed. Read is the sum of Written, Filtered, Dead and Skipped.
type Counts struct {
	Read, Written, Rescued, Filtered, Dead, Skipped, Rows int64
	Changes                                               keyed.Counts
}

// Commit is one that this replica made.
type Commit struct {
	table.Commit
	At time.Time
}
