package iceberg

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"path"
	"slices"

	"github.com/twmb/avro/ocf"
)

// Tree knows which manifest of one snapshot holds each file. A [Writer] moves it on to the next snapshot.
type Tree struct {
	files     Files
	manifests []*manifest
	// live is keyed by content, and then by the path of the data file, which has one file of position deletes at most.
	live [2]map[string]liveFile
	// totals are by content too.
	totals [2]totals
}

type liveFile struct {
	holder *manifest
	path   string
}

type totals struct{ files, records, bytes int64 }

func (t *totals) add(sign, records, bytes int64) {
	t.files, t.records, t.bytes = t.files+sign, t.records+sign*records, t.bytes+sign*bytes
}

// dataPath is a file's key in a tree.
func dataPath(path string, referenced *string) string {
	if referenced != nil {
		return *referenced
	}
	return path
}

// NewTree returns one without files.
func (f Files) NewTree() *Tree { return &Tree{files: f, live: [2]map[string]liveFile{{}, {}}} }

// ReadTree returns that of a snapshot. It fails with [ErrDamaged] if one of Iceberg's own files is missing.
func (f Files) ReadTree(ctx context.Context, s *Snapshot) (_ *Tree, err error) {
	t := f.NewTree()
	t.manifests, err = readAvro[manifest](ctx, f, s.ManifestList)
	if err != nil {
		return nil, err
	}
	for _, m := range t.manifests {
		if m.Content != Rows && m.Content != Deletes {
			return nil, fmt.Errorf("%w: %s has the content %d", ErrDamaged, m.Path, m.Content)
		}
		err := f.eachLive(ctx, m.Path, func(e *briefEntry) {
			t.live[m.Content][dataPath(e.File.Path, e.File.Referenced)] = liveFile{m, e.File.Path}
			t.totals[m.Content].add(1, e.File.Records, e.File.Size)
		})
		if err != nil {
			return nil, err
		}
	}
	return t, t.checkDeletes(ctx)
}

func (t *Tree) checkDeletes(ctx context.Context) error {
	if len(t.live[Deletes]) == 0 {
		return nil
	}
	objects, err := t.files.Store.List(ctx, t.files.Folder, "")
	if err != nil {
		return err
	}
	stored := map[string]bool{}
	for _, o := range objects {
		stored[o.Name()] = true
	}
	for _, f := range t.live[Deletes] {
		if !stored[path.Base(f.path)] {
			return fmt.Errorf("%w: %s is missing", ErrDamaged, f.path)
		}
	}
	return nil
}

// Paths yields those of the data files, in no order.
func (t *Tree) Paths() iter.Seq[string] { return maps.Keys(t.live[Rows]) }

// Has reports whether a data file is in the snapshot.
func (t *Tree) Has(path string) bool { return t.live[Rows][path].holder != nil }

// Hides reports whether a data file's position deletes were made from the deletion vector with that ID, which is "" for none.
func (t *Tree) Hides(path, vectorID string) bool {
	deletes, has := t.live[Deletes][path]
	return !has && vectorID == "" || has && isOfVector(deletes.path, vectorID)
}

// Entries returns the files of a snapshot that has that layout.
func (t *Tree) Entries(ctx context.Context, l *Layout) (files []DataFile, _ error) {
	for _, m := range t.manifests {
		entries, err := t.readLive(ctx, l, m)
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			files = append(files, e.File)
		}
	}
	return files, nil
}

func (t *Tree) readLive(ctx context.Context, l *Layout, m *manifest) ([]*entry, error) {
	var options []ocf.ReaderOpt
	if len(l.partitions) > 0 {
		options = append(options, ocf.WithReaderSchema(l.entries.plain))
	}
	entries, err := readAvro[entry](ctx, t.files, m.Path, options...)
	return slices.DeleteFunc(entries, func(e *entry) bool { return e.Status == deleted }), err
}
