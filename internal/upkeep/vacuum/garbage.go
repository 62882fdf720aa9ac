package vacuum

import (
	"context"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

type garbage struct {
	files []txn.Expired
	// orphans has the ages of those of files that the log does not name.
	orphans map[string]time.Duration
}

// findGarbage lists what is past its retention or, atOnce, all that the table does not need now.
func (v Vacuum) findGarbage(ctx context.Context, now time.Time, atOnce bool) (found garbage, _ error) {
	// needed has base names, so that no other spelling of a live file's path can cost it its life.
	needed, expired, dirs := map[string]bool{}, map[string]bool{}, map[string]bool{"": true}
	if v.Letters != nil { // This goes first: by the time that the main table stops naming a file, this one does.
		names, err := v.Letters.UnpublishedFiles(ctx)
		if err != nil {
			return found, err
		}
		for _, name := range names {
			needed[name] = true
		}
	}
	s, tombstones, err := v.Table.Tombstones(ctx)
	if err != nil || !s.Exists() {
		return found, err
	}
	for _, f := range s.Files() {
		needed[path.Base(txn.DecodePath(f.Path))] = true
	}
	for _, removed := range tombstones {
		if !atOnce && removed.DeletionTimestamp > now.Add(-s.FileRetention).UnixMilli() {
			needed[path.Base(txn.DecodePath(removed.Path))] = true
		} else if name, err := v.Table.ObjectName(removed.Path); err == nil {
			expired[name], dirs[path.Dir("/" + name)[1:]] = true, true
		}
	}

	found.orphans = map[string]time.Duration{}
	for _, dir := range slices.Sorted(maps.Keys(dirs)) {
		objects, err := v.Table.Store().List(ctx, dir, "")
		if err != nil {
			return found, err
		}
		for _, o := range objects {
			name, age := path.Join(dir, o.Name()), now.Sub(o.ModTime())
			isOrphan := !expired[name] && dir == "" && upload.MatchString(name) && (atOnce || age > max(table.OrphanAge, s.FileRetention))
			if !expired[name] && !isOrphan || needed[o.Name()] || o.IsDir() {
				continue
			}
			found.files = append(found.files, txn.Expired{Name: name, Size: o.Size()})
			if isOrphan {
				found.orphans[name] = age
			}
		}
	}
	return found, nil
}
