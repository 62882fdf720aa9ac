package table

import (
	"fmt"
	"strings"
)

// Correction is what a delete, an alteration and a reindexing have in common.
type Correction struct {
	// DryRun reads what the correction would, and writes nothing.
	DryRun bool
	// Progress, if set, hears how many of an activity's bytes are done.
	Progress func(activity string, done, total int64)
}

// track starts an activity on files, and returns what to call as each is done.
func (c Correction) track(activity string, files []*File) func(*File) {
	if c.Progress == nil || len(files) == 0 {
		return func(*File) {}
	}
	var done int64
	total := totalsOf(files).Bytes
	c.Progress(activity, 0, total)
	return func(f *File) {
		done += f.Size
		c.Progress(activity, done, total)
	}
}

func totalsOf(files []*File) (all Totals) {
	for _, f := range files {
		all.count(f, 1)
	}
	return all
}

// RequireMutable refuses a table that promises its readers more than a rewrite of rows can keep.
func (s *State) RequireMutable() error {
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
