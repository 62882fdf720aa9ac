package table

import (
	"errors"
	"fmt"
	"strings"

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
	readOnly     = 1
	readAndWrite = 2
)

// track starts an activity on files, and returns what to call for each file that is read or written.
func (c Correction) track(activity string, files []*File, passes int64) func(*File) {
	if c.Progress == nil || len(files) == 0 {
		return func(*File) {}
	}
	done, total := int64(0), passes*totalsOf(files).Bytes
	c.Progress(activity, done, total)
	return func(f *File) {
		done = min(done+f.Size, total)
		c.Progress(activity, done, total)
	}
}

// untilUnopposed repeats an attempt for as long as it loses to another writer.
func untilUnopposed(attempt func() error) error {
	for {
		if err := attempt(); !errors.Is(err, txn.ErrConflict) {
			return err
		}
	}
}

// requireMutable refuses a table that promises its readers more than a rewrite of rows can keep.
func (s *State) requireMutable() error {
	for _, promise := range []struct{ property, what string }{
		{"delta.appendOnly", "is append-only"},
		{"delta.enableChangeDataFeed", "has a change feed, which qbeast-ingest does not write"},
	} {
		if strings.EqualFold(s.Property(promise.property), "true") {
			return fmt.Errorf("the table %s, so its rows cannot be deleted or altered; set %s to false first", promise.what, promise.property)
		}
	}
	return nil
}
