package table

import (
	"context"
	"errors"
	"maps"
	"path"
	"regexp"
	"slices"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

const (
	// orphanAge is how long a writer has to commit a file that it has uploaded.
	orphanAge = 7 * 24 * time.Hour
	// clockSkew is how far a writer's clock may run ahead of the store's.
	clockSkew = 24 * time.Hour
	// vacuumApp holds the time, in milliseconds, up to which uploads may have been taken.
	vacuumApp = "qbeast-ingest/vacuum"
	// purgeApp counts the times that uploads of any age may have been taken.
	purgeApp = "qbeast-ingest/purge"
)

// upload matches what Delta writers leave behind when they die. Any other name may be somebody's own file.
var upload = regexp.MustCompile(`^(?:(?:[^_.].*)?[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}.*\.parquet|dead-\d+\.parquet|\.[A-Z2-7]{26}\.tmp)$`)

// Upload is the start of writing files that a commit will name.
type Upload struct {
	started        time.Time
	cutoff, purges int64
}

// NewUpload must be called before the files are written.
func (s *State) NewUpload() Upload {
	return Upload{time.Now(), s.Apps.Of(vacuumApp), s.Apps.Of(purgeApp)}
}

// MayBeVacuumed reports whether the files must be written again, as after a purge or a very long pause.
func (u Upload) MayBeVacuumed(stored txn.AppVersions) bool {
	cutoff := stored.Of(vacuumApp)
	return stored.Of(purgeApp) != u.purges || cutoff != u.cutoff && u.started.Add(-clockSkew).UnixMilli() <= cutoff
}

// Vacuum says how to delete what a table no longer needs.
type Vacuum struct {
	DryRun bool
	// Deleted, if set, hears of each object.
	Deleted func(name string)
	// Searched, if set, hears how many files a purge has read.
	Searched func(done, total int64)

	// Sponsor, if set, is another table whose commits name uploads to this one. Sponsored lists those.
	Sponsor   *Table
	Sponsored func(txn.AppVersions) []string

	// atOnce makes garbage of all that the table does not need now, however young.
	atOnce bool
}

// IsOurs reports whether this program created the table.
func (s *State) IsOurs() bool { return s.Property(creatorProperty) != "" }

// Vacuum deletes the data files and the part of the log that are past the
// table's retention, and uploads that were never committed. It returns their totals.
func (t *Table) Vacuum(ctx context.Context, v Vacuum) (deleted Totals, err error) {
	now := time.Now()
	found, err := t.findGarbage(ctx, v, now)
	if err == nil && len(found.orphans) > 0 && !v.DryRun {
		// A commit before the fence shows in the second look. A commit after it has seen the fence.
		err = v.fence(ctx, t, "VACUUM START", vacuumApp, func(cutoff int64) int64 { return max(cutoff, now.Add(-orphanAge).UnixMilli()) })
		if err == nil {
			found, err = t.findGarbage(ctx, v, now)
		}
	}
	if err != nil || !t.State().Exists() {
		return deleted, err
	}
	log, err := txn.ExpiredLog(ctx, t.store, found.logCutoff)
	if err != nil {
		return deleted, err
	}
	return v.erase(ctx, t, append(found.files, log...))
}

func (v Vacuum) erase(ctx context.Context, t *Table, objects []txn.Expired) (deleted Totals, _ error) {
	for _, object := range objects {
		if !v.DryRun {
			if err := t.store.Delete(ctx, object.Name); err != nil {
				return deleted, err
			}
		}
		if deleted = deleted.plus(Totals{Files: 1, Bytes: object.Size}); v.Deleted != nil {
			v.Deleted(object.Name)
		}
	}
	return deleted, nil
}

// fence moves a txn that every commit of uploads looks at, in the table and its sponsor.
func (v Vacuum) fence(ctx context.Context, t *Table, operation, appID string, next func(old int64) int64) error {
	for _, fenced := range []*Table{v.Sponsor, t} {
		if fenced == nil {
			continue
		}
		_, err := fenced.Record(ctx, operation, func(stored txn.AppVersions) ([]txn.Advance, error) {
			return []txn.Advance{{AppID: appID, From: stored.Of(appID), To: next(stored.Of(appID))}}, nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

type garbage struct {
	files []txn.Expired
	// orphans has the ages of those of files that the log does not name.
	orphans   map[string]time.Duration
	logCutoff time.Time
}

func (t *Table) findGarbage(ctx context.Context, v Vacuum, now time.Time) (found garbage, err error) {
	// needed has base names, so that no other spelling of a live file's path can cost it its life.
	needed, expired, dirs := map[string]bool{}, map[string]bool{}, map[string]bool{"": true}
	if v.Sponsor != nil { // It goes first: by the time it stops naming a file, this table does.
		sponsor, err := v.Sponsor.Refresh(ctx)
		if err != nil {
			return found, err
		}
		for _, name := range v.Sponsored(sponsor.Apps) {
			needed[name] = true
		}
	}
	var retention time.Duration
	found.orphans = map[string]time.Duration{}
	err = t.withTurn(ctx, func() error {
		err := errors.Join(t.log.Refresh(ctx), t.sync())
		snapshot := t.log.Snapshot()
		retention, found.logCutoff = snapshot.FileRetention(), now.Add(-snapshot.LogRetention())
		for name := range t.view.files {
			needed[path.Base(name)] = true
		}
		for removed := range snapshot.Tombstones() {
			if !v.atOnce && removed.DeletionTimestamp > now.Add(-retention).UnixMilli() {
				needed[path.Base(txn.DecodePath(removed.Path))] = true
			} else if name, err := t.objectName(removed.Path); err == nil {
				expired[name], dirs[path.Dir("/" + name)[1:]] = true, true
			}
		}
		return err
	})
	if err != nil || !t.State().Exists() {
		return found, err
	}

	for _, dir := range slices.Sorted(maps.Keys(dirs)) {
		objects, err := t.store.List(ctx, dir, "")
		if err != nil {
			return found, err
		}
		for _, o := range objects {
			name, age := path.Join(dir, o.Name()), now.Sub(o.ModTime())
			isOrphan := !expired[name] && dir == "" && upload.MatchString(name) && (v.atOnce || age > max(orphanAge, retention))
			if (expired[name] || isOrphan) && !needed[o.Name()] && !o.IsDir() {
				if found.files = append(found.files, txn.Expired{Name: name, Size: o.Size()}); isOrphan {
					found.orphans[name] = age
				}
			}
		}
	}
	return found, nil
}
