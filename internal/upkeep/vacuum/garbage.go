package vacuum

import (
	"context"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/deletionvector"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/iceberg"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

type garbage struct {
	files []txn.Expired
	// orphans has the ages of those of files that the log does not name.
	orphans map[string]time.Duration
	// expired has the partition values of those that it does.
	expired map[string]txn.StringMap
	// hasIceberg is set if the table's folder has Iceberg's.
	hasIceberg bool
}

// readLog returns the base names of the files that must stay, so that no other spelling of a live
// file's path can cost it its life, and the names of the removed files that need not.
func (v Vacuum) readLog(ctx context.Context, now time.Time, atOnce bool) (_ *table.Snapshot, needed map[string]bool, expired map[string]txn.StringMap, _ error) {
	needed, expired = map[string]bool{}, map[string]txn.StringMap{}
	if v.Letters != nil { // This goes first: by the time that the main table stops naming a file, this one does.
		names, err := v.Letters.UnpublishedFiles(ctx)
		if err != nil {
			return nil, nil, nil, err
		}
		for _, name := range names {
			needed[name] = true
		}
	}
	s, tombstones, err := v.Table.Tombstones(ctx)
	if err != nil {
		return nil, nil, nil, err
	}
	for _, f := range s.Files() {
		for _, file := range deletionvector.PathsOf(f.Path, f.DeletionVector) {
			needed[path.Base(txn.DecodePath(file))] = true
		}
	}
	for _, removed := range tombstones {
		for _, file := range deletionvector.PathsOf(removed.Path, removed.DeletionVector) {
			if !atOnce && removed.DeletionTimestamp > now.Add(-s.FileRetention).UnixMilli() {
				needed[path.Base(txn.DecodePath(file))] = true
			} else if name, err := v.Table.ObjectName(file); err == nil {
				expired[name] = removed.PartitionValues
			}
		}
	}
	return s, needed, expired, nil
}

// findGarbage lists what is past its retention or, atOnce, all that the table does not need now.
func (v Vacuum) findGarbage(ctx context.Context, now time.Time, atOnce bool) (found garbage, _ error) {
	s, needed, expired, err := v.readLog(ctx, now, atOnce)
	if err != nil || !s.Exists() {
		return found, err
	}
	found.expired = expired
	dirs := map[string]bool{}
	for name := range expired {
		dirs[path.Dir("/" + name)[1:]] = true
	}
	listings, err := v.listUploads(ctx, len(s.PartitionColumns))
	if err != nil {
		return found, err
	}
	found.hasIceberg = slices.ContainsFunc(listings[""], func(o fs.FileInfo) bool { return o.Name() == iceberg.Root })
	found.orphans = map[string]time.Duration{}
	for dir := range listings {
		dirs[dir] = true
	}
	for _, dir := range slices.Sorted(maps.Keys(dirs)) {
		objects, takesUploads := listings[dir]
		if !takesUploads {
			objects, err = v.Table.Store().List(ctx, dir, "")
		}
		if err != nil {
			return found, err
		}
		for _, o := range objects {
			name, age := path.Join(dir, o.Name()), now.Sub(o.ModTime())
			_, isExpired := found.expired[name]
			isOrphan := !isExpired && takesUploads && upload.MatchString(o.Name()) && (atOnce || age > max(table.OrphanAge, s.FileRetention))
			if !isExpired && !isOrphan || needed[o.Name()] || o.IsDir() {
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

// findUnnamed lists what is past its retention, and in no Iceberg snapshot.
func (v Vacuum) findUnnamed(ctx context.Context, now time.Time) (found garbage, err error) {
	found, err = v.findGarbage(ctx, now, false)
	if err == nil && found.hasIceberg {
		found.files, _, err = v.withoutNamed(ctx, found.files)
	}
	return found, err
}

// withoutNamed leaves out the files that an Iceberg manifest names. It returns the folder of one such manifest, or "".
func (v Vacuum) withoutNamed(ctx context.Context, files []txn.Expired) (_ []txn.Expired, folder string, _ error) {
	if len(files) == 0 {
		return nil, "", nil
	}
	named, err := iceberg.Files{Store: v.Table.Store()}.Named(ctx)
	if err != nil {
		return nil, "", err
	}
	return slices.DeleteFunc(files, func(f txn.Expired) bool {
		in, isNamed := named[path.Base(f.Name)]
		folder = max(folder, in)
		return isNamed
	}), folder, nil
}

// listUploads lists the folders that writers upload to: the table's own, and those of its partitions.
func (v Vacuum) listUploads(ctx context.Context, depth int) (map[string][]fs.FileInfo, error) {
	listings := map[string][]fs.FileInfo{}
	for dirs := []string{""}; len(dirs) > 0 && depth >= 0; depth-- {
		level := make([][]fs.FileInfo, len(dirs))
		err := table.InParallel(ctx, dirs, func(ctx context.Context, i int, dir string) (err error) {
			level[i], err = v.Table.Store().List(ctx, dir, "")
			return err
		})
		if err != nil {
			return nil, err
		}
		var below []string
		for i, dir := range dirs {
			if dir != "" && slices.ContainsFunc(level[i], func(o fs.FileInfo) bool { return o.Name() == "_delta_log" }) {
				continue // It is another table.
			}
			listings[dir] = level[i]
			for _, o := range level[i] {
				if o.IsDir() && strings.Contains(o.Name(), "=") {
					below = append(below, path.Join(dir, o.Name()))
				}
			}
		}
		dirs = below
	}
	return listings, nil
}
