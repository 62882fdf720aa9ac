package change

import (
	"context"
	"errors"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/retry"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// Correction is what a delete, an alteration and a reindexing have in common.
type Correction struct {
	// DryRun reads what the correction would, and writes nothing.
	DryRun bool
	// Progress, if set, hears how many of an activity's bytes are done.
	Progress func(activity string, done, total int64)
}

// A rewrite goes through its bytes twice: it reads them, and writes about as many.
const (
	ReadOnly     = 1
	ReadAndWrite = 2
)

// Track starts an activity on files, and returns what to call for each file that is read or written.
func (c Correction) Track(activity string, files []*table.File, passes int64) func(*table.File) {
	if c.Progress == nil || len(files) == 0 {
		return func(*table.File) {}
	}
	done, total := int64(0), passes*table.TotalsOf(files...).Bytes
	c.Progress(activity, done, total)
	return func(f *table.File) {
		done = min(done+f.Size, total)
		c.Progress(activity, done, total)
	}
}

// RetryConflicts repeats an attempt for as long as it loses to another writer.
func RetryConflicts(ctx context.Context, attempt func() error) error {
	return retry.Race.While(ctx, func(err error) bool { return errors.Is(err, txn.ErrConflict) }, attempt)
}
