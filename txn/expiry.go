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
	found, err := newListing(slices.DeleteFunc(slices.Clone(objects), func(o fs.FileInfo) bool { return o.ModTime().After(cutoff) }))
	if err != nil || found.checkpointVersion < 0 {
		return nil, err
	}
	for _, o := range objects {
		if o.Name() < versionName(found.checkpointVersion) {
			expired = append(expired, Expired{logDir + "/" + o.Name(), o.Size()})
		}
	}
	return expired, nil
}
