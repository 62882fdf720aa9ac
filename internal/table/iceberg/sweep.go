package iceberg

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// Sweep deletes the files of ours that no snapshot of t needs. It is safe beside writers, and if t is out of date:
// it takes only files from before t's Delta version, and whoever is still writing those has lost the race to commit.
//
// It fails with [ErrDamaged] if a file of t's current snapshot is missing, as it may be if t is out of date.
func (f Files) Sweep(ctx context.Context, t *Table) error {
	current, needed := t.Current(), map[string]bool{}
	if current == nil {
		return nil
	}
	if err := f.mark(ctx, *current, needed); err != nil {
		return err
	}
	missing := maps.Clone(needed)
	needed[path.Base(t.File)] = true
	for _, item := range t.MetadataLog {
		needed[path.Base(item.File)] = true
	}
	for _, s := range t.Snapshots {
		if err := f.mark(ctx, s, needed); err != nil && !errors.Is(err, fs.ErrNotExist) { // Another writer may have expired it.
			return err
		}
	}
	objects, err := f.Store.List(ctx, f.Folder, "")
	if err != nil {
		return err
	}
	var garbage []string
	for _, o := range objects {
		delete(missing, o.Name())
		if version, isOurs := versionOf(o.Name()); isOurs && version < current.Version() && !needed[o.Name()] {
			garbage = append(garbage, f.Folder+"/"+o.Name())
		}
	}
	if err := f.Delete(ctx, garbage); err != nil {
		return err
	}
	if len(missing) > 0 {
		return fmt.Errorf("%w: %s is missing", ErrDamaged, slices.Min(slices.Collect(maps.Keys(missing))))
	}
	return nil
}

// Delete deletes objects of the store. It starts on no more of them after a failure.
func (f Files) Delete(ctx context.Context, names []string) error {
	for some := range slices.Chunk(names, RequestsAtOnce) {
		var deletions errgroup.Group
		for _, name := range some {
			deletions.Go(func() error { return f.Store.Delete(ctx, name) })
		}
		if err := deletions.Wait(); err != nil {
			return err
		}
	}
	return nil
}

// mark adds the base names of a snapshot's own files.
func (f Files) mark(ctx context.Context, s Snapshot, needed map[string]bool) error {
	needed[path.Base(s.ManifestList)] = true
	manifests, err := readAvro[manifest](ctx, f, s.ManifestList)
	for _, m := range manifests {
		isNew := !needed[path.Base(m.Path)]
		needed[path.Base(m.Path)] = true
		if isNew && m.Content == Deletes {
			if failure := f.eachLive(ctx, m.Path, func(e *briefEntry) { needed[path.Base(e.File.Path)] = true }); errors.Is(failure, fs.ErrNotExist) {
				err = failure
			} else if failure != nil {
				return failure
			}
		}
	}
	return err
}

// Named returns the base names of the data files that some manifest in a table's store has, each with that manifest's folder.
// That covers every kept snapshot of every catalog, and those about to be committed, without asking any.
func (f Files) Named(ctx context.Context) (map[string]string, error) {
	named, isRead := map[string]string{}, map[string]bool{}
	for folders := []string{Root}; len(folders) > 0; folders = folders[1:] {
		folder := folders[0]
		objects, err := f.Store.List(ctx, folder, "")
		if err != nil {
			return nil, err
		}
		for _, o := range objects {
			name := folder + "/" + o.Name()
			if o.IsDir() && folder == Root {
				folders = append(folders, name)
			}
			if _, isOurs := versionOf(name); !isOurs || !strings.HasSuffix(name, manifestSuffix) || isRead[name] {
				continue
			}
			isRead[name] = true
			err := f.eachLive(ctx, f.URI(name), func(e *briefEntry) { named[path.Base(e.File.Path)] = folder })
			if !errors.Is(err, fs.ErrNotExist) && err != nil {
				return nil, err
			}
			if err != nil && !slices.Contains(folders[1:], folder) { // Its entries may be in one that was written after the listing.
				folders = append(folders, folder)
			}
		}
	}
	return named, nil
}
