// Package verify checks what a table's log says against what its files hold. It writes nothing.
package verify

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/deadletter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
)

// Fault is one thing that is wrong with a table.
type Fault struct {
	// Table is the location of the table, or of its dead letters.
	Table string
	// File is the data file's path in the log, or "" for a fault of the whole table.
	File    string
	Problem string
}

func (f Fault) String() string {
	if f.File == "" {
		return f.Table + ": " + f.Problem
	}
	return fmt.Sprintf("%s: file %q: %s", f.Table, f.File, f.Problem)
}

// Options add to what is checked and reported.
type Options struct {
	// DeadLetters, if set, must hold every file of letters that the table records, and is checked like the table.
	DeadLetters *deadletter.Table
	// Patience is how long a running daemon gets to finish publishing dead letters.
	Patience time.Duration
	// Progress, if set, hears of each file that has been checked, one at a time.
	Progress func(*table.File)
}

// Table reads every row of t as it was last refreshed, a few batches at a time,
// and returns the faults. An error means that the check could not be finished.
func Table(ctx context.Context, t *table.Table, options Options) ([]Fault, error) {
	faults, err := files(ctx, t, options.Progress)
	if err == nil && len(faults) == 0 { // A file that cannot be read has no keys to compare.
		faults, err = duplicates(ctx, t)
	}
	if err != nil || options.DeadLetters == nil {
		return faults, err
	}
	late, err := unpublished(ctx, options.DeadLetters, options.Patience)
	if err != nil {
		return faults, err
	}
	damaged, err := files(ctx, options.DeadLetters.Table, options.Progress)
	return slices.Concat(faults, late, damaged), err
}

func files(ctx context.Context, t *table.Table, progress func(*table.File)) (faults []Fault, err error) {
	all := t.Snapshot().Files()
	s := newSubject(t, all)
	if revisions := s.state.Index.Revisions; len(revisions) > 0 && revisions[qbeast.Staging] == nil {
		faults = append(faults, Fault{Table: t.Location(), Problem: "revision 0, the staging area, is not declared"})
	}
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(2 * runtime.GOMAXPROCS(0)) // Half of them may be waiting for the store.
	for _, f := range all {
		group.Go(func() error {
			problems, err := s.check(ctx, f)
			mu.Lock()
			defer mu.Unlock()
			for _, problem := range problems {
				faults = append(faults, Fault{t.Location(), f.Path, problem})
			}
			if progress != nil {
				progress(f)
			}
			return err
		})
	}
	err = group.Wait()
	slices.SortStableFunc(faults, func(a, b Fault) int { return cmp.Compare(a.File, b.File) })
	return faults, err
}
