package store

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"time"
)

const clockDir, clockName = "_qbeast_ingest", "clock"

// Now returns the time by the store's clock, or by this machine's if that is earlier.
// Whatever deletes by age uses it, so that one clock that is ahead deletes nothing early.
func Now(ctx context.Context, s Store) (time.Time, error) {
	if err := s.Put(ctx, path.Join(clockDir, clockName), []byte("The time at which this was written shows the store's clock.\n")); err != nil {
		return time.Time{}, err
	}
	objects, err := s.List(ctx, clockDir, "")
	i := slices.IndexFunc(objects, func(o fs.FileInfo) bool { return o.Name() == clockName })
	if i < 0 {
		return time.Time{}, cmp.Or(err, fmt.Errorf("%s does not list an object that it has just stored", s.Location()))
	}
	return slices.MinFunc([]time.Time{objects[i].ModTime(), time.Now()}, time.Time.Compare), nil
}
