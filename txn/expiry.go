package txn

import (
	"context"
	"io/fs"
	"regexp"
	"slices"
	"time"
)

// versioned matches all that belongs to a version, such as other writers' checksums.
var versioned = regexp.MustCompile(`^\d{20}\.`)

// Expired is an object of the log that can go.
type Expired struct {
	Name string
	Size int64
}

// ExpiredLog returns what no version since cutoff needs: all before the newest
// checkpoint of that age. It must be deleted in the order given, oldest first,
// because that is how a stale writer can tell.
func ExpiredLog(ctx context.Context, store Store, cutoff time.Time) (expired []Expired, err error) {
	objects, err := store.List(ctx, logDir, "")
	if err != nil {
		return nil, err
	}
	objects = slices.DeleteFunc(objects, func(o fs.FileInfo) bool { return o.IsDir() || !versioned.MatchString(o.Name()) })
	found := newListing(slices.DeleteFunc(slices.Clone(objects), func(o fs.FileInfo) bool { return o.ModTime().After(cutoff) }))
	if found.checkpointVersion < 0 {
		return nil, nil
	}
	for _, o := range objects {
		if o.Name() < versionName(found.checkpointVersion) {
			expired = append(expired, Expired{logDir + "/" + o.Name(), o.Size()})
		}
	}
	sidecars, err := expiredSidecars(ctx, store, objects[len(expired):], found)
	if err != nil {
		return nil, err
	}
	return append(expired, sidecars...), nil
}

// expiredSidecars returns those that are older than all that is kept of the log, and that no kept checkpoint uses again.
// A checkpoint takes over sidecars only from the one before it, so it is enough to read the oldest and those with a UUID.
func expiredSidecars(ctx context.Context, store Store, kept []fs.FileInfo, oldest listing) (expired []Expired, _ error) {
	sidecars, err := store.List(ctx, sidecarDir, "")
	if err != nil {
		return nil, err
	}
	start := slices.MinFunc(kept, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) }).ModTime()
	sidecars = slices.DeleteFunc(sidecars, func(o fs.FileInfo) bool { return o.IsDir() || !o.ModTime().Before(start) })
	for _, o := range kept {
		match := logFile.FindStringSubmatch(o.Name())
		if len(sidecars) == 0 || match == nil || match[2] == "" || match[4] == "" && match[1] != versionName(oldest.checkpointVersion) {
			continue
		}
		used, err := newSnapshot().readCheckpointFile(ctx, store, logDir+"/"+o.Name(), o.Size())
		if err != nil {
			return nil, err
		}
		sidecars = slices.DeleteFunc(sidecars, func(o fs.FileInfo) bool { return slices.Contains(used, o.Name()) })
	}
	for _, o := range sidecars {
		expired = append(expired, Expired{sidecarDir + "/" + o.Name(), o.Size()})
	}
	return expired, nil
}
