package txn

import (
	"context"
	"io/fs"
	"regexp"
	"strconv"
)

// logFile matches a commit, or a checkpoint: classic, one part of several, or with a UUID.
var logFile = regexp.MustCompile(`^(\d{20})\.(?:json|(checkpoint)\.(?:parquet|\d{10}\.(\d{10})\.parquet|([0-9a-f-]{36})\.(?:json|parquet)))$`)

// listing is what the names of some of the log's objects say.
type listing struct {
	newest int64
	// checkpoint has the parts of the newest complete one.
	checkpoint        []fs.FileInfo
	checkpointVersion int64
}

// find lists no more of the log than it takes to reach the newest checkpoint.
func (l *Log) find(ctx context.Context) (listing, error) {
	from, err := l.checkpointHint(ctx)
	for ; err == nil; from = 0 {
		var objects []fs.FileInfo
		objects, err = l.store.List(ctx, logDir, versionName(from))
		if err == nil {
			if found := newListing(objects); found.checkpointVersion >= 0 || from == 0 {
				return found, nil
			}
		}
	}
	return listing{}, err
}

func newListing(objects []fs.FileInfo) listing {
	found := listing{newest: -1, checkpointVersion: -1}
	parts := map[string][]fs.FileInfo{}
	for _, object := range objects {
		match := logFile.FindStringSubmatch(object.Name())
		if match == nil {
			continue
		}
		version, _ := strconv.ParseInt(match[1], 10, 64)
		if match[2] == "" {
			found.newest = version
			continue
		}
		total, _ := strconv.Atoi(match[3])
		set := match[1] + match[3] + match[4]
		parts[set] = append(parts[set], object)
		if len(parts[set]) == max(total, 1) {
			found.checkpoint, found.checkpointVersion = parts[set], version
		}
	}
	return found
}
